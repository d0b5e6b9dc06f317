//! An in-memory cluster with a virtual clock, running the production engine.
//!
//! Pods behave by their image: one with `crash` in its name never becomes ready, one with `fail`
//! answers 500, and one with `slow` takes a second to answer. A pod that names a `Node`
//! object may also be `missing` (it cannot be pulled), `hang` in its creation, or stay `unready`.
//! A node whose first condition is false is down, and one with room for `"0"` pods is full.
//!
//! The invariants are checked after every write of the operator, and a breach ends the run with a
//! [`Violation`].
//!
//! Objects are addressed by kind and name, and all live in the namespace `default`.

mod invariants;
mod kubelet;
mod nodes;
mod operator;
mod outside;
mod proxy;
mod routes;
mod store;
mod watches;

use std::time::Duration;

use serde_json::Value;

use self::invariants::Invariants;
pub use self::invariants::Violation;
use self::kubelet::Kubelet;
use self::nodes::Nodes;
use self::operator::Operator;
use self::outside::Outside;
pub use self::outside::{Call, Prometheus, Reply};
pub use self::routes::Rule;
use self::store::Store;
use self::watches::Watches;
use crate::model::Time;

/// The operator's `--drain-delay`.
pub const DRAIN_DELAY: Duration = Duration::from_secs(15);
/// How long a pod takes to become ready.
pub const POD_START: Duration = Duration::from_secs(2);

/// An event that the operator published.
#[derive(Clone, Debug)]
pub struct Published {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

/// A write that the operator made.
#[derive(Clone, Debug)]
pub struct Written {
    /// Since the simulation began.
    pub at: Duration,
    pub kind: &'static str,
    pub name: String,
    /// The object as the write left it, or null.
    pub object: Value,
}

/// A manifest that the simulator cannot take.
#[derive(Debug, thiserror::Error)]
#[error("cannot apply the manifest: {0}")]
pub struct BadManifest(String);

pub struct Sim {
    now: Time,
    store: Store,
    nodes: Nodes,
    kubelet: Kubelet,
    watches: Watches,
    outside: Outside,
    operator: Operator,
    invariants: Invariants,
    events: Vec<Published>,
    writes: Vec<Written>,
}

fn beginning() -> Time {
    Time::from_unix_millis(1_800_000_000_000)
}

impl Default for Sim {
    fn default() -> Self {
        Self {
            now: beginning(),
            store: Store::default(),
            nodes: Nodes::default(),
            kubelet: Kubelet::default(),
            watches: Watches::default(),
            outside: Outside::default(),
            operator: Operator::default(),
            invariants: Invariants::default(),
            events: Vec::new(),
            writes: Vec::new(),
        }
    }
}

/// What users and other controllers do.
impl Sim {
    /// Creates each object of a YAML stream, or merges it into the one that exists.
    pub fn apply(&mut self, yaml: &str) -> Result<(), BadManifest> {
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(yaml).map_err(|e| BadManifest(e.to_string()))?;
        for object in objects {
            let (Some(kind), Some(name)) =
                (object["kind"].as_str(), object["metadata"]["name"].as_str())
            else {
                return Err(BadManifest("an object lacks kind or metadata.name".to_owned()));
            };
            self.patch(kind, name, &object);
        }
        Ok(())
    }

    /// A JSON merge patch, by the field manager `user`.
    pub fn patch(&mut self, kind: &str, name: &str, patch: &Value) {
        self.store.merge(kind, name, patch, "user", self.now);
        self.invariants.after_user_write(&self.store, kind, name, patch, self.now);
    }

    pub fn delete(&mut self, kind: &str, name: &str) {
        self.store.delete(kind, name, self.now);
        self.invariants.after_user_write(&self.store, kind, name, &Value::Null, self.now);
    }

    /// Sets how webhook calls to a URL path are answered from now on. The default is yes.
    pub fn set_reply(&mut self, path: &str, reply: Reply) {
        self.outside.replies.insert(path.to_owned(), reply);
    }

    pub fn set_prometheus(&mut self, prometheus: Prometheus) {
        self.outside.prometheus = prometheus;
    }

    /// Lets at most `ready` pods of a workload be ready, or any number.
    pub fn limit_ready_pods(&mut self, workload: &str, ready: Option<usize>) {
        self.nodes.limit(workload, ready);
    }

