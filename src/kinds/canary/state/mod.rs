//! What a Canary stores in `status.state`: its position and its decisions, and no facts that can
//! be observed again.
//!
//! This format lives in users' clusters. A change needs a new [`VERSION`] and a migration.

mod copies;
mod imprint;
mod inheritance;
mod ports;
mod previous;
mod rejection;
mod sizing;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};

pub use copies::CopyName;
pub use imprint::Imprint;
pub use inheritance::{Alias, Inheritance};
pub use ports::Ports;
pub use previous::Previous;
pub use rejection::{Fallback, Rejected};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use sizing::{Demand, Parking, Request, Resize, Sizing};
pub use traffic::Traffic;

use super::workload::WorkloadKind;
use crate::analysis::Journal;
use crate::api::flagger::Phase;
use crate::base::{Labels, Refusal, Time, Weight};
use crate::engine::command::Override;
use crate::object::Revision;
use crate::release::Situation;
use crate::release::clocks::Stall;
pub use crate::release::gate::ClosedGate;
use crate::release::registrations::Registrations;
use crate::release::{AcceptedSpec, stored};
use crate::routers::Lineup;

/// Version 1 lacks some of the fields that have a default, and opens as it is.
const VERSION: u64 = 2;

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
    /// The measurements of the latest attempt, kept after it has ended.
    #[serde(default, skip_serializing_if = "Journal::is_empty")]
    pub metrics: Journal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<AcceptedSpec>,
    /// Since when the canary has had traffic under a spec that is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_since: Option<Time>,
    /// Since when a run has found the primary short of pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary_short_since: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Previous>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub copies: BTreeSet<CopyName>,
    /// The main Service's name under each earlier route. Clients may still use those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_services: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Lineup::is_empty")]
    pub lineup: Lineup,
    #[serde(default, skip_serializing_if = "Registrations::is_empty")]
    pub registrations: Registrations,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejected: Option<Rejected>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<Predecessor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imprint: Option<Imprint>,
    #[serde(default)]
    pub ports: Ports,
}

/// The revision that the canary's Service led to before this one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Predecessor {
    Running,
    Gone { since: Time },
}

/// The objects that the state is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub kind: WorkloadKind,
    pub target: String,
    pub service: String,
    pub provider: String,
    /// The user's Ingress, for a router that works beside one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ingress: Option<String>,
    /// The further ports, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ports: BTreeMap<String, u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
pub enum Stage {
    /// The primary is starting. Traffic still goes wherever it went before.
    Adopting,
    /// Traffic has been sent to the primary, and the target is draining.
    Switching,
    Initialized,
    /// The rules and the confirm-rollout gates are being asked.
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
    /// A promotion has been stopped, and the primary is going back to what it held before.
    Retracting {
        /// None if the target was put back, and nothing failed.
        cause: Option<String>,
        /// Until when the rollback may wait for traffic to leave the primary first.
        clear_until: Option<Time>,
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Promotion {
    /// Traffic is leaving a primary that would drop requests while it updates.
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
            Stage::Failed { .. } | Stage::Stranded { .. } | Stage::Retracting { .. } => true,
            Stage::Confirming { .. } | Stage::Analysing(_) if self.traffic.is_withdrawing() => true,
            _ => self.traffic.placement.is_disturbed() || self.rejected.is_some(),
        }
    }

    /// Whether a revision that has been stopped or replaced has yet to lose its traffic or its pods.
    pub fn is_stopping(&self) -> bool {
        let has_traffic = !self.traffic.is_idle() || self.traffic.is_withdrawing();
        let Sizing { seen, parking, .. } = self.sizing;
        let is_unparked = self.binding.kind.has_pods()
            && seen > 0
            && matches!(parking, Parking::Due { undone: 0 });
        match &self.stage {
            Stage::Retracting { .. } | Stage::Finalising { ending: Ending::Reverted } => true,
            Stage::Analysing(Run { position: Position::OnTrial(_), .. }) => false,
            Stage::Confirming { .. } | Stage::Analysing(_) => has_traffic,
            stage => stage.is_at_rest() && (has_traffic || is_unparked),
        }
    }

    /// Whether the release can do without its route, so that another can take its place.
    pub fn can_leave_route(&self) -> bool {
        self.traffic.is_idle()
            && !self.stage.has_touched_primary()
            && !matches!(self.stage, Stage::Reverting { .. })
    }

    /// What the primary is to be given back, if anything.
    pub fn restoring(&self) -> Option<&Previous> {
        self.previous.as_ref().filter(|previous| previous.is_restored)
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
        (self.stall, self.refused_since, self.primary_short_since) = (None, None, None);
        self.traffic.retreating_since = None;
        match &mut self.stage {
            Stage::Analysing(Run { position: Position::OnTrial(Trial { due, .. }), .. })
            | Stage::Promoting { step: Promotion::Returning { due }, .. } => *due = None,
            _ => {}
        }
    }
}

impl Stage {
    /// `can_retract` is whether a promotion can still be taken back.
    pub fn situation(&self, can_retract: bool) -> Situation {
        match self {
            Self::Confirming { .. } | Self::Analysing(_) => Situation::OnTrial,
            Self::Promoting { .. }
            | Self::Stranded { .. }
            | Self::Finalising { ending: Ending::Analysed | Ending::Skipped } => {
                Situation::Promoting { can_abort: can_retract, can_pause: false }
            }
            Self::Retracting { cause: Some(_), .. } => Situation::RollingBack,
            Self::Failed { .. } => Situation::Failed,
            _ => Situation::AtRest,
        }
    }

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
            Self::Finalising { .. } | Self::Retracting { cause: None, .. } => Phase::Finalising,
            Self::Reverting { .. } => Phase::Terminating,
            Self::Succeeded => Phase::Succeeded,
            Self::Failed { .. } | Self::Stranded { .. } | Self::Retracting { .. } => Phase::Failed,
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

    /// Whether the primary may hold another revision than the promoted one, by Penstock's doing.
    pub fn has_touched_primary(&self) -> bool {
        matches!(self, Self::Promoting { .. } | Self::Stranded { .. } | Self::Retracting { .. })
    }

    /// Why the revision has failed, if it has.
    pub fn failure(&self) -> Option<&String> {
        match self {
            Self::Failed { cause } | Self::Stranded { cause, .. } => Some(cause),
            Self::Retracting { cause, .. } => cause.as_ref(),
            _ => None,
        }
    }

    /// Whether the canary should be running.
    pub fn needs_canary(&self) -> bool {
        match self {
            Self::Reverting { step } => {
                !matches!(step, Reversion::Withdrawing | Reversion::Restoring)
            }
            Self::Retracting { clear_until, .. } => clear_until.is_some(),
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
