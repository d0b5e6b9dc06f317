//! Whether pods are ready, and how long they may take.

use std::time::Duration;

use super::{Advance, Halt};
use crate::base::Weight;
use crate::engine::gates::Gate;
use crate::engine::{Wait, WaitReason};
use crate::kinds::canary::state::Stage;
use crate::kinds::canary::workload::Workload;
use crate::object::{Pods, Revision};
use crate::release::clocks::{LONGEST_RETREAT, Stall};
use crate::routers::Backend;

/// One workload, held to its ready threshold.
struct Side<'a> {
    reason: WaitReason,
    name: &'a str,
    endpoints: u32,
    /// None until it has the size that it should, and its controller has seen that.
    pods: Option<Pods>,
    /// The pods that count. Any that an autoscaler has added beyond these need not be ready.
    size: u32,
    threshold: Weight,
}

impl<'a> Side<'a> {
    fn new(
        reason: WaitReason,
        backend: &'a Backend,
        workload: Option<&Workload>,
        size: u32,
    ) -> Self {
        let pods =
            workload.filter(|workload| workload.size() == size).and_then(|workload| workload.pods);
        Self {
            reason,
            name: backend.workload.as_ref().unwrap_or(&backend.service),
            endpoints: backend.ready_endpoints,
            pods,
            // A DaemonSet's size is only a switch.
            size: pods.map_or(size, |pods| pods.desired.max(size)),
            threshold: Weight::ALL,
        }
    }

    fn wait(&self, missing: &str) -> Wait {
        Wait::new(self.reason, format!("pods of {}: {missing}", self.name))
    }

    fn pods(&self) -> Result<Pods, Wait> {
        self.pods.ok_or_else(|| self.enough(0, self.needed(Weight::ALL)))
    }

    /// The threshold rounds down, as upstream's does, but never to no pod at all.
    fn needed(&self, share: Weight) -> u32 {
        share.of_ceil(self.size).min(self.threshold.of_floor(self.size).max(1))
    }

    fn enough(&self, ready: u32, needed: u32) -> Wait {
        self.wait(&format!("{ready} of the {needed} needed are ready"))
    }

    fn carries(&self, share: Weight) -> Result<(), Wait> {
        let needed = self.needed(share);
        if needed == 0 {
            return Ok(());
        }
        let ready = self.pods()?.available.min(self.endpoints);
        if ready >= needed { Ok(()) } else { Err(self.enough(ready, needed)) }
    }

    fn has_one_template(&self) -> Result<(), Wait> {
        let pods = self.pods()?;
        if pods.total > pods.updated {
            return Err(
                self.wait(&format!("{} of an older revision are left", pods.total - pods.updated))
            );
        }
        Ok(())
    }

    fn rolled_out(&self) -> Result<(), Wait> {
        self.has_one_template()?;
        self.carries(Weight::ALL)
    }
}

