//! Several Canaries for one target. One of them is at work, and when that is deleted the next
//! carries on from its state. So renaming a Canary moves no pod and no traffic.

use serde_json::Value;

use super::Reader;
use crate::base::Refusal;
use crate::engine::command;
use crate::kinds::canary::deletion::{holds_deletion, keeps_application};
use crate::kinds::canary::state::{Stage, State};
use crate::object::kind::CANARY;
use crate::object::{Child, Cluster, Key, Object, Obstacle};
use crate::release::clocks::Placement;

pub enum Heir {
    /// The Canary of this name has yet to take the state.
    Awaited(String),
    InPlace,
}

pub struct Rivals<'a> {
    owner: &'a Object,
    target: String,
    /// The target's Canaries: the one at work first, then the oldest. The owner is among them
    /// unless its spec now names another target.
    ranked: Vec<Object>,
}

pub fn find<'a>(
    owner: &'a Object,
    state: Option<&State>,
    cluster: &dyn Cluster,
) -> Result<Rivals<'a>, Obstacle> {
    let (kind, target) = match state {
        Some(State { binding, .. }) => (binding.kind.api().name, binding.target.as_str()),
        None => (owner.text("/spec/targetRef/kind"), owner.text("/spec/targetRef/name")),
    };
    let mut ranked = cluster.related(&CANARY, owner.namespace(), target)?;
    // A Canary that is bound to another target names this target only by mistake.
    ranked.retain(|other| {
        other.text("/spec/targetRef/kind") == kind && (!has_state(other) || is_at_work(other))
    });
    ranked.sort_by_cached_key(|it| {
        let created = it.text("/metadata/creationTimestamp").to_owned();
        (!is_at_work(it), is_at_work(it) != it.is_being_deleted(), created, it.name().to_owned())
    });
    Ok(Rivals { owner, target: target.to_owned(), ranked })
}

fn has_state(canary: &Object) -> bool {
    !canary.at("/status/state").is_null()
}

fn is_at_work(canary: &Object) -> bool {
    canary.at("/status/state/binding/target") == canary.at("/spec/targetRef/name")
}

fn can_be_passed_on(state: &State) -> bool {
    !matches!(state.stage, Stage::Adopting | Stage::Reverting { .. })
}

impl Rivals<'_> {
    fn others(&self) -> impl Iterator<Item = &Object> {
        self.ranked.iter().filter(|other| other.name() != self.owner.name())
    }

    pub fn check(&self) -> Result<(), Refusal> {
        let is_rival = |first: &&Object| {
            first.name() != self.owner.name() && (is_at_work(first) || !has_state(self.owner))
        };
        self.ranked.first().filter(is_rival).map_or(Ok(()), |winner| {
            Err(Refusal::conflict(
                "spec.targetRef.name",
                format!("is {:?}, which Canary {} already manages", self.target, winner.name()),
                "delete one of the two, or point this one at another workload",
            ))
        })
    }

    /// The state of the Canary at work, if that is being deleted and the owner is next in line.
    pub fn bequest(&self) -> Option<State> {
        let [leaving, next, ..] = self.ranked.as_slice() else { return None };
        // An abort that the leaving Canary has yet to answer must be in the state that it passes
        // on.
        let is_leaving = leaving.is_being_deleted()
            && holds_deletion(leaving)
            && command::pending(leaving).is_empty();
        let mut state = State::load(leaving.at("/status/state")).ok()??;
        // A drain starts again, since each object has a clock of its own.
        state.traffic.placement = Placement::Moving;
        (is_leaving && next.name() == self.owner.name() && !next.is_being_deleted())
            .then_some(state)
            .filter(can_be_passed_on)
    }

    pub fn heir(&self, state: &State) -> Option<Heir> {
        let is_leaving = self.owner.is_being_deleted() && holds_deletion(self.owner);
        let heir = self.others().find(|other| is_leaving && !other.is_being_deleted())?;
        if is_at_work(heir) && (holds_deletion(heir) || !keeps_application(heir)) {
            return Some(Heir::InPlace);
        }
        (is_at_work(self.owner) && can_be_passed_on(state))
            .then(|| Heir::Awaited(heir.name().to_owned()))
    }
}

impl Reader<'_> {
    pub(super) fn other_controller<'c>(&self, child: &'c Child) -> Option<&'c Value> {
        let live = child.live.as_ref()?;
        live.controller().filter(|_| !self.is_ours(live))
    }

    /// Whether the object was made for this Canary, or for a Canary that this one has replaced.
    pub(super) fn is_ours(&self, object: &Object) -> bool {
        let Some(controller) = object.controller() else { return self.has_target_as_owner(object) };
        // The garbage collector may not yet have stripped the reference to the replaced Canary.
        let is_replaced = || {
            let name = controller["name"].as_str().unwrap_or_default();
            let found = self.cluster.get(&Key::new(&CANARY, object.namespace(), name));
            found.is_ok_and(|canary| canary.is_none_or(|it| controller["uid"] != it.uid()))
        };
        controller["uid"] == self.owner.uid()
            || controller["kind"] == CANARY.name
                && self.has_target_as_owner(object)
                && is_replaced()
    }

    fn has_target_as_owner(&self, object: &Object) -> bool {
        object.list("/metadata/ownerReferences").iter().any(|owner| {
            ["kind", "name"]
                .iter()
                .all(|part| owner[part] == self.owner.at("/spec/targetRef")[part])
        })
    }
}
