//! Who owns the generated objects.
//!
//! The Canary controls them, and the target is their second owner. The garbage collector takes an
//! object only when all its owners have gone. So the application outlives a Canary that is deleted
//! in the foreground, renamed, or removed with no operator running, and still goes with its target.

use serde_json::{Value, json};

use crate::kinds::canary::deletion::keeps_application;
use crate::kinds::canary::observe::{Observed, Snapshot};
use crate::kinds::canary::routes;
use crate::kinds::canary::state::{Reversion, Stage, State};
use crate::object::kind::CANARY;
use crate::object::{Child, Key, Object, Order, Wanted};

const OWNERS: &str = "/metadata/ownerReferences";

pub struct Owners<'a> {
    canary: &'a Object,
    snapshot: &'a Snapshot,
    state: &'a State,
    pub controller: Value,
    target: Value,
    /// Whether the application depends on the generated objects, and is to outlive the Canary.
    is_lasting: bool,
}

impl<'a> Owners<'a> {
    pub fn of(observed: &'a Observed, snapshot: &'a Snapshot, state: &'a State) -> Self {
        let (canary, target) = (&observed.owner, &snapshot.workloads.target);
        let kind = target.kind.api();
        let (name, uid) = (target.object.name(), target.object.uid());
        let is_needed =
            !matches!(state.stage, Stage::Adopting | Stage::Reverting { step: Reversion::Done });
        Self {
            canary,
            snapshot,
            state,
            controller: canary.as_controller(&CANARY),
            target: json!({"apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": uid}),
            is_lasting: is_needed && keeps_application(canary),
        }
    }

    /// Adds the owners to what is wanted, and to every other generated object.
    pub fn assign(&self, mut wanted: Vec<Wanted>) -> Vec<Wanted> {
        let freed = self.freed(&wanted);
        for child in self.generated().into_iter().filter(|child| child.live.is_some()) {
            if wanted.iter().all(|other| other.child.key != child.key) {
                wanted.push(child.with(Order::Grow, json!({})));
            }
        }
        let own = |wanted: Wanted| {
            let owners = self.owners(&wanted.child, freed.contains(&wanted.child.key));
            match owners {
                Some(owners) => wanted.also(&json!({"metadata": {"ownerReferences": owners}})),
                None => wanted,
            }
        };
        wanted.into_iter().map(own).collect()
    }

    fn generated(&self) -> Vec<Child> {
        let Snapshot { network, workloads, .. } = self.snapshot;
        let apex = workloads.target.kind.has_pods().then_some(&network.apex);
        let services = [&network.primary, &network.canary].into_iter().chain(apex);
        let others = network.former.iter().flatten().chain(&workloads.copies.made);
        let known = services.chain(others).chain([&workloads.primary]).cloned();
        let routes = routes::split_routes(self.snapshot, self.state);
        known.chain(routes.into_iter().map(|route| route.child)).collect()
    }

    /// The generated objects that belong to the user from now on.
    fn freed(&self, wanted: &[Wanted]) -> Vec<Key> {
        let (snapshot, state) = (self.snapshot, self.state);
        let routes = match state.stage {
            Stage::Reverting { .. } if state.stage.has_handed_back() => {
                routes::handed_back(snapshot, state)
            }
            _ if routes::is_leaving_route(snapshot, state) => routes::routes(snapshot, state),
            _ => Vec::new(),
        };
        let mut keys: Vec<Key> = routes.into_iter().map(|route| route.child.key).collect();
        // A suspended Canary has not put its route back yet.
        keys.retain(|key| wanted.iter().any(|it| it.child.key == *key));
        if let Stage::Reverting { .. } = state.stage {
            keys.extend(super::revert::configs_in_use(snapshot));
            // The earlier routes of a target that is a Service were left on its primary.
            let former = snapshot.network.former.iter().filter(|_| !snapshot.spec.kind.has_pods());
            keys.extend(former.map(|[_, primary, _]| primary.key.clone()));
        }
        keys
    }

    /// The child's owner references. None for an object that was there before, which stays its
    /// author's.
    fn owners(&self, child: &Child, is_freed: bool) -> Option<Vec<Value>> {
        let workloads = &self.snapshot.workloads;
        // The garbage collector strips a reference to an owner that is going.
        let can_own = workloads.has_target && !workloads.target.object.is_being_deleted();
        let target = (self.is_lasting && can_own && !is_freed).then(|| self.target.clone());
        let Some(live) = &child.live else {
            return Some([self.controller.clone()].into_iter().chain(target).collect());
        };
        let is_canary = |owner: &Value| owner["uid"] == self.canary.uid();
        let is_target = |owner: &Value| owner["uid"] == self.target["uid"];
        let is_ours = live.controller().map_or(live.list(OWNERS).iter().any(is_target), is_canary);
        if !is_ours || !can_own && !is_freed {
            return None;
        }
        let is_collecting = self.canary.is_being_deleted() && live.controller().is_none();
        let is_controlled = !(is_freed || is_collecting && target.is_some());
        let others = live.list(OWNERS).iter().filter(|it| !is_canary(it) && !is_target(it));
        let controller = is_controlled.then(|| self.controller.clone());
        Some(controller.into_iter().chain(others.cloned()).chain(target).collect())
    }
}
