use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Condition, LastCommand, Opaque, WaitingFor};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryStatus {
    pub phase: String,
    /// The percentage of traffic that the canary is given.
    pub canary_weight: f64,
    pub failed_checks: f64,
    pub iterations: f64,
    pub tracked_configs: Option<BTreeMap<String, String>>,
    /// The revision that this status is about.
    pub last_applied_spec: Option<String>,
    /// The revision that was last promoted.
    pub last_promoted_spec: Option<String>,
    pub last_transition_time: Option<String>,
    pub session_affinity_cookie: Option<String>,
    pub primary_session_affinity_cookie: Option<String>,
    pub previous_session_affinity_cookie: Option<String>,
    pub conditions: Vec<Condition>,
    /// The generation of the Canary that this status is about.
    pub observed_generation: Option<i64>,
    /// The generation of the target that this status is about.
    pub observed_target_generation: Option<i64>,
    /// What the Canary is waiting for. Absent at rest.
    pub waiting_for: Option<WaitingFor>,
    /// The reply to the latest promote, abort, pause, resume or retry.
    pub last_command: Option<LastCommand>,
    /// The operator's record of the commands that it has answered.
    pub command_log: Option<Opaque>,
    /// The operator's record of the notifications that it has sent, or has yet to.
    pub notifications: Option<Opaque>,
    /// The operator's record of the last releases. Read it with `penstock history`.
    pub history: Option<Opaque>,
    /// There while the promoted revision is still being judged, as `penstock.dev/guard` asks.
    pub guard: Option<Opaque>,
    /// There while an earlier revision is live in place of the one that was last applied.
    pub undo: Option<Opaque>,
    /// The ReleasePolicies that it is under, and the policy or the ReleaseGroup that holds it.
    pub rules: Option<Opaque>,
    /// The operator's own record of the release. Not for clients to read or write.
    pub state: Option<Opaque>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Initializing,
    Initialized,
    Waiting,
    Progressing,
    WaitingTrafficIncrease,
    WaitingPromotion,
    Promoting,
    Finalising,
    Succeeded,
    Failed,
    Terminating,
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}
