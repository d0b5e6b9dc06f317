//! Invariant 10: no write leaves the application with fewer ready pods than its strategy allows.

use std::collections::BTreeMap;

use serde_json::Value;

use super::traffic::sets;
use super::{Snapshot, Violation, ensure, is_basic};
use crate::object::Object;
use crate::sim::nodes;

#[derive(Clone, Default)]
pub struct Availability {
    /// Its ReplicaSets as of the last write. They go with the Rollout, a moment before their pods.
    sets: Vec<String>,
    /// The Deployment that it has scaled down.
    replaced: Option<String>,
}

/// `replicas` less `maxUnavailable`.
fn fewest(rollout: &Object) -> u32 {
    let replicas = rollout.count("/spec/replicas");
    let field = |name: &str| {
        ["canary", "blueGreen"]
            .map(|it| &rollout.at("/spec/strategy")[it][name])
            .into_iter()
            .find(|it| !it.is_null())
    };
    let pods = |portion: &Value| match portion.as_str().and_then(|it| it.strip_suffix('%')) {
        Some(percent) => {
            percent.parse().ok().map(|percent: u32| replicas.saturating_mul(percent) / 100)
        }
        None => portion.as_u64()?.try_into().ok(),
    };
    let unavailable = field("maxUnavailable").and_then(pods).unwrap_or(replicas / 4);
    let cannot_surge = field("maxSurge").is_some_and(|it| *it == 0 || *it == "0%");
    replicas.saturating_sub(unavailable.max(cannot_surge.into()))
}

fn is_ready(pod: &Object) -> bool {
    pod.list("/status/conditions").iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn is_pod_of(pod: &Object, set: &Object) -> bool {
    pod.controller().is_some_and(|owner| owner["uid"] == set.uid())
}

/// Those that will be left once its controller has caught up.
fn ready(snapshot: &Snapshot<'_>, workload: &Object) -> u32 {
    let pods = match workload.text("/kind") {
        "ReplicaSet" => {
            snapshot.store.all("Pod").filter(|it| is_pod_of(it, workload) && is_ready(it)).count()
        }
        _ => snapshot.nodes.ready(workload.name()).len(),
    };
    nodes::size(workload).min(pods.try_into().unwrap_or(u32::MAX))
}

impl Availability {
    pub fn note_write(&mut self, snapshot: &Snapshot<'_>) {
        self.sets = sets(snapshot.store, snapshot.owner).map(|set| set.name().to_owned()).collect();
        if snapshot.after.text("/kind") == "Deployment" {
            self.replaced = Some(snapshot.after.name().to_owned());
        }
    }

    /// Behind a route, a ReplicaSet's size is a matter of its share, which invariant 2 judges.
    pub fn check(
        &self,
        snapshot: &Snapshot<'_>,
        shares: &BTreeMap<String, u32>,
    ) -> Result<(), Violation> {
        let (rollout, Some(before)) = (snapshot.owner, snapshot.before) else { return Ok(()) };
        let serves =
            |set: &&Object| shares.is_empty() || shares.get(set.name()).is_some_and(|it| *it > 0);
        let own = || sets(snapshot.store, rollout).filter(serves);
        let lost = match before.text("/kind") {
            "Pod" if snapshot.after.json().is_null() => {
                let Some(set) = own().find(|set| is_pod_of(before, set) && is_ready(before)) else {
                    return Ok(());
                };
                let may_be_empty = shares.is_empty() || fewest(rollout) == 0;
                ensure(may_be_empty || ready(snapshot, set) > 0, 10, || {
                    format!("the last ready pod of {} was evicted", set.name())
                })?;
                // To take away the pod that a restart has added is no loss.
                let added = u32::from(set.annotation("penstock.dev/restart-surge").is_some());
                u32::from(ready(snapshot, set) + added < nodes::size(set))
            }
            "ReplicaSet"
                if snapshot.after.json().is_null() || !is_basic(rollout) || !serves(&before) =>
            {
                0
            }
            "ReplicaSet" | "Deployment" => {
                ready(snapshot, before).saturating_sub(ready(snapshot, snapshot.after))
            }
            _ => 0,
        };
        if lost == 0 {
            return Ok(());
        }
        let workload = snapshot.store.find("Deployment", rollout.text("/spec/workloadRef/name"));
        let left: u32 = own().chain(workload).map(|it| ready(snapshot, it)).sum();
        ensure(left >= fewest(rollout), 10, || {
            format!(
                "a write to {} left {left} ready pods of the {} needed",
                before.name(),
                fewest(rollout)
            )
        })
    }

    /// For the write that lets a deleted Rollout go.
    pub fn check_hand_back(&self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let Some(workload) =
            self.replaced.as_ref().and_then(|it| snapshot.store.find("Deployment", it))
        else {
            return Ok(());
        };
        let had: usize = self.sets.iter().map(|set| snapshot.nodes.ready(set).len()).sum();
        let left: u32 =
            snapshot.store.all("ReplicaSet").chain([workload]).map(|it| ready(snapshot, it)).sum();
        ensure(left as usize >= had.min(fewest(snapshot.owner) as usize), 10, || {
            format!("the Rollout went with {had} ready pods, and left {left}")
        })
    }
}
