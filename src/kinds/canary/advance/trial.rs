//! One step of a run: put it in place, let an interval pass, check, and ask the gates.

use super::hooks::{Gate, Occasion, Signal, waiting_for_gate, waiting_for_reply};
use super::{Advance, Halt};
use crate::analysis::{Outcome, Round, judge_all};
use crate::api::flagger::Phase;
use crate::base::{Time, Weight};
use crate::engine::{Wait, WaitReason, gates};
use crate::kinds::canary::spec::{HookType, Spec, Strategy};
use crate::kinds::canary::state::{
    ClosedGate, Ending, Hold, Position, Predecessor, Run, Stage, Step, Traffic, Trial,
};
use crate::object::Milestone;
use crate::release::gate::Calls;
use crate::release::restarts::Verdict;
use crate::routers::{Ability, Session, Split};

impl Advance<'_, '_> {
    pub(super) fn try_step(
        &mut self,
        strategy: &Strategy,
        run: &mut Run,
        trial: &mut Trial,
    ) -> Result<Stage, Halt> {
        self.stay_if_barred(strategy, run, trial)?;
        let (since, due) = self.place(self.split_for(strategy, run, trial.step), trial)?;
        if !self.pass.reached(due) {
            let rule = || run.setback.is_none().then(|| self.rule_ahead(trial.step)).flatten();
            return Err(match (self.hold().or_else(rule), &trial.hold) {
                (Some(wait), _) => wait,
                (_, Some(hold)) if run.setback.is_none() => hold.wait(),
                _ => self.until_next_check(run, due),
            }
            .into());
        }
        // The canary is checked whenever it has traffic. Only moving on needs every pod.
        let ready = self.both_ready();
        let unready = match self.in_time(ready) {
            Ok(()) => None,
            Err(Halt::Waiting(wait)) => Some(wait),
            Err(overdue) => return Err(overdue),
        };
        match self.check(since, due).map_err(|wait| unready.clone().unwrap_or(wait))? {
            Outcome::Passed => run.setback = None,
            Outcome::Failed(message) => self.count_failure(run, message),
            Outcome::Held(message) => run.setback = Some(message),
            Outcome::Final(message) => return Ok(self.fail("after a comparison", &message)),
        }
        let next_check = self.pass.now + self.spec.interval;
        match (unready, run.setback.is_none()) {
            // A passed check stands for one interval, after which the canary is checked again.
            (Some(wait), true) if !self.pass.reached(due + self.spec.interval) => {
                return Err(wait.into());
            }
            (Some(_), true) => trial.due = Some(self.pass.now),
            (Some(_), false) => trial.due = Some(next_check),
            (None, passed) => {
                if passed
                    && self.hold().is_none()
                    && let Some(stage) = self.move_on(strategy, run, trial, due)?
                {
                    return Ok(stage);
                }
                self.state.stall = None;
                trial.due = Some(next_check);
            }
        }
        Err(Halt::Again)
    }

    /// A gate can close while a step waits for its pods. The run then goes back to the step whose
    /// traffic it has, and is checked there, or with no traffic it just waits.
    fn stay_if_barred(
        &mut self,
        strategy: &Strategy,
        run: &Run,
        trial: &mut Trial,
    ) -> Result<(), Wait> {
        let split_of = |step: Step| step.split(self.spec, strategy, Session(run.since));
        let (present, wanted) = (self.state.traffic.split, split_of(trial.step));
        let gains =
            wanted.weight() > present.weight() || present == Split::IDLE && wanted != present;
        if !gains || !self.is_barred(gate_into(Some(trial.step))) {
            return Ok(());
        }
        self.state.stall = None;
        let earlier = match trial.step {
            Step::Weight(_) if present.weight() > Weight::NONE => {
                Some(Step::Weight(present.weight()))
            }
            _ => strategy.steps().filter(|step| split_of(*step) == present).last(),
        };
        let Some(step) = earlier else { return self.pass_rules(gate_into(Some(trial.step))) };
        trial.step = step;
        Ok(())
    }

    /// The rule that stopped the run after its last check, while that still holds.
    fn rule_ahead(&self, step: Step) -> Option<Wait> {
        let gate = gate_after(self.spec.strategy.as_ref()?, step);
        let has_stopped = self.pass.gates.has_stopped_at(gate, &self.state.applied.to_string());
        has_stopped.then(|| self.pass_rules(gate).err()).flatten()
    }