    /// Has the API server refuse the operator's writes to one object, or take them again.
    pub fn refuse_writes(&mut self, kind: &str, name: &str, refuse: bool) {
        self.store.refuse(kind, name, refuse);
    }

    /// Has the operator hear of changes to a kind this much later.
    pub fn lag(&mut self, kind: &str, lag: Duration) {
        self.watches.deliver(&mut self.store, self.now);
        self.watches.lag(kind, lag, &self.store);
    }

    /// Kills the operator and starts it again, with nothing but what the cluster holds.
    pub fn restart_operator(&mut self) {
        self.operator = Operator::default();
        self.watches.deliver(&mut self.store, self.now);
        self.watches.list_again(&self.store);
    }

    /// The same, straight after this many more writes, in the middle of a pass if need be.
    pub fn restart_operator_after(&mut self, writes: usize) {
        self.operator.writes_to_live = Some(writes);
    }
}

/// The passing of time.
impl Sim {
    pub fn run_for(&mut self, duration: Duration) -> Result<(), Violation> {
        self.run_until(duration, |_| false).map(|_| ())
    }

    /// Runs until `done` holds, and says whether that happened within `limit`.
    pub fn run_until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, Violation> {
        let end = self.now + limit;
        loop {
            self.converge()?;
            if done(self) {
                return Ok(true);
            }
            let next = [
                self.nodes.next_change(self.now),
                self.kubelet.next_change(),
                self.watches.next_delivery(),
                self.operator.next_wake(),
            ];
            match next.into_iter().flatten().min().filter(|next| *next <= end) {
                Some(next) => self.now = next.max(self.now),
                None => {
                    self.now = end;
                    return Ok(false);
                }
            }
        }
    }

    /// Lets the controllers and the operator react to each other until neither has more to do now.
    fn converge(&mut self) -> Result<(), Violation> {
        for _ in 0..200 {
            let before = self.store.version();
            self.nodes.reconcile(&mut self.store, self.now);
            self.kubelet.reconcile(&mut self.store, self.now);
            self.invariants.fleets.note_pods(&self.store, self.now);
            if !self.run_operator()? && self.store.version() == before {
                return Ok(());
            }
        }
        Err(Violation::new(7, "the operator keeps working while no time passes"))
    }
}

/// What can be seen.
impl Sim {
    pub fn elapsed(&self) -> Duration {
        self.now.since(beginning())
    }

    /// The object, or null.
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.store.find(kind, name).map(|object| object.json().clone()).unwrap_or_default()
    }

    /// Every object of a kind, by name.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.store.all(kind).map(|object| object.json().clone()).collect()
    }

    /// The percentage of a Canary's traffic that a proxy would send to a workload.
    pub fn share(&self, canary: &str, workload: &str) -> u32 {
        let shares =
            self.store.find("Canary", canary).map(|canary| proxy::shares(&self.store, canary));
        shares.and_then(|shares| shares.get(workload).copied()).unwrap_or_default()
    }

    /// A Canary's route as a proxy reads it, narrowest rule first.
    pub fn rules(&self, canary: &str) -> Vec<Rule> {
        let canary = self.store.find("Canary", canary);
        canary.map(|canary| proxy::rules(&self.store, canary)).unwrap_or_default()
    }

    /// The percentage of a Rollout's traffic that a proxy would send to a ReplicaSet.
    pub fn rollout_share(&self, rollout: &str, replica_set: &str) -> u32 {
        let shares = self
            .store
            .find("Rollout", rollout)
            .map(|rollout| invariants::rollouts::shares(&self.store, rollout));
        shares.and_then(|shares| shares.get(replica_set).copied()).unwrap_or_default()
    }

    /// The number of pods that a workload has ever started.
    pub fn pods_started(&self, workload: &str) -> usize {
        self.nodes.started(workload)
    }

    pub fn events(&self) -> &[Published] {
        &self.events
    }

    pub fn writes(&self) -> &[Written] {
        &self.writes
    }

    pub fn calls(&self) -> &[Call] {
        &self.outside.calls
    }

    /// The metric queries made so far.
    pub fn queries(&self) -> &[String] {
        &self.outside.queries
    }
}
