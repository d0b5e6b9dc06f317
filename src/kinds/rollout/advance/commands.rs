//! What each of Penstock's own commands does to a Rollout.

use super::Advance;
use crate::engine::command::{CommandError, Verb};
use crate::engine::{WaitReason, stored_reason};
use crate::kinds::rollout::spec::{Canary, Role, Strategy};
use crate::kinds::rollout::stage::Stage;

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        if self.snapshot.state.is_none() {
            self.pass.take_only_aborts();
        }
        if let Some(verb) = self.pass.command_for(&self.snapshot.current.hash) {
            self.pass.reply = Some(self.obey(verb));
        }
    }

    fn obey(&mut self, verb: Verb) -> Result<(), CommandError> {
        if let Some(reply) = self.past.answer_while_undone(verb) {
            return reply;
        }
        self.progress.state.stage.situation().admits(verb)?;
        match verb {
            Verb::Undo => self.undo()?,
            Verb::Retry => {
                self.try_again();
                self.say("RolloutRetry", "Retrying Rollout after abort");
            }
            Verb::Abort => self.abort(Some("aborted by a command".to_owned())),
            Verb::Pause => (self.progress.state.paused, self.progress.promote_full) = (true, false),
            Verb::Promote | Verb::PromoteFully if let Some(why) = self.snapshot.basis.refusal() => {
                return Err(CommandError::HeldElsewhere(why.to_string()));
            }
            Verb::Promote if self.is_withdrawn => {
                return Err(CommandError::NotReady);
            }
            _ if self.spec.paused => {
                return Err(CommandError::HeldElsewhere(
                    "spec.paused is true: set it to false".into(),
                ));
            }
            Verb::Resume if self.progress.state.paused => self.progress.state.paused = false,
            Verb::Resume => return Err(CommandError::NotPaused),
            Verb::PromoteFully => {
                (self.progress.state.paused, self.progress.promote_full) = (false, true)
            }
            Verb::Promote => {
                self.end_step()?;
                self.progress.state.paused = false;
            }
        }
        Ok(())
    }

    fn end_step(&mut self) -> Result<(), CommandError> {
        let size = self.goal(&self.snapshot.current);
        let needed = self.spec.canary().map_or(size, |canary| canary.threshold.of(size));
        self.has_pods(needed).map_err(|_| CommandError::NotReady)?;
        match &self.spec.strategy {
            Strategy::Canary(canary) => self.end_canary_step(canary)?,
            Strategy::BlueGreen(_) if self.has_cut_over() => {
                self.progress.runs.remove(&Role::PostPromotion);
                self.promote("Promoted by a command");
            }
            Strategy::BlueGreen(strategy) => {
                let (runs, stage) = (&mut self.progress.runs, &mut self.progress.state.stage);
                runs.retain(|_, run| run.status == "Successful");
                match stage {
                    Stage::Previewing { skips_analysis: skips @ false }
                        if strategy.before.is_some() && runs.is_empty() =>
                    {
                        *skips = true
                    }
                    _ => self.approve(),
                }
            }
        }
        Ok(())
    }

    fn end_canary_step(&mut self, canary: &Canary) -> Result<(), CommandError> {
        let step = canary.steps.get(self.progress.step());
        let background = self.progress.runs.get(&Role::Background);
        let is_unsure = background.is_some_and(|run| run.status == "Inconclusive");
        let is_checking = stored_reason(&self.snapshot.owner) == Some(WaitReason::Checks);
        match step {
            Some(step) if !step.sets_anything() || self.is_waiting() || is_checking => {
                self.complete_step()
            }
            // With no step left, only the background analysis can be in the way.
            None if is_unsure || is_checking || self.has_news(Role::Background) => {
                self.progress.promote_full = true
            }
            _ if is_unsure => {}
            _ if self.progress.state.paused => {
                return Err(CommandError::HeldElsewhere(
                    "it is paused between two steps: resume it".into(),
                ));
            }
            // A step that only moves traffic ends by itself once it has.
            _ => return Err(CommandError::NotReady),
        }
        self.progress.runs.retain(|_, run| run.status != "Inconclusive");
        Ok(())
    }
}
