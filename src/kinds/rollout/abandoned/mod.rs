//! Gives a user's object back once no Rollout refers to it. It would otherwise go on naming a
//! revision whose pods are gone.

mod rules;
mod services;

pub use self::rules::AbandonedRules;
pub use self::services::AbandonedServices;
use super::observe::{as_accepted, has_seen};
use super::progress::State;
use crate::api::argo::MANAGED_BY;
use crate::object::kind::ROLLOUT;
use crate::object::{Key, Object};

pub struct Observed {
    object: Object,
    in_use: bool,
}

fn manager_of(object: &Object) -> Option<Key> {
    Some(Key::new(&ROLLOUT, object.namespace(), object.annotation(MANAGED_BY)?))
}

fn names(rollout: &Object, object: &Object, places: &[&str]) -> bool {
    places.iter().any(|at| rollout.text(at) == object.name())
}

/// The usual case of [`uses`], which no status can change.
fn plainly_uses(rollout: &Object, object: &Object, places: &[&str]) -> bool {
    !rollout.is_being_deleted() && names(rollout, object, places)
}

/// Whether a Rollout names the object at one of these places, or has yet to finish with a spec that
/// did. One that is being deleted lets go when it no longer selects a revision.
fn uses(rollout: &Object, object: &Object, places: &[&str]) -> bool {
    let state = || State::of(rollout).ok().flatten();
    let selects = |state: State| {
        state.traffic.routing.stable.is_some() || state.traffic.routing.canary.is_some()
    };
    let names = |rollout: &Object| names(rollout, object, places);
    // Its spec may have changed twice, and the other revision still has pods.
    let is_leaving =
        || state().is_some_and(|it| it.leaving_since.is_some()) && !rollout.is_being_deleted();
    let named_before = || as_accepted(rollout, state().as_ref()).is_some_and(|(it, _)| names(&it));
    (!rollout.is_being_deleted() || state().is_some_and(selects))
        && (names(rollout) || named_before() || is_unsettled(rollout) || is_leaving())
}

/// Whether its spec has yet to be accepted, so that a name may be missing only by a typo.
fn is_unsettled(rollout: &Object) -> bool {
    let is_refused =
        rollout.list("/status/conditions").iter().any(|it| it["type"] == "InvalidSpec");
    is_refused || !has_seen(rollout, "observedGeneration", rollout)
}
