//! What each command does to a Canary.

use super::Advance;
use crate::api::flagger::Phase;
use crate::canary::state::{Position, Run, Stage};
use crate::model::command::{Override, Rebuff, Verb};

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        let revision = self.state.name_of(&self.subjects.revision);
        if let Some(verb) = self.pass.command_for(&revision) {
            self.pass.reply = Some(self.obey(verb));
        }
    }

    fn obey(&mut self, verb: Verb) -> Result<(), Rebuff> {
        if self.subjects.revision != self.state.applied {
            return Err(Rebuff::Unheeded("this revision has yet to be taken up".to_owned()));
        }
        let has_failed = self.state.applied != self.state.promoted;
        let run = match (self.state.stage.clone(), verb) {
            (Stage::Failed { .. }, Verb::Retry) if has_failed => {
                self.state.stage = self.begin_attempt(Phase::Failed, false);
                return Ok(());
            }
            (_, Verb::Retry) => return Err(Rebuff::NotFailed),
            (Stage::Failed { .. }, _) if has_failed => return Err(Rebuff::Failed),
            (Stage::Promoting { .. } | Stage::Stranded { .. } | Stage::Finalising { .. }, _) => {
                return Err(Rebuff::Promoted);
            }
            (Stage::Confirming { .. }, _) => None,
            (Stage::Analysing(run), _) => Some(run),
            _ => return Err(Rebuff::NoRelease),
        };
        self.state.overridden = match (verb, run) {
            (Verb::Pause, _) => Some(Override::Paused),
            (Verb::Resume, _) if self.is_paused() => None,
            (Verb::Resume | Verb::Retry, _) => return Err(Rebuff::NotPaused),
            (Verb::Abort, _) => {
                self.enter_stage(|it| it.fail("aborted by a command", ""));
                None
            }
            (Verb::Promote | Verb::PromoteFully, None) => {
                self.enter_stage(Self::start);
                (verb == Verb::PromoteFully).then_some(Override::Unchecked)
            }
            (Verb::PromoteFully, Some(_)) => Some(Override::Unchecked),
            (Verb::Promote, Some(run)) => {
                let next = self.after_step(&run)?;
                self.enter_stage(|_| next);
                self.state.overridden.filter(|it| *it != Override::Paused)
            }
        };
        Ok(())
    }

    fn enter_stage(&mut self, next: impl FnOnce(&mut Self) -> Stage) {
        (self.state.stage, self.state.stall) = (next(self), None);
    }

    fn after_step(&mut self, run: &Run) -> Result<Stage, Rebuff> {
        let strategy = self.spec.strategy.as_ref().filter(|_| self.both_ready().is_ok());
        let run = Run { setback: None, ..run.clone() };
        match (&run.position, strategy) {
            (Position::PreRollout { .. } | Position::Entering { .. }, Some(strategy)) => {
                Ok(self.move_to(&run, strategy.first(), None))
            }
            (Position::OnTrial(trial), Some(strategy)) if trial.reached => {
                Ok(self.leave_step(strategy, &run, trial))
            }
            _ => Err(Rebuff::NotReady),
        }
    }

    pub(super) fn is_paused(&self) -> bool {
        self.state.overridden == Some(Override::Paused)
    }
}
