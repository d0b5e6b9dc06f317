use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BlueGreen, CanaryStrategy, RolloutStatus};
use crate::api::Opaque;

/// A Deployment that releases by blue-green or canary steps.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "argoproj.io",
    version = "v1alpha1",
    kind = "Rollout",
    shortname = "ro",
    namespaced,
    status = "RolloutStatus",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.HPAReplicas",
        label_selector_path = ".status.selector"
    ),
    doc = "Runs pods as a Deployment does, and releases new versions by blue-green or canary steps.",
    printcolumn = r#"{"name":"Desired","type":"integer","jsonPath":".spec.replicas"}"#,
    printcolumn = r#"{"name":"Current","type":"integer","jsonPath":".status.replicas"}"#,
    printcolumn = r#"{"name":"Up-to-date","type":"integer","jsonPath":".status.updatedReplicas"}"#,
    printcolumn = r#"{"name":"Available","type":"integer","jsonPath":".status.availableReplicas"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"WaitingFor","type":"string","jsonPath":".status.waitingFor.reason"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutSpec {
    pub replicas: Option<i32>,
    /// A label selector. It can be left out with workloadRef.
    pub selector: Option<Opaque>,
    /// The pod template. It must be left out with workloadRef.
    pub template: Option<Opaque>,
    /// Take the template from another workload.
    pub workload_ref: Option<WorkloadRef>,
    pub min_ready_seconds: Option<i32>,
    pub strategy: Strategy,
    /// How many empty old ReplicaSets to keep. Defaults to 10.
    pub revision_history_limit: Option<i32>,
    /// Hold the update where it is. Scaling goes on.
    pub paused: bool,
    /// How long pods may make no progress before the Rollout is Degraded. Defaults to 600.
    pub progress_deadline_seconds: Option<i32>,
    /// Also abort the update then.
    pub progress_deadline_abort: bool,
    /// From this time on, evict every pod that is older.
    pub restart_at: Option<String>,
    pub rollback_window: Option<RollbackWindow>,
    pub analysis: Option<RunHistory>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Strategy {
    pub blue_green: Option<BlueGreen>,
    pub canary: Option<CanaryStrategy>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadRef {
    pub api_version: String,
    /// Deployment, ReplicaSet or PodTemplate.
    pub kind: String,
    pub name: String,
    /// When to scale a Deployment down: never (the default), onsuccess or progressively.
    pub scale_down: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RollbackWindow {
    /// Going back by at most this many revisions skips steps and analysis.
    pub revisions: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunHistory {
    /// Defaults to 5.
    pub successful_run_history_limit: Option<i32>,
    /// Defaults to 5.
    pub unsuccessful_run_history_limit: Option<i32>,
}

/// A count of pods, or a percentage of `replicas`.
pub type Portion = IntOrString;
