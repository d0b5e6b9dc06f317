//! Putting the routes back before they are left to their author: because the spec names others, or
//! because the Rollout is deleted. An update loses its traffic and its pods, and starts again under
//! the new spec.

use super::Advance;
use super::traffic::CANARY;
use crate::base::Time;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::observe::{Basis, Service, heir};
use crate::kinds::rollout::progress::Routing;
use crate::kinds::rollout::replica_set::ReplicaSet;
use crate::release::clocks::{LONGEST_RETREAT, Placement};
use crate::routers::Pace;

impl Advance<'_, '_> {
    /// The revision that keeps running.
    pub(super) fn kept(&self) -> &str {
        self.progress.stable.as_ref().unwrap_or(&self.snapshot.current.hash)
    }

    fn other_sets(&self) -> impl Iterator<Item = &ReplicaSet> {
        self.snapshot.sets().filter(|set| set.hash != self.kept())
    }

    /// Whether a Rollout of another name takes the stable pods over.
    fn has_heir(&self) -> bool {
        let stable = self.snapshot.set(Some(self.kept())).and_then(|set| set.child.live.as_ref());
        stable.and_then(|set| heir(&self.snapshot.owner, set)).is_some()
    }

    /// Whether the Deployment that a deleted Rollout replaced has to take over. An heir does that
    /// instead, unless the pods that it gets are too few.
    pub(super) fn needs_workload(&mut self) -> bool {
        let is_short = self.snapshot.available(Some(self.kept())) < self.spec.replicas;
        matches!(self.snapshot.basis, Basis::Deleted)
            && self.snapshot.replaces_workload
            && (!self.has_heir() || is_short && self.is_overdue())
    }

    pub(super) fn note_leaving(&mut self) {
        let since = &mut self.progress.state.leaving_since;
        *since = self.snapshot.basis.is_leaving().then(|| since.unwrap_or(self.pass.now));
        self.is_withdrawn = self.snapshot.basis.is_leaving() && !self.must_go_on();
    }

    /// When the stable revision has had its time to take the traffic back.
    fn due(&self) -> Time {
        let since = self.progress.state.leaving_since.unwrap_or(self.pass.now);
        since + LONGEST_RETREAT.min(self.spec.progress_deadline)
    }

    fn is_overdue(&mut self) -> bool {
        self.pass.reached(self.due())
    }

    /// Ok once the stable revision has all its pods. The Services are about to be narrowed to it,
    /// and may have other pods behind them now.
    fn has_whole_stable(&mut self) -> Result<(), Wait> {
        let (ready, needed) = (self.snapshot.available(Some(self.kept())), self.spec.replicas);
        if ready >= needed || self.routing().stable.is_none() || self.is_overdue() {
            return Ok(());
        }
        Err(self.lacking(Some(self.kept()), ready, needed).until(self.due()))
    }

    /// While the stable revision cannot replace the pods that serve, the way out is a promotion.
    /// The update then goes on over the old routes.
    fn must_go_on(&mut self) -> bool {
        let snapshot = self.snapshot;
        let needed = if self.spec.is_basic() { self.spec.replicas } else { 1 };
        matches!(snapshot.basis, Basis::Rerouted { .. })
            && snapshot.network.faults.is_empty()
            && snapshot.recipes.is_ok()
            && snapshot.available(Some(self.kept())) < needed
            && self.other_sets().any(|set| set.available() > 0)
            && self.is_overdue()
    }

