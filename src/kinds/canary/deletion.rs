//! Whether deleting a Canary has to wait until the application is handed back.

use super::observe::{Heir, Observed};
use super::state::Stage;
use crate::object::Object;

pub const FINALIZER: &str = "finalizer.flagger.app";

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

pub fn has_finalizer(owner: &Object) -> bool {
    owner.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

pub fn keeps_application(owner: &Object) -> bool {
    owner.at("/spec/revertOnDeletion") != false
}

pub fn holds_deletion(owner: &Object) -> bool {
    has_finalizer(owner) && keeps_application(owner)
}
