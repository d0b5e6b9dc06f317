//! The one wanted value of each child, from the stored decision.

mod ownership;
mod replica_sets;
mod roles;
mod runs;

use serde_json::json;

use super::advance::Decision;
use super::observe::{Basis, Inheritance, Observed, SCALED_DOWN_BY, Snapshot};
use super::replica_set::REVISION;
use super::routes::routes;
use crate::object::kind::{DEPLOYMENT, POD, REPLICA_SET};
use crate::object::{Child, Order, Wanted};
use crate::release::hold;
use crate::release::past::Past;

const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

pub fn render(
    observed: &Observed,
    snapshot: &Snapshot,
    decision: &Decision,
    past: &Past,
) -> Vec<Wanted> {
    let owner = &snapshot.owner;
    let mut wanted = routes(snapshot, &decision.progress);
    let finalizer = ownership::finalizer(owner, decision.needs_finalizer);
    if matches!(snapshot.basis, Basis::Deleted) && !decision.needs_finalizer {
        let stable = snapshot.set(decision.progress.stable.as_deref());
        wanted.extend(stable.and_then(|it| ownership::hand_over(owner, it.child.live.as_ref()?)));
        wanted.push(finalizer);
        return wanted;
    }
    let generation =
        snapshot.source.workload.as_ref().map(|workload| workload.generation().to_string());
    let annotations =
        json!({REVISION: snapshot.revision.to_string(), WORKLOAD_GENERATION: generation});
    wanted.push(finalizer.also(&json!({"metadata": {"annotations": annotations}})));
    wanted.extend(roles::pods(snapshot, decision));
    wanted.extend(replica_sets::all(snapshot, decision));
    wanted.extend(runs::all(snapshot, &decision.progress, past.guard.is_some()));
    wanted.extend(decision.evictions.iter().map(|pod| Child::existing(&POD, pod).evicted()));
    if let Some((workload, size)) = snapshot.source.workload.as_ref().zip(decision.workload_size) {
        let order =
            if size < workload.count("/spec/replicas") { Order::Shrink } else { Order::Grow };
        let metadata = json!({"annotations": {SCALED_DOWN_BY: owner.name()}});
        let fields = json!({"metadata": metadata, "spec": {"replicas": size}});
        wanted.push(Child::existing(&DEPLOYMENT, workload).with(order, fields));
    } else if let Some(workload) = observed.idle_deployment() {
        let nudge = hold::nudge(owner, workload);
        wanted.push(Child::existing(&DEPLOYMENT, workload).with(Order::Grow, nudge));
    }
    if let Some(Inheritance::Declined(set)) = &snapshot.inheritance {
        let set = Child::existing(&REPLICA_SET, set);
        wanted.push(set.with(Order::Grow, json!({})).disowned_by(owner));
    }
    wanted
}

/// For a Rollout that cannot be acted on. That must not keep it from being deleted.
pub fn refused(observed: &Observed) -> Vec<Wanted> {
    let owner = &observed.owner;
    let claim = observed.claim.as_ref().map(|set| ownership::claim(owner, set));
    claim
        .into_iter()
        .chain(owner.is_being_deleted().then(|| ownership::finalizer(owner, false)))
        .collect()
}
