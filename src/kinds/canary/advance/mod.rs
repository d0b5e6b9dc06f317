//! Decides the next state.
//!
//! Each stage has one function. It either names the next stage, which runs in the same pass, or
//! says why it stops. A new revision and the rollback hooks are looked at before any wait.

mod analysis;
mod commands;
mod demand;
mod health;
mod holds;
mod hooks;
mod ports;
mod promotion;
mod readiness;
mod rejection;
mod restarts;
mod retraction;
mod revert;
mod sizing;
mod stages;
mod takeover;
mod traffic;
mod trial;
mod undo;

use std::collections::BTreeSet;

pub use self::health::drift;
use super::deletion::must_revert;
use super::messages::{REASON, info, warning};
use super::observe::{Heir, Observed, Snapshot, Workloads, last_acceptance};
use super::routes;
use super::spec::Spec;
use super::state::{Ports, Sizing, Stage, State, Traffic};
use crate::analysis::Journal;
use crate::api::flagger::Phase;
use crate::base::{Refusal, Time};
use crate::engine::{Pass, Wait, WaitReason, stored_reason};
use crate::object::{Milestone, Object};
use crate::release::announce;
use crate::release::past::Past;
use crate::routers::Lineup;

/// More stages than any real pass goes through.
const MOST_STAGES: usize = 32;

pub struct Next {
    /// None until a Canary has first been accepted.
    pub state: Option<State>,
    pub past: Past,
    pub wait: Option<Wait>,
    pub refusal: Option<Refusal>,
    /// Whether no stage was run, so that nothing is repaired either.
    pub is_frozen: bool,
}

impl Next {
    pub fn phase(&self) -> Phase {
        self.state.as_ref().map_or(Phase::Initializing, |state| state.stage.phase())
    }
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let owner = &observed.owner;
    let snapshot = match &observed.snapshot {
        Ok(snapshot) => snapshot,
        Err(refusal) => return refuse(observed, refusal, pass),
    };
    let (workloads, is_suspended) = (&snapshot.workloads, observed.is_suspended());
    let heir = observed.heir.as_ref().filter(|_| must_revert(observed));
    if let (Some(Heir::Awaited(heir)), true) = (heir, pass.aborts.is_empty()) {
        let message = format!("Canary {heir} to take over. Delete it to hand the application back");
        return frozen(observed, Some(Wait::new(WaitReason::Resume, message)), pass);
    }
    if owner.is_being_deleted() && !must_revert(observed) {
        return frozen(observed, None, pass);
    }
    let is_suspended = if owner.is_being_deleted() { heir.is_some() } else { is_suspended };
    if is_suspended && !holds::must_stop(observed.prior.as_ref(), workloads, pass) {
        commands::refuse_abort(observed.prior.as_ref(), workloads, pass);
        return suspend(observed, pass);
    }
    if let Some(refusal) = snapshot.refusal() {
        announce(refusal, last_acceptance(owner), REASON, pass);
    } else if last_acceptance(owner) != snapshot.spec.remarks_in_one_line() {
        pass.events.extend(snapshot.spec.remarks.iter().map(|remark| warning(&remark.to_string())));
    }
    let mut state =
        observed.prior.clone().unwrap_or_else(|| first_state(&snapshot.spec, workloads));
    if let Some(left) = &workloads.leftovers {
        let (name, namespace, phase) = (owner.name(), owner.namespace(), &left.status.phase);
        pass.events.push(info(&format!(
            "Taking over {name}.{namespace} from Flagger, in phase {phase:?}"
        )));
        state = takeover::resume(left, &snapshot.spec, workloads, state, pass.now);
    }
    let (spec, past) = (&snapshot.spec, observed.past.clone());
    Advance { owner, snapshot, spec, workloads, is_suspended, pass, state, past }
        .run(observed.prior.is_some())
}

fn refuse(observed: &Observed, refusal: &Refusal, pass: &mut Pass<'_>) -> Next {
    let wait = announce(refusal, last_acceptance(&observed.owner), REASON, pass);
    Next { refusal: Some(refusal.clone()), ..frozen(observed, Some(wait), pass) }
}

fn suspend(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let owner = &observed.owner;
    if stored_reason(owner) != Some(WaitReason::Resume) {
        let (name, namespace) = (owner.name(), owner.namespace());
        pass.events
            .push(info(&format!("skipping canary run as object is suspended {name}.{namespace}")));
    }
    frozen(observed, Some(holds::suspension()), pass)
}

/// Stops the clocks. Even now a dead canary leaves the route, since some proxies fail every request
/// while it is there.
fn frozen(observed: &Observed, wait: Option<Wait>, pass: &mut Pass<'_>) -> Next {
    let mut state = observed.prior.clone();
    state.iter_mut().for_each(State::pause);
    if let (Ok(snapshot), Some(state)) = (&observed.snapshot, &mut state) {
        traffic::spare_a_dead_canary(&mut state.traffic, &snapshot.network.route);
        if state.traffic.is_withdrawing()
            && routes::routes(snapshot, state).iter().all(|route| route.change().is_none())
        {
            state.traffic.placement.track(true, snapshot.spec.drain_delay, pass.now);
        }
        traffic::track_lineup(snapshot, state, pass);
    }
    let refusal = observed.snapshot.as_ref().ok().and_then(Snapshot::refusal).cloned();
    Next { state, past: observed.past.clone(), wait, refusal, is_frozen: true }
}

