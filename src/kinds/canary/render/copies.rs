//! Which of the primary's copies are still needed.

use std::collections::BTreeSet;

use super::configs::UNSHARED;
use super::scaler;
use crate::kinds::canary::config;
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::scaler::ScalerKind;
use crate::kinds::canary::state::{CopyName, State};
use crate::object::{Child, Key, Wanted};

/// Those that exist or may be about to, and those whose source has yet to be put back.
pub fn to_remember(workloads: &Workloads, state: &State) -> BTreeSet<CopyName> {
    let dropped = workloads.copies.dropped_scalers.iter();
    let dropped = dropped.filter(|it| scaler::released(it).change().is_some()).map(|it| &it.copy);
    let all = workloads.copies.made.iter().chain(dropped).chain(planned(workloads, state));
    all.map(|copy| CopyName::of(&copy.key)).collect()
}

fn planned<'a>(workloads: &'a Workloads, state: &State) -> impl Iterator<Item = &'a Child> {
    let has_previous = state.previous.is_some();
    let backups = workloads.copies.backups.iter().filter(move |_| has_previous);
    workloads.current_copies().chain(backups.map(|it| &it.backup))
}

pub fn pruned(workloads: &Workloads, state: &State) -> Vec<Wanted> {
    let mut unneeded: Vec<&Child> = workloads.copies.made.iter().collect();
    unneeded.retain(|copy| planned(workloads, state).all(|planned| planned.key != copy.key));
    let is_spent = |config: &Child| {
        !config.at("/metadata/annotations")[UNSHARED].is_null()
            && !may_be_used(&config.key, workloads, state)
    };
    unneeded.retain(|copy| ScalerKind::of(copy.key.kind).is_some() || is_spent(copy));
    let released = workloads.copies.dropped_scalers.iter().map(scaler::released);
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
