//! Taking back a promotion that has begun.

use super::{Advance, Halt};
use crate::base::{Time, Weight};
use crate::kinds::canary::state::{Ending, Previous, Stage};
use crate::release::clocks::LONGEST_RETREAT;
use crate::routers::Split;

impl Advance<'_, '_> {
    /// Saves the primary's template, since the target no longer has the promoted revision to make a
    /// primary from. A broken primary does not replace what was saved before.
    pub(super) fn remember_primary(&mut self) {
        if let Some(primary) = &self.workloads.primary_workload
            && !self.primary_is_broken()
        {
            let (revision, primary) =
                (self.state.promoted.clone(), primary.replaceable().to_string());
            self.state.previous = Some(Previous { revision, primary, is_restored: true });
        }
    }

    pub(super) fn restore_primary(&mut self, is_restored: bool) {
        self.state.previous.iter_mut().for_each(|previous| previous.is_restored = is_restored);
    }

    /// Whether the primary can be given back the revision that it had before this release.
    pub(super) fn can_retract(&self) -> bool {
        let is_untouched = self.workloads.primary_revision().as_ref() != Some(&self.state.applied);
        self.state.previous.is_some() || is_untouched
    }

    /// The stage in which a release ends that is not promoted: with a cause it has failed, and with
    /// none the target was put back.
    pub(super) fn roll_back(&mut self, cause: Option<String>) -> Stage {
        let Some(previous) = &mut self.state.previous else { return ended(cause) };
        // The canary may stand in only with a revision that has had all the traffic.
        let was_whole = self.state.promoted != previous.revision
            && [&self.state.promoted, &previous.revision].contains(&&self.state.applied);
        self.state.promoted = previous.revision.clone();
        // Both sides run the stopped revision by now, so the canary may as well serve for a moment.
        let clears = was_whole && self.should_clear_primary();
        self.restore_primary(!clears);
        if !self.primary_is_broken() {
            return ended(cause);
        }
        Stage::Retracting { cause, clear_until: clears.then(|| self.pass.now + LONGEST_RETREAT) }
    }

    pub(super) fn retract(
        &mut self,
        cause: Option<&String>,
        clear_until: &mut Option<Time>,
    ) -> Result<Stage, Halt> {
        let is_unchanged = self.workloads.revision == self.state.applied;
        if let Some(end) = clear_until.filter(|end| is_unchanged && !self.pass.reached(*end)) {
            let cleared = self.shift(Split::Everyone(Weight::ALL)).and_then(|()| self.drained());
            cleared.map_err(|wait| wait.until(end))?;
        }
        self.restore_primary(true);
        if clear_until.take().is_some() {
            return Err(Halt::Again);
        }
        self.withdraw()?;
        self.primary_is_restored()?;
        Ok(ended(cause.cloned()))
    }
}

fn ended(cause: Option<String>) -> Stage {
    cause.map_or(Stage::Finalising { ending: Ending::Reverted }, |cause| Stage::Failed { cause })
}
