//! Gives a user's object back once no Rollout refers to it. It would otherwise go on naming a
//! revision whose pods are gone.

mod rules;
mod services;

pub use self::rules::AbandonedRules;
pub use self::services::AbandonedServices;
use super::observe::as_accepted;
use super::progress::State;
use crate::model::Object;

pub struct Observed {
    object: Object,
    in_use: bool,
}

/// Whether a Rollout names the object at one of these places, or has yet to finish with a spec that
/// did. One that is being deleted lets go when it no longer selects a revision.
fn uses(rollout: &Object, object: &Object, places: &[&str]) -> bool {
    let state = State::of(rollout).ok().flatten();
    let routing = state.as_ref().map(|state| &state.traffic.routing);
    if rollout.is_being_deleted()
        && routing.is_none_or(|it| it.stable.is_none() && it.canary.is_none())
    {
        return false;
    }
    let names = |rollout: &Object| places.iter().any(|at| rollout.text(at) == object.name());
    names(rollout) || as_accepted(rollout, state.as_ref()).is_some_and(|(it, _)| names(&it))
}
