//! A run, from the canary's first pod to its first step.

use super::hooks::{Gate, Occasion, waiting_for_reply};
use super::{Advance, Halt};
use crate::api::flagger::Phase;
use crate::base::Time;
use crate::engine::command::Override;
use crate::engine::{Wait, WaitReason, gates};
use crate::kinds::canary::spec::{HookType, Strategy};
use crate::kinds::canary::state::{
    ClosedGate, Ending, Position, Predecessor, Run, Stage, Step, Trial,
};
use crate::object::Milestone;
use crate::release::gate::Calls;
use crate::release::restarts::Verdict;
use crate::routers::Split;

impl Advance<'_, '_> {
    pub(super) fn analyse(&mut self, run: &mut Run) -> Result<Stage, Halt> {
        if let Some(failed) = self.watch_pods(run.since) {
            return Ok(failed);
        }
        self.unless_blocked(run)?;
        let is_checked = self.state.overridden != Some(Override::Unchecked);
        let Some(strategy) = self.spec.strategy.as_ref().filter(|_| is_checked) else {
            // Skipping analysis never skips readiness, nor lets a new revision keep old traffic.
            if !matches!(run.position, Position::OnTrial(_)) {
                let _ = self.withdraw();
            }
            self.replace_stale_pods()?;
            self.in_time(self.canary_ready())?;
            self.unless_held()?;
            self.pass_rules(gates::Gate::Promotion).inspect_err(|_| self.state.stall = None)?;
            return match self.last_look(run.since) {
                Verdict::Clear => Ok(self.begin_promotion(Ending::Skipped)),
                Verdict::Looking => Err(Verdict::wait_for_look().into()),
                Verdict::Unsettled(wait) => {
                    self.state.stall = None;
                    Err(wait.into())
                }
                Verdict::Failing(cause) => Ok(self.fail(&cause, "")),
            };
        };
        if run.failed_checks >= self.spec.threshold {
            let reason = format!("failed checks threshold reached {}", run.failed_checks);
            return Ok(self.fail(&reason, run.setback.as_deref().unwrap_or_default()));
        }
        match run.position.clone() {
            Position::Starting => self.warm_up(run),
            Position::PreRollout { due } => self.pre_rollout(run, due),
            Position::Entering { mut closed } => {
                let first = self.enter(strategy, run.since, &mut closed);
                run.position = Position::Entering { closed };
                Ok(self.move_to(run, first?, None))
            }
            Position::OnTrial(mut trial) => {
                let outcome = self.try_step(strategy, run, &mut trial);
                run.position = Position::OnTrial(trial);
                outcome.map_err(|halt| self.with_restarts(run.since, halt))
            }
        }
    }

    /// Before its first step a revision gets no traffic, unless there is nowhere else to send it.
    fn prepare(&mut self) -> Result<(), Halt> {
        let withdrawn = self.withdraw();
        let withdrawn =
            withdrawn.or_else(|wait| if self.primary_needs_fix() { Ok(()) } else { Err(wait) });
        if let Some(refusal) = self.workloads.unresolved() {
            return Err(Wait::for_correction(refusal).into());
        }
        let ready = self.both_ready();
        self.in_time(withdrawn.and(ready))
    }

    fn unless_held(&mut self) -> Result<(), Wait> {
        let Some(hold) = self.hold() else { return Ok(()) };
        self.state.stall = None;
        Err(hold)
    }

    /// Waits for the target to be drained and parked, after which it starts afresh.
    fn replace_stale_pods(&mut self) -> Result<(), Halt> {
        if !self.has_stale_pods() {
            return Ok(());
        }
        let withdrawn = self.withdraw();
        self.in_time(withdrawn)?;
        self.settled_in_time()?;
        let message =
            format!("pods of {} to stop, since their configuration has changed", self.spec.target);
        self.in_time(Err(Wait::new(WaitReason::CanaryPods, message)))
    }

    fn warm_up(&mut self, run: &mut Run) -> Result<Stage, Halt> {
        self.replace_stale_pods()?;
        self.prepare()?;
        // Requests still on their way to the revision before would be counted against this one.
        self.settled_in_time()?;
        self.predecessor_is_out_of_reach()?;
        self.say(&format!("Starting canary analysis for {}", self.target()));
        self.pass.mark(Milestone::AnalysisStarted, None);
        Ok(run.at(Position::PreRollout { due: self.pass.now }))
    }

