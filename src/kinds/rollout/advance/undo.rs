//! Going back from a promotion: by a command, or for the guard.

use super::{Advance, is_finished};
use crate::analysis::runs::findings;
use crate::engine::command::CommandError;
use crate::kinds::rollout::stage::Stage;
use crate::release::past::Finding;

impl Advance<'_, '_> {
    pub(super) fn undo(&mut self) -> Result<(), CommandError> {
        let (to, snapshot) = (self.past.asked_for()?.clone(), self.snapshot);
        let is_stable = self.progress.stable.as_ref() == Some(&to.row.revision);
        if is_stable && self.is_updating() && self.past.undo.is_none() {
            if self.progress.is_aborted() {
                return Err(CommandError::Failed);
            }
            self.abort(Some("undone by a command".to_owned()));
            return Ok(());
        }
        if let Some(why) = snapshot.basis.refusal() {
            return Err(CommandError::HeldElsewhere(why.to_string()));
        }
        self.past.stand_in(&to, &snapshot.declared().0, snapshot.template_holder(), self.pass)
    }

    pub(super) fn watch_promoted(&mut self) {
        let snapshot = self.snapshot;
        self.past.keep_guard(&snapshot.owner, &snapshot.current.hash);
        self.past.guard.take_if(|_| self.progress.state.stage != Stage::Promoted);
        self.past.heed_guard(&snapshot.declared().0, snapshot.template_holder(), self.pass);
        let Some(guard) = self.past.guard.as_mut().filter(|it| it.failure.is_none()) else {
            return;
        };
        let name = snapshot.guard_run_name();
        let run = snapshot.runs.iter().find(|run| run.name() == name);
        let run = run.filter(|run| !is_finished(run.text("/status/phase")));
        let (mut finding, mut is_final) = (Finding::Awaited, false);
        for it in run.map(findings).unwrap_or_default() {
            let allowed = snapshot.guard_run.as_ref().and_then(|run| run.allowed.get(&it.metric));
            let is_over = it.breaches > allowed.copied().unwrap_or(0);
            guard.failed_checks = guard.failed_checks.max(it.breaches.try_into().unwrap_or(0));
            let found = Finding::from(it.last);
            if !is_final && (found > finding || is_over && matches!(found, Finding::Failing { .. }))
            {
                (is_final, finding) = (is_over && matches!(found, Finding::Failing { .. }), found);
            }
        }
        self.past.conclude_guard(finding, is_final, self.pass);
    }
}