    fn split_for(&self, strategy: &Strategy, run: &Run, step: Step) -> Split {
        let split = step.split(self.spec, strategy, Session(run.since));
        let split = if self.was_rejected(split) { self.state.traffic.split } else { split };
        let has_live_traffic = matches!(step, Step::Weight(_));
        if has_live_traffic || self.primary_is_broken() {
            self.unless_primary_is_down(split)
        } else {
            split
        }
    }

    /// Gives the canary the step's traffic. Returns since when it is measured, and the next check.
    fn place(&mut self, split: Split, trial: &mut Trial) -> Result<(Time, Time), Halt> {
        if self.state.traffic.split != split || self.rejection().is_some() {
            trial.due = None;
            let shifted = self.shift(split);
            self.in_time(shifted)?;
        }
        if trial.due.is_none() {
            self.in_time(self.route_placed())?;
        }
        // Getting here is progress the first time, and flapping after that.
        if !std::mem::replace(&mut trial.reached, true) {
            self.state.stall = None;
        }
        Ok((*trial.since.get_or_insert(self.pass.now), self.schedule(&mut trial.due)))
    }

    /// The rollout hooks in order, then all metrics at once.
    fn check(&mut self, since: Time, due: Time) -> Result<Outcome, Wait> {
        let canary = self.canary();
        match self.call(HookType::Rollout, Occasion::Once(due), Phase::Progressing) {
            Calls::Pending(hook) => {
                return Err(self.held().unwrap_or_else(|| waiting_for_reply(hook)));
            }
            Calls::Failed(ClosedGate { hook, reply }) => {
                return Ok(Outcome::Failed(format!(
                    "Halt {canary} advancement external check {hook} failed {reply}"
                )));
            }
            Calls::Passed => {}
        }
        let checks = match &self.workloads.checks {
            Ok(checks) => checks,
            Err(refusal) => {
                return Ok(Outcome::Failed(format!("Halt {canary} advancement {refusal}")));
            }
        };
        let ids: Vec<String> = (0..checks.len())
            .map(|index| self.probe_id("metric", index, Occasion::Once(due)))
            .collect();
        let Traffic { split, placement, .. } = self.state.traffic;
        let round = Round {
            due,
            since,
            alone_since: match self.state.predecessor {
                Some(Predecessor::Gone { since }) => Some(since.min(due)),
                Some(Predecessor::Running) | None => None,
            },
            steady_since: placement.steady_since(),
            has_peer: self.shares(split).primary > Weight::NONE,
        };
        judge_all(checks, ids, round, &mut self.state.metrics, &canary, self.pass)
            .ok_or_else(|| self.while_checking())
    }

    /// The stage after a passed check, unless a gate is closed.
    fn move_on(
        &mut self,
        strategy: &Strategy,
        run: &Run,
        trial: &mut Trial,
        due: Time,
    ) -> Result<Option<Stage>, Wait> {
        let next = strategy.after(Some(trial.step));
        // As upstream, the traffic gate is asked once more at the last weight.
        let weighted = matches!(next.unwrap_or(trial.step), Step::Weight(_));
        let past_traffic_gate = next.is_none() && matches!(trial.hold, Some(Hold::Promotion(_)));
        let mut gates = Vec::new();
        if weighted && !past_traffic_gate {
            gates.push(HookType::ConfirmTrafficIncrease);
        }
        if next.is_none() && trial.step != Step::Cutover {
            gates.push(HookType::ConfirmPromotion);
        }
        for gate in &gates {
            if !self.pass_gate(*gate, trial, due)? {
                return Ok(None);
            }
        }
        if self.pass_rules(gate_after(strategy, trial.step)).is_err() {
            trial.hold = None;
            return Ok(None);
        }
        if next.is_none() {
            // The regular poll may be most of an interval old, and promotion cannot be undone.
            match self.rollback_signal(Occasion::Once(due)) {
                Signal::Pending => return Err(self.while_checking()),
                Signal::RollBack(failed) => return Ok(Some(failed)),
                Signal::CarryOn => {}
            }
            match self.last_look(run.since) {
                Verdict::Clear => {}
                Verdict::Looking => {
                    return Err(self.while_looking(run, due, self.while_checking()));
                }
                Verdict::Unsettled(_) => return Ok(None),
                Verdict::Failing(cause) => return Ok(Some(self.fail(&cause, ""))),
            }
        }
        gates.into_iter().for_each(|gate| self.say_passed(gate));
        Ok(Some(self.leave_step(strategy, run, trial)))
    }

