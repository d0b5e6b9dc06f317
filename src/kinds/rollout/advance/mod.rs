//! Decides how an update goes on, where traffic goes, and how large each ReplicaSet is.
//!
//! Commands and a new revision are looked at first, then the strategy moves as far as it can.
//! Sizes come last, from one function, so they hold in every phase.

mod aim;
mod balancer;
mod blue_green;
mod canary;
mod commands;
mod evidence;
mod holds;
mod leave;
mod patches;
mod patience;
mod restart;
mod runs;
mod shares;
mod sizes;
mod stopwatch;
mod surge;
mod takeover;
mod traffic;
mod undo;
mod workload;

use std::collections::BTreeMap;

pub use self::runs::is_finished;
pub use self::sizes::Size;
use super::observe::{Basis, Observed, Snapshot};
use super::progress::{Pause, PauseReason, Progress};
use super::spec::{Spec, Strategy};
use super::stage::Stage;
use super::timing::Outcome;
use crate::base::{Refusal, Time};
use crate::engine::gates::Gate;
use crate::engine::{Pass, Wait, WaitReason, stored_reason};
use crate::object::{Event, EventType, Milestone, Object};
use crate::release::clocks::Stall;
use crate::release::past::{Past, Undo};
use crate::release::{AcceptedSpec, announce, diagnosis};

/// A bound on the moves of one pass, besides one for each step.
const MOST_MOVES: usize = 8;

pub struct Next {
    /// None if the Rollout is refused whole.
    pub decision: Option<Decision>,
    pub past: Past,
    pub refusal: Option<Refusal>,
    pub wait: Option<Wait>,
}

pub struct Decision {
    pub progress: Progress,
    /// The size of each ReplicaSet, by pod template hash.
    pub sizes: BTreeMap<String, Size>,
    pub evictions: Vec<Object>,
    pub restarting: bool,
    pub timed_out: bool,
    /// For the Deployment that `workloadRef` names.
    pub workload_size: Option<u32>,
    pub needs_finalizer: bool,
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let refusal =
        observed.snapshot.as_ref().map_or_else(Some, |snapshot| snapshot.basis.refusal()).cloned();
    let said = observed.owner.text("/status/message");
    let correction = refusal.as_ref().map(|it| announce(it, said, "InvalidSpec", pass));
    let mut past = observed.past.clone();
    let Ok(snapshot) = &observed.snapshot else {
        return Next { decision: None, past, refusal, wait: correction };
    };

    past.undo.take_if(|_| snapshot.undone.is_none());
    let progress = patches::stored_progress(snapshot, pass.now);
    let spec = &snapshot.spec;
    let (decision, wait) = Advance {
        snapshot,
        spec,
        pass,
        progress,
        past: &mut past,
        standing_pause: None,
        is_withdrawn: false,
        unverified: None,
    }
    .run();
    let deadline = decision.progress.state.refused_since.map(|it| it + spec.progress_deadline);
    // Traffic that is on its way back moves when that wait ends, so the wait stays in sight.
    let is_retreating = wait.as_ref().is_some_and(|wait| wait.reason == WaitReason::PrimaryPods)
        && decision.progress.state.traffic.retreating_since.is_some();
    let correction = correction.filter(|_| !is_retreating).map(|it| Wait { until: deadline, ..it });
    Next {
        decision: Some(decision),
        past,
        refusal,
        wait: pass.with_write_failure(correction.or(wait)),
    }
}

/// Why an update goes no further in this pass.
enum Halt {
    AtRest,
    /// For a person, a timer or an analysis.
    Waiting(Wait),
    /// For pods or a route, which the progress deadline bounds.
    Stalled(Wait),
}

struct Advance<'a, 'p> {
    snapshot: &'a Snapshot,
    spec: &'a Spec,
    pass: &'a mut Pass<'p>,
    progress: Progress,
    past: &'a mut Past,
    /// The pause that the status shows. It lasts only if this pass asks for it again.
    standing_pause: Option<Pause>,
    /// Whether the update is off while the routes are put back.
    is_withdrawn: bool,
    /// What a load balancer lacks of a route that is written.
    unverified: Option<String>,
}

impl Advance<'_, '_> {
    fn run(mut self) -> (Decision, Option<Wait>) {
        self.take_patches();
        self.follow_runs();
        self.track_routes();
        self.note_leaving();
        self.take_command();
        self.drop_barred_experiment();
        self.abort_if_rejected();
        self.note_spec();
        let (wait, timed_out) = match self.is_withdrawn {
            true => (self.leave().err(), false),
            false => self.move_on(),
        };
        self.watch_promoted();
        let needs_finalizer = match self.snapshot.basis {
            Basis::Deleted => wait.is_some(),
            _ => self.needs_finalizer(),
        };
        let wait = self.pass.wait_to_show(wait).map(|wait| self.diagnosed(wait));
        self.close_pause();
        self.time_pass();
        let mut sizes = self.sizes();
        let (evictions, restart) = self.restart(&mut sizes);
        let workload_size = self.workload_size();
        let wait = wait.or_else(|| restart.clone()).or_else(|| self.winding_down(&sizes));
        let wait = wait.or_else(|| self.past.undo.as_ref().map(Undo::wait));
        let decision = Decision {
            progress: self.progress,
            sizes,
            evictions,
            restarting: restart.is_some(),
            timed_out,
            workload_size,
            needs_finalizer,
        };
        (decision, wait)
    }

