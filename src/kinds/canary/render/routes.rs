//! The router's objects: where they have to end up, and the next write on the way there.

use serde_json::{Value, json};

use super::revert;
use crate::base::{budget, fields};
use crate::kinds::canary::observe::{Outdated, Snapshot};
use crate::kinds::canary::state::{Stage, State};
use crate::object::{Order, Wanted};

/// Whether the route is to be put back now, to make way for another.
pub fn is_leaving_route(snapshot: &Snapshot, state: &State) -> bool {
    matches!(snapshot.outdated, Some(Outdated::Rerouted)) && state.can_leave_route()
}

pub fn routes(snapshot: &Snapshot, state: &State) -> Vec<Wanted> {
    // The main Service goes on selecting the primary. A target that is a Service may not.
    if is_leaving_route(snapshot, state) && snapshot.spec.kind.has_pods() {
        return revert::route(snapshot, state);
    }
    split_routes(snapshot, state)
}

pub(super) fn split_routes(snapshot: &Snapshot, state: &State) -> Vec<Wanted> {
    let network = &snapshot.network;
    let ours = || {
        snapshot.spec.router.render(&network.route, &network.router_objects, state.traffic.split)
    };
    as_its_author_wrote_it(snapshot, state).unwrap_or_else(ours)
}

/// For a route whose take-over the proxy has rejected.
pub(super) fn as_its_author_wrote_it(snapshot: &Snapshot, state: &State) -> Option<Vec<Wanted>> {
    let spec = Some(budget::parse_stored(state.rejected.as_ref()?.foreign.as_ref()?))
        .filter(Value::is_object)?;
    let route = snapshot.network.router_objects.first()?;
    Some(vec![route.with(Order::Route, json!({"spec": fields::exactly(&spec, route.at("/spec"))}))])
}

/// In whatever stage.
pub fn final_routes(snapshot: &Snapshot, state: &State) -> Vec<Wanted> {
    match state.stage {
        Stage::Adopting => Vec::new(),
        _ if state.stage.has_handed_back() => revert::route(snapshot, state),
        _ => routes(snapshot, state),
    }
}

/// The next write towards one of those.
pub(super) fn staged(snapshot: &Snapshot, state: &State, wanted: Wanted) -> Wanted {
    let (route, objects) = (&snapshot.network.route, &snapshot.network.router_objects);
    let is_route = objects.first().is_some_and(|route| route.key == wanted.child.key);
    // A route that is rejected has no requests to lose.
    if !is_route || snapshot.spec.router.rejection(objects).is_some() {
        return wanted;
    }
    let is_handed_back = state.stage.has_handed_back();
    // The canary's share goes to the primary at once, since the main Service has yet to join.
    let idle = is_leaving_route(snapshot, state).then(|| split_routes(snapshot, state));
    let is_due = |it: &Wanted| it.child.key == wanted.child.key && route.reaches_canary_unlike(it);
    let wanted = idle.into_iter().flatten().find(is_due).unwrap_or(wanted);
    let may_serve = |service: &str| match service {
        _ if service == route.canary.service => {
            route.canary.ready_endpoints > 0 && (is_handed_back || !state.traffic.is_idle())
        }
        _ if service == route.stable.service => route.stable.ready_endpoints > 0,
        // A target that is itself a Service leads to whichever revision is the newest.
        _ if !snapshot.spec.kind.has_pods() => matches!(state.stage, Stage::Switching),
        _ => route.stable.ready_endpoints > 0 || state.traffic.is_idle(),
    };
    state.lineup.stage(route, wanted, may_serve)
}
