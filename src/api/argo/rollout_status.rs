use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Condition, LastCommand, Opaque, WaitingFor};

/// Clients send commands by patching abort, promoteFull, pauseConditions and currentStepIndex.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStatus {
    pub phase: Option<String>,
    pub message: Option<String>,
    pub conditions: Vec<Condition>,
    /// A decimal string, as upstream's clients expect, unless the operator is told otherwise.
    pub observed_generation: Option<IntOrString>,
    pub workload_observed_generation: Option<String>,
    pub current_pod_hash: Option<String>,
    pub current_step_hash: Option<String>,
    pub current_step_index: Option<i32>,
    #[serde(rename = "stableRS")]
    pub stable_rs: Option<String>,
    pub collision_count: Option<i32>,
    pub replicas: Option<i32>,
    pub updated_replicas: Option<i32>,
    pub ready_replicas: Option<i32>,
    pub available_replicas: Option<i32>,
    #[serde(rename = "HPAReplicas")]
    pub hpa_replicas: Option<i32>,
    pub selector: Option<String>,
    pub abort: Option<bool>,
    pub aborted_at: Option<String>,
    pub promote_full: Option<bool>,
    pub controller_pause: Option<bool>,
    pub pause_conditions: Option<Vec<PauseCondition>>,
    pub restarted_at: Option<String>,
    pub blue_green: BlueGreenStatus,
    pub canary: CanaryProgress,
    /// What the Rollout is waiting for. Absent at rest.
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
    /// The operator's own record of the update. Not for clients to read or write.
    pub state: Option<Opaque>,
    /// These two are written by upstream's controller only.
    pub alb: Option<Opaque>,
    pub albs: Option<Vec<Opaque>>,
    /// How long the latest attempt at an update took, and how it ended.
    pub duration: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PauseCondition {
    pub reason: String,
    pub start_time: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BlueGreenStatus {
    pub active_selector: Option<String>,
    pub preview_selector: Option<String>,
    pub scale_up_preview_check_point: Option<bool>,
    pub pre_promotion_analysis_run_status: Option<RunSummary>,
    pub post_promotion_analysis_run_status: Option<RunSummary>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryProgress {
    pub current_step_analysis_run_status: Option<RunSummary>,
    pub current_background_analysis_run_status: Option<RunSummary>,
    pub current_experiment: Option<String>,
    pub weights: Option<Opaque>,
    pub stable_ping_pong: Option<String>,
    pub step_plugin_statuses: Option<Vec<Opaque>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunSummary {
    pub name: String,
    pub status: String,
    pub message: Option<String>,
}