    /// Remembers a spec that is accepted. Under one that is refused no step can end, so an update
    /// that has traffic is aborted at the progress deadline.
    fn note_spec(&mut self) {
        let is_stuck = self.snapshot.basis.refusal().is_some() && self.is_exposed();
        let state = &mut self.progress.state;
        if matches!(self.snapshot.basis, Basis::Live) {
            state.accepted = Some(AcceptedSpec::of(&self.snapshot.owner));
        }
        state.inherits.take_if(|_| self.snapshot.inheritance.is_none());
        state.refused_since = is_stuck.then(|| state.refused_since.unwrap_or(self.pass.now));
        let deadline = state.refused_since.map(|since| since + self.spec.progress_deadline);
        if deadline.is_some_and(|deadline| self.pass.reached(deadline)) {
            self.progress.state.refused_since = None;
            self.abort(Some("the spec was still refused at the progress deadline".to_owned()));
        }
    }

    /// Whether users can reach the revision that an update is about.
    fn is_exposed(&self) -> bool {
        let is_reached = match &self.spec.strategy {
            _ if self.spec.is_basic() => self.snapshot.current.size() > 0,
            Strategy::Canary(_) => !self.progress.state.traffic.routing.is_plain(),
            Strategy::BlueGreen(_) => self.has_cut_over(),
        };
        self.is_updating() && !self.progress.is_aborted() && !self.is_deferred() && is_reached
    }

    /// Whether the current revision gets its first pod only once the spec is corrected, a rule lets
    /// it, or traffic has left Services that select every revision.
    fn is_deferred(&self) -> bool {
        let editors = self.snapshot.network.editors(self.progress.swapped);
        (self.snapshot.basis.refusal().is_some()
            || self.is_barred_at(Gate::Step)
            || editors.is_some_and(|it| it.leads_elsewhere()))
            && self.is_updating()
            && self.snapshot.current.size() == 0
            && self.progress.experiment.is_none()
    }

    /// What it ends up waiting for, and whether that is overdue.
    fn move_on(&mut self) -> (Option<Wait>, bool) {
        self.standing_pause = self.progress.pause.take();
        for _ in 0..self.spec.steps().len() + MOST_MOVES {
            let moved = match &self.spec.strategy {
                Strategy::BlueGreen(strategy) => self.blue_green(strategy),
                Strategy::Canary(strategy) => self.canary(strategy),
            };
            match moved {
                Ok(()) => {}
                Err(Halt::Stalled(wait)) if !self.progress.is_aborted() && !self.is_held() => {
                    let stall = Stall::note(
                        &mut self.progress.state.stall,
                        self.snapshot.current.available(),
                        self.pass.now,
                    );
                    let deadline = stall.since + self.spec.progress_deadline;
                    // A drain ends by itself, and says nothing against the revision.
                    if wait.reason == WaitReason::Drain {
                        self.discount_first_drain(wait.until);
                        return (Some(wait), false);
                    }
                    if !self.pass.reached(deadline) {
                        return (Some(wait.until(deadline)), false);
                    }
                    if !self.spec.aborts_at_deadline || !self.is_updating() {
                        return (Some(wait), true);
                    }
                    self.abort(Some(format!(
                        "ReplicaSet {:?} has timed out progressing.",
                        self.snapshot.current.name()
                    )));
                }
                Err(halt) => {
                    self.progress.state.stall = None;
                    let wait = match halt {
                        Halt::Stalled(wait) | Halt::Waiting(wait) => Some(wait),
                        Halt::AtRest => None,
                    };
                    return (wait, false);
                }
            }
        }
        (None, false)
    }

    /// An aborted update waits only for its route. A promoted one also waits for its pods.
    fn rest(&self, routed: Result<(), Halt>) -> Result<(), Halt> {
        routed?;
        if !self.progress.is_aborted() {
            self.has_pods(self.spec.replicas)?;
        }
        Err(Halt::AtRest)
    }

    fn diagnosed(&mut self, wait: Wait) -> Wait {
        let set = match wait.reason {
            WaitReason::CanaryPods => Some(&self.snapshot.current),
            WaitReason::PrimaryPods => self.snapshot.set(self.progress.stable.as_deref()),
            _ => None,
        };
        match set.and_then(|set| set.child.live.as_ref()) {
            Some(set) => diagnosis::diagnose(wait, set, &self.snapshot.owner, self.pass),
            None => wait,
        }
    }

