//! How a release begins and ends, and the stages outside one.

use super::hooks::{Gate, Occasion, Signal};
use super::{Advance, Halt};
use crate::analysis::Journal;
use crate::api::flagger::Phase;
use crate::base::Time;
use crate::engine::command::Override;
use crate::engine::{WaitReason, gates, stored_reason};
use crate::kinds::canary::messages;
use crate::kinds::canary::spec::HookType;
use crate::kinds::canary::state::{ClosedGate, Ending, Position, Predecessor, Run, Stage, State};
use crate::object::Milestone;
use crate::routers::{Pace, Split};

impl Advance<'_, '_> {
    /// Keeps `promoted` true to the primary when that changed outside a promotion.
    pub(super) fn account_for_primary(&mut self) {
        let is_ready = self.primary_ready().is_ok();
        // Someone's edit of the primary stands, so forget the template saved before the edit.
        let held = self.workloads.primary_revision().filter(|_| self.workloads.edit.is_some());
        self.state.previous.take_if(|previous| held.is_some_and(|held| held != previous.revision));
        let is_changing =
            self.state.stage.has_touched_primary() || self.state.restoring().is_some();
        match self.workloads.primary_revision() {
            Some(held) if !is_changing && is_ready => self.state.promoted = held,
            None if self.workloads.primary.live.is_none()
                && self.spec.strategy.is_none()
                && self.blocker().is_none() =>
            {
                self.state.promoted = self.workloads.revision.clone();
            }
            _ => {}
        }
        let State { stage, previous, promoted, primary_short_since, .. } = &mut self.state;
        let is_promoting = stage.has_touched_primary() || stage.is_copying();
        let is_needed = is_promoting || self.past.guard.is_some();
        previous.take_if(|previous| !is_needed && previous.revision != *promoted);
        primary_short_since.take_if(|_| is_ready);
    }

    /// Whether the primary holds a revision that never came up.
    pub(super) fn primary_is_broken(&self) -> bool {
        self.workloads.primary_revision().is_some_and(|held| held != self.state.promoted)
    }

    /// What takes precedence over the stage's own work.
    pub(super) fn interruption(&mut self, stage: &Stage) -> Option<Stage> {
        if self.owner.is_being_deleted() && !self.is_suspended {
            // The target is given what the primary holds, so that must be the good revision.
            let is_restoring = self.state.restoring().is_some() && self.primary_is_broken()
                || matches!(stage, Stage::Retracting { clear_until: Some(_), .. });
            let is_due = !is_restoring && !matches!(stage, Stage::Reverting { .. });
            return is_due.then(|| self.begin_revert());
        }
        if self.workloads.revision != self.state.applied {
            return self.take_new_revision(stage);
        }
        let (Stage::Confirming { since, .. } | Stage::Analysing(Run { since, .. })) = stage else {
            return None;
        };
        match self.rollback_signal(Occasion::Polling(*since)) {
            Signal::RollBack(failed) => Some(failed),
            Signal::Pending | Signal::CarryOn => None,
        }
    }

    fn take_new_revision(&mut self, stage: &Stage) -> Option<Stage> {
        let copied = self.workloads.primary_revision().as_ref() == Some(&self.state.applied);
        let before = self.state.previous.as_ref().map(|previous| &previous.revision);
        let is_back = before == Some(&self.workloads.revision)
            || self.workloads.revision == self.state.promoted && !self.primary_is_broken();
        match stage {
            // The first deployment is not analysed, so a fix goes straight to the primary.
            Stage::Adopting => {
                self.apply_revision();
                self.state.promoted = self.state.applied.clone();
                return Some(Stage::Adopting);
            }
            // These stages have only to finish, and the new revision is taken up afterwards.
            Stage::Switching | Stage::Retracting { clear_until: Some(_), .. } => return None,
            _ if is_back => {}
            Stage::Finalising { ending: Ending::Analysed | Ending::Skipped } => return None,
            Stage::Promoting { .. } if copied && !self.promotion_is_stuck() => return None,
            Stage::Confirming { .. }
            | Stage::Analysing(_)
            | Stage::Promoting { .. }
            | Stage::Stranded { .. } => {}
            _ if self.blocker().is_some() => return None,
            _ => {}
        }
        let stays_undone = !is_back && self.has_only_renewed_secrets();
        self.apply_revision();
        if let Some(undo) = self.past.undo.as_mut().filter(|_| stays_undone) {
            undo.in_place_of = self.state.applied.to_string();
            return Some(stage.clone());
        }
        if is_back {
            let message = format!(
                "{} is back at the promoted revision, so there is nothing to release",
                self.target()
            );
            self.say(&message);
            return Some(self.roll_back(None));
        }
        if !copied && matches!(stage, Stage::Promoting { .. }) {
            // A promotion copies configuration first, so the primary may already have the new one.
            self.restore_primary(true);
        }
        if self.past.history.is_revert(&self.state.applied.to_string()) {
            return Some(self.begin_revert_to_earlier());
        }
        let restarting = matches!(stage, Stage::Analysing(_) | Stage::Promoting { .. });
        if restarting {
            self.say(&format!("New revision detected! Restarting analysis for {}", self.target()));
        }
        Some(self.begin_attempt(stage.phase(), restarting))
    }

