//! Deleting a Canary: the finalizer, and the objects on their way back to the user.

use serde_json::{Value, json};

use super::routes::as_its_author_wrote_it;
use super::{former_services, scaler, selecting, services, template};
use crate::base::fields;
use crate::kinds::canary::advance::Next;
use crate::kinds::canary::config;
use crate::kinds::canary::observe::{Heir, Observed, Snapshot, Workloads, gitops_opt_out};
use crate::kinds::canary::state::{Reversion, Stage, State};
use crate::object::kind::CANARY;
use crate::object::{Child, Key, Object, Order, Wanted};
use crate::routers::{Backend, Route};

const FINALIZER: &str = "finalizer.flagger.app";

/// Whether deletion has to wait for a revert. It reads the raw spec, so that even a Canary that is
/// refused can be let go.
pub fn must_revert(observed: &Observed) -> bool {
    let owner = &observed.owner;
    let took_traffic = match &observed.prior {
        Some(state) => !matches!(state.stage, Stage::Adopting),
        None => !["", "Initializing", "Terminated"].contains(&owner.text("/status/phase")),
    };
    owner.is_being_deleted()
        && holds_deletion(owner)
        && took_traffic
        && !observed.target_is_gone
        && !matches!(observed.heir, Some(Heir::InPlace))
}

fn has_finalizer(owner: &Object) -> bool {
    owner.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

pub fn keeps_application(owner: &Object) -> bool {
    owner.at("/spec/revertOnDeletion") != false
}

pub fn holds_deletion(owner: &Object) -> bool {
    has_finalizer(owner) && keeps_application(owner)
}

pub fn finalizer(observed: &Observed, next: &Next, children: &[Wanted]) -> Wanted {
    let owner = &observed.owner;
    let wanted = match next.state.as_ref().map(|state| &state.stage) {
        Some(Stage::Reverting { step: Reversion::Done }) => {
            must_revert(observed) && children.iter().any(|child| child.change().is_some())
        }
        _ if owner.is_being_deleted() => must_revert(observed),
        // One that Flagger added stays.
        None => holds_deletion(owner),
        Some(_) => keeps_application(owner),
    };
    let mut finalizers = owner.list("/metadata/finalizers").to_vec();
    finalizers.retain(|name| wanted || name != FINALIZER);
    finalizers.extend((wanted && !has_finalizer(owner)).then(|| json!(FINALIZER)));
    // Letting go deletes the primary.
    let order = if wanted { Order::Grow } else { Order::Shrink };
    Child::existing(&CANARY, owner).with(order, json!({"metadata": {"finalizers": finalizers}}))
}

pub fn children(snapshot: &Snapshot, state: &State, step: Reversion) -> Vec<Wanted> {
    let workloads = &snapshot.workloads;
    let mut wanted = Vec::from_iter(scaler::target(workloads, state));
    wanted.extend(workloads.copies.dropped_scalers.iter().map(scaler::released));
    wanted.extend(match step {
        Reversion::Restoring => restored_target(workloads),
        _ => super::target(workloads, state),
    });
    if state.stage.has_handed_back() {
        wanted.extend(routes(snapshot, state));
    } else {
        wanted.extend(super::routes(snapshot, state));
        let selector = workloads.primary_selector();
        wanted.extend(
            snapshot.spec.kind.has_pods().then(|| selecting(&snapshot.network.apex, &selector)),
        );
        wanted.extend(former_services(snapshot, &selector));
    }
    // The rest of the application may be going too.
    wanted.retain(|wanted| wanted.child.live.is_some());
    // Traffic has no other way off the revision that is about to be replaced.
    let needs_primary = matches!(step, Reversion::Withdrawing) && !state.traffic.is_idle();
    if needs_primary && snapshot.spec.kind.has_pods() && snapshot.network.primary.live.is_none() {
        let [primary, _] = services::backends(snapshot, workloads);
        wanted.push(primary);
    }
    wanted
}

/// A restored template uses the primary's copies, which must outlive the Canary.
pub fn configs_in_use(snapshot: &Snapshot) -> Vec<Key> {
    let target = &snapshot.workloads.target.object;
    config::used_by(target, target.namespace())
}

/// Each main Service selecting the target again, and the route pointing at that Service alone.
/// Users' ingresses refer to both by name, so both outlive the Canary.
pub fn routes(snapshot: &Snapshot, state: &State) -> Vec<Wanted> {
    let Snapshot { network, workloads, .. } = snapshot;
    let selector = workloads.target.selector();
    let opt_ins: Value = gitops_opt_out().into_keys().map(|key| (key, Value::Null)).collect();
    let apex = Some(&network.apex).filter(|it| snapshot.spec.kind.has_pods() && it.live.is_some());
    let services = apex.map(|apex| selecting(apex, &selector)).into_iter();
    let services = services.chain(former_services(snapshot, &selector));
    // Until then the main Service leads to a primary that may have no pod.
    let is_repointed = apex.is_none_or(|apex| selecting(apex, &selector).change().is_none());
    let services = services.map(|it| it.also(&json!({"metadata": {"annotations": opt_ins}})));
    services.chain(route(snapshot, state).into_iter().filter(|_| is_repointed)).collect()
}

/// The route as it is left to the user. One that the user has deleted stays deleted.
pub fn route(snapshot: &Snapshot, state: &State) -> Vec<Wanted> {
    let (network, target) = (&snapshot.network, &snapshot.workloads.target);
    let service = if target.kind.has_pods() { &network.route.name } else { target.object.name() };
    let stable = Backend {
        service: service.to_owned(),
        workload: network.route.canary.workload.clone(),
        ready_endpoints: 1,
    };
    let mut route = Route { stable, affinity: None, ..network.route.clone() };
    let opt_outs = gitops_opt_out();
    route.annotations.retain(|key, _| !opt_outs.contains_key(key));
    let ours = || snapshot.spec.router.hand_back(&route, &network.router_objects);
    let mut wanted = as_its_author_wrote_it(snapshot, state).unwrap_or_else(ours);
    wanted.retain(|wanted| wanted.child.live.is_some());
    wanted
}

/// The target with the primary's revision.
fn restored_target(workloads: &Workloads) -> Option<Wanted> {
    let (target, primary) = (&workloads.target, workloads.primary_workload.as_ref()?);
    let spec = if target.kind.has_pods() {
        json!({"template": fields::exactly(&template::for_target(workloads, primary), target.object.at("/spec/template"))})
    } else {
        let mut spec = primary.service_spec();
        spec["selector"] = fields::exactly(&spec["selector"], target.object.at("/spec/selector"));
        spec
    };
    Some(
        Child::existing(target.kind.api(), &target.object).with(Order::Grow, json!({"spec": spec})),
    )
}

pub fn is_restored(workloads: &Workloads) -> bool {
    restored_target(workloads).is_none_or(|target| target.change().is_none())
}
