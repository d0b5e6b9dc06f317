//! Which spec a pass goes by. The last accepted one stands in while the Rollout's own is refused,
//! and until the routes that only it names have been put back.

use serde_json::json;

use super::{Reader, Snapshot};
use crate::base::{Refusal, fields};
use crate::kinds::rollout::progress::State;
use crate::kinds::rollout::spec::{Role, Spec};
use crate::object::{Child, Object, Obstacle};
use crate::release::AcceptedSpec;

pub enum Basis {
    /// The Rollout's own spec.
    Live,
    /// The Rollout's own spec is refused. An update stands still, but can be stopped and scaled.
    Refused(Refusal),
    /// The Rollout's own spec names other routes or Services, or asks for an analysis that the
    /// update is past.
    Rerouted {
        spec: AcceptedSpec,
        /// The Services that the new spec names and the accepted one does not.
        services: Vec<Child>,
    },
    Deleted,
}

impl Basis {
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Self::Refused(refusal) = self { Some(refusal) } else { None }
    }

    /// Whether the routes are to be left to their author.
    pub fn is_leaving(&self) -> bool {
        matches!(self, Self::Rerouted { .. } | Self::Deleted)
    }
}

/// The Rollout with its last accepted spec, if that can still be read.
pub fn as_accepted(owner: &Object, state: Option<&State>) -> Option<(Object, Spec)> {
    let accepted = state?.accepted.as_ref()?.applied_to(owner);
    // `replicas` and `paused` stay live: neither depends on the rest of the spec, and an autoscaler
    // sets `replicas`.
    let mut current = json!({"paused": owner.at("/spec/paused") == true});
    if let Some(count) = owner.at("/spec/replicas").as_u64().filter(|n| i32::try_from(*n).is_ok()) {
        current["replicas"] = json!(count);
    }
    let accepted = Object::from(fields::keeping(&json!({"spec": current}), accepted.json()));
    Spec::parse(&accepted).ok().map(|spec| (accepted, spec))
}

/// Whether a blue-green update was cleared to switch before it had a pre-promotion analysis.
fn overtakes_analysis(live: &Snapshot, accepted: &Spec) -> bool {
    let has_one =
        |spec: &Spec| spec.analyses().iter().any(|(role, ..)| *role == Role::PrePromotion);
    let is_cleared = |state: &State| {
        state.stage.is_approved() || state.traffic.routing.stable != live.status.stable_rs
    };
    has_one(&live.spec) && !has_one(accepted) && live.state.as_ref().is_some_and(is_cleared)
}

impl Reader<'_> {
    pub fn snapshot(&self) -> Result<Snapshot, Obstacle> {
        let accepted = || as_accepted(self.owner, self.state.as_ref());
        if self.owner.is_being_deleted() {
            let own = || Spec::parse(self.owner).map(|spec| (self.owner.clone(), spec));
            let (owner, spec) = accepted().map_or_else(own, Ok)?;
            return self.remaining(owner, spec, Basis::Deleted);
        }
        let live = Obstacle::once_loaded(self.live())?;
        let refusal = live.as_ref().map_or_else(Some, |snapshot| snapshot.basis.refusal()).cloned();
        let wanted = AcceptedSpec::of(self.owner);
        let is_known = self.state.as_ref().is_some_and(|it| it.accepted.as_ref() == Some(&wanted));
        let stand_in = (refusal.is_some() || !is_known).then(accepted).flatten();
        match (stand_in, refusal, live) {
            (Some((owner, spec)), Some(refusal), _) => {
                let snapshot = self.remaining(owner, spec, Basis::Refused(refusal.clone()));
                Ok(Obstacle::once_loaded(snapshot)?.map_err(|_| refusal)?)
            }
            (Some((owner, spec)), None, Ok(live))
                if !live.spec.is_routed_like(&spec) || overtakes_analysis(&live, &spec) =>
            {
                let is_new = |child: &Child| {
                    spec.common.services.iter().flatten().all(|(_, name)| *name != child.key.name)
                };
                let named = live.network.services(false).into_iter().flatten();
                let services = named.map(|service| service.child.clone()).filter(is_new).collect();
                self.remaining(owner, spec, Basis::Rerouted { spec: wanted, services })
            }
            // Nothing has run yet that would have to be looked after.
            (None, Some(refusal), Ok(live)) if live.status.stable_rs.is_none() => {
                Err(refusal.into())
            }
            (.., live) => Ok(live?),
        }
    }
}
