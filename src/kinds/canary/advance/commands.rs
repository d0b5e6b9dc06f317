//! What each command does to a Canary.

use super::Advance;
use super::trial::gate_after;
use crate::engine::command::{CommandError, Override, Verb};
use crate::engine::gates::Gate;
use crate::engine::{Pass, WaitReason};
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::state::{Position, Run, Stage, State};

/// For a suspended Canary that has nothing to stop. An abort would otherwise stay queued, and meet
/// a later release.
pub fn refuse_abort(prior: Option<&State>, workloads: &Workloads, pass: &mut Pass<'_>) {
    let Some(state) = prior.filter(|_| !pass.aborts.is_empty()) else { return };
    if pass.command_for(&state.name_of(&workloads.revision)) == Some(Verb::Abort) {
        let has_failed = workloads.revision == state.applied && state.stage.failure().is_some();
        pass.reply =
            Some(Err(if has_failed { CommandError::Failed } else { CommandError::NoRelease }));
    }
}

fn not_taken_up() -> CommandError {
    CommandError::Unheeded("the operator to take this revision up".to_owned())
}

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        // A promotion goes on while the next revision waits, and is what the status shows.
        let newest = self.state.name_of(&self.workloads.revision);
        let is_waiting = (self.state.stage.is_copying() || self.blocker().is_some())
            && !self.pass.aborts.iter().any(|abort| abort.is_for(&newest));
        let revision = if is_waiting { &self.state.applied } else { &self.workloads.revision };
        let Some(verb) = self.pass.command_for(&self.state.name_of(revision)) else { return };
        self.pass.reply = Some(match (verb, self.blocker()) {
            (Verb::Abort, _) => self.abort(is_waiting),
            // As with an abort, going back needs no valid spec.
            (Verb::Undo, _) if !self.is_suspended && !self.owner.is_being_deleted() => {
                self.obey(verb)
            }
            // A wait for the route ends by itself, and the run that follows must know of a pause.
            (Verb::Pause | Verb::Resume, Some(wait)) if wait.reason == WaitReason::Route => {
                self.obey(verb)
            }
            (_, Some(blocker)) => Err(CommandError::Unheeded(blocker.message)),
            (_, None) => self.obey(verb),
        });
    }

    fn abort(&mut self, is_about_applied: bool) -> Result<(), CommandError> {
        if !is_about_applied && self.workloads.revision != self.state.applied {
            let stage = self.state.stage.clone();
            self.state.stage = self.interruption(&stage).unwrap_or(stage);
        }
        let is_ahead = !is_about_applied && self.workloads.revision != self.state.applied;
        if is_ahead && !matches!(self.state.stage, Stage::Promoting { .. }) {
            return Err(not_taken_up());
        }
        self.state.stage.situation(self.can_retract()).admits(Verb::Abort)?;
        self.enter_stage(|it| it.fail("aborted by a command", ""));
        self.state.overridden = None;
        if is_ahead {
            self.apply_revision();
        }
        Ok(())
    }

    fn obey(&mut self, verb: Verb) -> Result<(), CommandError> {
        if self.workloads.revision != self.state.applied {
            return Err(not_taken_up());
        }
        if verb == Verb::Undo {
            let stage = self.undo()?;
            self.enter_stage(|_| stage);
            return Ok(());
        }
        let has_drifted = super::drift(self.owner, self.workloads, &self.state).is_some();
        // A retry also calls off an undo whose pods do not come up.
        if !(verb == Verb::Retry && (has_drifted || self.past.undo.is_some())) {
            self.state.stage.situation(self.can_retract()).admits(verb)?;
        }
        if verb == Verb::Retry {
            self.state.stage = self.begin_attempt(self.state.stage.phase(), false);
            return Ok(());
        }
        let run =
            if let Stage::Analysing(run) = &self.state.stage { Some(run.clone()) } else { None };
        self.state.overridden = match (verb, run) {
            (Verb::Pause, _) => Some(Override::Paused),
            (Verb::Resume, _) if self.is_paused() => None,
            (Verb::Resume | Verb::Retry | Verb::Abort | Verb::Undo, _) => {
                return Err(CommandError::NotPaused);
            }
            (Verb::Promote | Verb::PromoteFully, None) => {
                self.pass_rules(Gate::Step)?;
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

    fn after_step(&mut self, run: &Run) -> Result<Stage, CommandError> {
        let is_ready = self.both_ready().is_ok();
        let strategy = self.spec.strategy.as_ref().filter(|_| is_ready);
        let run = Run { setback: None, ..run.clone() };
        match (&run.position, strategy) {
            (Position::PreRollout { .. } | Position::Entering { .. }, Some(strategy)) => {
                Ok(self.move_to(&run, strategy.first(), None))
            }
            (Position::OnTrial(trial), Some(strategy)) if trial.reached => {
                self.pass_rules(gate_after(strategy, trial.step))?;
                Ok(self.leave_step(strategy, &run, trial))
            }
            _ => Err(CommandError::NotReady),
        }
    }
}
