//! An in-memory cluster with a virtual clock, running the production engine.
//!
//! Pods behave by their image: one with `crash` in its name restarts every 10 s and is never ready,
//! one with `unready` runs and is never ready, one with `fail` answers 500, and one with `slow` takes
//! a second to answer. With the word `oom` or `oom90` it becomes ready, and is killed for memory every
//! 20 s or 90 s. A pod that names a `Node` object may also be `missing` (it cannot be pulled), or
//! `hang` in its creation.
//! One with `leak` answers 500 only once it has been promoted.
//! A node whose first condition is false is down, and one with room for `"0"` pods is full.
//!
//! The invariants are checked after every write of the operator, and a breach ends the run with a
//! [`Violation`].
//!
//! Objects are addressed by kind and name, and all live in the namespace `default`.

mod admission;
mod census;
mod containers;
mod faults;
mod invariants;
mod kubelet;
mod nodes;
mod operator;
mod outside;
pub(crate) mod preview;
mod proxy;
mod routes;
pub(crate) mod settings;
mod store;
mod watches;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::census::PodAccess;
use self::faults::Faults;
pub use self::faults::WriteFault;
use self::invariants::Invariants;
pub use self::invariants::Violation;
use self::kubelet::Kubelet;
use self::nodes::Nodes;
use self::operator::Operator;
use self::outside::Outside;
pub use self::outside::{Call, Prometheus, Reply};
pub use self::routes::Rule;
use self::store::{HELM, Store};
use crate::api::Api;
pub use crate::api::WaitReason;
pub use crate::base::RefusalReason;
use crate::base::{Time, fields};
use crate::engine::{Served, command};
use crate::kinds::Release;
pub use crate::object::Milestone;
use crate::release::helm;
pub use crate::routers::{Ability, Pace, ROUTERS};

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
    pub milestone: Option<Milestone>,
}

/// A write that the operator made.
#[derive(Clone, Debug)]
pub struct Written {
    /// Since the simulation began.
    pub at: Duration,
    pub kind: &'static str,
    pub name: String,
    /// The object as the write left it, or null.
    pub object: Arc<Value>,
}

/// A manifest that the simulator cannot take.
#[derive(Debug, thiserror::Error)]
#[error("cannot apply the manifest: {0}")]
pub struct BadManifest(String);

#[derive(Clone)]
pub struct Sim {
    began: Time,
    now: Time,
    store: Store,
    nodes: Nodes,
    kubelet: Kubelet,
    pods_may_change: bool,
    pod_access: PodAccess,
    pod_requests: usize,
    outside: Outside,
    machines: Vec<Arc<dyn Served>>,
    /// The last is the leader.
    operators: Vec<Operator>,
    faults: Faults,
    /// By UID: for an object whose last pass did not make all its writes, from when that was blind.
    unwritten_since: BTreeMap<String, Time>,
    passes: usize,
    invariants: Invariants,
    checks_invariants: bool,
    stage: Option<preview::Stage>,
    events: Vec<Published>,
    writes: Vec<Written>,
}

impl Default for Sim {
    fn default() -> Self {
        Self::starting_at(1_800_000_000_000)
    }
}

