//! The canary strategy: one step after another.

use super::{Advance, Halt};
use crate::analysis::hook::Hook;
use crate::base::fields;
use crate::engine::Wait;
use crate::kinds::rollout::observe::Service;
use crate::kinds::rollout::progress::{PauseReason, Routing};
use crate::kinds::rollout::spec::{Canary, Hold, Role, Scale, Step, parts};
use crate::kinds::rollout::stage::Stage;
use crate::object::Milestone;
use crate::release::gate::{self, Caller, last_reply};
use crate::routers::ManagedRoute;

impl Advance<'_, '_> {
    /// Makes one move, if it can.
    pub(super) fn canary(&mut self, canary: &Canary) -> Result<(), Halt> {
        if self.is_failed_by_pods() {
            return Ok(());
        }
        match self.progress.state.stage {
            Stage::Deploying => {
                // With ping-pong, the first revision is served by the ping Service.
                self.progress.swapped &= self.progress.state.traffic.routing.stable.is_some();
                self.promote("Initial deploy");
                return Ok(());
            }
            Stage::Stepping { step } if self.skips_checks() && !self.is_held() => {
                self.progress.runs.remove(&Role::Background);
                if step < canary.steps.len() {
                    self.progress.enter(Stage::Stepping { step: canary.steps.len() });
                }
            }
            Stage::Promoted => _ = self.progress.runs.remove(&Role::Background),
            _ => {}
        }
        let routed = self.steer(self.canary_routing(canary)).map_err(Halt::Stalled);
        match self.progress.state.stage {
            Stage::Stepping { step } => self.take_step(canary, step, routed),
            _ => self.rest(routed),
        }
    }

    fn take_step(
        &mut self,
        canary: &Canary,
        index: usize,
        routed: Result<(), Halt>,
    ) -> Result<(), Halt> {
        self.unless_barred_from_starting()?;
        let in_background =
            canary.background.is_some() && index >= canary.background_from && !self.skips_checks();
        let mut unopposed = Ok(());
        if in_background {
            match self.analysed(Role::Background) {
                Ok(false) => return Ok(()),
                Err(inconclusive) if self.progress.pause.is_some() => return Err(inconclusive),
                // A run has something to say before its verdict only while a comparison holds it.
                Err(held) if self.has_news(Role::Background) => unopposed = Err(held),
                Err(unstarted) if self.awaits_pacing() => unopposed = Err(unstarted),
                // Otherwise the steps do not wait for it.
                Ok(true) | Err(_) => {}
            }
        }
        let Some(step) = canary.steps.get(index) else {
            self.unless_held()?;
            self.has_pods(self.spec.replicas).and(routed).and(unopposed)?;
            if in_background && self.spec.replicas > 0 {
                self.background_has_measured()?;
            }
            if self.pods_pass_last_look("promotion")? {
                self.finish(canary);
            }
            return Ok(());
        };
        if step.sets_anything() && !self.is_waiting() {
            self.unless_held()?;
            let size = self.goal(&self.snapshot.current);
            self.has_pods(canary.threshold.of(size)).and(routed).and(self.is_at_goal())?;
        }
        self.has_something_to_test()?;
        let passed = match &step.hold {
            None => true,
            Some(Hold::Pause(duration)) => {
                self.sit_out(PauseReason::CanaryPauseStep, *duration).map(|()| true)?
            }
            Some(Hold::Analysis(_)) => self.analysed(Role::Step(index))?,
            Some(Hold::Experiment(_)) => self.experimented()?,
            Some(Hold::Gate { hook, interval }) => {
                self.pass_gate(hook, *interval).map(|()| true)?
            }
        };
        if passed {
            self.unless_held()?;
            if step.hold.is_some() {
                unopposed?;
            }
            let total = Some(self.snapshot.network.total());
            let next = canary.steps.get(index + 1);
            let gives_all = next.is_none_or(|next| next.weight == total);
            if gives_all && in_background && self.goal(&self.snapshot.current) > 0 {
                self.background_has_measured()?;
            }
            if !gives_all || self.pods_have_settled()? {
                self.complete_step();
            }
        }
        Ok(())
    }

    pub(super) fn has_news(&self, role: Role) -> bool {
        self.progress
            .runs
            .get(&role)
            .is_some_and(|run| run.message.as_ref().is_some_and(|it| !it.is_empty()))
    }

    pub(super) fn complete_step(&mut self) {
        let (steps, index) = (self.spec.steps(), self.progress.step());
        if let Some(step) = steps.get(index) {
            self.say(
                "RolloutStepCompleted",
                &format!(
                    "Rollout step {}/{} completed ({})",
                    index + 1,
                    steps.len(),
                    step.describe()
                ),
            );
            self.pass.mark(Milestone::StepCompleted(index), None);
            self.progress.enter(Stage::Stepping { step: index + 1 });
            self.standing_pause = None;
        }
    }

    fn finish(&mut self, canary: &Canary) {
        let routing = &self.progress.state.traffic.routing;
        if canary.ping_pong && routing.weight == self.snapshot.network.total() {
            // The same route, with the two Services under each other's names.
            let swapped = Routing {
                stable: routing.canary.clone(),
                canary: routing.stable.clone(),
                ..Routing::default()
            };
            self.progress.swapped ^= true;
            self.reroute(swapped);
        }
        self.promote(
            &self.promotion_reason(format!("Completed all {} canary steps", canary.steps.len())),
        );
    }