    pub(super) fn leave_step(&mut self, strategy: &Strategy, run: &Run, trial: &Trial) -> Stage {
        let cuts_over =
            matches!((strategy, trial.step), (Strategy::BlueGreen { .. }, Step::Iteration(_)))
                && self.spec.router.can(Ability::Weights);
        let said = self.pass.events.len();
        let stage = match strategy.after(Some(trial.step)) {
            Some(step) => self.move_to(run, step, trial.since),
            None if cuts_over => self.move_to(run, Step::Cutover, trial.since),
            None => self.begin_promotion(Ending::Analysed),
        };
        if let Some(index) = strategy.steps().position(|step| step == trial.step)
            && self.pass.events.len() > said
        {
            self.pass.mark(Milestone::StepCompleted(index), None);
        }
        stage
    }

    fn pass_gate(&mut self, kind: HookType, trial: &mut Trial, due: Time) -> Result<bool, Wait> {
        let known = trial.hold.as_ref().map(Hold::gate).filter(|(held, _)| *held == kind);
        let mut closed = known.map(|(_, gate)| gate.clone());
        match self.poll_gate(kind, Occasion::Once(due), Phase::Progressing, &mut closed) {
            Gate::Open => Ok(true),
            Gate::Asking(_) => Err(self.while_checking()),
            Gate::Closed(_) => {
                let hold = if kind == HookType::ConfirmPromotion {
                    Hold::Promotion
                } else {
                    Hold::TrafficIncrease
                };
                trial.hold = closed.map(hold);
                Ok(false)
            }
        }
    }

    fn while_checking(&self) -> Wait {
        let answers = || Wait::new(WaitReason::Checks, "the answers of the metrics and gates");
        self.held().unwrap_or_else(answers)
    }

    /// A held release goes on naming its gate while it is checked.
    fn held(&self) -> Option<Wait> {
        self.hold().or_else(|| match &self.state.stage {
            Stage::Analysing(Run { position: Position::OnTrial(trial), .. }) => {
                self.rule_ahead(trial.step).or_else(|| trial.hold.as_ref().map(Hold::wait))
            }
            _ => None,
        })
    }
}

/// With no step, into the promotion.
fn gate_into(step: Option<Step>) -> gates::Gate {
    match step {
        None | Some(Step::Cutover) => gates::Gate::Promotion,
        Some(Step::Weight(Weight::ALL)) => gates::Gate::AllTraffic,
        Some(_) => gates::Gate::Step,
    }
}

pub(super) fn gate_after(strategy: &Strategy, step: Step) -> gates::Gate {
    gate_into(strategy.after(Some(step)))
}

impl Step {
    pub(super) fn split(self, spec: &Spec, strategy: &Strategy, session: Session) -> Split {
        match (self, strategy) {
            (Step::Cutover, _) => Split::Everyone(Weight::ALL),
            (Step::Weight(weight), _) if spec.audience.is_everyone() => Split::Everyone(weight),
            (Step::Weight(weight), _) => Split::Audience(weight, session),
            (
                _,
                Strategy::Weights { mirror_first: true, .. }
                | Strategy::BlueGreen { mirror: true, .. },
            ) => Split::Mirrored,
            (Step::Iteration(_), Strategy::AbTest { .. }) => Split::Audience(Weight::ALL, session),
            (Step::Iteration(_) | Step::Mirror, _) => Split::IDLE,
        }
    }
}

impl Hold {
    fn gate(&self) -> (HookType, &ClosedGate) {
        match self {
            Self::TrafficIncrease(gate) => (HookType::ConfirmTrafficIncrease, gate),
            Self::Promotion(gate) => (HookType::ConfirmPromotion, gate),
        }
    }

    fn wait(&self) -> Wait {
        let (kind, gate) = self.gate();
        waiting_for_gate(kind, gate)
    }
}
