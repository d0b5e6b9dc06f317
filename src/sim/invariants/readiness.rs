//! Invariant 12: `Ready=True` means that what the spec asks for is running.

use super::{Violation, ensure};
use crate::object::Object;
use crate::sim::nodes::{self, MOST_PODS, Nodes};
use crate::sim::proxy;
use crate::sim::store::Store;

/// For a release whose operator has had its turn.
pub fn check(release: &Object, store: &Store, nodes: &Nodes) -> Result<(), Violation> {
    let mut conditions = release.list("/status/conditions").iter();
    let Some(ready) = conditions.find(|it| it["type"] == "Ready" && it["status"] == "True") else {
        return Ok(());
    };
    let name = release.name();
    let is_current = ready["observedGeneration"] == release.generation();
    ensure(is_current, 12, || format!("{name} is Ready for another generation"))?;
    let (serving, wanted) = match release.text("/kind") {
        "Canary" if release.text("/spec/targetRef/kind") != "Service" => {
            let primary = proxy::primary(store, release);
            (primary, primary.map_or(1, nodes::size))
        }
        "Rollout" => {
            let hash = release.text("/status/currentPodHash");
            let is_it = |set: &&Object| {
                set.name().ends_with(hash)
                    && set.controller().is_some_and(|it| it["uid"] == release.uid())
            };
            (store.all("ReplicaSet").find(is_it), release.count("/spec/replicas"))
        }
        _ => return Ok(()),
    };
    let running = serving.map_or(0, |workload| nodes.ready(workload.name()).len());
    // A Canary may settle for fewer than all, and so may an autoscaler's.
    let lenient = ["/spec/analysis/primaryReadyThreshold", "/spec/autoscalerRef"];
    let most = if lenient.iter().any(|it| !release.at(it).is_null()) { 1 } else { MOST_PODS };
    ensure(running >= most.min(wanted as usize), 12, || {
        format!("{name} is Ready with {running} of {wanted} pods")
    })
}
