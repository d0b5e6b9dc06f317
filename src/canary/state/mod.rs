//! What a Canary stores in `status.state`: its position and its decisions, and no facts that can
//! be observed again.
//!
//! This format lives in users' clusters. A change needs a new [`VERSION`] and a migration.

mod inheritance;
mod sizing;
mod traffic;

pub use inheritance::{Alias, Inheritance};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use sizing::{Demand, Parking, Request, Resize, Sizing};
pub use traffic::Traffic;

use super::workload::WorkloadKind;
use crate::analysis::Journal;
use crate::api::flagger::Phase;
use crate::model::clocks::Stall;
use crate::model::command::Override;
use crate::model::{Labels, Refusal, Revision, Time, Weight, stored};

const VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub binding: Binding,
    /// The target's revision when it was last acted on. Every stage is about this revision.
    pub applied: Revision,
    pub promoted: Revision,
    /// The checksums of the applied revision's ConfigMaps and Secrets.
    #[serde(default)]
    pub configs: Labels,
    pub stage: Stage,
    pub traffic: Traffic,
    pub sizing: Sizing,
    pub stall: Option<Stall>,
    /// Ended releases whose post-rollout hooks are still to be called.
    #[serde(default)]
    pub unreported: Vec<Report>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inheritance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridden: Option<Override>,
    /// Of the latest attempt, also once that has ended.
    #[serde(default, skip_serializing_if = "Journal::is_empty")]
    pub metrics: Journal,
}

/// The objects that the state is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub kind: WorkloadKind,
    pub target: String,
    pub service: String,
    pub provider: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
pub enum Stage {
    /// The primary is starting. Traffic still goes wherever it went before.
    Adopting,
    /// Traffic has been sent to the primary, and the target is draining.
    Switching,
    Initialized,
    /// The confirm-rollout gates are being asked.
    Confirming {
        since: Time,
        from: Phase,
        closed: Option<ClosedGate>,
    },
    Analysing(Run),
    Promoting {
        step: Promotion,
        ending: Ending,
    },
    /// The primary did not come up on the new revision, so the canary is serving in its place.
    Stranded {
        cause: String,
        ending: Ending,
    },
    /// The canary is draining.
    Finalising {
        ending: Ending,
    },
    Succeeded,
    Failed {
        cause: String,
    },
    /// The Canary is being deleted, and the target takes over again.
    Reverting {
        step: Reversion,
    },
}

/// One attempt to release one revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub since: Time,
    pub failed_checks: u32,
    /// Why the latest check did not pass, if it did not.
    pub setback: Option<String>,
    pub position: Position,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Position {
    Starting,
    PreRollout {
        due: Time,
    },
    /// Before the first step. The canary has no traffic, so nothing is measured.
    Entering {
        closed: Option<ClosedGate>,
    },
    /// The only position that is measured.
    OnTrial(Trial),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub step: Step,
    /// When the canary's first step, or its first with live traffic, was in place.
    pub since: Option<Time>,
    /// The next check. None until the step is in place.
    pub due: Option<Time>,
    /// Whether the step has ever been in place.
    pub reached: bool,
    pub hold: Option<Hold>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// Copies of requests, before the first weight.
    Mirror,
    Weight(Weight),
    Iteration(u32),
    /// All traffic, at the end of a blue/green release.
    Cutover,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Hold {
    TrafficIncrease(ClosedGate),
    Promotion(ClosedGate),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClosedGate {
    pub hook: String,
    pub reply: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Promotion {
    /// Traffic is leaving a primary that will have no pod while it updates.
    Clearing,
    Rolling,
    /// Traffic is going back to the primary. `due` is None until a step is in place.
    Returning {
        due: Option<Time>,
    },
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Reversion {
    /// Traffic is leaving a target whose revision was not promoted.
    Withdrawing,
    /// The target is being given the primary's revision.
    Restoring,
    Starting,
    /// Traffic has been sent to the target, and the primary is draining.
    Switching,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Analysed,
    Skipped,
    /// The target went back to the promoted revision, so there was nothing to promote.
    Reverted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub at: Time,
    pub phase: Phase,
    pub revision: Revision,
}

impl State {
    /// Whether traffic is being taken off a canary or a primary that failed, or a route put back.
    pub fn is_urgent(&self) -> bool {
        match self.stage {
            Stage::Failed { .. } | Stage::Stranded { .. } => true,
            Stage::Confirming { .. } | Stage::Analysing(_) if self.traffic.is_withdrawing() => true,
            _ => self.traffic.placement.is_disturbed(),
        }
    }

    pub fn load(stored: &Value) -> Result<Option<Self>, Refusal> {
        stored::load(stored, "status.state", VERSION)
    }

    pub fn store(&self) -> Value {
        stored::store(self, VERSION)
    }

    /// Stops the clocks, so that time spent suspended or refused is neither an observed interval
    /// nor a missed deadline.
    pub fn pause(&mut self) {
        self.stall = None;
        self.traffic.retreating_since = None;
        match &mut self.stage {
            Stage::Analysing(Run { position: Position::OnTrial(Trial { due, .. }), .. })
            | Stage::Promoting { step: Promotion::Returning { due }, .. } => *due = None,
            _ => {}
        }
    }
}

impl Stage {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Adopting | Self::Switching => Phase::Initializing,
            Self::Initialized => Phase::Initialized,
            Self::Confirming { .. } => Phase::Waiting,
            Self::Analysing(run) => match &run.position {
                Position::Entering { closed: Some(_) }
                | Position::OnTrial(Trial { hold: Some(Hold::TrafficIncrease(_)), .. }) => {
                    Phase::WaitingTrafficIncrease
                }
                Position::OnTrial(Trial { hold: Some(Hold::Promotion(_)), .. }) => {
                    Phase::WaitingPromotion
                }
                _ => Phase::Progressing,
            },
            Self::Promoting { .. } => Phase::Promoting,
            Self::Finalising { .. } => Phase::Finalising,
            Self::Reverting { .. } => Phase::Terminating,
            Self::Succeeded => Phase::Succeeded,
            Self::Failed { .. } | Self::Stranded { .. } => Phase::Failed,
        }
    }

    /// Whether the primary is being made like the target.
    pub fn is_copying(&self) -> bool {
        match self {
            Self::Promoting { step, .. } => !matches!(step, Promotion::Clearing),
            Self::Finalising { ending } => *ending != Ending::Reverted,
            _ => matches!(self, Self::Adopting),
        }
    }

    /// Whether the canary should be running.
    pub fn needs_canary(&self) -> bool {
        match self {
            Self::Reverting { step } => {
                !matches!(step, Reversion::Withdrawing | Reversion::Restoring)
            }
            _ => {
                matches!(self, Self::Analysing(_) | Self::Promoting { .. } | Self::Stranded { .. })
            }
        }
    }

    /// Whether the main Service and the route belong to the target again.
    pub fn has_handed_back(&self) -> bool {
        matches!(self, Self::Reverting { step: Reversion::Switching | Reversion::Done })
    }

    pub fn is_at_rest(&self) -> bool {
        matches!(self, Self::Initialized | Self::Succeeded | Self::Failed { .. })
    }
}
