//! Moving an approved revision into the primary, and the traffic after it.

use super::{Advance, Halt};
use crate::canary::spec::Strategy;
use crate::canary::state::{Ending, Promotion, Stage};
use crate::model::{Time, Wait, WaitReason, Weight};
use crate::routing::{Ability, Split};

impl Advance<'_, '_> {
    pub(super) fn begin_promotion(&mut self, ending: Ending) -> Stage {
        let primary = self.subjects.primary_workload.as_ref();
        let count =
            primary.map_or(0, |primary| primary.pods.map_or(primary.size(), |pods| pods.desired));
        if self.subjects.target.updates_with_a_gap(count) && self.spec.router.can(Ability::Weights)
        {
            if self.state.traffic.split != Split::Everyone(Weight::ALL) {
                self.say("Routing all traffic to canary");
            }
            return Stage::Promoting { step: Promotion::Clearing, ending };
        }
        self.copy(ending)
    }

    fn copy(&mut self, ending: Ending) -> Stage {
        let (target, primary, namespace) =
            (self.target(), self.spec.primary(), self.owner.namespace());
        self.say(&format!("Copying {target} template spec to {primary}.{namespace}"));
        Stage::Promoting { step: Promotion::Rolling, ending }
    }

    pub(super) fn promote(&mut self, step: &mut Promotion, ending: Ending) -> Result<Stage, Halt> {
        match step {
            Promotion::Clearing => {
                let shifted = self.shift(Split::Everyone(Weight::ALL));
                self.in_time(shifted)?;
                self.settled_in_time()?;
                Ok(self.copy(ending))
            }
            Promotion::Rolling => {
                self.keep_traffic_safe();
                self.in_time(self.primary_holds_applied().and(self.primary_ready()))?;
                self.state.promoted = self.state.applied.clone();
                self.hand_back(ending)
            }
            Promotion::Returning { due } => {
                self.keep_traffic_safe();
                if !self.state.traffic.is_idle() {
                    self.pause_between_steps(due)?;
                }
                self.hand_back(ending)
            }
        }
    }

    fn keep_traffic_safe(&mut self) {
        if self.subjects.revision == self.state.applied {
            // If the canary is not ready either, traffic is no better off there.
            let _ = self.shift(self.unless_primary_is_down(self.state.traffic.split));
        } else if self.primary_carries(Weight::ALL).is_ok() {
            // Kubernetes is already rolling the canary to a revision that nobody has analysed.
            self.set_split(Split::IDLE);
        }
    }

    fn pause_between_steps(&mut self, due: &mut Option<Time>) -> Result<(), Halt> {
        if due.is_none() {
            self.in_time(self.route_placed())?;
            self.state.stall = None;
        }
        let due = self.schedule(due);
        if self.pass.reached(due) {
            return Ok(());
        }
        Err(Wait::new(WaitReason::Interval, "the next step back to the primary").until(due).into())
    }

    /// Promotion ends whenever the canary's weight is 0, however it got there.
    fn hand_back(&mut self, ending: Ending) -> Result<Stage, Halt> {
        let before = self.state.traffic.split;
        let weighted = !matches!(self.spec.strategy, Some(Strategy::AbTest { .. }));
        let step = if ending == Ending::Analysed && weighted {
            self.spec.promotion_step
        } else {
            Weight::ALL
        };
        let weight = before.weight().minus(step);
        let shifted = self.shift(before.at(weight));
        self.in_time(shifted)?;
        if before != Split::IDLE {
            self.say(&match step {
                Weight::ALL => "Routing all traffic to primary".to_owned(),
                _ => format!("Advance {} primary weight {}", self.canary(), weight.rest()),
            });
        }
        Ok(match weight {
            Weight::NONE => Stage::Finalising { ending },
            _ => Stage::Promoting { step: Promotion::Returning { due: None }, ending },
        })
    }

    /// After a failed promotion the canary serves, until the primary recovers or a fix arrives.
    pub(super) fn stand_in(&mut self, cause: &str, ending: Ending) -> Result<Stage, Halt> {
        if self.primary_ready().is_ok() && self.route_placed().is_ok() {
            return Ok(Stage::Promoting { step: Promotion::Rolling, ending });
        }
        // If the canary is not ready either, traffic is no better off there.
        let _ = self.shift(self.all_it_can_route());
        let message = format!("the primary to recover, or a new revision. It failed on: {cause}");
        Err(Wait::new(WaitReason::PrimaryPods, message).into())
    }
}