    pub(super) fn begin_attempt(&mut self, from: Phase, restarting: bool) -> Stage {
        (self.state.overridden, self.state.metrics) = (None, Journal::default());
        self.remember_primary();
        if self.spec.hooks(HookType::ConfirmRollout).next().is_some()
            || self.is_barred(gates::Gate::Step)
        {
            return Stage::Confirming { since: self.pass.now, from, closed: None };
        }
        if restarting { self.new_run() } else { self.start() }
    }

    /// The revision before has had its checks, so it waits only for pods and drains.
    fn begin_revert_to_earlier(&mut self) -> Stage {
        let target = self.target();
        self.say(&format!("{target} is back at the revision before, which needs no analysis"));
        (self.state.overridden, self.state.metrics) =
            (Some(Override::Unchecked), Journal::default());
        self.remember_primary();
        self.start()
    }

    pub(super) fn apply_revision(&mut self) {
        let checksums = &self.workloads.checksums;
        let edited = self
            .state
            .configs
            .iter()
            .any(|(id, old)| checksums.get(id).is_some_and(|new| new != old));
        self.state.sizing.stale_pods |= edited && self.workloads.target.size() > 0;
        if self.workloads.target.size() > 0 {
            self.state.predecessor = Some(Predecessor::Running);
        }
        self.state.configs = checksums.clone();
        self.pass.has_new_revision |= self.state.applied != self.workloads.revision;
        self.state.applied = self.workloads.revision.clone();
    }

    pub(super) fn start(&mut self) -> Stage {
        self.say(&format!("New revision detected! Scaling up {}", self.target()));
        self.alert(Milestone::Started, "New revision detected, progressing canary analysis.");
        self.new_run()
    }

    pub(super) fn new_run(&self) -> Stage {
        Stage::Analysing(Run {
            since: self.pass.now,
            failed_checks: 0,
            setback: None,
            position: Position::Starting,
        })
    }

    pub(super) fn adopt(&mut self) -> Result<Stage, Halt> {
        self.blocker().map_or(Ok(()), Err)?;
        // No deadline: the target is still serving, and a new revision reaches the primary at once.
        self.primary_holds_applied()?;
        self.primary_ready()?;
        self.before_taking_route_over();
        // An earlier Canary may have left the primary listed, and its pods are new all the same.
        if self.spec.router.pace() == Pace::LoadBalancer {
            let route = &self.snapshot.network.route;
            self.state.lineup.rejoin(&route.stable.service, route.port);
        }
        self.set_split(Split::IDLE);
        Ok(Stage::Switching)
    }

    pub(super) fn switch(&mut self) -> Result<Stage, Halt> {
        self.state.rejected.as_ref().and(self.blocker()).map_or(Ok(()), Err)?;
        self.drained()?;
        self.say(&format!("Initialization done! {}", self.canary()));
        let kind = self.owner.text("/spec/targetRef/kind");
        self.alert(
            Milestone::Initialized,
            &format!("New {kind} detected, initialization completed."),
        );
        Ok(Stage::Initialized)
    }

