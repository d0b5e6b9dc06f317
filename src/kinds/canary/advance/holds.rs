//! What keeps a release from moving on: a suspension, a refused spec, another route, or a pause.
//! None of them keeps it from being stopped.

use super::{Advance, Halt};
use crate::engine::command::Override;
use crate::engine::gates::Gate;
use crate::engine::{Pass, Wait, WaitReason};
use crate::kinds::canary::observe::{Outdated, Workloads};
use crate::kinds::canary::state::{Position, Run, Stage, State, Traffic};
use crate::release::AcceptedSpec;
use crate::routers::Split;

pub fn suspension() -> Wait {
    Wait::new(WaitReason::Resume, "spec.suspend to be set to false")
}

/// Whether a suspension has to give way.
pub fn must_stop(prior: Option<&State>, workloads: &Workloads, pass: &Pass<'_>) -> bool {
    prior.is_some_and(|state| {
        let is_aborted = !pass.aborts.is_empty();
        let is_releasing =
            !state.stage.is_at_rest() && !matches!(state.stage, Stage::Adopting | Stage::Switching);
        state.is_stopping() || is_releasing && (is_aborted || workloads.revision != state.applied)
    })
}

impl Advance<'_, '_> {
    pub(super) fn account_for_spec(&mut self) {
        if self.snapshot.outdated.is_none() {
            self.accept(AcceptedSpec::of(self.owner));
        } else if self.state.accepted.is_none()
            && !matches!(self.state.traffic.split, Split::Everyone(_))
        {
            // With no accepted spec, nothing says which requests the stored split was for.
            self.state.traffic = Traffic::idle();
        }
    }

    fn accept(&mut self, spec: AcceptedSpec) {
        let (binding, before) = (self.spec.binding(), self.state.accepted.replace(spec));
        // A rejected edit may simply have been undone.
        self.state.rejected.take_if(|_| before == self.state.accepted);
        let is_rerouted = self.state.is_routed_otherwise(&binding);
        // A share of the requests that matched one rule is no licence for those of another.
        let has_other_audience = matches!(self.state.traffic.split, Split::Audience(..))
            && before != self.state.accepted
            && before.as_ref().is_some_and(|before| {
                const MATCH: &str = "/spec/analysis/match";
                before.applied_to(self.owner).list(MATCH) != self.owner.list(MATCH)
            });
        if let Some(before) = before.filter(|it| Some(it) != self.state.accepted.as_ref()) {
            self.before_edit(before);
        }
        if is_rerouted {
            self.before_taking_route_over();
        }
        if is_rerouted || binding.service != self.state.binding.service {
            self.state.former_services.insert(self.state.binding.service.clone());
        }
        if is_rerouted || has_other_audience {
            self.state.traffic = Traffic::idle();
            self.after_loss();
            if let Stage::Analysing(_) = self.state.stage {
                self.say(&format!(
                    "The route has changed! Restarting analysis for {}",
                    self.target()
                ));
                self.state.stage = self.new_run();
            }
        }
        self.state.binding = binding;
    }

    /// What the spec puts in the way of any release.
    pub(super) fn blocker(&self) -> Option<Wait> {
        match &self.snapshot.outdated {
            _ if self.is_suspended => Some(suspension()),
            Some(Outdated::Refused(refusal)) => Some(Wait::for_correction(refusal)),
            Some(Outdated::Rerouted) => {
                Some(Wait::new(WaitReason::Route, "the route that it had before to be put back"))
            }
            None => None,
        }
    }

    /// The wait for a blocker, a resume or a rule, which holds a run that is still being checked.
    pub(super) fn hold(&self) -> Option<Wait> {
        let deadline = self.state.refused_since.map(|since| since + self.spec.progress_deadline);
        let blocker = self.blocker().map(|wait| Wait { until: deadline, ..wait });
        let pause = || self.is_paused().then(Wait::for_resume);
        blocker.or_else(pause).or_else(|| self.pass_rules(Gate::Step).err())
    }

    pub(super) fn pass_rules(&self, gate: Gate) -> Result<(), Wait> {
        self.pass.gates.pass(gate, &self.state.applied.to_string())
    }

    pub(super) fn is_barred(&self, gate: Gate) -> bool {
        self.pass.gates.barrier(gate, &self.state.applied.to_string()).is_some()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.state.overridden == Some(Override::Paused)
    }

    /// Under a refused spec a canary keeps the traffic that it has earned, and is checked as the last
    /// accepted spec says, until the progress deadline. Any other blocked run waits with none.
    pub(super) fn unless_blocked(&mut self, run: &Run) -> Result<(), Halt> {
        let since = self.state.refused_since.take().unwrap_or(self.pass.now);
        let Some(blocker) = self.blocker() else { return Ok(()) };
        let keeps_traffic = matches!(run.position, Position::OnTrial(_))
            && !self.state.traffic.is_idle()
            && self.snapshot.network.fault.is_none()
            && !matches!(self.snapshot.outdated, Some(Outdated::Rerouted));
        if !keeps_traffic {
            self.state.stall = None;
            self.withdraw()?;
            self.route_placed()?;
            return Err(blocker.into());
        }
        if self.is_suspended {
            return Err(blocker.into());
        }
        if self.pass.reached(since + self.spec.progress_deadline) {
            return Err(Halt::Overdue(format!("waiting for {}", blocker.message)));
        }
        self.state.refused_since = Some(since);
        Ok(())
    }
}
