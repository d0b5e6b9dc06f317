//! When the [`Timing`] of an attempt starts, pauses and stops.

use super::Advance;
use crate::kinds::rollout::progress::PauseReason;
use crate::kinds::rollout::spec::{Approval, Hold, Strategy};
use crate::kinds::rollout::timing::{Outcome, Timing};

impl Advance<'_, '_> {
    pub(super) fn running_timing(&mut self) -> Option<&mut Timing> {
        self.progress.timing.as_mut().filter(|timing| timing.is_running())
    }

    /// Going back in the middle of an update is the end of that attempt, not the start of another.
    pub(super) fn time_new_revision(&mut self) {
        let to_stable = self.progress.stable == self.current();
        let rollback = if to_stable || self.progress.state.fast_track {
            Some(Outcome::FastRolledBack)
        } else {
            self.is_older_than_stable().then_some(Outcome::RolledBack)
        };
        let has_nothing_to_do = to_stable && self.has_pods(self.spec.replicas).is_ok();
        match self.running_timing().zip(rollback) {
            Some((timing, outcome)) => timing.will_end(outcome),
            None if has_nothing_to_do => {}
            None => self.progress.timing = Some(Timing::start(self.pass.now)),
        }
    }

    pub(super) fn time_pass(&mut self) {
        let done =
            self.progress.stable == self.current() && self.has_pods(self.spec.replicas).is_ok();
        let (aborted, paused, now) =
            (self.progress.is_aborted(), self.waits_for_a_person(), self.pass.now);
        let Some(timing) = self.running_timing() else { return };
        if aborted {
            timing.will_end(Outcome::Aborted);
            timing.finish(now);
        } else if done {
            timing.may_end(Outcome::Promoted);
            timing.finish(now);
        } else {
            timing.set_paused(paused, now);
        }
    }

    fn waits_for_a_person(&self) -> bool {
        let hold = self.spec.steps().get(self.progress.step()).and_then(|step| step.hold.as_ref());
        let has_no_end = |reason| match (reason, &self.spec.strategy) {
            (PauseReason::CanaryPauseStep, _) => matches!(hold, Some(Hold::Pause(None))),
            (PauseReason::BlueGreenPause, Strategy::BlueGreen(strategy)) => {
                matches!(strategy.approval, Approval::Manual)
            }
            _ => true,
        };
        self.spec.paused || self.progress.pause.is_some_and(|pause| has_no_end(pause.reason))
    }
}
