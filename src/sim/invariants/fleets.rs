//! Invariant 6: one pod on a node, and no ready pod lost beyond the budget. Invariant 10: no edit
//! lifts that budget, or takes every node away.
//!
//! No operator can know what its watches have not shown it yet. So what others did within the lag
//! is not held against it, while all that it did itself is.

mod stages;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::stages::Stages;
use super::{Snapshot, Violation, ensure};
use crate::base::{Time, fields};
use crate::object::summary::{Pod, REQUIRED_AFFINITY};
use crate::object::{Object, Selector};
use crate::sim::store::Store;

const NAME: &str = "extendeddaemonset.datadoghq.com/name";
pub const REPLICA_SET: &str = "extendeddaemonsetreplicaset.datadoghq.com/name";
const KIND: &str = "ExtendedDaemonSet";
const SET: &str = "ExtendedDaemonSetReplicaSet";

#[derive(Clone, Default)]
pub struct Fleets {
    /// By the UID of an ExtendedDaemonSet.
    fleets: BTreeMap<String, Fleet>,
    node_changes: BTreeMap<String, Time>,
}

#[derive(Clone, Default)]
struct Fleet {
    /// The nodes with no ready pod. None if the operator took it, or else since when.
    down: BTreeMap<String, Option<Time>>,
    /// Those that are a canary's, or have not had the active revision since they were.
    exempt: BTreeSet<String>,
    /// The rolling updates of the last spec that had no error, and of those since.
    budgets: Vec<Value>,
    stages: Stages,
}

fn pods_of<'a>(store: &'a Store, owner: &'a Object) -> impl Iterator<Item = &'a Pod> {
    let (name, migrates) =
        (owner.name(), owner.annotation("extendeddaemonset.datadoghq.com/old-daemonset").is_some());
    store
        .placed_pods()
        .map(AsRef::as_ref)
        .filter(move |pod| pod.label(NAME) == Some(name) || migrates && pod.of_daemon_set)
}

impl Fleets {
    pub fn note_node_change(&mut self, node: &str, now: Time) {
        self.node_changes.insert(node.to_owned(), now);
    }

    pub fn note_pods(&mut self, store: &Store, now: Time) {
        for owner in store.all(KIND) {
            let fleet = self.fleets.entry(owner.uid().to_owned()).or_default();
            let up: BTreeSet<&str> = pods_of(store, owner)
                .filter(|pod| pod.is_ready())
                .filter_map(|pod| pod.node.as_deref())
                .collect();
            let down = store.all("Node").map(Object::name).filter(|node| !up.contains(node));
            fleet.down = down
                .map(|node| (node.to_owned(), fleet.down.get(node).copied().unwrap_or(Some(now))))
                .collect();
            fleet.stages.note_pods(pods_of(store, owner));
            let active = owner.at("/status/activeReplicaSet").as_str();
            for pod in pods_of(store, owner)
                .filter(|pod| pod.is_ready() && pod.label(REPLICA_SET) == active)
            {
                pod.node.as_ref().map(|node| fleet.exempt.remove(node));
            }
            fleet.exempt.extend(canary_nodes(owner));
        }
    }

    pub fn after_write(&mut self, write: &Snapshot<'_>) -> Result<(), Violation> {
        let Snapshot { store, owner, .. } = *write;
        let fleet = self.fleets.entry(owner.uid().to_owned()).or_default();
        fleet.exempt.extend(canary_nodes(owner));
        fleet.budgets.retain(|_| has_error(owner));
        fleet.budgets.push(owner.at("/spec/strategy/rollingUpdate").clone());
        fleet.budgets.dedup();
        fleet.stages.after_write(write)?;
        let pod = Pod::of(write.before.unwrap_or(write.after));
        let Some(node) = &pod.node else { return Ok(()) };
        let neighbours = || pods_of(store, owner).filter(|other| other.node == pod.node);
        if write.before.is_none() {
            // One that somebody else has only just made cannot be known.
            let known = |other: &&Pod| {
                other.label(REPLICA_SET).is_some()
                    || other.born.is_some_and(|born| born < write.now && write.could_know(born))
            };
            let count = neighbours().filter(known).count();
            return ensure(count == 1, 6, || {
                format!("{node} was given a pod, and now has {count}")
            });
        }
        if pod.is_ready() && !neighbours().any(Pod::is_ready) {
            self.spend(store, owner, node, write)
        } else {
            Ok(())
        }
    }

