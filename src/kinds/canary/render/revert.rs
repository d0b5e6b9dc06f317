//! Deleting a Canary: the finalizer, and the objects on their way back to the user.

use serde_json::json;

use super::{scaler, services};
use crate::kinds::canary::advance::Next;
use crate::kinds::canary::config;
use crate::kinds::canary::deletion::{
    FINALIZER, has_finalizer, holds_deletion, keeps_application, must_revert,
};
use crate::kinds::canary::observe::{Observed, Snapshot};
use crate::kinds::canary::routes::{former_services, handed_back, routes, selecting};
use crate::kinds::canary::scaler::Scaler;
use crate::kinds::canary::state::{Reversion, Stage, State};
use crate::kinds::canary::template::restored_target;
use crate::object::kind::CANARY;
use crate::object::{Child, Key, Order, Wanted};

pub fn finalizer(observed: &Observed, next: &Next, children: &[Wanted]) -> Wanted {
    let owner = &observed.owner;
    let wanted = match next.state.as_ref().map(|state| &state.stage) {
        Some(Stage::Reverting { step: Reversion::Done }) => {
            must_revert(observed) && children.iter().any(|child| child.change().is_some())
        }
        _ if owner.is_being_deleted() => must_revert(observed),
        // A finalizer that Flagger added stays.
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
    wanted.extend(workloads.copies.dropped_scalers.iter().map(Scaler::released));
    wanted.extend(match step {
        Reversion::Restoring => restored_target(workloads),
        _ => super::target(workloads, state),
    });
    if state.stage.has_handed_back() {
        wanted.extend(handed_back(snapshot, state));
    } else {
        wanted.extend(routes(snapshot, state));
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