fn first_state(spec: &Spec, workloads: &Workloads) -> State {
    // A primary without a state is one restored from a backup. What it holds is what was promoted.
    let restored = workloads.primary_revision();
    let stage = if restored.is_some() { Stage::Switching } else { Stage::Adopting };
    let revision = restored.unwrap_or_else(|| workloads.revision.clone());
    State {
        binding: spec.binding(),
        applied: revision.clone(),
        promoted: revision,
        configs: workloads.checksums.clone(),
        stage,
        traffic: Traffic::idle(),
        sizing: Sizing::new(workloads.target.size()),
        stall: None,
        unreported: Vec::new(),
        inherited: None,
        overridden: None,
        metrics: Journal::default(),
        accepted: None,
        refused_since: None,
        primary_short_since: None,
        previous: None,
        copies: BTreeSet::new(),
        former_services: BTreeSet::new(),
        lineup: Lineup::default(),
        registrations: Default::default(),
        fallback: None,
        rejected: None,
        predecessor: None,
        imprint: None,
        ports: Ports::default(),
    }
}

/// Why a stage goes no further in this pass.
enum Halt {
    AtRest,
    Waiting(Wait),
    /// The progress deadline ran out, with this still missing.
    Overdue(String),
    /// The stage goes round again without having moved, so the deadline keeps running.
    Again,
}

impl From<Wait> for Halt {
    fn from(wait: Wait) -> Self {
        Self::Waiting(wait)
    }
}

/// One pass over an accepted Canary.
struct Advance<'a, 'p> {
    owner: &'a Object,
    snapshot: &'a Snapshot,
    spec: &'a Spec,
    workloads: &'a Workloads,
    /// A Canary that is suspended, or about to pass to an heir, is advanced only to be stopped.
    is_suspended: bool,
    pass: &'a mut Pass<'p>,
    state: State,
    past: Past,
}

impl Advance<'_, '_> {
    fn run(mut self, had_state: bool) -> Next {
        self.account_for_spec();
        self.account_for_past();
        self.account_for_primary();
        let woken = self.account_for_replicas();
        self.account_for_route();
        self.account_for_demand();
        if !had_state {
            self.pass.take_only_aborts();
        }
        self.take_command();
        let wait = self.go_through_stages();
        self.account_for_past();
        let wait = self.pass.wait_to_show(wait).map(|wait| self.diagnosed(wait));
        self.keep_imprint();
        let parking = self.size_target(woken);
        traffic::track_lineup(self.snapshot, &mut self.state, self.pass);
        let port = self.move_port();
        self.pass_bounds_on();
        self.report_ended_releases();
        self.state.spend_inheritance(self.workloads.unstamped.is_none());
        self.state.copies = self.workloads.copies_to_remember(&self.state);
        if !matches!(self.state.stage, Stage::Analysing(_)) {
            (self.state.refused_since, self.state.primary_short_since) = (None, None);
        }
        let wait =
            self.pass.with_write_failure(wait.or(port).or(parking).or_else(|| self.blocker()));
        let refusal = self.snapshot.refusal().cloned();
        Next { state: Some(self.state), past: self.past, wait, refusal, is_frozen: false }
    }

    fn go_through_stages(&mut self) -> Option<Wait> {
        for _ in 0..MOST_STAGES {
            let mut stage = self.state.stage.clone();
            let outcome = self.interruption(&stage).map_or_else(|| self.step(&mut stage), Ok);
            self.state.stage = stage;
            self.state.stage = match outcome {
                Ok(next) => next,
                Err(Halt::Overdue(missing)) => self.overdue(missing),
                Err(Halt::Waiting(wait)) => return Some(wait),
                Err(Halt::AtRest) => return None,
                Err(Halt::Again) => continue,
            };
            self.state.stall = None;
        }
        None
    }

    fn step(&mut self, stage: &mut Stage) -> Result<Stage, Halt> {
        match stage {
            Stage::Reverting { step } => self.revert(*step),
            Stage::Adopting => self.adopt(),
            Stage::Switching => self.switch(),
            Stage::Confirming { since, from, closed } => self.confirm(*since, *from, closed),
            Stage::Analysing(run) => self.analyse(run),
            Stage::Promoting { step, ending } => self.promote(step, *ending),
            Stage::Stranded { cause, ending } => self.stand_in(cause, *ending),
            Stage::Retracting { cause, clear_until } => self.retract(cause.as_ref(), clear_until),
            Stage::Finalising { ending } => self.finalise(*ending),
            Stage::Initialized | Stage::Succeeded | Stage::Failed { .. } => self.rest(),
        }
    }

    /// When an interval ends. It starts now if it has not yet, and a shortened one applies at once.
    fn schedule(&self, due: &mut Option<Time>) -> Time {
        let latest = self.pass.now + self.spec.interval;
        *due.insert(due.map_or(latest, |due| due.min(latest)))
    }

    /// The Canary, as Flagger's messages name it.
    fn canary(&self) -> String {
        format!("{}.{}", self.owner.name(), self.owner.namespace())
    }

    /// The target, as Flagger's messages name it.
    fn target(&self) -> String {
        format!("{}.{}", self.spec.target, self.owner.namespace())
    }

    fn say(&mut self, message: &str) {
        self.pass.events.push(info(message));
    }

    /// Flagger's alerts have other words than its events.
    fn alert(&mut self, milestone: Milestone, message: &str) {
        self.pass.mark(milestone, Some(message));
    }

    fn warn(&mut self, message: &str) {
        self.pass.events.push(warning(message));
    }
}
