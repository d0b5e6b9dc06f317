//! The status as an input: what was stored, what clients have patched into it, and a new revision.
//!
//! The status is written under a version precondition, so a command that arrives during a pass
//! makes that write fail, and is read by the next.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Advance;
use super::takeover::found_state;
use crate::base::Time;
use crate::kinds::rollout::observe::Snapshot;
use crate::kinds::rollout::progress::{Pause, PauseReason, Progress};
use crate::kinds::rollout::replica_set::ReplicaSet;
use crate::kinds::rollout::spec::Role;
use crate::kinds::rollout::stage::Stage;
use crate::kinds::rollout::timing::Timing;
use crate::object::{Milestone, argo_hash};

pub fn stored_progress(snapshot: &Snapshot, now: Time) -> Progress {
    let (status, steps) = (&snapshot.status, snapshot.spec.steps().len());
    let stable = status.stable_rs.clone().filter(|hash| snapshot.set(Some(hash)).is_some());
    let is_canary = snapshot.spec.canary().is_some();
    // The stored `stableRS` may lack an inherited revision, or name one that is gone.
    let facts = json!({
        "stableRS": stable,
        "currentPodHash": status.current_pod_hash,
        "abortedAt": status.aborted_at,
        "blueGreen": status.blue_green,
    });
    let found = match Stage::found(&facts, &Value::Null, is_canary) {
        Stage::Stepping { .. } => Stage::Stepping { step: step_index(snapshot) },
        stage => stage,
    };
    let pause = status.pause_conditions.iter().flatten().find_map(|condition| {
        let reason = PauseReason::deserialize(json!(condition.reason)).ok()?;
        Some(Pause { reason, since: Time::parse(&condition.start_time).unwrap_or(now) })
    });
    let swapped = snapshot.spec.canary().is_some_and(|canary| canary.ping_pong)
        && status.canary.stable_ping_pong.as_deref() != Some("ping");
    let mut state =
        snapshot.state.clone().unwrap_or_else(|| found_state(snapshot, found.clone(), swapped));
    if !state.stage.agrees_with(&found) {
        state.stage = found;
    }
    // Upstream's status may tell of a switch that someone has undone at the Service.
    let has_switched = state.traffic.routing.stable.as_ref() == Some(&snapshot.current.hash);
    if state.stage == Stage::Verifying && !has_switched {
        let is_approved = status.blue_green.scale_up_preview_check_point == Some(true);
        state.stage = if is_approved { Stage::Switching } else { Stage::first(false) };
    }
    let runs = [
        (Role::Step(state.stage.step(steps)), &status.canary.current_step_analysis_run_status),
        (Role::Background, &status.canary.current_background_analysis_run_status),
        (Role::PrePromotion, &status.blue_green.pre_promotion_analysis_run_status),
        (Role::PostPromotion, &status.blue_green.post_promotion_analysis_run_status),
    ];
    Progress {
        stable,
        steps,
        collisions: snapshot.naming.collisions,
        promote_full: status.promote_full == Some(true),
        pause,
        runs: runs.into_iter().filter_map(|(role, run)| Some((role, run.clone()?))).collect(),
        experiment: status.canary.current_experiment.clone().filter(|name| !name.is_empty()),
        restarted_at: status.restarted_at.as_deref().and_then(Time::parse),
        swapped,
        balancers: status.albs.clone().filter(|_| snapshot.verifies_weights()).unwrap_or_default(),
        timing: status.duration.as_ref().and_then(|stored| Timing::deserialize(&stored.0).ok()),
        state,
    }
}

/// The status' `currentStepIndex`, which a client may have patched to skip steps.
fn step_index(snapshot: &Snapshot) -> usize {
    let index = snapshot.status.current_step_index.and_then(|index| usize::try_from(index).ok());
    index.unwrap_or(0).min(snapshot.spec.steps().len())
}

fn age(set: &ReplicaSet) -> (Option<&str>, u64) {
    (set.child.at("/metadata/creationTimestamp").as_str(), set.revision())
}

