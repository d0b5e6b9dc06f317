//! Going back from a promotion: by a command, or for the guard.

use super::Advance;
use crate::engine::command::CommandError;
use crate::release::past::Rounds;

impl Advance<'_, '_> {
    pub(super) fn undo(&mut self) -> Result<(), CommandError> {
        let to = self.past.asked_for()?.clone();
        let before = if self.record.active == self.snapshot.latest.name() {
            self.record.update.fallback()
        } else {
            Some(self.record.active.as_str())
        };
        if before == Some(&to.row.revision) && self.past.undo.is_none() {
            return self.abort("undone by a command");
        }
        self.past.stand_in(&to, self.applied.at("/spec/template"), self.applied, self.pass)
    }

    pub(super) fn watch_promoted(&mut self) {
        let (snapshot, owner) = (self.snapshot, self.applied);
        let (latest, live) = (snapshot.latest.name(), &self.past.history.live);
        // Until then, a query about the updated nodes would see what ran on some of them before.
        let has_fleet = self.record.whole_fleet(&self.work.counts) == Some(latest);
        if has_fleet && live != latest && !live.is_empty() {
            self.past.begin_guard(owner, latest, !snapshot.guard_checks.is_empty(), self.pass);
        }
        self.past.keep_guard(owner, latest);
        self.past.guard.take_if(|guard| guard.revision != self.record.active);
        self.past.heed_guard(owner.at("/spec/template"), owner, self.pass);
        let analysis = snapshot.spec.canary.as_ref().map(|canary| &canary.analysis);
        self.past.guard.take_if(|_| analysis.is_none());
        let Some(analysis) = analysis else { return };
        let rounds = Rounds {
            checks: &snapshot.guard_checks,
            interval: analysis.interval,
            threshold: analysis.threshold,
        };
        self.past.check_guard(owner, &rounds, self.pass);
    }
}
