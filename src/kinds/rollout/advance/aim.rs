//! Making sure that a check reaches the revision that it is about.
//!
//! A check finds its pods through a Service or a subset. That leads to the stable revision at rest,
//! while the new one has no pods, and for as long as proxies lag.

use serde::Deserialize;

use super::traffic::CANARY;
use super::{Advance, Halt, is_finished};
use crate::analysis::runs::{Metric, metrics, unmeasured};
use crate::api::argo::AnalysisRunSpec;
use crate::base::{Budget, Time};
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::spec::{Hold, Role};

impl Advance<'_, '_> {
    fn has_side(&self, side: usize) -> bool {
        let network = &self.snapshot.network;
        network.services(self.progress.swapped)[side].is_some() || self.spec.routing().is_some()
    }

    fn is_watched(&self) -> bool {
        self.is_updating() && self.spec.canary().is_some_and(|canary| canary.background.is_some())
    }

    pub(super) fn track_aim(&mut self) {
        let (current, delay) = (&self.snapshot.current, self.snapshot.drain_delay);
        if !self.has_side(CANARY) {
            // With no canary side, the new pods are reached among the others once one is available.
            let is_up = self.is_watched() && current.available() > 0;
            let since = &mut self.progress.state.traffic.aimed_since;
            *since = is_up.then(|| since.map_or(self.pass.now, |it| it.min(self.pass.now)));
            return;
        }
        let is_selected = self.is_updating() && self.routing().canary == self.current();
        let service = self.snapshot.network.services(self.progress.swapped)[CANARY];
        let is_exclusive =
            self.placed().is_ok() && !service.is_some_and(|it| it.leads_beyond(current));
        let is_moving = self.progress.state.traffic.lingering.is_some();
        // A route that is not moving, as after a take-over, has been aimed for long enough.
        let from = if is_moving { self.pass.now + delay } else { Time::from_unix_millis(0) };
        let since = self
            .progress
            .state
            .traffic
            .aimed_since
            .map(|since| since.min(self.pass.now + delay * 2));
        self.progress.state.traffic.aimed_since =
            since.or(is_exclusive.then_some(from)).filter(|_| is_selected);
        if self.spec.canary().is_some() && !is_selected {
            let runs = self.progress.runs.iter();
            let stray =
                runs.filter(|(role, run)| !is_finished(&run.status) && !self.is_endless(**role));
            let stray: Vec<String> = stray.map(|(_, run)| run.name.clone()).collect();
            self.progress.state.stray.extend(stray);
        }
    }

    fn canary_side_is_selected(&self) -> Result<(), Wait> {
        let current = &self.snapshot.current;
        if !self.has_side(CANARY) || self.routing().canary == self.current() {
            return Ok(());
        }
        Err(self.lacking(Some(&current.hash), current.available(), self.goal(current).max(1)))
    }

    /// Ok if whatever goes through the canary's side can reach only the current revision.
    pub(super) fn canary_side_is_aimed(&mut self) -> Result<(), Wait> {
        self.canary_side_is_selected()?;
        match self.progress.state.traffic.aimed_since {
            _ if !self.has_side(CANARY) => Ok(()),
            Some(since) if self.pass.reached(since) => Ok(()),
            Some(since) => {
                Err(Wait::new(WaitReason::Drain, "proxies to stop reaching the revision before")
                    .until(since))
            }
            None => self
                .placed()
                .and(Err(Wait::new(WaitReason::Route, "its Service to list only the new pods"))),
        }
    }

    fn metrics_of(&self, role: Role) -> Option<Vec<Metric>> {
        let recipe = self.snapshot.recipes.as_ref().ok().and_then(|recipes| recipes.get(&role));
        let spec = recipe.and_then(|recipe| AnalysisRunSpec::deserialize(&recipe.spec).ok());
        spec.and_then(|spec| metrics(&spec, &Budget::default()).ok())
    }

    /// Whether a background run is to pace the new pods' steps, and cannot say so itself yet.
    pub(super) fn awaits_pacing(&self) -> bool {
        let run = self.progress.runs.get(&Role::Background);
        let paces = |it: &Metric| it.is_paced() && !it.dry_run;
        run.is_none_or(|run| matches!(run.status.as_str(), "" | "Pending"))
            && self.goal(&self.snapshot.current) > 0
            && self.metrics_of(Role::Background).is_some_and(|all| all.iter().any(paces))
    }