impl Advance<'_, '_> {
    fn canary_side(&self) -> Side<'_> {
        let (backend, target) = (&self.snapshot.network.route.canary, &self.workloads.target);
        let mut side =
            Side::new(WaitReason::CanaryPods, backend, Some(target), self.running_size());
        if let Stage::Reverting { .. } = self.state.stage {
            // The canary Service may have been garbage-collected, and a revert does not need it.
            side.endpoints = u32::MAX;
        } else if let Some(scaler) = &self.workloads.scaler {
            let share = self.state.sizing.demand.map_or(0, |demand| demand.share);
            side.size = side.size.min(share.max(scaler.bounds().min).max(1));
        }
        Side { threshold: self.spec.canary_ready, ..side }
    }

    fn primary_side(&self) -> Side<'_> {
        let (backend, sizing) = (&self.snapshot.network.route.stable, &self.state.sizing);
        let size =
            sizing.primary().or(self.workloads.primary_size()).unwrap_or(sizing.first_size());
        let side = Side::new(
            WaitReason::PrimaryPods,
            backend,
            self.workloads.primary_workload.as_ref(),
            size,
        );
        let size = sizing.demand.map_or(side.size, |demand| side.size.min(demand.proven.max(1)));
        Side { size, threshold: self.spec.primary_ready.unwrap_or(Weight::ALL), ..side }
    }

    pub(super) fn canary_ready(&self) -> Result<(), Wait> {
        self.canary_side().rolled_out()
    }

    pub(super) fn primary_ready(&self) -> Result<(), Wait> {
        self.primary_side().rolled_out()
    }

    /// Whether the primary will not be well before another revision is promoted.
    pub(super) fn primary_needs_fix(&self) -> bool {
        let side = self.primary_side();
        let is_down = side.size > 0 && side.pods.is_some_and(|pods| pods.available == 0);
        is_down || self.workloads.primary.live.is_none() || self.primary_is_broken()
    }

    /// How long a new revision waits for a primary that makes no progress. It may be the fix.
    fn patience(&self) -> Duration {
        LONGEST_RETREAT.min(self.spec.progress_deadline / 2)
    }

    pub(super) fn both_ready(&mut self) -> Result<(), Wait> {
        self.canary_ready()?;
        let (Err(wait), false) = (self.primary_ready(), self.primary_needs_fix()) else {
            return Ok(());
        };
        if self.spec.primary_ready.is_some() {
            return Err(wait);
        }
        let end = *self.state.primary_short_since.get_or_insert(self.pass.now) + self.patience();
        if self.pass.reached(end) { Ok(()) } else { Err(wait.until(end)) }
    }

    pub(super) fn promotion_is_stuck(&mut self) -> bool {
        let end = self.state.stall.map(|stall| stall.since + self.patience());
        self.primary_ready().is_err() && end.is_some_and(|end| self.pass.reached(end))
    }

    pub(super) fn primary_carries(&self, share: Weight) -> Result<(), Wait> {
        if self.state.restoring().is_some() && self.primary_drops_requests() {
            self.primary_is_restored()?;
        }
        self.primary_side().carries(share)
    }

    /// Whether the primary has the pods that its strategy promises in an update, and at least one.
    pub(super) fn primary_is_within_budget(&self) -> bool {
        let side = self.primary_side();
        let spared = side.size.saturating_sub(self.workloads.target.most_unavailable(side.size));
        spared > 0 && side.pods.is_some_and(|pods| pods.available.min(side.endpoints) >= spared)
    }

    pub(super) fn primary_is_restored(&self) -> Result<(), Wait> {
        self.primary_holds(&self.state.promoted)?;
        self.primary_side().has_one_template()
    }

    pub(super) fn primary_holds_applied(&self) -> Result<(), Wait> {
        self.primary_holds(&self.state.applied)
    }

    fn primary_holds(&self, revision: &Revision) -> Result<(), Wait> {
        if self.workloads.primary_revision().as_ref() == Some(revision) {
            return Ok(());
        }
        Err(self.primary_side().wait("the template is being copied"))
    }

    /// Bounds a wait by the progress deadline, which measures time without progress.
    ///
    /// The clock is cleared when the release moves, not when the wait ends, so pods that flap
    /// cannot keep a release alive for ever.
    pub(super) fn in_time(&mut self, result: Result<(), Wait>) -> Result<(), Halt> {
        let Err(wait) = result else { return Ok(()) };
        if matches!(self.state.stage, Stage::Analysing(_)) && self.is_barred(Gate::Step) {
            self.state.stall = None;
            return Err(wait.into());
        }
        let sides = [self.canary_side(), self.primary_side()]
            .map(|side| (side.reason, side.pods().unwrap_or_default()));
        // Until the copy has landed, the primary's pods are those of the revision before.
        let uncopied = matches!(self.state.stage, Stage::Promoting { .. })
            && self.primary_holds_applied().is_err();
        let counted =
            sides.iter().filter(|(side, _)| !(uncopied && *side == WaitReason::PrimaryPods));
        let progress = counted.fold(0_u32, |sum, (_, pods)| {
            let new_and_ready =
                pods.available.saturating_sub(pods.total.saturating_sub(pods.updated));
            sum.saturating_add(pods.updated).saturating_add(new_and_ready)
        });
        let stall = Stall::note(&mut self.state.stall, progress, self.pass.now);
        // A verdict from before this wait is about an earlier rollout.
        let gave_up = sides.iter().any(|(reason, pods)| {
            *reason == wait.reason && pods.gave_up.is_some_and(|time| time > stall.since)
        });
        let deadline = stall.since + self.spec.progress_deadline;
        if gave_up || self.pass.reached(deadline) {
            return Err(Halt::Overdue(format!("waiting for {}", wait.message)));
        }
        Err(wait.until(deadline).into())
    }
}
