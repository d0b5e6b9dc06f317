//! Going back at once from a route that the proxy rejects, since some then serve nothing at all.
//!
//! The spec that led to it is refused from then on, like any other that cannot be carried out.

use super::Advance;
use crate::kinds::canary::routes;
use crate::kinds::canary::state::{Fallback, Rejected, Traffic};
use crate::release::AcceptedSpec;
use crate::routers::{self, Ability, Split};

impl Advance<'_, '_> {
    /// The route to go back to if the proxy rejects the coming change. None if the proxy does not
    /// report rejections, or has rejected the present route too.
    fn fallback(&mut self) -> Option<&mut Fallback> {
        let is_taken = self.spec.router.can(Ability::Reporting) && self.rejection().is_none();
        let present = Fallback { split: self.state.traffic.split, accepted: None, foreign: None };
        is_taken.then(|| self.state.fallback.get_or_insert(present))
    }

    pub(super) fn before_edit(&mut self, outgoing: AcceptedSpec) {
        // After a rejection of its very first route, no spec has been taken.
        let foreign = self.state.rejected.take().and_then(|rejected| rejected.foreign);
        if let Some(fallback) = self.fallback() {
            fallback.foreign = fallback.foreign.take().or(foreign);
            fallback.accepted.get_or_insert(outgoing);
        }
    }

    pub(super) fn before_taking_route_over(&mut self) {
        let route = self.snapshot.network.router_objects.first().and_then(|it| it.live.as_ref());
        self.state.fallback = None;
        if let Some((route, fallback)) = route.zip(self.fallback()) {
            fallback.foreign = Some(route.at("/spec").to_string());
        }
    }

    pub(super) fn before_gain(&mut self) {
        self.fallback();
    }

    /// Lowers the fallback's split, so that falling back never returns traffic that the canary
    /// lost.
    pub(super) fn after_loss(&mut self) {
        let split = self.state.traffic.split;
        self.state.fallback.take_if(|fallback| {
            fallback.split = if split.weight() < fallback.split.weight() || split == Split::IDLE {
                split
            } else {
                fallback.split
            };
            fallback.split == split && fallback.accepted.is_none() && fallback.foreign.is_none()
        });
    }

    pub(super) fn was_rejected(&self, split: Split) -> bool {
        self.state.rejected.as_ref().is_some_and(|rejected| rejected.split == Some(split))
    }

    /// Comes after the route's placement is known.
    pub(super) fn account_for_rejection(&mut self) {
        let Some(report) = self.rejection() else { return self.forget_fallback_once_taken() };
        let Some((fallback, spec)) = self.state.fallback.take().zip(self.state.accepted.clone())
        else {
            // If the route from before is rejected too, the cause is not in the spec.
            let is_back =
                routes::routes(self.snapshot, &self.state).iter().all(|it| it.change().is_none());
            self.state.rejected.take_if(|_| is_back);
            return;
        };
        let Fallback { split, accepted, foreign } = fallback;
        let step = Some(self.state.traffic.split).filter(|step| *step != split);
        self.state.rejected = Some(Rejected { spec: spec.digest(), report, split: step, foreign });
        self.state.accepted = accepted.or(Some(spec));
        self.state.traffic = Traffic { split, ..Traffic::idle() };
    }

    fn forget_fallback_once_taken(&mut self) {
        let settles = self.state.traffic.placement.settles_at(self.spec.drain_delay);
        let is_judged = !self.snapshot.network.router_objects.iter().any(routers::awaits_report);
        self.state
            .fallback
            .take_if(|_| is_judged && settles.is_some_and(|it| self.pass.reached(it)));
    }
}
