use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::flagger::{Metric, Webhook};
use crate::api::{Condition, LastCommand, Opaque, WaitingFor};

/// One pod on each node, updated by way of a canary.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "datadoghq.com",
    version = "v1alpha1",
    kind = "ExtendedDaemonSet",
    shortname = "eds",
    namespaced,
    status = "DaemonSetStatus",
    doc = "Runs one pod on each node, and tries a new version on a few nodes first.",
    printcolumn = r#"{"name":"desired","type":"integer","jsonPath":".status.desired"}"#,
    printcolumn = r#"{"name":"current","type":"integer","jsonPath":".status.current"}"#,
    printcolumn = r#"{"name":"ready","type":"integer","jsonPath":".status.ready"}"#,
    printcolumn = r#"{"name":"up-to-date","type":"integer","jsonPath":".status.upToDate"}"#,
    printcolumn = r#"{"name":"available","type":"integer","jsonPath":".status.available"}"#,
    printcolumn = r#"{"name":"ignored unresponsive nodes","type":"integer","jsonPath":".status.ignoredUnresponsiveNodes"}"#,
    printcolumn = r#"{"name":"status","type":"string","jsonPath":".status.state"}"#,
    printcolumn = r#"{"name":"reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"active rs","type":"string","jsonPath":".status.activeReplicaSet"}"#,
    printcolumn = r#"{"name":"canary rs","type":"string","jsonPath":".status.canary.replicaSet"}"#,
    printcolumn = r#"{"name":"age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(default)]
pub struct DaemonSetSpec {
    /// A label selector for nodes, not for pods.
    pub selector: Option<Opaque>,
    pub template: Option<Opaque>,
    pub strategy: Strategy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Strategy {
    pub rolling_update: RollingUpdate,
    pub canary: Option<NodeCanary>,
    /// The window in which creations and deletions are capped. Defaults to 10s.
    pub reconcile_frequency: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RollingUpdate {
    /// Defaults to 1.
    pub max_unavailable: Option<IntOrString>,
    /// How many stuck nodes do not count against that. Defaults to 0.
    pub max_pod_scheduler_failure: Option<IntOrString>,
    /// Defaults to 250.
    pub max_parallel_pod_creation: Option<i32>,
    /// Defaults to 1m.
    pub slow_start_interval_duration: Option<String>,
    /// How many more pods may be created at once after each such interval. Defaults to 1.
    pub slow_start_additive_increase: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeCanary {
    /// Defaults to 1.
    pub replicas: Option<IntOrString>,
    /// auto (the default) or manual.
    pub validation_mode: Option<String>,
    /// Defaults to 10m.
    pub duration: Option<String>,
    /// Defaults to 5m.
    pub no_restarts_duration: Option<String>,
    pub node_selector: Option<Opaque>,
    /// Spread the canary over the values of these node labels.
    pub node_anti_affinity_keys: Vec<String>,
    pub auto_pause: AutoPause,
    pub auto_fail: AutoFail,
    /// Metrics and webhooks, as on a Canary.
    pub analysis: Option<NodeAnalysis>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AutoPause {
    pub enabled: Option<bool>,
    /// Defaults to 2.
    pub max_restarts: Option<i32>,
    pub max_slow_start_duration: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AutoFail {
    pub enabled: Option<bool>,
    /// Defaults to 5.
    pub max_restarts: Option<i32>,
    pub max_restarts_duration: Option<String>,
    pub canary_timeout: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeAnalysis {
    /// The time between checks. Defaults to 1m.
    pub interval: Option<String>,
    /// The number of failed checks that fails the canary. Defaults to 1.
    pub threshold: Option<i32>,
    /// As a Canary's, each with a query, a templateRef or a comparison.
    pub metrics: Vec<Metric>,
    /// Of the types confirm-rollout, rollout and confirm-promotion.
    pub webhooks: Vec<Webhook>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Counts {
    pub desired: i32,
    pub current: i32,
    pub ready: i32,
    pub available: i32,
    pub ignored_unresponsive_nodes: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DaemonSetStatus {
    #[serde(flatten)]
    pub counts: Counts,
    pub up_to_date: i32,
    pub active_replica_set: String,
    pub state: Option<String>,
    pub reason: Option<String>,
    pub canary: Option<CanaryNodes>,
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,
    /// What it is waiting for. Absent at rest.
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
    pub record: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryNodes {
    pub replica_set: String,
    pub nodes: Vec<String>,
}
