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

use crate::base::{Time, text};

/// A controller at work renews far more often, whatever duration its Lease claims.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// A controller at work makes a deleted Lease again within this time.
const UNTIL_REMADE: Duration = Duration::from_secs(20);

/// Upstream's Lease for one API.
#[derive(Clone)]
pub struct Rival {
    pub lease: String,
    pub reach: Reach,
}

/// Where a Lease keeps the whole API from being served.
#[derive(Clone)]
pub enum Reach {
    Anywhere,
    Only(Vec<String>),
    /// A tenant may write one in any other namespace, so there it holds only that namespace.
    Standard(Vec<String>),
}

/// The reasons for not serving.
#[derive(Clone, Default, PartialEq)]
pub struct Presence {
    pub is_known: bool,
    pub everywhere: Option<String>,
    by_namespace: BTreeMap<String, String>,
}

impl Presence {
    pub fn holding(&self, namespace: &str) -> Option<&String> {
        self.by_namespace.get(namespace)
    }
}

impl Rival {
    pub fn watch(rival: Option<Self>, client: Client) -> watch::Receiver<Presence> {
        let (sender, receiver) =
            watch::channel(Presence { is_known: rival.is_none(), ..Presence::default() });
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
                Some(Ok(Event::Delete(lease))) => {
                    if let Some((_, until)) = held.get_mut(&lease.namespace().unwrap_or_default()) {
                        *until = (*until).min(Instant::now() + UNTIL_REMADE);
                    }
                }
                Some(Ok(Event::InitDone)) | None => {}
                Some(Err(watcher::Error::InitialListFailed(kube::Error::Api(status))))
                    if status.code == 403 && !presence.borrow().is_known =>
                {
                    tracing::warn!(
                        lease = self.lease,
                        "may not list upstream's Leases, so cannot tell whether it still runs"
                    );
                    presence.send_modify(|it| it.is_known = true);
                    return;
                }
                Some(Err(error)) => {
                    tracing::warn!(lease = self.lease, %error, "cannot watch");
                    continue;
                }
            }
            held.retain(|_, (_, until)| *until > Instant::now());
            let now = self.presence(&held);
            presence.send_if_modified(|before| std::mem::replace(before, now.clone()) != now);
        }
    }

    fn presence(&self, held: &BTreeMap<String, (String, Instant)>) -> Presence {
        let mut presence = Presence { is_known: true, ..Presence::default() };
        for (namespace, (holder, _)) in held {
            let why = |cure: &str| {
                let (holder, lease) = (text::excerpt(holder, 200), &self.lease);
                format!(
                    "{holder} holds the Lease {namespace}/{lease}, so upstream's controller is still at work. {cure}"
                )
            };
            match &self.reach {
                Reach::Only(names) if !names.contains(namespace) => {}
                Reach::Standard(names) if !names.contains(namespace) => {
                    let why = why("Stop it, or delete the Lease, to have this namespace served");
                    presence.by_namespace.insert(namespace.clone(), why);
                }
                _ => {
                    let cure = "Stop it, or if it serves other objects, leave its namespace out of --upstream-leases";
                    presence.everywhere.get_or_insert_with(|| why(cure));
                }
            }
        }
        presence
    }

    /// A renewal that has just been seen needs no trust in its writer's clock.
    fn note(&self, lease: &Lease, is_fresh: bool, held: &mut BTreeMap<String, (String, Instant)>) {
        let (namespace, spec) =
            (lease.namespace().unwrap_or_default(), lease.spec.clone().unwrap_or_default());
        held.remove(&namespace);
        let duration = Duration::from_secs(
            spec.lease_duration_seconds.unwrap_or_default().unsigned_abs().into(),
        )
        .min(LONGEST_SILENCE);
        let age = spec.renew_time.map_or(duration, |time| {
            super::now().since(Time::from_unix_millis(time.0.as_millisecond()))
        });
        if let Some(holder) = spec.holder_identity.filter(|holder| !holder.is_empty()) {
            let left = if is_fresh { duration } else { duration.saturating_sub(age) };
            held.insert(namespace, (holder, Instant::now() + left));
        }
    }
}