    /// Keeps the previous revision's drain from counting towards the progress deadline. Later
    /// drains count, or flapping pods could keep an update going for ever.
    fn discount_first_drain(&mut self, end: Option<Time>) {
        let state = &mut self.progress.state;
        let is_first = |end: &Time| {
            state.since.is_some_and(|since| *end <= since + self.snapshot.drain_delay * 2)
        };
        if let Some((stall, end)) = state.stall.as_mut().zip(end.filter(is_first)) {
            stall.since = stall.since.max(end);
        }
    }

    fn current(&self) -> Option<String> {
        Some(self.snapshot.current.hash.clone())
    }

    /// Whether there is a stable revision, and another on its way to replace it.
    fn is_updating(&self) -> bool {
        self.progress.state.stage.is_update()
    }

    /// Where the current revision begins, when it is new or is tried again.
    fn first_stage(&self) -> Stage {
        match &self.progress.stable {
            None => Stage::Deploying,
            Some(stable) if *stable == self.snapshot.current.hash => Stage::Promoted,
            Some(_) => Stage::first(self.spec.canary().is_some()),
        }
    }

    fn skips_checks(&self) -> bool {
        self.progress.promote_full || self.progress.state.fast_track
    }

    /// Pauses, or stays paused.
    fn pause(&mut self, reason: PauseReason) -> Pause {
        let standing = self.standing_pause.filter(|pause| pause.reason == reason);
        *self
            .progress
            .pause
            .insert(standing.unwrap_or(Pause { reason, since: self.pass.now.whole_seconds() }))
    }

    fn close_pause(&mut self) {
        let reason = self.progress.pause.map(|pause| pause.reason);
        match (std::mem::replace(&mut self.progress.state.paused_for, reason), reason) {
            (before, Some(reason)) if before != Some(reason) || self.standing_pause.is_none() => {
                self.say("RolloutPaused", &format!("Rollout is paused ({reason})"));
                self.pass.mark(Milestone::Held, None);
            }
            (Some(_), None) if !self.progress.is_aborted() => {
                self.say("RolloutResumed", "Rollout is resumed")
            }
            _ => {}
        }
    }

    fn abort(&mut self, cause: Option<String>) {
        let owner = &self.snapshot.owner;
        let problem = diagnosis::last_cause(owner)
            .filter(|_| stored_reason(owner) == Some(WaitReason::CanaryPods));
        let cause = match (cause, problem) {
            (Some(cause), Some(problem)) => {
                Some(format!("{}. {problem}", cause.trim_end_matches('.')))
            }
            (cause, problem) => cause.or(problem.map(str::to_owned)),
        };
        self.progress.enter(Stage::Aborted { at: self.pass.now.whole_seconds(), cause });
        (self.progress.state.paused, self.progress.promote_full) = (false, false);
        self.standing_pause = None;
        let message = self.progress.abort_message(self.snapshot.revision);
        self.pass.events.push(Event::new(EventType::Warning, "RolloutAborted", &message));
        self.pass.mark(Milestone::Failed, None);
    }

    fn promote(&mut self, why: &str) {
        let hash = &self.snapshot.current.hash;
        let in_full = self.progress.promote_full;
        if let Some(timing) = self.running_timing() {
            timing.may_end(if in_full { Outcome::FastPromoted } else { Outcome::Promoted });
        }
        let milestone =
            if self.is_updating() { Milestone::Promoted } else { Milestone::Initialized };
        self.progress.enter(Stage::Promoted);
        self.progress.runs.remove(&super::spec::Role::Background);
        (self.progress.stable, self.progress.promote_full) = (self.current(), false);
        let state = &mut self.progress.state;
        (state.fast_track, state.paused) = (false, false);
        state.promoted.retain(|hash| self.snapshot.set(Some(hash)).is_some());
        state.promoted.insert(hash.clone());
        self.say(
            "RolloutCompleted",
            &format!(
                "Rollout completed update to revision {} ({hash}): {why}",
                self.snapshot.revision
            ),
        );
        self.pass.mark(milestone, None);
        if milestone == Milestone::Promoted {
            let Snapshot { owner, guard_run, .. } = self.snapshot;
            self.past.begin_guard(owner, hash, guard_run.is_some(), self.pass);
        }
    }

    /// Why a promotion came about, as upstream's event says it.
    fn promotion_reason(&self, usual: String) -> String {
        match (self.progress.promote_full, self.progress.state.fast_track) {
            (true, _) => "Full promotion requested".to_owned(),
            (_, true) => "Rollback within window".to_owned(),
            _ => usual,
        }
    }

    fn say(&mut self, reason: &'static str, message: &str) {
        self.pass.events.push(Event::new(EventType::Normal, reason, message));
    }

    /// For what is said on every pass until a write has landed.
    fn mention(&mut self, kind: EventType, reason: &'static str, message: &str) {
        self.pass.complaints.push(Event::new(kind, reason, message));
    }
}
