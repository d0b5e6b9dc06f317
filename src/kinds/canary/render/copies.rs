//! Which of the primary's copies are still needed.

use super::configs::UNSHARED;
use crate::kinds::canary::config;
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::scaler::{Scaler, ScalerKind};
use crate::kinds::canary::state::State;
use crate::object::{Child, Key, Wanted};

pub fn pruned(workloads: &Workloads, state: &State) -> Vec<Wanted> {
    let mut unneeded: Vec<&Child> = workloads.copies.made.iter().collect();
    unneeded.retain(|copy| workloads.planned_copies(state).all(|planned| planned.key != copy.key));
    let is_spent = |config: &Child| {
        !config.at("/metadata/annotations")[UNSHARED].is_null()
            && !may_be_used(&config.key, workloads, state)
    };
    unneeded.retain(|copy| ScalerKind::of(copy.key.kind).is_some() || is_spent(copy));
    let released = workloads.copies.dropped_scalers.iter().map(Scaler::released);
    unneeded.into_iter().map(Child::deleted).chain(released).collect()
}

fn may_be_used(config: &Key, workloads: &Workloads, state: &State) -> bool {
    let Some(primary) = &workloads.primary_workload else { return true };
    // Pods of an earlier template use what that one named.
    let has_one_template = primary.pods.is_some_and(|pods| pods.total <= pods.updated);
    let previous = state.previous.as_ref().map(|previous| previous.object());
    let mut users = [&primary.object, &workloads.target.object].into_iter().chain(&previous);
    !(has_one_template && state.stage.is_at_rest())
        || users.any(|user| config::used_by(user, &config.namespace).contains(config))
}
