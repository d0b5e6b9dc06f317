//! The one wanted value of each child, from the stored decision.

mod ownership;
mod replica_sets;
mod roles;
mod runs;

use serde_json::json;

use super::MANAGED_BY;
use super::advance::Decision;
use super::observe::{Basis, Inheritance, Observed, SCALED_DOWN_BY, Snapshot};
use super::progress::Progress;
use super::replica_set::REVISION;
use crate::api::argo::HASH_LABEL;
use crate::object::kind::{DEPLOYMENT, POD, REPLICA_SET, ROLLOUT};
use crate::object::{Child, Order, Wanted};
use crate::routers::Shift;

const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

pub fn render(snapshot: &Snapshot, decision: &Decision) -> Vec<Wanted> {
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
    wanted.extend(runs::all(snapshot, &decision.progress));
    wanted.extend(decision.evictions.iter().map(|pod| Child::existing(&POD, pod).evicted()));
    if let Some((workload, size)) = snapshot.source.workload.as_ref().zip(decision.workload_size) {
        let order =
            if size < workload.count("/spec/replicas") { Order::Shrink } else { Order::Grow };
        let metadata = json!({"annotations": {SCALED_DOWN_BY: owner.name()}});
        let fields = json!({"metadata": metadata, "spec": {"replicas": size}});
        wanted.push(Child::existing(&DEPLOYMENT, workload).with(order, fields));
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

/// The Services' selectors, then the routers' objects.
pub fn routes(snapshot: &Snapshot, progress: &Progress) -> Vec<Wanted> {
    let routing = &progress.state.traffic.routing;
    let selecting = |service: &Child, hash: &Option<String>| {
        let fields = json!({
            "metadata": {"annotations": {MANAGED_BY: snapshot.owner.name()}},
            "spec": {"selector": {HASH_LABEL: hash.as_ref()?}},
        });
        service.live.is_some().then(|| service.with(Order::Route, fields))
    };
    let services = snapshot.network.services(progress.swapped).into_iter();
    let sides = services.zip([&routing.stable, &routing.canary]);
    let mut wanted: Vec<Wanted> =
        sides.filter_map(|(service, hash)| selecting(&service?.child, hash)).collect();
    // A new Service may have users already, and as its author wrote it, it selects every revision.
    if let Basis::Rerouted { services, .. } = &snapshot.basis {
        let stable = progress.stable.as_deref();
        let is_whole = snapshot.available(stable) >= snapshot.spec.replicas;
        let needed =
            services.iter().filter(|it| is_whole || !it.at("/spec/selector")[HASH_LABEL].is_null());
        wanted.extend(needed.filter_map(|service| selecting(service, &progress.stable)));
    }
    if let Some(editors) = snapshot.network.editors(progress.swapped) {
        let shift = Shift {
            stable_hash: routing.stable.as_deref(),
            canary_hash: routing.canary.as_deref(),
            weight: routing.weight,
            extras: &routing.extras,
            routes: &routing.routes,
            in_progress: routing.canary_has_traffic(),
            controller: &snapshot.owner.as_controller(&ROLLOUT),
        };
        let is_last = snapshot.basis.is_leaving() && routing.is_plain();
        wanted.extend(if is_last { editors.put_back(&shift) } else { editors.render(&shift) });
    }
    wanted
}