impl Sim {
    pub fn starting_at(unix_millis: i64) -> Self {
        let now = Time::from_unix_millis(unix_millis);
        Self {
            began: now,
            now,
            store: Store::default(),
            nodes: Nodes::default(),
            kubelet: Kubelet::default(),
            pods_may_change: false,
            pod_access: PodAccess::default(),
            pod_requests: 0,
            outside: Outside::default(),
            machines: settings::machines().map(|it| it.serving(&Api::ALL)).unwrap_or_default(),
            operators: vec![Operator::default()],
            faults: Faults::default(),
            unwritten_since: BTreeMap::new(),
            passes: 0,
            invariants: Invariants::default(),
            checks_invariants: true,
            stage: None,
            events: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// One that keeps every probe, and checks no invariant, for manifests that may ask for anything.
    pub fn recording() -> Self {
        let outside = Outside { probes: Some(Vec::new()), ..Outside::default() };
        Self { outside, checks_invariants: false, ..Self::default() }
    }

    /// Whether both have made the same requests, to the last header.
    pub fn has_probed_like(&self, other: &Self) -> bool {
        self.outside.probes == other.outside.probes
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

    /// As Helm 4 does. It stops at the first field of a spec that another manager has changed.
    pub fn apply_as_helm(&mut self, objects: &[Value]) -> Result<(), BadManifest> {
        for object in objects {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
                .map(|it| it.as_str().unwrap_or_default());
            let conflict = self.store.find(kind, name).and_then(|live| {
                let (rival, field) = live.rival_for(&fields::patch(object, live.json())?, HELM)?;
                Some(format!("conflict with {rival} over {field} of {kind} {name}"))
            });
            conflict.map_or(Ok(()), |conflict| Err(BadManifest(conflict)))?;
            let label = serde_json::json!({"metadata": {"labels": {helm::MANAGED_BY: "Helm"}}});
            self.store.merge(kind, name, &fields::keeping(&label, object), HELM, self.now);
            self.invariants.after_user_write(&self.store, kind, name, object, self.now);
        }
        Ok(())
    }

    /// As on a cluster before 1.30, or with the chart's `admissionPolicy` off.
    pub fn leave_out_admission_policy(&mut self) {
        self.nodes.lacks_admission_policy = true;
    }

    pub fn delete(&mut self, kind: &str, name: &str) {
        self.store.delete(kind, name, self.now);
        self.invariants.after_user_write(&self.store, kind, name, &Value::Null, self.now);
    }

    /// As `kubectl delete --cascade=foreground`.
    pub fn delete_in_foreground(&mut self, kind: &str, name: &str) {
        self.store.delete_in_foreground(kind, name, self.now);
        self.invariants.after_user_write(&self.store, kind, name, &Value::Null, self.now);
    }

    /// Queues a command as the client does, and returns its text.
    pub fn give(&mut self, kind: &str, name: &str, verb: &str, revision: &str) -> String {
        let (verb, to) = verb.split_once(' ').unwrap_or((verb, ""));
        let given =
            format!("{verb} {revision} {} {to}", self.store.version()).trim_end().to_owned();
        if let Some(owner) = self.store.find(kind, name) {
            self.patch(kind, name, &command::enqueue(owner, &given, self.now).1);
        }
        given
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
        self.invariants.note_disturbance(self.now);
        self.pods_may_change = true;
    }

    /// Adds objects as they were listed from another cluster.
    pub fn restore(&mut self, objects: &[Value]) {
        for object in objects {
            let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
                .map(|it| it.as_str().unwrap_or_default());
            self.store.restore(kind, name, object);
        }
        self.nodes.adopt(&mut self.store, self.now);
        self.kubelet.adopt(&self.store);
        self.invariants = Invariants::resumed(&self.store, self.now);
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
            let wakes = self.operators.iter().map(Operator::next_wake);
            let for_pods = self
                .nodes
                .next_change(self.now)
                .into_iter()
                .chain(self.kubelet.next_change())
                .min();
            match wakes
                .chain([for_pods, self.faults.away_until])
                .flatten()
                .min()
                .filter(|next| *next <= end)
            {
                Some(next) => {
                    (self.now, self.pods_may_change) = (next.max(self.now), for_pods == Some(next))
                }
                None => {
                    self.now = end;
                    return Ok(false);
                }
            }
        }
    }

    /// Lets the controllers and the operator react to each other until neither has more to do now.
    fn converge(&mut self) -> Result<(), Violation> {
        self.invariants.check_overdue(self.now)?;
        for _ in 0..200 {
            let before = self.store.version();
            self.spread_changes();
            if std::mem::take(&mut self.pods_may_change) {
                self.nodes.reconcile(&mut self.store, self.now);
                self.kubelet.reconcile(&mut self.store, self.now);
                self.invariants.fleets.note_pods(&self.store, self.now);
                self.answer_pod_watches();
            }
            if !self.run_operators()? && self.store.version() == before {
                return if self.checks_invariants { self.check_standstill() } else { Ok(()) };
            }
        }
        Err(Violation::new(7, "the operator keeps working while no time passes"))
    }

    fn spread_changes(&mut self) {
        const WITHOUT_PODS: [&str; 6] = [
            "ReleaseGroup",
            "Canary",
            "Rollout",
            "AnalysisRun",
            "ExtendedDaemonSetReplicaSet",
            "TraefikService",
        ];
        let changes = self.store.take_journal();
        self.pods_may_change |= changes.iter().any(|change| {
            !WITHOUT_PODS.contains(&change.kind.as_str()) || self.nodes.is_any_refused()
        });
        self.operators.iter_mut().for_each(|operator| operator.hear(&changes, self.now));
    }
}

/// What can be seen.
impl Sim {
    pub fn elapsed(&self) -> Duration {
        self.now.since(self.began)
    }

    /// How many passes the operator has made.
    pub fn passes(&self) -> usize {
        self.passes
    }

    pub fn objects(&self) -> Vec<Value> {
        self.store.everything().map(|object| object.json().clone()).collect()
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
        let bound = self.store.find("Canary", canary).map(proxy::as_bound);
        let shares = bound.map(|canary| proxy::shares(&self.store, &canary));
        shares.and_then(|shares| shares.get(workload).copied()).unwrap_or_default()
    }

    /// A Canary's route as a proxy reads it, narrowest rule first.
    pub fn rules(&self, canary: &str) -> Vec<Rule> {
        let canary = self.store.find("Canary", canary);
        canary.map(|canary| proxy::rules(&self.store, canary)).unwrap_or_default()
    }

    /// The same for the routes of this name, whoever steers them.
    pub fn rules_of_route(&self, name: &str) -> Vec<Rule> {
        routes::rules(&self.store, name)
    }

    /// The percentage of a Rollout's traffic that a proxy would send to a ReplicaSet.
    pub fn rollout_share(&self, rollout: &str, replica_set: &str) -> u32 {
        let shares = self
            .store
            .find("Rollout", rollout)
            .map(|rollout| self.invariants.rollouts.entrances.shares(&self.store, rollout));
        shares.and_then(|shares| shares.get(replica_set).copied()).unwrap_or_default()
    }

    /// The routes that the operator has shifted for a Rollout, and that none names any more.
    pub fn routes_left_shifted(&self) -> Vec<String> {
        self.invariants.rollouts.entrances.left_shifted(&self.store)
    }

    /// The number of pods that a workload has ever started.
    pub fn pods_started(&self, workload: &str) -> usize {
        self.nodes.started(workload)
    }

    /// What `penstock status -o json` prints of a release, or null.
    pub fn status_of(&self, kind: &str, name: &str) -> Value {
        let view = |(release, owner): (&Release, _)| {
            (release.overview)(owner, &watches::Watches::default().view(&self.store)).ok()
        };
        serde_json::json!(Release::named(kind).zip(self.store.find(kind, name)).and_then(view))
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
