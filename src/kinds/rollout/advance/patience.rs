//! How long traffic waits for the stable revision, and what serves when that one stays down.

use super::Advance;
use crate::base::Time;
use crate::engine::Wait;
use crate::release::clocks::LONGEST_RETREAT;

impl Advance<'_, '_> {
    /// Whether traffic has waited long enough for the stable revision to be at full strength.
    pub(super) fn is_out_of_patience(&mut self, wait: Wait) -> Result<(), Wait> {
        let deadline = self.end_of_patience();
        if self.pass.reached(deadline) {
            return Ok(());
        }
        Err(self.pass.retreat.insert(wait.until(deadline)).clone())
    }

    /// When traffic stops waiting for the stable revision. The wait starts now if it has not yet.
    pub(super) fn end_of_patience(&mut self) -> Time {
        let since = *self.progress.state.traffic.retreating_since.get_or_insert(self.pass.now);
        since + LONGEST_RETREAT.min(self.spec.progress_deadline)
    }

    pub(super) fn has_waited(&self) -> bool {
        let patience = LONGEST_RETREAT.min(self.spec.progress_deadline);
        let since = self.progress.state.traffic.retreating_since;
        since.is_some_and(|since| since + patience <= self.pass.now)
    }

    /// Whether the stable revision has had no pod for so long that a fix cannot wait for it.
    pub(super) fn stable_is_dead(&self) -> bool {
        self.is_updating()
            && !self.progress.is_aborted()
            && self.snapshot.available(self.progress.stable.as_deref()) == 0
            && self.has_waited()
    }

    /// The earlier canary that takes the place of a dead stable revision, so that a fix gets only
    /// the share of its steps and no request goes unanswered. It stays until the stable one is whole.
    pub(super) fn stand_in(&self) -> Option<String> {
        let (snapshot, state) = (self.snapshot, &self.progress.state);
        let routing = &state.traffic.routing;
        let can_serve = |side: &&String| {
            **side != snapshot.current.hash
                && Some(*side) != self.progress.stable.as_ref()
                && !state.promoted.contains(*side)
                && snapshot.available(Some(side)) > 0
        };
        let is_needed = self.spec.routing().is_some()
            && self.is_updating()
            && !self.progress.is_aborted()
            && !self.is_withdrawn
            && snapshot.available(self.progress.stable.as_deref()) < self.spec.replicas;
        let in_place = routing.stable.as_ref().filter(|_| is_needed)?;
        let earlier =
            routing.canary.as_ref().filter(|_| routing.weight > 0 && self.stable_is_dead());
        [Some(in_place), earlier].into_iter().flatten().find(can_serve).cloned()
    }
}
