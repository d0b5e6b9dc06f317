use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LabelSelector;
use crate::api::{Condition, LastCommand, Opaque, WaitingFor};

/// The members, and their order.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "ReleaseGroup",
    shortname = "rg",
    namespaced,
    status = "GroupStatus",
    doc = "Has the releases of a namespace go out in order, and back together.",
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Wave","type":"string","jsonPath":".status.wave"}"#,
    printcolumn = r#"{"name":"Waiting for","type":"string","jsonPath":".status.waitingFor.message","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupSpec {
    /// A wave's releases start once those of the waves before it are promoted.
    pub waves: Vec<WaveSpec>,
    /// What a failure takes back: the releases that are Underway, which is the default, or All of the round.
    pub rollback: Option<String>,
    /// How long a change waits for the rest of its sync to arrive. The default is 30s.
    pub settle_time: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaveSpec {
    /// What messages call it. The default is its number.
    pub name: Option<String>,
    /// Its Canaries, Rollouts and ExtendedDaemonSets, by their labels.
    pub selector: Option<LabelSelector>,
    /// Whether none is promoted until all are ready to be.
    pub lockstep: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GroupStatus {
    /// Idle, Progressing, Paused, RollingBack, Failed or Succeeded.
    pub phase: String,
    /// Why it has failed, if it has.
    pub message: Option<String>,
    /// The latest round, such as round-3, which a command names.
    pub round: String,
    /// The first wave that has a release under way.
    pub wave: Option<String>,
    /// The releases that it selects, in order.
    pub members: Vec<MemberStatus>,
    /// Ready, Reconciling and Stalled, and Complete while a wave or a member is missing.
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,
    /// What it waits for, if anything.
    pub waiting_for: Option<WaitingFor>,
    /// The reply to the latest command.
    pub last_command: Option<LastCommand>,
    /// The operator's record of the commands that it has answered.
    pub command_log: Option<Opaque>,
    /// The operator's own record of the round. Not for clients to read or write.
    pub state: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MemberStatus {
    /// Canary, Rollout or ExtendedDaemonSet.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// The name of its wave.
    pub wave: String,
    /// Idle, Waiting, Releasing, Promoted, Failed, RolledBack, Refused, Ambiguous or Deleted.
    pub state: String,
    /// The number in its history of the release that is under way.
    pub release: Option<u32>,
    /// The revision of that release.
    pub revision: Option<String>,
    /// How far that release may go: it may Start, or go on to its Promotion.
    pub cleared: Option<Clearance>,
    /// What keeps it from going further.
    pub waits_for: Option<String>,
    /// When that ends by itself, if it does.
    pub until: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub enum Clearance {
    Start,
    Promotion,
}
