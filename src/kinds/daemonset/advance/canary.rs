//! From a new template to a promotion or a failure.

use std::collections::BTreeSet;

use super::Advance;
use crate::analysis::Journal;
use crate::analysis::hook::HookType;
use crate::base::Time;
use crate::engine::command::Override;
use crate::engine::gates::Gate;
use crate::engine::{Wait, WaitReason};
use crate::kinds::daemonset::record::{Canary, Failure, LastCheck, Trial};
use crate::kinds::daemonset::{names, spec};
use crate::object::EventType::{Normal, Warning};
use crate::object::Milestone;
use crate::object::summary::Pod;

/// Why a trial is not promoted in this pass.
pub enum Halt {
    Waiting(Wait),
    Failed(String),
}

impl From<Wait> for Halt {
    fn from(wait: Wait) -> Self {
        Self::Waiting(wait)
    }
}

impl<'a> Advance<'a, '_> {
    /// Moves the canary on, and says what it waits for.
    pub(super) fn follow_the_spec(&mut self) -> Option<Wait> {
        let (snapshot, latest) = (self.snapshot, self.snapshot.latest.name());
        let token = snapshot.owner.annotation(names::RETRY).filter(|_| snapshot.refusal.is_none());
        let retried = self.record.take_retry(token);
        let has_annotations =
            names::PAUSE_ANNOTATIONS.iter().any(|key| snapshot.owner.annotation(key).is_some());
        // Only a canary on trial uses pause annotations, which may arrive with its template.
        let was_stale = self.record.stale_annotations;
        self.record.stale_annotations = has_annotations;

        let before = self.record.canary.take();
        let in_use = snapshot.revision(&self.record.active).is_some();
        let is_new = in_use && self.record.active != latest && !self.is_reverted();
        let strategy = snapshot.spec.canary.as_ref().filter(|_| is_new);
        let (mut trial, strategy) = match (before, strategy) {
            (Some(Canary::Trying(trial)), Some(strategy)) if trial.replica_set == latest => {
                self.record.stale_annotations &= was_stale;
                (trial, strategy)
            }
            (Some(Canary::Failed(failure)), _) if failure.replica_set == latest && !retried => {
                return Some(self.stay_failed(failure));
            }
            (before, strategy) => {
                let were_in_use =
                    was_stale || matches!(&before, Some(Canary::Trying(trial)) if trial.annotated);
                let waiting = match &before {
                    Some(Canary::Trying(it)) if it.replica_set == latest && !it.confirmed => {
                        Some(it.since)
                    }
                    _ => None,
                };
                let nodes = if let Some(Canary::Trying(trial)) = before {
                    trial.nodes
                } else {
                    BTreeSet::new()
                };
                let Some(strategy) = strategy else {
                    self.record.restoring.extend(nodes);
                    if is_new && let Some(wait) = self.hold_without_canary(waiting) {
                        return Some(wait);
                    }
                    self.activate();
                    return None;
                };
                self.record.stale_annotations &= were_in_use;
                self.record.metrics = Journal::default();
                self.say(
                    Normal,
                    "CanaryStarted",
                    &format!("Trying replica set {latest} as a canary"),
                );
                self.pass.mark(Milestone::Started, None);
                self.pass.has_new_revision = true;
                (Trial::new(latest, nodes, self.pass.now), strategy)
            }
        };
        (trial.annotated, trial.passed) = (has_annotations, false);
        match self.try_out(strategy, &mut trial) {
            Ok(()) => {
                (self.paused, self.record.stale_annotations) = (None, has_annotations);
                self.activate();
                None
            }
            Err(Halt::Waiting(wait)) => {
                self.discount_hold(&mut trial);
                self.record.canary = Some(Canary::Trying(trial));
                Some(wait)
            }
            Err(Halt::Failed(reason)) => {
                (self.paused, self.record.stale_annotations) = (None, has_annotations);
                Some(self.fail(trial, reason))
            }
        }
    }

    /// A revision that has no canary waits for its promotion as a trial with no nodes, so that it
    /// can be seen, paused and aborted. `since` is there if it has waited before.
    fn hold_without_canary(&mut self, since: Option<Time>) -> Option<Wait> {
        let latest = self.snapshot.latest.name();
        let pause = (since.is_some() && self.is_under(Override::Paused)).then(Wait::for_resume);
        let wait = pause.or_else(|| self.pass_rules(Gate::Promotion).err())?;
        let trial = Trial::new(latest, BTreeSet::new(), since.unwrap_or(self.pass.now));
        self.record.canary = Some(Canary::Trying(trial));
        Some(wait)
    }

    pub(super) fn pass_rules(&self, gate: Gate) -> Result<(), Wait> {
        self.pass.gates.pass(gate, self.snapshot.latest.name())
    }

    /// Once a rule lets it go on, the time that it was held does not count towards its timeout.
    fn discount_hold(&self, trial: &mut Trial) {
        let (gates, now) = (&self.pass.gates, self.pass.now);
        if let Some(stop) =
            gates.earlier_stop(&trial.replica_set).filter(|_| gates.stop(now).is_none())
        {
            trial.since = now.min(trial.since + now.since(stop.since));
        }
    }

    pub(super) fn fail(&mut self, trial: Trial, reason: String) -> Wait {
        let problem = self.problem_with(&self.snapshot.latest).map(|it| format!(". {it}"));
        let reason = reason + &problem.unwrap_or_default();
        let (canary, active) = (&trial.replica_set, &self.record.active);
        let message =
            format!("Canary {canary} failed, and its nodes go back to {active}: {reason}");
        self.say(Warning, "CanaryFailed", &message);
        self.pass.mark(Milestone::Failed, None);
        self.record.restoring.extend(trial.nodes);
        self.record.overridden = None;
        self.stay_failed(Failure { replica_set: trial.replica_set, reason })
    }

    fn stay_failed(&mut self, failure: Failure) -> Wait {
        let message = format!(
            "another template, a retry, or a new value of the annotation {}. The canary failed: {}",
            names::RETRY,
            failure.reason
        );
        self.record.canary = Some(Canary::Failed(failure));
        Wait::new(WaitReason::Resume, message)
    }

    /// Ok means promote. Commands and failures are looked at before any wait.
    fn try_out(&mut self, strategy: &spec::Canary, trial: &mut Trial) -> Result<(), Halt> {
        let latest = &self.snapshot.latest;
        if latest
            .condition("Canary-Failed")
            .is_some_and(|condition| condition["reason"] == names::MANUALLY_FAILED)
        {
            return Err(Halt::Failed(names::MANUALLY_FAILED.to_owned()));
        }
        let refusal = self.snapshot.refusal.as_ref();
        let is_valid = self.snapshot.owner.annotation(names::VALID) == Some(latest.name())
            && refusal.is_none();
        if is_valid && self.pass_rules(Gate::Promotion).is_ok() {
            return Ok(());
        }
        let pods = self.pods_on_trial(trial);
        self.watch_over(strategy, trial, &pods)?;
        let is_checked = !self.is_under(Override::Unchecked);
        if !is_checked {
            self.paused = None;
        }
        if let Some(refusal) = refusal {
            self.paused = Some(refusal.reason().to_string());
        }
        if !trial.confirmed {
            // Pods of the canary before are no business of this one's gate.
            let earlier = std::mem::take(&mut trial.nodes);
            self.record.restoring.extend(earlier.iter().cloned());
            if self.is_under(Override::Paused) || refusal.is_some() {
                return Err(Wait::for_resume().into());
            }
            self.pass_rules(Gate::Step)?;
            if is_checked {
                let checks = self.snapshot.checks.as_ref();
                checks.map_err(Wait::for_correction)?;
                self.pass_gate(strategy, HookType::ConfirmRollout, trial)?;
            }
            // They may be all there are.
            let may_inherit = self.pass.gates.barrier(Gate::AllTraffic, latest.name()).is_none();
            let earlier = if may_inherit { earlier } else { BTreeSet::new() };
            (trial.confirmed, trial.nodes, trial.since) = (true, earlier, self.pass.now);
        }
        let staffed = self.choose_nodes(strategy, trial);
        let pods = self.pods_on_trial(trial);
        let ready = pods.iter().filter(|pod| pod.is_ready()).count();
        if staffed.is_ok() && ready == trial.nodes.len() && trial.ready_since.is_none() {
            trial.ready_since = Some(self.pass.now);
            let (message, milestone) = match strategy.timer {
                Some(_) => (
                    "The canary's pods are ready, and are being watched",
                    Milestone::AnalysisStarted,
                ),
                None => {
                    ("The canary's pods are ready, and it waits to be validated", Milestone::Held)
                }
            };
            self.say(Normal, "CanaryReady", message);
            self.pass.mark(milestone, None);
        }
        let checked = if is_checked { self.check(strategy, trial) } else { Ok(()) };
        if let Err(Halt::Failed(_)) = checked {
            return checked;
        }
        if self.is_under(Override::Paused) {
            return Err(Wait::for_resume().into());
        }
        self.pass_rules(if is_valid { Gate::Promotion } else { Gate::Step })?;
        if let Some(reason) = &self.paused {
            let message =
                format!("an unpause, a validation or a failure. The canary is paused: {reason}");
            return Err(Wait::new(WaitReason::Pause, message).into());
        }
        staffed?;
        if ready < trial.nodes.len() {
            return Err(Wait::new(
                WaitReason::CanaryPods,
                format!("canary pods: {ready} of {} are ready", trial.nodes.len()),
            )
            .into());
        }
        if is_checked {
            self.sit_out(strategy, trial)?;
        }
        // The gates are asked even while the next check runs, or a slow one would never be heard.
        if checked.is_ok() || matches!(trial.checks.last, Some(LastCheck::Passed)) {
            if is_checked {
                self.pass_gate(strategy, HookType::ConfirmPromotion, trial)?;
            }
            self.pass_rules(Gate::Promotion)?;
        }
        checked?;
        if is_checked {
            self.last_look(strategy, trial, &pods)?;
        }
        // The verdict goes through the replica set: that write fails if someone has just failed the
        // canary there, however late the cache is.
        trial.passed = true;
        match latest.condition(names::PASSED) {
            Some(_) => Ok(()),
            None => {
                Err(Wait::new(WaitReason::Write, "the verdict to reach the replica set").into())
            }
        }
    }

    pub(super) fn pods_on_trial(&self, trial: &Trial) -> Vec<&'a Pod> {
        let snapshot = self.snapshot;
        let sites = snapshot.sites.iter().filter(|site| trial.nodes.contains(&site.node.name));
        let pods = sites.filter_map(|site| {
            site.pods.iter().find(|pod| !pod.is_leaving() && snapshot.latest.made(pod))
        });
        pods.map(AsRef::as_ref).collect()
    }

    /// The time counts from when the pods were ready, so a slow start does not shorten the trial.
    fn sit_out(&mut self, strategy: &spec::Canary, trial: &Trial) -> Result<(), Wait> {
        let Some(timer) = &strategy.timer else {
            return Err(Wait::new(
                WaitReason::Approval,
                format!("a validation: penstock promote eds/{}", self.snapshot.owner.name()),
            ));
        };
        let quiet = trial.restarts.map(|restarts| restarts.latest + timer.without_restarts);
        let end = (trial.ready_since.unwrap_or(self.pass.now) + timer.duration)
            .max(quiet.unwrap_or(trial.since));
        if self.pass.reached(end) {
            Ok(())
        } else {
            Err(Wait::new(WaitReason::Interval, "the end of the canary's duration").until(end))
        }
    }
}
