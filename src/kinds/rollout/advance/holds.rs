//! What keeps an update from moving on, though it can still be scaled and aborted: a pause, a
//! refused spec, or a rule.

use super::{Advance, Halt, surge};
use crate::engine::gates::Gate;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::spec::{Spec, Step};

impl Advance<'_, '_> {
    pub(super) fn is_paused(&self) -> bool {
        // Nobody paused the way back.
        self.spec.paused && self.snapshot.undone.is_none()
            || self.progress.state.paused
            || self.snapshot.basis.refusal().is_some()
    }

    /// The gate that the update is at.
    fn gate(&self) -> Gate {
        let Some(canary) = self.spec.canary() else {
            let is_due = self.progress.state.stage.is_approved() || self.skips_checks();
            return if is_due { Gate::Promotion } else { Gate::Step };
        };
        let Some(so_far) = canary.steps.get(..=self.progress.step()) else {
            return Gate::Promotion;
        };
        let weight = so_far.iter().rev().find_map(|step| step.weight).unwrap_or(0);
        let tried =
            so_far.last().and_then(Step::experiment).into_iter().flat_map(|it| &it.templates);
        let tried = tried
            .filter(|it| it.spec_ref == "canary")
            .filter_map(|it| u32::try_from(it.weight?).ok());
        let Spec { replicas, .. } = *self.spec;
        let has_every_pod = self.spec.is_basic()
            && weight > 0
            && replicas > 0
            && surge::nearest_split(replicas, weight, canary.max_surge > 0).1 == 0;
        let has_all = tried.fold(weight, u32::saturating_add) >= self.snapshot.network.total();
        if has_all || has_every_pod { Gate::AllTraffic } else { Gate::Step }
    }

    /// A client can write an experiment's name into the status, which would have it created.
    pub(super) fn drop_barred_experiment(&mut self) {
        let exists = |name: &String| self.snapshot.experiments.iter().any(|it| it.name() == name);
        if self.is_barred() {
            self.progress.experiment.take_if(|name| !exists(name));
        }
    }

    /// No rule holds the way back, or a blue-green update that has switched.
    pub(super) fn is_barred_at(&self, gate: Gate) -> bool {
        self.pass.gates.barrier(gate, &self.snapshot.current.hash).is_some()
            && self.is_updating()
            && !self.progress.is_aborted()
            && !self.progress.state.fast_track
            && (self.spec.canary().is_some() || !self.has_cut_over())
    }

    pub(super) fn is_barred(&self) -> bool {
        self.is_barred_at(self.gate())
    }

    pub(super) fn is_held(&self) -> bool {
        self.is_paused() || self.is_barred()
    }

    pub(super) fn unless_paused(&self) -> Result<(), Halt> {
        match self.is_paused() {
            true if self.progress.state.paused => Err(Halt::Waiting(Wait::for_resume())),
            true => Err(Halt::Waiting(Wait::new(
                WaitReason::Resume,
                "a promote, or for spec.paused to be set to false",
            ))),
            false => Ok(()),
        }
    }

    pub(super) fn unless_held(&self) -> Result<(), Halt> {
        self.unless_paused()?;
        self.unless_barred_at(self.gate())
    }

    /// Until an update may start, not even its pauses and analyses do.
    pub(super) fn unless_barred_from_starting(&self) -> Result<(), Halt> {
        let progress = &self.progress;
        if self.snapshot.current.size() > 0
            || !progress.runs.is_empty()
            || progress.experiment.is_some()
        {
            return Ok(());
        }
        self.unless_barred_at(Gate::Step)
    }

    fn unless_barred_at(&self, gate: Gate) -> Result<(), Halt> {
        if !self.is_barred_at(gate) {
            return Ok(());
        }
        self.pass.gates.pass(gate, &self.snapshot.current.hash).map_err(Halt::Waiting)
    }
}