    fn spend(
        &mut self,
        store: &Store,
        owner: &Object,
        node: &str,
        write: &Snapshot<'_>,
    ) -> Result<(), Violation> {
        let active = store.find(SET, owner.text("/status/activeReplicaSet")).unwrap_or(owner);
        let is_known = |since: &Time| write.could_know(*since);
        let changed_lately =
            |node: &str| self.node_changes.get(node).is_some_and(|since| !is_known(since));
        let nodes: BTreeSet<&str> =
            store.all("Node").filter(|node| belongs(active, node)).map(Object::name).collect();
        let size =
            nodes.len() + self.node_changes.keys().filter(|node| changed_lately(node)).count();
        let portion = |amount: &Value, default: usize| match amount {
            Value::String(text) => {
                (text.trim_end_matches('%').parse().unwrap_or(0) * size).div_ceil(100)
            }
            count => count.as_u64().map_or(default, |count| count as usize),
        };
        let fleet = self.fleets.entry(owner.uid().to_owned()).or_default();
        let budget = |it: &Value| {
            portion(&it["maxUnavailable"], 1) + portion(&it["maxPodSchedulerFailure"], 0)
        };
        let allowed = fleet.budgets.iter().map(budget).max().unwrap_or_default().max(1);
        // The nodes themselves may have changed, which is no edit, and a canary's are its own.
        let maker = write
            .before
            .and_then(Object::controller)
            .and_then(|it| store.find(SET, it["name"].as_str()?));
        let still_belongs =
            maker.zip(store.find("Node", node)).is_some_and(|(set, node)| belongs(set, node));
        // A refused spec does not say what a replica set that is missing for a moment selects.
        let is_refused =
            owner.list("/status/conditions").iter().any(|it| it["type"] == "ReconcileError");
        let is_judged = still_belongs && !(is_refused && active.uid() == owner.uid());
        let is_stranded = is_judged && !store.all("Node").any(|node| selects(active, node));
        ensure(!is_stranded || fleet.exempt.contains(node) || size > nodes.len(), 10, || {
            format!("{node} lost its ready pod to a revision that selects no node")
        })?;
        let counts = |node: &str| {
            nodes.contains(node) && !fleet.exempt.contains(node) && !changed_lately(node)
        };
        let is_in_budget = counts(node);
        let others = fleet
            .down
            .iter()
            .filter(|(other, since)| {
                *other != node && counts(other) && since.as_ref().is_none_or(is_known)
            })
            .count();
        fleet.down.insert(node.to_owned(), None);
        ensure(!is_in_budget || others < allowed, if has_error(owner) { 10 } else { 6 }, || {
            format!(
                "{node} lost its ready pod while {others} nodes were down, and {allowed} may be"
            )
        })
    }
}

fn has_error(owner: &Object) -> bool {
    owner.list("/status/conditions").iter().any(|it| it["type"] == "ReconcileError")
}

fn canary_nodes(owner: &Object) -> impl Iterator<Item = String> {
    owner.list("/status/canary/nodes").iter().filter_map(Value::as_str).map(str::to_owned)
}

/// A plainer rule than the scheduler's, and not the operator's own.
fn belongs(replica_set: &Object, node: &Object) -> bool {
    let tolerations = replica_set.list("/spec/template/spec/tolerations");
    let is_tolerated = |taint: &Value| {
        tolerations.iter().any(|it| it["key"].is_null() || it["key"] == taint["key"])
    };
    selects(replica_set, node) && node.list("/spec/taints").iter().all(is_tolerated)
}

fn selects(replica_set: &Object, node: &Object) -> bool {
    let (pod, labels) = (replica_set.at("/spec/template/spec"), node.labels_at("/metadata/labels"));
    let selects =
        |selector: &Value| Selector::parse(selector, "").is_ok_and(|it| it.matches(&labels));
    let terms = pod
        .pointer(&format!("{REQUIRED_AFFINITY}/nodeSelectorTerms"))
        .map_or(&[][..], fields::items);
    selects(replica_set.at("/spec/selector"))
        && selects(&json!({"matchLabels": pod["nodeSelector"]}))
        && (terms.is_empty() || terms.iter().any(selects))
}
