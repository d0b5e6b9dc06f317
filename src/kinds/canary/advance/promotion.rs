//! Moving an approved revision into the primary, and the traffic after it.

use serde_json::json;

use super::{Advance, Halt};
use crate::base::{Time, Weight};
use crate::engine::{Wait, WaitReason};
use crate::kinds::canary::spec::Strategy;
use crate::kinds::canary::state::{Ending, Promotion, Stage};
use crate::kinds::canary::workload::Workload;
use crate::release::traps;
use crate::routers::{Ability, Split};

impl Advance<'_, '_> {
    pub(super) fn begin_promotion(&mut self, ending: Ending) -> Stage {
        if self.should_clear_primary() {
            if self.state.traffic.split != Split::Everyone(Weight::ALL) {
                self.say("Routing all traffic to canary");
            }
            return Stage::Promoting { step: Promotion::Clearing, ending };
        }
        self.copy(ending)
    }

    fn primary_has_a_gap(&self) -> bool {
        let count = self.workloads.primary_workload.as_ref().map_or(0, Workload::count);
        self.workloads.target.updates_with_a_gap(count)
    }

    /// Whether an update of the primary drops requests that the router could send elsewhere.
    pub(super) fn primary_drops_requests(&self) -> bool {
        let stops_abruptly = |it: &Workload| it.count() > 0 && traps::stops_abruptly(&it.object);
        let port = json!(self.spec.service.target_port);
        let drops = |it: &Workload| {
            stops_abruptly(it) || it.own_port(&port, &self.workloads.target).is_some()
        };
        self.spec.router.can(Ability::Weights)
            && (self.primary_has_a_gap()
                || self.workloads.primary_workload.as_ref().is_some_and(drops))
    }

    /// A canary that is too small for all the traffic would drop more than the update does.
    pub(super) fn should_clear_primary(&self) -> bool {
        self.primary_drops_requests()
            && (self.primary_has_a_gap() || self.canary_can_replace_primary())
    }

    fn copy(&mut self, ending: Ending) -> Stage {
        self.remember_primary();
        self.restore_primary(false);
        let (target, primary, namespace) =
            (self.target(), self.spec.primary(), self.owner.namespace());
        self.say(&format!("Copying {target} template spec to {primary}.{namespace}"));
        Stage::Promoting { step: Promotion::Rolling, ending }
    }

    pub(super) fn promote(&mut self, step: &mut Promotion, ending: Ending) -> Result<Stage, Halt> {
        match step {
            Promotion::Clearing => {
                // The primary is still as it was, and the canary meets all the traffic.
                if let Some(failed) = self.watch_pods(self.pass.now) {
                    return Ok(failed);
                }
                let shifted = self.shift(Split::Everyone(Weight::ALL));
                // A canary that serves well, and only finds no room to grow, has not failed.
                let may_go_on = !self.primary_has_a_gap()
                    && self.snapshot.network.route.canary.ready_endpoints > 0
                    && (ending == Ending::Skipped || !self.state.traffic.is_idle());
                match self.in_time(shifted) {
                    Err(Halt::Overdue(_)) if may_go_on => {}
                    shifted => shifted.and_then(|()| self.settled_in_time())?,
                }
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
        if self.workloads.revision == self.state.applied {
            // If the canary is not ready either, traffic is no better off there.
            let _ = self.shift(self.unless_primary_is_down(self.state.traffic.split));
            return;
        }
        // Kubernetes is already rolling the canary to a revision that nobody has analysed.
        if self.primary_is_within_budget() {
            self.set_split(Split::IDLE);
        }
        let _ = self.withdraw();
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
        let message = format!("the primary to recover, or a new revision. Cause: {cause}");
        Err(Wait::new(WaitReason::PrimaryPods, message).into())
    }
}
