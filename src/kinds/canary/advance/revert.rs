//! Handing the application back to the target before the Canary is deleted.

use super::{Advance, Halt};
use crate::engine::{Wait, WaitReason};
use crate::kinds::canary::state::{Reversion, Stage, Traffic};
use crate::kinds::canary::template;

impl Advance<'_, '_> {
    pub(super) fn begin_revert(&mut self) -> Stage {
        self.say(&format!("Terminating canary {}", self.canary()));
        let good = self
            .workloads
            .primary_revision()
            .filter(|_| !self.primary_is_broken() || self.state.traffic.is_idle());
        let restore = good.is_some_and(|good| good != self.workloads.revision);
        Stage::Reverting {
            step: if restore { Reversion::Withdrawing } else { Reversion::Starting },
        }
    }

    /// No step has a deadline, since giving up would delete what is serving.
    pub(super) fn revert(&mut self, step: Reversion) -> Result<Stage, Halt> {
        let next = self.reversion_after(step).map_err(|wait| {
            let message = format!(
                "{}. To delete without reverting, set spec.revertOnDeletion to false",
                wait.message
            );
            Wait { message, ..wait }
        })?;
        next.map(|step| Stage::Reverting { step }).ok_or(Halt::AtRest)
    }

    fn primary_serves_nothing(&self) -> bool {
        let primary = self.workloads.primary_workload.as_ref();
        primary.is_none_or(|primary| primary.pods.is_some_and(|pods| pods.available == 0))
    }

    fn reversion_after(&mut self, step: Reversion) -> Result<Option<Reversion>, Wait> {
        Ok(Some(match step {
            // A canary that serves in the place of a dead primary is all that is left to keep.
            Reversion::Withdrawing
                if self.primary_serves_nothing() && !self.state.traffic.is_idle() =>
            {
                Reversion::Starting
            }
            Reversion::Withdrawing => {
                self.withdraw()?;
                self.drained()?;
                Reversion::Restoring
            }
            Reversion::Restoring if template::is_restored(self.workloads) => Reversion::Starting,
            Reversion::Restoring => {
                return Err(Wait::new(
                    WaitReason::CanaryPods,
                    "the target to be given the promoted revision",
                ));
            }
            Reversion::Starting => {
                // With nothing to protect, pods that never start must not hold up the deletion.
                let is_sized = self.workloads.target.size() == self.running_size();
                if !(is_sized && self.primary_serves_nothing()) {
                    self.canary_ready()?;
                }
                self.state.traffic = Traffic::idle();
                Reversion::Switching
            }
            Reversion::Switching => {
                self.drained()?;
                self.load_is_measured()?;
                self.say(&format!("Terminated canary {}", self.canary()));
                Reversion::Done
            }
            Reversion::Done => return Ok(None),
        }))
    }
}
