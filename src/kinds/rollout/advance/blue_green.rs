//! The blue-green strategy: preview, approve, switch, verify.

use super::{Advance, Halt};
use crate::kinds::rollout::progress::{PauseReason, Routing};
use crate::kinds::rollout::spec::{Approval, BlueGreen, Role};
use crate::kinds::rollout::stage::Stage;

impl Advance<'_, '_> {
    /// Makes one move, if it can.
    pub(super) fn blue_green(&mut self, strategy: &BlueGreen) -> Result<(), Halt> {
        if self.is_failed_by_pods() {
            return Ok(());
        }
        if self.routing().canary != self.current() {
            self.progress.state.traffic.preview_is_listed = self.snapshot.preview_is_listed;
        }
        let is_due = !self.progress.is_aborted()
            && !self.has_cut_over()
            && self.is_cleared()
            && self.has_pods(self.spec.replicas).and(self.is_at_goal()).is_ok();
        let looked = if is_due { self.pods_pass_last_look("switch") } else { Ok(false) };
        let switches =
            !self.progress.is_aborted() && (self.has_cut_over() || matches!(looked, Ok(true)));
        let active = if switches { self.current() } else { self.progress.stable.clone() };
        let preview = if self.can_be_previewed() { self.current() } else { active.clone() };
        let routed = self
            .steer(Routing { stable: active, canary: preview, ..Routing::default() })
            .map_err(Halt::Stalled);
        match self.progress.state.stage {
            Stage::Promoted | Stage::Aborted { .. } => return self.rest(routed),
            Stage::Verifying => return self.verify(strategy, routed),
            Stage::Deploying if self.has_cut_over() => {
                return routed.map(|()| self.promote("Initial deploy"));
            }
            _ if self.has_cut_over() => {
                self.progress.state.stage = Stage::Verifying;
                return self.verify(strategy, routed);
            }
            _ if self.skips_checks() => {
                self.progress.runs.retain(|_, run| super::is_finished(&run.status));
            }
            Stage::Previewing { skips_analysis } => {
                return self.seek_approval(strategy, skips_analysis);
            }
            Stage::Deploying | Stage::Switching | Stage::Stepping { .. } => {}
        }
        self.unless_held()?;
        self.has_pods(self.spec.replicas).and(self.is_at_goal()).and(routed)?;
        looked.map(|_| ())
    }

    /// A route from an earlier strategy may list the preview Service, and fail if it is empty.
    fn can_be_previewed(&self) -> bool {
        let needs_pods = self.progress.state.traffic.preview_is_listed;
        let has_pods =
            self.snapshot.current.available() > 0 && self.goal(&self.snapshot.current) > 0;
        !self.is_deferred() && (has_pods || !needs_pods || !self.is_updating())
    }

    pub(super) fn has_cut_over(&self) -> bool {
        self.progress.state.traffic.routing.stable == self.current()
    }

    /// Whether nothing but its pods keeps the current revision from going live.
    pub(super) fn is_cleared(&self) -> bool {
        !self.is_updating()
            || (self.progress.state.stage.is_approved() || self.skips_checks()) && !self.is_held()
    }

    pub(super) fn approve(&mut self) {
        if let Stage::Previewing { .. } = self.progress.state.stage {
            self.progress.enter(Stage::Switching);
        }
    }

    fn seek_approval(&mut self, strategy: &BlueGreen, skips_analysis: bool) -> Result<(), Halt> {
        self.unless_barred_from_starting()?;
        // Losing a preview pod undoes neither an analysis nor a pause.
        if self.standing_pause.is_none() && !self.progress.runs.contains_key(&Role::PrePromotion) {
            self.has_pods(self.goal(&self.snapshot.current))?;
        }
        let needs_analysis = strategy.before.is_some() && !skips_analysis;
        if needs_analysis && !self.analysed(Role::PrePromotion)? {
            return Ok(());
        }
        match strategy.approval {
            Approval::Automatic => {}
            Approval::After(delay) => self.sit_out(PauseReason::BlueGreenPause, Some(delay))?,
            Approval::Manual => self.sit_out(PauseReason::BlueGreenPause, None)?,
        }
        self.unless_held()?;
        self.approve();
        Ok(())
    }

    fn verify(&mut self, strategy: &BlueGreen, routed: Result<(), Halt>) -> Result<(), Halt> {
        if !self.progress.runs.contains_key(&Role::PostPromotion) {
            routed?;
        }
        if strategy.after.is_none() || self.skips_checks() || self.analysed(Role::PostPromotion)? {
            if self.progress.state.paused || self.snapshot.basis.refusal().is_some() {
                self.unless_held()?;
            }
            if self.pods_pass_last_look("promotion")? {
                self.promote(&self.promotion_reason("Completed blue-green update".to_owned()));
            }
        }
        Ok(())
    }
}
