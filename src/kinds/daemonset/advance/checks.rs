//! Judging a node canary on the metrics and webhooks that a Canary has.

use super::Advance;
use super::canary::Halt;
use crate::analysis::hook::HookType;
use crate::analysis::{Outcome, Round, judge_all};
use crate::base::Time;
use crate::engine::{Wait, WaitReason};
use crate::kinds::daemonset::record::{LastCheck, Trial};
use crate::kinds::daemonset::spec::Canary;
use crate::object::{EventType, Milestone};
use crate::release::gate::{self, Caller, Calls};

impl Advance<'_, '_> {
    /// The refusal of the first hook that refuses, once all before it have answered.
    fn call(&mut self, strategy: &Canary, kind: HookType, at: Time) -> Option<Result<(), String>> {
        let (owner, hash) = (&self.snapshot.owner, &self.snapshot.latest.blueprint.hash);
        let repeat = (kind != HookType::Rollout).then_some(strategy.analysis.interval);
        let caller =
            Caller { owner, workload: owner, phase: "Progressing", checksum: hash, repeat };
        let hooks = strategy.analysis.hooks.iter().filter(|hook| hook.kind == kind);
        let (name, generation) = (kind.name(), owner.generation());
        let id = |index| format!("{name}[{index}] at {at} for {hash} under {generation}");
        match caller.call(hooks, id, self.pass) {
            Calls::Pending(_) => None,
            Calls::Passed => Some(Ok(())),
            Calls::Failed(it) => {
                Some(Err(format!("{name} webhook {} replied {}", it.hook, it.reply)))
            }
        }
    }

    pub(super) fn pass_gate(
        &mut self,
        strategy: &Canary,
        kind: HookType,
        trial: &mut Trial,
    ) -> Result<(), Wait> {
        match self.call(strategy, kind, trial.since) {
            Some(Ok(())) => {
                trial.gate = None;
                return Ok(());
            }
            Some(Err(reply)) if trial.gate.replace(reply.clone()).is_none() => {
                self.say(EventType::Normal, "GateClosed", &format!("The canary is held: {reply}"));
                if strategy.analysis.hooks.iter().any(|hook| hook.kind == kind && !hook.muted) {
                    self.pass.mark(Milestone::Held, None);
                }
            }
            _ => {}
        }
        let reply = trial.gate.as_ref().map(|reply| format!(": {reply}")).unwrap_or_default();
        Err(Wait::new(
            gate::reason(trial.gate.as_deref()),
            format!("the {} gate to open{reply}", kind.name()),
        ))
    }

    /// Runs a check when one is due. Ok if the latest passed, or there is nothing to check.
    pub(super) fn check(&mut self, strategy: &Canary, trial: &mut Trial) -> Result<(), Halt> {
        let analysis = &strategy.analysis;
        if analysis.metrics.is_empty()
            && analysis.hooks.iter().all(|hook| hook.kind != HookType::Rollout)
        {
            return Ok(());
        }
        let pending = |message: String| Halt::Waiting(Wait::new(WaitReason::Checks, message));
        let since = trial.ready_since.ok_or_else(|| pending("the first check".to_owned()))?;
        let next = self.pass.now + analysis.interval;
        let due = *trial.checks.due.insert(trial.checks.due.map_or(next, |due| due.min(next)));
        if self.pass.reached(due) {
            let outcome = self
                .measure(strategy, since, due)
                .ok_or_else(|| pending("the answers of the metrics and webhooks".to_owned()))?;
            self.pass.reached(next);
            trial.checks.due = Some(next);
            trial.checks.last = Some(match outcome {
                Outcome::Passed => LastCheck::Passed,
                Outcome::Held(why) => LastCheck::NotPassed(why),
                Outcome::Final(why) => return Err(Halt::Failed(why)),
                Outcome::Failed(why) => {
                    self.say(EventType::Warning, "CheckFailed", &why);
                    trial.checks.failed = trial.checks.failed.saturating_add(1);
                    if trial.checks.failed == analysis.threshold {
                        self.pass.mark(Milestone::AnalysisFailed, None);
                    }
                    LastCheck::NotPassed(why)
                }
            });
        }
        match &trial.checks.last {
            Some(LastCheck::Passed) => Ok(()),
            Some(LastCheck::NotPassed(why)) if trial.checks.failed >= analysis.threshold => {
                Err(Halt::Failed(why.clone()))
            }
            Some(LastCheck::NotPassed(why)) => {
                Err(pending(format!("a check to pass. The last did not: {why}")))
            }
            None => Err(pending("the first check".to_owned())),
        }
    }

    fn measure(&mut self, strategy: &Canary, since: Time, due: Time) -> Option<Outcome> {
        let snapshot = self.snapshot;
        let owner = &snapshot.owner;
        let checks = match (self.call(strategy, HookType::Rollout, due)?, &snapshot.checks) {
            (Err(reply), _) => return Some(Outcome::Failed(reply)),
            (_, Err(refusal)) => return Some(Outcome::Failed(refusal.to_string())),
            (Ok(()), Ok(checks)) => checks,
        };
        let id = |index: usize| {
            format!(
                "metric[{index}] at {due} for {} under {}",
                snapshot.latest.blueprint.hash,
                owner.generation()
            )
        };
        let round = Round {
            due,
            since,
            alone_since: Some(since),
            steady_since: Some(since),
            has_peer: true,
        };
        let canary = format!("{}.{}", owner.name(), owner.namespace());
        judge_all(checks, (0..).map(id), round, &mut self.record.metrics, &canary, self.pass)
    }
}