    /// Whether a run goes on until it is stopped, so that its first measurements decide nothing.
    fn is_endless(&self, role: Role) -> bool {
        self.metrics_of(role).is_some_and(|all| {
            all.iter().all(|it| it.count.is_none() && it.consecutive_success_limit.is_none())
        })
    }

    /// Ok if a run may start.
    pub(super) fn is_aimed(&mut self, role: Role) -> Result<(), Wait> {
        let lingering = self.progress.state.traffic.lingering.as_ref();
        match role {
            Role::PostPromotion if lingering.is_some_and(|it| it.stable_was_repointed) => {
                Err(self.draining())
            }
            Role::PostPromotion => Ok(()),
            Role::Background
                if !self.has_side(CANARY) && self.snapshot.current.available() == 0 =>
            {
                Err(self.lacking(Some(&self.snapshot.current.hash), 0, 1))
            }
            // An endless background run has to watch the first traffic, so it starts earlier.
            Role::Background if self.is_endless(role) => self.canary_side_is_selected(),
            _ => self.canary_side_is_aimed(),
        }
    }

    /// Drops a run whose successes may be the stable revision's, so that another takes its place.
    pub(super) fn discard_if_stray(&mut self, role: Role) -> bool {
        let Some(run) = self.progress.runs.get(&role) else { return false };
        let is_stray = self.progress.state.stray.remove(&run.name);
        self.progress.runs.retain(|other, _| *other != role || !is_stray);
        is_stray
    }

    fn present_hold(&self) -> Option<&Hold> {
        let is_on = self.is_updating() && !self.progress.is_aborted() && !self.is_deferred();
        self.spec.steps().get(self.progress.step())?.hold.as_ref().filter(|_| is_on)
    }

    /// The canary Service, if the analysis or the gate of this step names it.
    fn tested_service(&self) -> Option<&str> {
        let step = self.progress.step();
        let text = match self.present_hold()? {
            Hold::Analysis(_) => &self.snapshot.recipes.as_ref().ok()?.get(&Role::Step(step))?.spec,
            Hold::Gate { .. } => {
                self.snapshot.owner.list("/spec/strategy/canary/steps").get(step)?
            }
            _ => return None,
        };
        let service = self.snapshot.network.services(self.progress.swapped)[CANARY]?;
        Some(service.child.key.name.as_str()).filter(|name| text.to_string().contains(name))
    }

    pub(super) fn is_at_analysis_step(&self) -> bool {
        matches!(self.present_hold(), Some(Hold::Analysis(_)))
    }

    /// Whether a check before the first pod needs one all the same. Otherwise the canary's side
    /// leads to no pod meanwhile, as suits a check of something else, such as a migration.
    pub(super) fn check_needs_a_pod(&self) -> bool {
        let editors = self.snapshot.network.editors(false);
        self.is_at_analysis_step() && editors.is_some_and(|it| it.needs_endpoints())
            || self.tested_service().is_some()
    }

    /// With no router, a pod for such a check would get users' requests too.
    pub(super) fn has_something_to_test(&self) -> Result<(), Halt> {
        let is_empty = self.spec.is_basic() && self.goal(&self.snapshot.current) == 0;
        let service = self.tested_service().filter(|_| is_empty && self.spec.replicas > 0);
        service.map_or(Ok(()), |service| {
            let message = format!(
                "a promote or other steps, since this one tests Service {service} before the new \
                 revision has a pod: put a setWeight before it"
            );
            Err(Halt::Waiting(Wait::new(WaitReason::Correction, message)))
        })
    }

    /// Ok if the background analysis has anything to go by.
    pub(super) fn background_has_measured(&mut self) -> Result<(), Halt> {
        if self.discard_if_stray(Role::Background)
            || !self.progress.runs.contains_key(&Role::Background)
        {
            self.analysed(Role::Background)?;
        }
        let Some(run) =
            self.progress.runs.get(&Role::Background).filter(|it| it.status != "Successful")
        else {
            return Ok(());
        };
        let name = run.name.clone();
        self.canary_side_is_aimed().map_err(Halt::Stalled)?;
        let since =
            self.progress.state.traffic.aimed_since.filter(|_| self.is_endless(Role::Background));
        let lack = match self.snapshot.runs.iter().find(|live| live.name() == name) {
            Some(live) => unmeasured(live, since, self.spec.progress_deadline, self.pass),
            None => Some("it has not started".to_owned()),
        };
        lack.map_or(Ok(()), |lack| {
            let message = format!("AnalysisRun {name} to measure, since {lack}");
            Err(Halt::Waiting(Wait::new(WaitReason::Checks, message)))
        })
    }
}
