//! Whether the API server answers and an operator leads, as a client can tell.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{BoxStream, StreamExt};
use kube::{Api, Client};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use super::account::{Failure, answer};
use super::lease::{LEASE, is_held, lease_selector};
use super::now;
use super::raw::Raw;
use super::tail::{Sighting, tail};
use crate::base::time::backoff;
use crate::object::Object;

const BETWEEN_CALLS: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(4);
/// A standby takes a Lease that was given up within this.
const HAND_OVER: Duration = Duration::from_secs(2);

pub struct Health {
    asked: Arc<Notify>,
    is_reachable: watch::Receiver<bool>,
    terms: watch::Receiver<Terms>,
}

/// By the UID of each Lease.
type Terms = HashMap<String, Term>;

struct Term {
    version: String,
    /// By this machine's monotonic clock.
    ends: Instant,
}

impl Health {
    /// Looks for Leases in the operator's namespace, or in all.
    pub fn start(client: &Client, namespace: Option<&str>) -> Self {
        let leases = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &LEASE),
            None => Api::all_with(client.clone(), &LEASE),
        };
        let (reached, is_reachable) = watch::channel(true);
        let ((seen, terms), asked) = (watch::channel(Terms::new()), Arc::new(Notify::new()));
        tokio::spawn(call(client.clone(), asked.clone(), reached));
        tokio::spawn(follow(leases, seen));
        Self { asked, is_reachable, terms }
    }

    /// As of the last call, and calls are made only while someone asks.
    pub fn is_reachable(&self) -> bool {
        self.asked.notify_one();
        *self.is_reachable.borrow()
    }

    /// False also if there is no Lease to tell by.
    pub fn is_operator_gone(&self) -> bool {
        let terms = self.terms.borrow();
        !terms.is_empty() && terms.values().all(|term| term.ends <= Instant::now())
    }
}

async fn call(client: Client, asked: Arc<Notify>, reached: watch::Sender<bool>) {
    loop {
        asked.notified().await;
        let reply = answer(PATIENCE, client.apiserver_version()).await;
        reached.send_replace(!matches!(reply, Err(Failure::Unreachable(_))));
        sleep(BETWEEN_CALLS).await;
    }
}

async fn follow(leases: Api<Raw>, terms: watch::Sender<Terms>) {
    let selector = lease_selector();
    // An API server that is starting up refuses everything for a moment.
    for refusals in 0..u32::MAX {
        follow_until_refused(tail(leases.clone(), &selector), &terms).await;
        sleep(backoff(Duration::from_secs(1), Duration::from_secs(300), refusals)).await;
    }
}

async fn follow_until_refused(
    mut sightings: BoxStream<'_, Sighting>,
    terms: &watch::Sender<Terms>,
) {
    while let Some(sighting) = sightings.next().await {
        terms.send_modify(|terms| match sighting {
            Sighting::All(leases) => {
                terms.retain(|uid, _| leases.iter().any(|lease| lease.uid() == uid));
                leases.iter().for_each(|lease| note(terms, lease, is_held(lease, now())));
            }
            Sighting::Changed(lease) => {
                note(terms, &lease, !lease.text("/spec/holderIdentity").is_empty());
            }
            Sighting::Gone(lease) => _ = terms.remove(lease.uid()),
            Sighting::Interrupted(_) => {}
            Sighting::Refused(why) => {
                tracing::warn!(
                    why,
                    "cannot watch Leases, so cannot tell when the operator is gone"
                );
                terms.clear();
            }
        });
    }
}

fn note(terms: &mut Terms, lease: &Object, is_held: bool) {
    let version = lease.resource_version().to_owned();
    if terms.get(lease.uid()).is_none_or(|term| term.version != version) {
        let length = Duration::from_secs(lease.count("/spec/leaseDurationSeconds").into());
        let ends = Instant::now() + if is_held { length } else { HAND_OVER };
        terms.insert(lease.uid().to_owned(), Term { version, ends });
    }
}