    /// Ok once nothing of the update is left in the routes.
    pub(super) fn leave(&mut self) -> Result<(), Wait> {
        // An abort stays, and so does a pause by command.
        let aborted = self.progress.is_aborted().then(|| self.progress.state.stage.clone());
        self.progress.runs.clear();
        self.progress.enter(aborted.unwrap_or_else(|| self.first_stage()));
        self.put_routes_back()?;
        let snapshot = self.snapshot;
        let is_serving = snapshot.sets().any(|set| set.available() > 0);
        let has_heir = self.has_heir();
        if has_heir || matches!(snapshot.basis, Basis::Rerouted { .. }) {
            self.has_whole_stable()?;
        }
        if self.needs_workload() {
            self.return_to_workload(is_serving)?;
        }
        if is_serving && self.progress.state.traffic.lingering.is_some() {
            return Err(self.draining());
        }
        match &snapshot.basis {
            Basis::Rerouted { spec, .. } => {
                self.has_no_other_pods()?;
                self.progress.state.accepted = Some(spec.clone());
                self.progress.state.leaving_since = None;
                self.progress.state.since = Some(self.pass.now);
            }
            _ if has_heir && !self.is_overdue() => self.has_no_other_pods()?,
            _ => {}
        }
        Ok(())
    }

    fn put_routes_back(&mut self) -> Result<(), Wait> {
        let (snapshot, kept) = (self.snapshot, Some(self.kept().to_owned()));
        let routing = self.progress.state.traffic.routing.clone();
        let services = snapshot.network.services(self.progress.swapped);
        // With a Service missing or no stable pod worth waiting for, no wait would save a request.
        let is_broken = services.into_iter().flatten().any(Service::is_missing)
            || snapshot.available(kept.as_deref()) == 0
                && (self.other_sets().all(|set| set.available() == 0) || self.is_overdue());
        let mut steered = Ok(());
        if is_broken || routing.stable.is_none() && routing.canary.is_none() {
            let side = |hash: Option<String>| hash.and(kept.clone());
            let (stable, canary) = (side(routing.stable), side(routing.canary));
            self.reroute(Routing { stable, canary, ..Routing::default() });
        } else {
            let goal = Routing { stable: kept.clone(), canary: kept.clone(), ..Routing::default() };
            steered = self.steer(goal);
        }
        let routing = &self.progress.state.traffic.routing;
        let is_elsewhere = |side: &Option<String>| side.is_some() && *side != kept;
        if !routing.is_plain() || is_elsewhere(&routing.stable) || is_elsewhere(&routing.canary) {
            let is_due = self.is_overdue();
            let until_due = |wait: Wait| match wait.reason {
                WaitReason::PrimaryPods if !is_due => wait.until(self.due()),
                _ => wait,
            };
            return steered.map_err(until_due).and(Err(self.draining()));
        }
        self.placed()?;
        if self.progress.swapped {
            // With ping-pong, the author's route leads to the first Service.
            if !is_broken && self.progress.state.traffic.lingering.is_some() {
                return Err(self.draining());
            }
            if let Err(wait) = self.is_registered(CANARY)
                && !is_broken
                && (wait.until.is_some() || !self.is_overdue())
            {
                return Err(wait);
            }
            self.progress.swapped = false;
            let traffic = &mut self.progress.state.traffic;
            traffic.placement = Placement::Moving;
            traffic.lingering.get_or_insert_default();
            self.track_routes();
        }
        self.placed()
    }

    /// Waits for other revisions' pods to go: a Service that the new spec does not name selects
    /// every revision.
    fn has_no_other_pods(&self) -> Result<(), Wait> {
        self.other_sets().find(|set| set.footprint() > 0).map_or(Ok(()), |set| {
            let message =
                format!("{} to be scaled to 0, once the stable pods replace it", set.name());
            Err(Wait::new(WaitReason::CanaryPods, message))
        })
    }

    /// Whether a deletion now would leave a route shifted, or a Deployment without its pods.
    pub(super) fn needs_finalizer(&self) -> bool {
        let traffic = &self.progress.state.traffic;
        let may_be_shifted = self.is_updating() && !self.progress.is_aborted()
            || !traffic.routing.is_plain()
            || traffic.lingering.as_ref().is_some_and(|it| it.canary_had_traffic)
            || self.progress.swapped
            // An ALB's action must stop naming the canary Service before that can be deleted.
            || self.snapshot.network.pace() == Pace::LoadBalancer;
        self.snapshot.replaces_workload || self.spec.routing().is_some() && may_be_shifted
    }
}
