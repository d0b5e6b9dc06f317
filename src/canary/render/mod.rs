//! The one wanted value of each child, from the stored state. Progress and repair are both this.

mod primary;
mod services;

pub use primary::REVISION;
use serde_json::json;

use super::advance::Next;
use super::observe::{Observed, Scene, Subjects};
use super::state::{Stage, State};
use crate::model::kind::CANARY;
use crate::model::{Child, Key, Order, Wanted, fields};
use crate::routing::Split;

pub fn render(observed: &Observed, next: &Next) -> Vec<Wanted> {
    let (Ok(scene), Some(state)) = (&observed.scene, &next.state) else { return Vec::new() };
    if scene.spec.suspended || observed.owner.is_being_deleted() {
        return Vec::new();
    }
    let routed = !matches!(state.stage, Stage::Adopting);
    let mut wanted = Vec::new();
    if let Ok(subjects) = &scene.subjects {
        wanted.extend(services::backends(scene, subjects));
        wanted.extend(primary::primary(subjects, state));
        wanted.extend(target(subjects, state));
        wanted.extend(routed.then(|| services::apex(scene, subjects)));
    }
    if routed {
        wanted.extend(routes(scene, state.traffic.split));
    }
    let controller = observed.owner.as_controller(&CANARY);
    wanted.into_iter().map(|child| child.created_for(&controller)).collect()
}

fn routes(scene: &Scene, split: Split) -> Vec<Wanted> {
    scene.spec.router.render(&scene.network.route, &scene.network.router_objects, split)
}

/// The objects that do not yet send traffic where `split` says.
pub fn misrouted(scene: &Scene, subjects: &Subjects, split: Split) -> Vec<Child> {
    let apex = &scene.network.apex;
    let selector = apex.at("/spec/selector");
    let astray =
        fields::patch(&fields::exactly(&json!(subjects.primary_selector()), selector), selector);
    let routes = routes(scene, split).into_iter().filter(|route| route.change().is_some());
    astray.map(|_| apex.clone()).into_iter().chain(routes.map(|route| route.child)).collect()
}

/// The target is the user's. Its replica count is all that is ever written.
fn target(subjects: &Subjects, state: &State) -> Option<Wanted> {
    let count = state.sizing.request?.count;
    let live = &subjects.target.0;
    let key = Key::new(subjects.primary.key.kind, live.namespace(), live.name());
    let order = if count < subjects.target.size() { Order::Shrink } else { Order::Grow };
    Some(Child { key, live: Some(live.clone()) }.with(order, json!({"spec": {"replicas": count}})))
}