    /// The previous revision's pods answer for a moment after they have left the Service, so a test
    /// of the new revision could pass against them.
    fn predecessor_is_out_of_reach(&mut self) -> Result<(), Wait> {
        let since = match self.state.predecessor {
            None => return Ok(()),
            Some(Predecessor::Running) => self.pass.now,
            Some(Predecessor::Gone { since }) => since.min(self.pass.now + self.spec.drain_delay),
        };
        self.state.predecessor = Some(Predecessor::Gone { since });
        let end = since + self.spec.drain_delay;
        if self.pass.reached(end) {
            return Ok(());
        }
        self.state.stall = None;
        Err(Wait::new(WaitReason::Drain, "proxies to stop reaching the revision before").until(end))
    }

    fn pre_rollout(&mut self, run: &mut Run, due: Time) -> Result<Stage, Halt> {
        self.prepare()?;
        self.unless_held()?;
        if !self.pass.reached(due) {
            self.state.stall = None;
            return Err(self.until_next_check(run, due).into());
        }
        match self.call(HookType::PreRollout, Occasion::Once(due), Phase::Progressing) {
            Calls::Pending(hook) => Err(waiting_for_reply(hook).into()),
            Calls::Failed(ClosedGate { hook, reply }) => {
                let canary = self.canary();
                self.count_failure(
                    run,
                    format!("Halt {canary} advancement pre-rollout check {hook} failed {reply}"),
                );
                Ok(run.at(Position::PreRollout { due: self.pass.now + self.spec.interval }))
            }
            Calls::Passed => {
                self.say_passed(HookType::PreRollout);
                run.setback = None;
                Ok(run.at(Position::Entering { closed: None }))
            }
        }
    }

    /// The first step, once its gate is open. However long that takes, nothing is measured.
    fn enter(
        &mut self,
        strategy: &Strategy,
        since: Time,
        closed: &mut Option<ClosedGate>,
    ) -> Result<Step, Halt> {
        self.prepare()?;
        self.unless_held()?;
        let first = strategy.first();
        if matches!(first, Step::Iteration(_)) {
            return Ok(first);
        }
        match self.ask_gate(
            HookType::ConfirmTrafficIncrease,
            Occasion::Polling(since),
            Phase::Progressing,
            closed,
        ) {
            Gate::Open => Ok(first),
            Gate::Asking(wait) => Err(wait.into()),
            Gate::Closed(wait) => {
                self.state.stall = None;
                Err(wait.into())
            }
        }
    }

    /// `since` carries over the time from which measurements count.
    pub(super) fn move_to(&mut self, run: &Run, step: Step, since: Option<Time>) -> Stage {
        let canary = self.canary();
        let iterations = self.spec.strategy.as_ref().map_or(0, Strategy::iterations);
        self.say(&match step {
            Step::Mirror => format!("Start traffic mirroring to {}", self.target()),
            Step::Weight(weight) => format!("Advance {canary} canary weight {weight}"),
            Step::Iteration(count) => {
                format!("Advance {canary} canary iteration {count}/{iterations}")
            }
            Step::Cutover if self.state.traffic.split == Split::Mirrored => {
                "Stop traffic mirroring and route all traffic to canary".to_owned()
            }
            Step::Cutover => "Routing all traffic to canary".to_owned(),
        });
        run.at(Position::OnTrial(Trial { step, since, due: None, reached: false, hold: None }))
    }

    pub(super) fn count_failure(&mut self, run: &mut Run, message: String) {
        self.warn(&message);
        run.failed_checks = run.failed_checks.saturating_add(1);
        run.setback = Some(message);
        if run.failed_checks == self.spec.threshold {
            self.pass.mark(Milestone::AnalysisFailed, None);
        }
    }

    pub(super) fn until_next_check(&self, run: &Run, due: Time) -> Wait {
        let message = match &run.setback {
            None => "the next check".to_owned(),
            Some(setback) => {
                let (failed, allowed) = (run.failed_checks, self.spec.threshold);
                format!(
                    "the next check, with {failed} of {allowed} failed. The last did not pass: {setback}"
                )
            }
        };
        Wait::new(WaitReason::Interval, message).until(due)
    }
}

impl Run {
    pub(super) fn at(&self, position: Position) -> Stage {
        Stage::Analysing(Self { position, ..self.clone() })
    }
}
