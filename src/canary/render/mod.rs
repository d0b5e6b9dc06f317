//! The one wanted value of each child, from the stored state. Progress and repair are both this.

mod configs;
mod primary;
mod revert;
mod scaler;
mod services;
mod template;

use serde_json::{Value, json};

pub use self::revert::{is_restored, must_revert};
pub use self::template::{ROLL, for_target};
use super::Canaries;
use super::advance::Next;
use super::observe::{Observed, Scene, Subjects};
use super::state::{Promotion, Stage, State};
use crate::engine::Machine;
use crate::model::kind::CANARY;
use crate::model::{Child, Labels, Object, Order, Wanted, fields, tracking};

/// Names the revision that an object was copied from.
pub const REVISION: &str = "penstock.dev/revision";

/// On a copy, these would mislead a controller.
const NEVER_COPIED: [&str; 4] = [
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "autoscaling.keda.sh/paused",
    "penstock.dev/",
];

pub fn render(observed: &Observed, next: &Next) -> Vec<Wanted> {
    let owner = &observed.owner;
    let mut wanted = match (&observed.scene, &next.state) {
        (Ok(scene), Some(state)) if owner.is_being_deleted() => {
            revert::children(observed, scene, state)
        }
        (Ok(scene), Some(state)) if !scene.spec.suspended => {
            let controller = owner.as_controller(&CANARY);
            children(scene, state, &controller)
                .into_iter()
                .map(|child| child.created_for(&controller))
                .collect()
        }
        (Ok(scene), Some(state)) if state.traffic.is_withdrawing() => routes(scene, state)
            .into_iter()
            .filter(|route| route.child.live.is_some() && !matches!(state.stage, Stage::Adopting))
            .collect(),
        _ => Vec::new(),
    };
    wanted.push(revert::finalizer(observed, next));
    wanted
}

fn children(scene: &Scene, state: &State, controller: &Value) -> Vec<Wanted> {
    let routed = !matches!(state.stage, Stage::Adopting);
    let mut wanted = Vec::new();
    if let Ok(subjects) = &scene.subjects {
        // A primary from Flagger is stamped first, so that no copy can be taken for what it held.
        let stamp =
            subjects.unstamped.as_ref().map(|held| primary::stamped(subjects, held, controller));
        let approved = stamp.is_none() && is_approved(subjects, state);
        let copies = if approved { configs::copies(subjects) } else { Vec::new() };
        // Pods of the new template must never start on the old configuration.
        let may_copy = approved && copies.iter().all(|copy| copy.change().is_none());
        wanted.extend(copies);
        if subjects.target.kind.has_pods() {
            wanted.extend(services::backends(scene, subjects).into_iter().map(Wanted::urgent));
            wanted.extend(routed.then(|| services::apex(scene, subjects)));
            wanted.extend(stamp.or_else(|| primary::workload(subjects, state, may_copy)));
        } else {
            wanted.push(primary::service(&scene.network.canary, subjects));
            wanted.extend(
                stamp.or_else(|| may_copy.then(|| primary::service(&subjects.primary, subjects))),
            );
        }
        wanted.extend(scaler::primary(subjects, state));
        wanted.extend(scaler::target(subjects, state));
        wanted.extend(target(subjects, state));
    }
    if routed {
        wanted.extend(routes(scene, state));
    }
    wanted
}

/// The target is copied only while it has the very revision that the primary should have, so an
/// edit that lands after the verdict cannot slip in.
fn is_approved(subjects: &Subjects, state: &State) -> bool {
    let held = subjects.primary_revision();
    let approved = match state.stage {
        Stage::Promoting { step: Promotion::Clearing, .. } if held.is_some() => return false,
        Stage::Adopting | Stage::Promoting { .. } | Stage::Stranded { .. } => &state.applied,
        // Outside a promotion, copying only ever repairs.
        _ if held.is_some_and(|held| held != state.promoted) => return false,
        _ => &state.promoted,
    };
    *approved == subjects.revision
}

pub fn routes(scene: &Scene, state: &State) -> Vec<Wanted> {
    let network = &scene.network;
    scene.spec.router.render(&network.route, &network.router_objects, state.traffic.split)
}

/// The objects that do not yet send traffic where the state says.
pub fn misrouted(scene: &Scene, subjects: &Subjects, state: &State) -> Vec<Child> {
    let wanted = if state.stage.has_handed_back() {
        revert::routes(scene, subjects)
    } else {
        // Only its selector routes. The rest of the main Service must not hold up a release.
        let apex = subjects
            .target
            .kind
            .has_pods()
            .then(|| selecting(&scene.network.apex, &subjects.primary_selector()));
        apex.into_iter().chain(routes(scene, state)).collect()
    };
    // Nothing is created for a Canary that is being deleted.
    let reverting = matches!(state.stage, Stage::Reverting { .. });
    let astray =
        wanted.into_iter().filter(|route| route.change().is_some()).map(|route| route.child);
    astray.filter(|child| !reverting || child.live.is_some()).collect()
}

fn selecting(service: &Child, selector: &Labels) -> Wanted {
    let selector = fields::exactly(&json!(selector), service.at("/spec/selector"));
    service.with(Order::Route, json!({"spec": {"selector": selector}}))
}

/// The target is the user's. Short of a revert, its size is all that is ever written. A release
/// waits for that write, and parking has a back-off of its own.
fn target(subjects: &Subjects, state: &State) -> Option<Wanted> {
    let (target, count) = (&subjects.target, state.sizing.request?.count);
    let order = if count < target.size() { Order::Shrink } else { Order::Grow };
    Some(
        Child::existing(target.kind.api(), &target.object)
            .with(order, target.sized(count))
            .urgent(),
    )
}

pub fn copyable(metadata: Labels) -> Labels {
    tracking::copyable(metadata, &NEVER_COPIED)
}

/// Gives a copy those labels of its source that `--include-label-prefix` names, and takes away the
/// ones that it was given before and the source has lost.
fn with_labels_of(source: &Object, subjects: &Subjects, copy: Wanted) -> Wanted {
    if subjects.label_prefixes.is_empty() {
        return copy;
    }
    let mut labels = copyable(source.labels_at("/metadata/labels"));
    labels.retain(|key, _| {
        subjects.label_prefixes.iter().any(|prefix| prefix == "*" || key.starts_with(prefix))
    });
    if copy.child.key.kind == subjects.target.kind.api() {
        labels.extend(subjects.primary_label());
    }
    copy.also(&json!({"metadata": {"labels": labels}})).owning_keys(
        "labels",
        Canaries::MANAGER,
        &[],
    )
}
