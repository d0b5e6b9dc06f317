//! Whether the controller that Penstock replaces is still at work, as far as its Lease tells.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::future::OptionFuture;
use k8s_openapi::api::coordination::v1::Lease;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::model::Time;

/// Upstream's Lease for one API.
#[derive(Clone)]
pub struct Rival {
    pub lease: String,
    /// Where it counts. With none, anywhere.
    pub namespaces: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub enum Presence {
    Unknown,
    Absent,
    /// With the reason for not serving.
    Present(String),
}

impl Rival {
    pub fn watch(rival: Option<Self>, client: Client) -> watch::Receiver<Presence> {
        let (sender, receiver) =
            watch::channel(if rival.is_some() { Presence::Unknown } else { Presence::Absent });
        tokio::spawn(async move {
            OptionFuture::from(rival.map(|rival| rival.follow(client, &sender))).await;
            sender.closed().await;
        });
        receiver
    }

    async fn follow(self, client: Client, presence: &watch::Sender<Presence>) {
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.lease));
        let mut events =
            pin!(watcher::watcher(Api::<Lease>::all(client), config).default_backoff());
        // By namespace: the holder, and until when.
        let mut held: BTreeMap<String, (String, Instant)> = BTreeMap::new();
        loop {
            let expiry =
                OptionFuture::from(held.values().map(|(_, until)| *until).min().map(sleep_until));
            let event = tokio::select! {
                Some(event) = events.next() => Some(event),
                Some(()) = expiry => None,
            };
            match event {
                Some(Ok(Event::Init)) => continue,
                Some(Ok(Event::InitApply(lease))) => {
                    self.note(&lease, false, &mut held);
                    continue;
                }
                Some(Ok(Event::Apply(lease))) => self.note(&lease, true, &mut held),
                // The holder of a Lease that was deleted still has its time.
                Some(Ok(Event::InitDone | Event::Delete(_))) | None => {}
                Some(Err(watcher::Error::InitialListFailed(kube::Error::Api(status))))
                    if status.code == 403 && *presence.borrow() == Presence::Unknown =>
                {
                    tracing::warn!(
                        lease = self.lease,
                        "may not list upstream's Leases, so cannot tell whether it still runs"
                    );
                    presence.send_replace(Presence::Absent);
                    return;
                }
                Some(Err(error)) => {
                    tracing::warn!(lease = self.lease, %error, "cannot watch");
                    continue;
                }
            }
            held.retain(|_, (_, until)| *until > Instant::now());
            let now = held.first_key_value().map_or(Presence::Absent, |(namespace, (holder, _))| {
                Presence::Present(format!(
                    "{holder} holds the Lease {namespace}/{}, so upstream's controller is still at work. Stop it, or if it serves other objects, leave its namespace out of --upstream-leases",
                    self.lease
                ))
            });
            presence.send_if_modified(|before| std::mem::replace(before, now.clone()) != now);
        }
    }

    /// A renewal that has just been seen needs no trust in its writer's clock.
    fn note(&self, lease: &Lease, is_fresh: bool, held: &mut BTreeMap<String, (String, Instant)>) {
        let (namespace, spec) =
            (lease.namespace().unwrap_or_default(), lease.spec.clone().unwrap_or_default());
        held.remove(&namespace);
        let duration = Duration::from_secs(
            spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into(),
        );
        let age = spec.renew_time.map_or(duration, |time| {
            super::now().since(Time::from_unix_millis(time.0.as_millisecond()))
        });
        let counts = self.namespaces.is_empty() || self.namespaces.contains(&namespace);
        if let Some(holder) = spec.holder_identity.filter(|holder| counts && !holder.is_empty()) {
            let left = if is_fresh { duration } else { duration.saturating_sub(age) };
            held.insert(namespace, (holder, Instant::now() + left));
        }
    }
}