    fn pass_gate(&mut self, hook: &Hook, interval: std::time::Duration) -> Result<(), Halt> {
        self.unless_held()?;
        // A gate may run tests. One before the first pod can only be an approval.
        if self.goal(&self.snapshot.current) > 0 {
            self.canary_side_is_aimed().map_err(Halt::Stalled)?;
        }
        let step = self.progress.step();
        let (hash, state) = (&self.snapshot.current.hash, &mut self.progress.state);
        let id = format!("gate {step} of {hash} from {:?} at {}", state.since, hook.endpoint.url());
        let (owner, repeat) = (&self.snapshot.owner, Some(interval));
        let workload = self.snapshot.template_holder();
        match (Caller { owner, workload, phase: "Progressing", checksum: hash, repeat })
            .ask(id, hook, self.pass)
        {
            Some(Ok(())) => return Ok(()),
            Some(Err(reply)) if state.gate_reply.replace(reply.clone()).is_none() => {
                self.say(
                    "GateClosed",
                    &format!("Rollout is waiting for webhook {} to approve", hook.name),
                );
                if !hook.muted {
                    self.pass.mark(Milestone::Held, None);
                }
            }
            _ => {}
        }
        let reply = last_reply(self.progress.state.gate_reply.as_deref());
        Err(Halt::Waiting(Wait::new(
            gate::reason(self.progress.state.gate_reply.as_deref()),
            format!("webhook {} to approve{reply}", hook.name),
        )))
    }

    /// Whether the current step is past what it sets, and into what it waits for.
    pub(super) fn is_waiting(&self) -> bool {
        let progress = &self.progress;
        let paused = self
            .standing_pause
            .or(progress.pause)
            .is_some_and(|pause| pause.reason == PauseReason::CanaryPauseStep);
        paused
            || progress.runs.contains_key(&Role::Step(progress.step()))
            || progress.experiment.is_some()
            || progress.state.gate_reply.is_some()
    }

    /// The steps that have begun. A step that moves traffic or pods does not begin while held.
    fn steps_so_far<'s>(&self, canary: &'s Canary) -> &'s [Step] {
        let has_begun = !(self.is_in_a_move() && self.is_frozen());
        canary.steps.get(..self.progress.step() + usize::from(has_begun)).unwrap_or(&canary.steps)
    }

    fn is_in_a_move(&self) -> bool {
        self.spec.steps().get(self.progress.step()).is_none_or(Step::sets_anything)
            && !self.is_waiting()
    }

    /// Whether traffic and pods go neither on nor back. A pause has that only in the middle of a
    /// move, and a rule at any step, since a client can patch the step's index.
    pub(super) fn is_frozen(&self) -> bool {
        let is_held = self.is_in_a_move() && self.is_paused() || self.is_barred();
        is_held && self.is_updating() && !self.progress.is_aborted()
    }

    /// The weight that the steps ask for.
    pub(super) fn step_weight(&self, canary: &Canary) -> u32 {
        let routing = &self.progress.state.traffic.routing;
        if !self.is_updating() || self.progress.is_aborted() {
            return 0;
        }
        if self.is_frozen() {
            return if routing.canary == self.current() { routing.weight } else { 0 };
        }
        if self.progress.step() >= canary.steps.len() {
            return self.snapshot.network.total();
        }
        self.steps_so_far(canary).iter().rev().find_map(|step| step.weight).unwrap_or(0)
    }

    /// The size that the steps ask for. The last move is always to full size.
    pub(super) fn step_scale(&self, canary: &Canary) -> Scale {
        let last = self.steps_so_far(canary).iter().rev().find_map(|step| step.scale);
        last.filter(|_| self.progress.step() < canary.steps.len()).unwrap_or(Scale::MatchTraffic)
    }

    /// Where traffic should end up. [`steer`](Self::steer) decides how fast.
    fn canary_routing(&self, canary: &Canary) -> Routing {
        let (current, routing) = (&self.snapshot.current, &self.progress.state.traffic.routing);
        let size = self.goal(current);
        let needed =
            if routing.canary == self.current() { 1 } else { canary.threshold.of(size).max(1) };
        let exposed = self.is_updating()
            && !self.progress.is_aborted()
            && (size > 0 && current.available() >= needed
                || size == 0 && self.is_at_analysis_step())
            && !self.snapshot.network.services(self.progress.swapped)[1]
                .is_some_and(Service::is_missing);
        let settled = self.stand_in().or(self.progress.stable.clone());
        // Without a router, the stable Service must move on before the last stable pod goes.
        let stable_set = self.snapshot.set(self.progress.stable.as_deref());
        let outgrown = self.spec.is_basic()
            && self.is_updating()
            && self.spec.replicas > 0
            && stable_set.is_some_and(|stable| self.goal(stable) == 0);
        let stable = if outgrown { self.current() } else { settled.clone() };
        if !exposed {
            let canary = if routing.stable == stable { stable.clone() } else { settled };
            return Routing {
                canary,
                stable,
                extras: self.experiment_backends(),
                ..Routing::default()
            };
        }
        Routing {
            stable,
            canary: self.current(),
            weight: if self.spec.is_basic() || size == 0 { 0 } else { self.step_weight(canary) },
            extras: self.experiment_backends(),
            routes: if self.progress.step() < canary.steps.len() && size > 0 {
                let mut routes = managed_routes(self.steps_so_far(canary));
                routes.retain(|route| !self.is_barred() || routing.routes.contains(route));
                routes
            } else {
                Vec::new()
            },
        }
    }
}

/// The last of each name, unless that one removes it.
pub(super) fn managed_routes(steps: &[Step]) -> Vec<ManagedRoute> {
    let mut routes: Vec<ManagedRoute> = Vec::new();
    for route in steps.iter().flat_map(|step| &step.routes) {
        let (_, body) = parts(route);
        routes.retain(|earlier| parts(earlier).1["name"] != body["name"]);
        routes.extend((!fields::items(&body["match"]).is_empty()).then(|| route.clone()));
    }
    routes
}