impl Advance<'_, '_> {
    pub(super) fn take_patches(&mut self) {
        let status = &self.snapshot.status;
        if status.current_pod_hash != self.current() {
            self.begin_update();
            // An abort that has just come may be for either template, and stopping is the safe guess.
            let is_fresh = status.abort == Some(true) && status.aborted_at.is_none();
            if is_fresh && self.is_updating() {
                self.abort(None);
            }
            return;
        }
        if !self.is_updating() {
            (self.progress.promote_full, self.progress.state.paused) = (false, false);
            return;
        }
        self.progress.state.paused &= !self.progress.promote_full;
        // Upstream's hash of the same steps differs between its versions.
        let step_hash = argo_hash::steps(self.snapshot.owner.at("/spec/strategy/canary/steps"));
        let has_other_steps = self.spec.canary().is_some()
            && self.snapshot.state.is_some()
            && status.current_step_hash != Some(step_hash);
        // A full promotion overrides an abort from before it, but not one that has just come.
        let overridden = self.progress.promote_full && self.progress.is_aborted();
        let wants_abort = status.abort == Some(true) && !overridden;
        match (wants_abort, self.progress.is_aborted()) {
            (true, false) => self.abort(None),
            (true, true) => self.progress.enter(self.progress.state.stage.clone()),
            (false, true) => {
                self.try_again();
                self.say("RolloutRetry", "Retrying Rollout after abort");
            }
            (false, false) if has_other_steps => {
                let paused = self.progress.state.paused;
                self.try_again();
                self.progress.state.paused = paused;
            }
            (false, false) if self.progress.step() != step_index(self.snapshot) => {
                self.progress.enter(Stage::Stepping { step: step_index(self.snapshot) })
            }
            (false, false) if self.progress.pause.is_none() => self.resume(),
            (false, false) => {}
        }
    }

    pub(super) fn try_again(&mut self) {
        self.progress.start_over(self.first_stage(), self.pass.now);
        self.progress.state.fast_track = self.is_updating() && self.past.undo.is_some();
        self.progress.timing = Some(Timing::start(self.pass.now));
    }

    /// Acts on a resume at once, whatever else is not ready, so that it cannot be lost.
    fn resume(&mut self) {
        match self.progress.state.paused_for {
            Some(PauseReason::CanaryPauseStep) => self.complete_step(),
            Some(PauseReason::BlueGreenPause) => self.approve(),
            Some(PauseReason::InconclusiveAnalysisRun) => {
                self.progress.runs.retain(|_, run| run.status != "Inconclusive")
            }
            Some(PauseReason::InconclusiveExperiment) => self.progress.experiment = None,
            None => {}
        }
    }

    fn begin_update(&mut self) {
        let (revision, current) = (self.snapshot.revision, &self.snapshot.current);
        self.progress.start_over(self.first_stage(), self.pass.now);
        self.progress.promote_full = false;
        self.progress.state.fast_track = self.is_updating()
            && (self.past.goes_back_to(&current.hash) || self.is_recent_stable());
        self.time_new_revision();
        self.pass.has_new_revision = true;
        self.say("RolloutUpdated", &format!("Rollout updated to revision {revision}"));
        if current.child.live.is_none() {
            self.say(
                "NewReplicaSetCreated",
                &format!("Created ReplicaSet {} (revision {revision})", current.name()),
            );
        }
        if self.is_updating() {
            self.say(
                "RolloutNotCompleted",
                &format!(
                    "Rollout not completed, started update to revision {revision} ({})",
                    current.hash
                ),
            );
            self.pass.mark(Milestone::Started, None);
        }
    }

    pub(super) fn is_older_than_stable(&self) -> bool {
        let (current, stable) =
            (&self.snapshot.current, self.snapshot.set(self.progress.stable.as_deref()));
        current.child.live.is_some() && stable.is_some_and(|stable| age(current) < age(stable))
    }

    fn is_recent_stable(&self) -> bool {
        let current = &self.snapshot.current;
        let Some(stable) = self.snapshot.set(self.progress.stable.as_deref()) else { return false };
        let between = self
            .snapshot
            .others
            .iter()
            .filter(|set| age(current) < age(set) && age(set) < age(stable))
            .count();
        let in_window = self.is_older_than_stable() && between < self.spec.rollback_window;
        let still_up =
            self.spec.canary().is_none() && current.deadline().is_some() && current.size() > 0;
        let is_discredited = self.past.history.was_taken_back(&current.hash);
        self.progress.state.promoted.contains(&current.hash)
            && !is_discredited
            && (in_window || still_up)
    }
}
