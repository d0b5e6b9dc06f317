//! Decides the next state.
//!
//! Each stage has one function. It either names the next stage, which runs in the same pass, or
//! says why it stops. A new revision and the rollback hooks are looked at before any wait.

mod analysis;
mod commands;
mod demand;
mod hooks;
mod promotion;
mod readiness;
mod revert;
mod sizing;
mod stages;
mod takeover;
mod traffic;
mod trial;

use super::messages::{info, warning};
use super::observe::{Observed, Scene, Subjects};
use super::render::{self, must_revert};
use super::spec::Spec;
use super::state::{Sizing, Stage, State, Traffic};
use super::status::last_acceptance;
use crate::analysis::Journal;
use crate::api::flagger::Phase;
use crate::model::{Object, Pass, Refusal, Severity, Time, Wait, WaitReason};

/// More stages than any real pass goes through.
const MOST_STAGES: usize = 32;

pub struct Next {
    /// None until a Canary has first been accepted.
    pub state: Option<State>,
    pub wait: Option<Wait>,
    pub refusal: Option<Refusal>,
}

impl Next {
    pub fn phase(&self) -> Phase {
        self.state.as_ref().map_or(Phase::Initializing, |state| state.stage.phase())
    }
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let owner = &observed.owner;
    let scene = match &observed.scene {
        Ok(scene) => scene,
        Err(refusal) => return refuse(observed, refusal, pass),
    };
    let subjects = match &scene.subjects {
        Ok(subjects) => subjects,
        Err(refusal) => return refuse(observed, refusal, pass),
    };
    if (scene.spec.suspended || owner.is_being_deleted()) && !must_revert(observed) {
        return suspend(observed, scene.spec.suspended, pass);
    }
    if let Some(refusal) = subjects.unresolved() {
        announce(observed, refusal, pass);
    } else if last_acceptance(owner) != scene.spec.remarks.join("; ") {
        pass.events.extend(scene.spec.remarks.iter().map(|remark| warning(remark)));
    }
    let mut state = observed.prior.clone().unwrap_or_else(|| first_state(&scene.spec, subjects));
    if let Some(left) = &subjects.leftovers {
        let (name, namespace, phase) = (owner.name(), owner.namespace(), &left.status.phase);
        pass.events.push(info(&format!(
            "Taking over {name}.{namespace} from Flagger, in phase {phase:?}"
        )));
        state = takeover::resume(left, &scene.spec, subjects, state, pass.now);
    }
    Advance { owner, scene, spec: &scene.spec, subjects, pass, state }.run(observed.prior.is_some())
}

fn announce(observed: &Observed, refusal: &Refusal, pass: &mut Pass<'_>) {
    let message = refusal.to_string();
    if last_acceptance(&observed.owner) != message {
        pass.events.push(warning(&message));
    }
}

fn correction(refusal: &Refusal) -> Wait {
    Wait::new(WaitReason::Correction, refusal.to_string())
}

fn refuse(observed: &Observed, refusal: &Refusal, pass: &mut Pass<'_>) -> Next {
    announce(observed, refusal, pass);
    Next {
        state: frozen(observed, pass.now),
        wait: Some(correction(refusal)),
        refusal: Some(refusal.clone()),
    }
}

fn suspend(observed: &Observed, by_spec: bool, pass: &mut Pass<'_>) -> Next {
    let (owner, message) = (&observed.owner, "spec.suspend is true: set it to false to go on");
    if by_spec && owner.text("/status/waitingFor/reason") != "Resume" {
        let (name, namespace) = (owner.name(), owner.namespace());
        pass.events
            .push(info(&format!("skipping canary run as object is suspended {name}.{namespace}")));
    }
    let wait = by_spec.then(|| Wait::new(WaitReason::Resume, message));
    Next { state: frozen(observed, pass.now), wait, refusal: None }
}

/// The state with its clocks stopped. Even now a dead canary leaves the route, since some proxies
/// fail every request while it is there.
fn frozen(observed: &Observed, now: Time) -> Option<State> {
    let mut state = observed.prior.clone()?;
    state.pause();
    if let Ok(scene) = &observed.scene {
        traffic::spare_a_dead_canary(&mut state.traffic, &scene.network.route);
        if state.traffic.is_withdrawing()
            && render::routes(scene, &state).iter().all(|route| route.change().is_none())
        {
            state.traffic.placement.track(true, scene.spec.drain_delay, now);
        }
    }
    Some(state)
}

fn first_state(spec: &Spec, subjects: &Subjects) -> State {
    // A primary without a state is one restored from a backup. What it holds is what was promoted.
    let restored = subjects.primary_revision();
    let stage = if restored.is_some() { Stage::Switching } else { Stage::Adopting };
    let revision = restored.unwrap_or_else(|| subjects.revision.clone());
    State {
        binding: spec.binding(),
        applied: revision.clone(),
        promoted: revision,
        configs: subjects.checksums.clone(),
        stage,
        traffic: Traffic::idle(),
        sizing: Sizing::new(subjects.target.size()),
        stall: None,
        unreported: Vec::new(),
        inherited: None,
        overridden: None,
        metrics: Journal::default(),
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
    scene: &'a Scene,
    spec: &'a Spec,
    subjects: &'a Subjects,
    pass: &'a mut Pass<'p>,
    state: State,
}

impl Advance<'_, '_> {
    fn run(mut self, had_state: bool) -> Next {
        self.state.binding = self.spec.binding();
        self.account_for_primary();
        let woken = self.account_for_replicas();
        self.account_for_route();
        self.account_for_demand();
        if !had_state {
            self.pass.take_only_aborts();
        }
        self.take_command();
        let wait = self.go_through_stages();
        let wait = self.pass.wait_to_show(wait);
        let parking = self.size_target(woken);
        self.pass_bounds_on();
        self.report_ended_releases();
        self.state.spend_inheritance(self.subjects.unstamped.is_none());
        let wait = self.pass.with_write_failure(wait.or(parking));
        Next { state: Some(self.state), wait, refusal: self.subjects.unresolved().cloned() }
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

    /// The target, likewise.
    fn target(&self) -> String {
        format!("{}.{}", self.spec.target, self.owner.namespace())
    }

    fn say(&mut self, message: &str) {
        self.pass.events.push(info(message));
    }

    /// Has the event just published also sent as an alert.
    fn alert(&mut self, severity: Severity, message: &str) {
        let event = self.pass.events.pop().map(|event| event.alerting(severity, message));
        self.pass.events.extend(event);
    }

    fn warn(&mut self, message: &str) {
        self.pass.events.push(warning(message));
    }
}
