//! What an ExtendedDaemonSet stores in `status.record`: decisions, and never a count of pods.
//!
//! This format lives in users' clusters. A change needs a new [`VERSION`] and a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::analysis::Journal;
use crate::api::datadog::Counts;
use crate::base::{Refusal, Time};
use crate::engine::command::{Override, Spent};
use crate::object::Object;
use crate::release::{AcceptedSpec, Situation, stored};

/// Version 1 lacks `accepted`, `update`, `earlier`, `blueprints` and `spentRetries`.
pub const VERSION: u64 = 2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// The name of the active replica set.
    pub active: String,
    pub update: Update,
    /// Digests of the templates before the active one, to which the fleet goes back with no canary.
    pub earlier: BTreeSet<String>,
    /// The revisions in play, by replica set name, so that a deleted replica set can be made again.
    pub blueprints: BTreeMap<String, Blueprint>,
    /// The last accepted spec, which is used while the object's own spec is refused.
    pub accepted: Option<AcceptedSpec>,
    /// When slow start began. None while the update is paused or frozen.
    pub ramp_since: Option<Time>,
    pub canary: Option<Canary>,
    pub batch: Option<Batch>,
    /// Nodes that have left a canary, and have yet to get the active revision back.
    pub restoring: BTreeSet<String>,
    /// Nodes whose pod was down before it was replaced, so that the replacement is not to blame.
    pub were_down: BTreeSet<String>,
    /// The back-off of each node whose pods have ended by themselves.
    pub backoff: BTreeMap<String, Backoff>,
    /// The last value seen of the retry annotation.
    pub retry: Option<String>,
    /// Earlier values of the retry annotation, so that a saved manifest cannot retry again.
    #[serde(skip_serializing_if = "Spent::is_empty")]
    pub spent_retries: Spent,
    /// Whether the pause annotations are left over from an earlier canary.
    pub stale_annotations: bool,
    /// A command's override, with the name of the replica set that the command was for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overridden: Option<(String, Override)>,
    /// Whether a command holds the active revision's rolling update. The canary of another
    /// template does not end that, or a fix would first send the bad revision to every node.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fleet_paused: bool,
    /// The measurements of the latest canary, kept after it has ended.
    #[serde(skip_serializing_if = "Journal::is_empty")]
    pub metrics: Journal,
}

/// The active revision's way across the fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Update {
    /// The active revision has reached every node, or is the first revision.
    #[default]
    Done,
    /// An abort goes back to this replica set.
    Onward { fallback: String },
    /// The active revision takes its nodes back from a later one. No pause holds this up.
    Back,
}

impl Update {
    pub fn fallback(&self) -> Option<&str> {
        if let Self::Onward { fallback } = self { Some(fallback) } else { None }
    }
}

/// What a replica set is made from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Blueprint {
    pub selector: Value,
    pub template: Value,
    pub hash: String,
}

/// The nodes that the rolling update has picked in the current window.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub since: Time,
    pub nodes: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Canary {
    Trying(Trial),
    /// The canary stays failed for as long as the spec has this template, whoever applies it again.
    Failed(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub replica_set: String,
    pub since: Time,
    /// Whether the confirm-rollout gates have opened.
    pub confirmed: bool,
    pub nodes: BTreeSet<String>,
    /// When all its pods were first ready.
    pub ready_since: Option<Time>,
    /// The reason of an automatic pause, which lasts until an unpause.
    pub paused: Option<String>,
    /// Whether a command has ended such a pause, and so rules out another.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
    pub restarts: Option<Restarts>,
    pub checks: Checks,
    /// What a closed gate last said.
    pub gate: Option<String>,
    /// Whether it has had pause annotations, which the next canary must not inherit.
    pub annotated: bool,
    /// Whether it has passed, and waits only for its replica set to say so.
    pub passed: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Restarts {
    pub first: Time,
    pub latest: Time,
    /// The restart count when last seen, by which the next restart is noticed.
    pub seen: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checks {
    pub due: Option<Time>,
    pub failed: u32,
    pub last: Option<LastCheck>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LastCheck {
    Passed,
    NotPassed(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub replica_set: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backoff {
    /// The UID of the pod that ended last.
    pub pod: String,
    pub endings: u32,
    /// When that pod may be replaced.
    pub until: Time,
}

impl Record {
    pub fn load(owner: &Object) -> Result<Option<Self>, Refusal> {
        stored::load(owner.at("/status/record"), "status.record", VERSION)
    }

    /// The replica set that is on trial, or has failed.
    pub fn candidate(&self) -> Option<&str> {
        match self.canary.as_ref()? {
            Canary::Trying(trial) => Some(&trial.replica_set),
            Canary::Failed(failure) => Some(&failure.replica_set),
        }
    }

    /// Notes the retry annotation, and says whether it has a value that it never had.
    pub fn take_retry(&mut self, token: Option<&str>) -> bool {
        let Some(token) = token.filter(|it| self.retry.as_deref() != Some(it)) else {
            return false;
        };
        if let Some(before) = self.retry.replace(token.to_owned()) {
            self.spent_retries.add(&before);
        }
        !self.spent_retries.contains(token)
    }

    /// For the replica set called `latest`. Only the status knows whether its pods are still rolling.
    pub fn situation(&self, latest: &str, is_waiting: bool) -> Situation {
        match &self.canary {
            Some(Canary::Failed(it)) if it.replica_set == latest => Situation::Failed,
            Some(Canary::Trying(it)) if it.replica_set == latest => Situation::OnTrial,
            _ if self.active == latest && is_waiting => Situation::Promoting {
                can_abort: self.update.fallback().is_some(),
                can_pause: self.update != Update::Back,
            },
            _ => Situation::AtRest,
        }
    }

    /// The active revision, unless it has yet to take nodes from the one before.
    pub fn whole_fleet(&self, counts: &BTreeMap<String, Counts>) -> Option<&str> {
        let before = self.update.fallback().and_then(|name| counts.get(name));
        before.is_none_or(|counts| counts.current == 0).then_some(&self.active)
    }

    pub fn trial(&self) -> Option<&Trial> {
        if let Some(Canary::Trying(trial)) = &self.canary { Some(trial) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Some(Canary::Failed(failure)) = &self.canary { Some(failure) } else { None }
    }
}

impl Trial {
    pub fn new(replica_set: &str, nodes: BTreeSet<String>, now: Time) -> Self {
        Self {
            replica_set: replica_set.to_owned(),
            since: now,
            confirmed: false,
            nodes,
            ready_since: None,
            paused: None,
            resumed: false,
            restarts: None,
            checks: Checks::default(),
            gate: None,
            annotated: false,
            passed: false,
        }
    }
}
