//! Whether pods are ready, and how long they may take.

use super::{Advance, Halt};
use crate::canary::state::Stall;
use crate::model::{Pods, Wait, WaitReason, Weight, Workload};
use crate::routing::Backend;

/// One workload, held to its ready threshold.
struct Side<'a> {
    reason: WaitReason,
    backend: &'a Backend,
    workload: Option<Workload>,
    /// The size that it has, or is about to be given.
    size: u32,
    threshold: Weight,
}

impl Side<'_> {
    fn wait(&self, missing: &str) -> Wait {
        Wait::new(
            self.reason,
            format!(
                "pods of {}: {missing}",
                self.backend.workload.as_ref().unwrap_or(&self.backend.service)
            ),
        )
    }

    fn pods(&self) -> Result<Pods, Wait> {
        let current = self.workload.as_ref().filter(|workload| workload.size() == self.size);
        current.and_then(Workload::pods).ok_or_else(|| self.enough(0, self.needed(Weight::ALL)))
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
        let ready = self.pods()?.available.min(self.backend.ready_endpoints);
        if ready >= needed { Ok(()) } else { Err(self.enough(ready, needed)) }
    }

    /// Whether only pods of the current template are left, and enough of them are ready.
    fn rolled_out(&self) -> Result<(), Wait> {
        let pods = self.pods()?;
        if pods.total > pods.updated {
            return Err(
                self.wait(&format!("{} of an older revision are left", pods.total - pods.updated))
            );
        }
        self.carries(Weight::ALL)
    }
}

impl Advance<'_, '_> {
    fn canary_side(&self) -> Side<'_> {
        Side {
            reason: WaitReason::CanaryPods,
            backend: &self.scene.network.route.canary,
            workload: Some(self.subjects.target.clone()),
            size: self.running_size(),
            threshold: self.spec.canary_ready,
        }
    }

    fn primary_side(&self) -> Side<'_> {
        let workload = self.subjects.primary();
        let sizing = &self.state.sizing;
        Side {
            reason: WaitReason::PrimaryPods,
            backend: &self.scene.network.route.stable,
            size: sizing
                .primary()
                .or(workload.as_ref().map(Workload::size))
                .or(sizing.declared)
                .unwrap_or(1),
            workload,
            threshold: self.spec.primary_ready,
        }
    }

    pub(super) fn canary_ready(&self) -> Result<(), Wait> {
        self.canary_side().rolled_out()
    }

    pub(super) fn primary_ready(&self) -> Result<(), Wait> {
        self.primary_side().rolled_out()
    }

    /// A fix for a broken primary cannot wait for that primary.
    pub(super) fn both_ready(&self) -> Result<(), Wait> {
        self.canary_ready()?;
        if self.primary_is_broken() { Ok(()) } else { self.primary_ready() }
    }

    pub(super) fn primary_carries(&self, share: Weight) -> Result<(), Wait> {
        self.primary_side().carries(share)
    }

    pub(super) fn primary_holds_applied(&self) -> Result<(), Wait> {
        if self.subjects.primary_revision().as_ref() == Some(&self.state.applied) {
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
        let sides = [self.canary_side(), self.primary_side()]
            .map(|side| (side.reason, side.pods().unwrap_or_default()));
        let progress = sides.iter().fold(0_u32, |sum, (_, pods)| {
            sum.saturating_add(pods.updated).saturating_add(pods.available.min(pods.updated))
        });
        let fresh = Stall { since: self.pass.now, best: progress };
        let stall = *self
            .state
            .stall
            .insert(self.state.stall.filter(|stall| stall.best >= progress).unwrap_or(fresh));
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