    pub(super) fn confirm(
        &mut self,
        since: Time,
        from: Phase,
        closed: &mut Option<ClosedGate>,
    ) -> Result<Stage, Halt> {
        // The gate need not wait for traffic to leave the canary: the run that follows does.
        let _ = self.withdraw();
        self.hold().map_or(Ok(()), Err)?;
        let phase = if closed.is_some() { Phase::Waiting } else { from };
        match self.ask_gate(HookType::ConfirmRollout, Occasion::Polling(since), phase, closed) {
            Gate::Open => Ok(self.start()),
            Gate::Closed(wait) | Gate::Asking(wait) => Err(wait.into()),
        }
    }

    pub(super) fn finalise(&mut self, ending: Ending) -> Result<Stage, Halt> {
        self.withdraw()?;
        self.drained()?;
        let target = self.target();
        match ending {
            Ending::Analysed => {
                self.say(&format!("Promotion completed! Scaling down {target}"));
                self.alert(
                    Milestone::Promoted,
                    "Canary analysis completed successfully, promotion finished.",
                );
            }
            Ending::Skipped => {
                self.say(&format!("Promotion completed! Canary analysis was skipped for {target}"));
                self.alert(Milestone::Promoted, "Canary analysis was skipped, promotion finished.");
            }
            Ending::Reverted => return Ok(Stage::Succeeded),
        }
        let (revision, has_metrics) =
            (self.state.applied.to_string(), !self.workloads.guard_checks.is_empty());
        self.past.begin_guard(self.owner, &revision, has_metrics, self.pass);
        // With it go the earlier values of its Secrets, which only a guard needs.
        self.state.previous.take_if(|_| self.past.guard.is_none());
        self.owe_report(Phase::Succeeded);
        Ok(Stage::Succeeded)
    }

    pub(super) fn rest(&mut self) -> Result<Stage, Halt> {
        let is_promoted = self.state.applied == self.state.promoted && !self.primary_is_broken();
        if is_promoted && matches!(self.state.stage, Stage::Failed { .. }) {
            return Ok(self.roll_back(None));
        }
        if let Some(stage) = self.watch_promoted() {
            return Ok(stage);
        }
        self.withdraw()?;
        // A fault in the spec may be why the primary is down, and is then the better message.
        let runs = self.primary_runs().map_err(|wait| self.blocker().unwrap_or(wait));
        if self.workloads.target.size() > 0 {
            self.drained().map_err(|wait| runs.clone().err().unwrap_or(wait))?;
        }
        self.route_placed()?;
        if let Some(drift) = super::drift(self.owner, self.workloads, &self.state) {
            if stored_reason(self.owner) != Some(WaitReason::Drift) {
                self.warn(&format!("Waiting for {drift}"));
            }
            return Err(drift.into());
        }
        runs?;
        Err(Halt::AtRest)
    }

    /// Ends the release. The canary leaves the route in this pass, and is parked once drained.
    pub(super) fn fail(&mut self, reason: &str, detail: &str) -> Stage {
        self.warn(&format!("Rolling back {} {reason}", self.canary()));
        self.warn(&format!("Canary failed! Scaling down {}", self.canary()));
        let cause =
            if detail.is_empty() { reason.to_owned() } else { format!("{reason}: {detail}") };
        let cause = self.with_pod_problem(&cause);
        self.alert(Milestone::Failed, &messages::capitalised(&cause));
        self.owe_report(Phase::Failed);
        self.roll_back(Some(cause))
    }

    pub(super) fn overdue(&mut self, missing: String) -> Stage {
        match self.state.stage {
            Stage::Promoting { ending, .. } if self.primary_holds_applied().is_ok() => {
                let missing = self.with_pod_problem(&missing);
                self.warn(&format!(
                    "Promotion of {} failed, primary not ready: {missing}",
                    self.target()
                ));
                self.alert(
                    Milestone::Failed,
                    &format!("Promotion failed, primary not ready: {missing}"),
                );
                self.owe_report(Phase::Failed);
                Stage::Stranded { cause: missing, ending }
            }
            _ => self.fail(&format!("progress deadline exceeded {missing}"), ""),
        }
    }
}
