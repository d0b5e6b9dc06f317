//! `revertOnDeletion`: the finalizer, and the objects on their way back to the user.

use serde_json::{Value, json};

use super::{scaler, selecting, template};
use crate::canary::advance::Next;
use crate::canary::observe::{Observed, Scene, Subjects, gitops_opt_out};
use crate::canary::state::{Reversion, Stage, State};
use crate::model::kind::CANARY;
use crate::model::{Child, Object, Order, Wanted, fields};
use crate::routing::{Backend, Route, Split};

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
        && has_finalizer(owner)
        && asks_for_revert(owner)
        && took_traffic
        && !observed.target_is_gone
}

fn has_finalizer(owner: &Object) -> bool {
    owner.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

fn asks_for_revert(owner: &Object) -> bool {
    owner.at("/spec/revertOnDeletion") == true
}

pub fn finalizer(observed: &Observed, next: &Next) -> Wanted {
    let owner = &observed.owner;
    let wanted = match next.state.as_ref().map(|state| &state.stage) {
        Some(Stage::Reverting { step: Reversion::Done }) => false,
        _ if owner.is_being_deleted() => must_revert(observed),
        // One that Flagger added stays.
        None => asks_for_revert(owner) && has_finalizer(owner),
        Some(_) => asks_for_revert(owner),
    };
    let mut finalizers = owner.list("/metadata/finalizers").to_vec();
    finalizers.retain(|name| wanted || name != FINALIZER);
    finalizers.extend((wanted && !has_finalizer(owner)).then(|| json!(FINALIZER)));
    // Letting go deletes the primary.
    let order = if wanted { Order::Grow } else { Order::Shrink };
    Child::existing(&CANARY, owner).with(order, json!({"metadata": {"finalizers": finalizers}}))
}

pub fn children(observed: &Observed, scene: &Scene, state: &State) -> Vec<Wanted> {
    let (Stage::Reverting { step }, Ok(subjects)) = (&state.stage, &scene.subjects) else {
        return Vec::new();
    };
    let owner = &observed.owner;
    let mut wanted = Vec::from_iter(scaler::target(subjects, state));
    wanted.extend(match step {
        Reversion::Restoring => restored_target(subjects),
        _ => super::target(subjects, state),
    });
    if state.stage.has_handed_back() {
        wanted.extend(routes(scene, subjects).into_iter().map(|route| route.disowned_by(owner)));
    } else {
        wanted.extend(super::routes(scene, state));
    }
    // A restored template uses the primary's copies, which must outlive the Canary.
    let configs =
        subjects.configs.iter().map(|config| Child::existing(config.copy.key.kind, &config.source));
    wanted.extend(configs.map(|config| config.with(Order::Route, json!({})).disowned_by(owner)));
    // The garbage collector may already be at work, and would delete anything new.
    wanted.retain(|wanted| wanted.child.live.is_some());
    wanted
}

/// The main Service selecting the target again, and the route pointing at that Service alone.
/// Users' ingresses refer to both by name, so both outlive the Canary.
pub fn routes(scene: &Scene, subjects: &Subjects) -> Vec<Wanted> {
    let (network, target) = (&scene.network, &subjects.target);
    let service = if target.kind.has_pods() { &network.route.name } else { target.object.name() };
    let stable = Backend {
        service: service.to_owned(),
        workload: network.route.canary.workload.clone(),
        ready_endpoints: 1,
    };
    let mut route = Route { stable, affinity: None, ..network.route.clone() };
    let opt_outs = gitops_opt_out();
    route.annotations.retain(|key, _| !opt_outs.contains_key(key));
    let mut wanted = scene.spec.router.render(&route, &network.router_objects, Split::IDLE);
    wanted.retain(|wanted| wanted.child.key.name == route.name);
    if target.kind.has_pods() {
        let opt_ins: Value = opt_outs.into_keys().map(|key| (key, Value::Null)).collect();
        wanted.insert(
            0,
            selecting(&network.apex, &target.selector())
                .also(&json!({"metadata": {"annotations": opt_ins}})),
        );
    }
    wanted
}

/// The target with the primary's revision.
fn restored_target(subjects: &Subjects) -> Option<Wanted> {
    let (target, primary) = (&subjects.target, subjects.primary_workload.as_ref()?);
    let spec = if target.kind.has_pods() {
        json!({"template": fields::exactly(&template::for_target(subjects, primary), target.object.at("/spec/template"))})
    } else {
        let mut spec = primary.service_spec();
        spec["selector"] = fields::exactly(&spec["selector"], target.object.at("/spec/selector"));
        spec
    };
    Some(
        Child::existing(target.kind.api(), &target.object).with(Order::Grow, json!({"spec": spec})),
    )
}

pub fn is_restored(subjects: &Subjects) -> bool {
    restored_target(subjects).is_none_or(|target| target.change().is_none())
}
