//! What each of Penstock's own commands does to a Rollout.

use super::Advance;
use crate::model::command::{Rebuff, Verb};
use crate::rollout::spec::{Role, Strategy};

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        // A command that comes with no state is left over, as in an object restored from a backup.
        if self.scene.state.is_some()
            && let Some(verb) = self.pass.command_for(&self.scene.current.hash)
        {
            self.pass.reply = Some(self.obey(verb));
        }
    }

    fn obey(&mut self, verb: Verb) -> Result<(), Rebuff> {
        let has_failed = self.progress.is_aborted();
        match verb {
            Verb::Retry if has_failed => {
                self.try_again();
                self.say("RolloutRetry", "Retrying Rollout after abort");
            }
            Verb::Retry => return Err(Rebuff::NotFailed),
            _ if !self.is_updating() => return Err(Rebuff::NoRelease),
            _ if has_failed => return Err(Rebuff::Failed),
            Verb::Abort => self.abort(Some("aborted by a command".to_owned())),
            Verb::Pause => (self.progress.state.paused, self.progress.promote_full) = (true, false),
            _ if self.spec.paused => {
                return Err(Rebuff::HeldElsewhere("spec.paused is true: set it to false".into()));
            }
            Verb::Resume if self.progress.state.paused => self.progress.state.paused = false,
            Verb::Resume => return Err(Rebuff::NotPaused),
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

    fn end_step(&mut self) -> Result<(), Rebuff> {
        let is_up = self.has_pods(self.goal(&self.scene.current)).is_ok();
        match &self.spec.strategy {
            _ if !is_up => return Err(Rebuff::NotReady),
            Strategy::Canary(canary) => {
                let step = canary.steps.get(self.progress.step);
                // A step that only moves traffic ends by itself once it has.
                let is_moving = step.is_none_or(|step| step.sets_anything() && !self.is_waiting());
                match (is_moving, self.progress.state.paused) {
                    (false, _) => self.complete_step(),
                    (true, true) => {}
                    (true, false) => return Err(Rebuff::NotReady),
                }
                self.progress.runs.retain(|_, run| run.status != "Inconclusive");
            }
            Strategy::BlueGreen(_) if self.has_cut_over() => {
                self.progress.runs.remove(&Role::PostPromotion);
                self.promote("Promoted by a command");
            }
            Strategy::BlueGreen(_) => {
                self.progress.runs.retain(|_, run| run.status == "Successful");
                self.progress.state.approved = true;
            }
        }
        Ok(())
    }
}
