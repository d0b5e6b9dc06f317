use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Analysis, CanaryStatus, ServiceSpec};

/// How to release new versions of a workload.
#[derive(Clone, Debug, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "flagger.app",
    version = "v1beta1",
    kind = "Canary",
    plural = "canaries",
    category = "all",
    namespaced,
    status = "CanaryStatus",
    doc = "Releases new versions of a workload step by step, judged on metrics and webhooks.",
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Weight","type":"string","jsonPath":".status.canaryWeight"}"#,
    printcolumn = r#"{"name":"Suspended","type":"boolean","jsonPath":".spec.suspend","priority":1}"#,
    printcolumn = r#"{"name":"FailedChecks","type":"string","jsonPath":".status.failedChecks","priority":1}"#,
    printcolumn = r#"{"name":"Interval","type":"string","jsonPath":".spec.analysis.interval","priority":1}"#,
    printcolumn = r#"{"name":"Mirror","type":"boolean","jsonPath":".spec.analysis.mirror","priority":1}"#,
    printcolumn = r#"{"name":"StepWeight","type":"string","jsonPath":".spec.analysis.stepWeight","priority":1}"#,
    printcolumn = r#"{"name":"StepWeights","type":"string","jsonPath":".spec.analysis.stepWeights","priority":1}"#,
    printcolumn = r#"{"name":"MaxWeight","type":"string","jsonPath":".spec.analysis.maxWeight","priority":1}"#,
    printcolumn = r#"{"name":"LastTransitionTime","type":"string","jsonPath":".status.lastTransitionTime"}"#,
    printcolumn = r#"{"name":"WaitingFor","type":"string","jsonPath":".status.waitingFor.reason"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct CanarySpec {
    /// The router that shifts traffic. Defaults to the operator's --mesh-provider.
    pub provider: Option<String>,
    /// The Prometheus for builtin metrics. Defaults to the operator's --metrics-server.
    pub metrics_server: Option<String>,
    /// How long pods or a route may make no progress before the release fails. Defaults to 600.
    pub progress_deadline_seconds: Option<f64>,
    /// The workload to release, which also runs the canary pods.
    pub target_ref: ObjectRef,
    /// The target's autoscaler, which is copied for the primary.
    pub autoscaler_ref: Option<AutoscalerRef>,
    /// The Ingress to split, for NGINX.
    pub ingress_ref: Option<ObjectRef>,
    /// The ApisixRoute to split.
    pub route_ref: Option<ObjectRef>,
    /// The Gloo Upstream to copy.
    pub upstream_ref: Option<UpstreamRef>,
    /// The Services and routes to generate.
    pub service: Option<ServiceSpec>,
    /// Promote a new revision as soon as its pods are ready.
    #[serde(default)]
    pub skip_analysis: bool,
    /// Hand the application back to the target when the Canary is deleted. Defaults to true. With false, deleting the Canary stops the application.
    pub revert_on_deletion: Option<bool>,
    /// Freeze the release and stop all repair. It can still be aborted.
    #[serde(default)]
    pub suspend: bool,
    /// The steps of a release and how each is judged.
    pub analysis: Option<Analysis>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct UpstreamRef {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoscalerRef {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// Queries for the primary's KEDA triggers, by trigger name.
    #[serde(default)]
    pub primary_scaler_queries: BTreeMap<String, String>,
    /// Bounds for the primary's autoscaler, in place of the target's.
    pub primary_scaler_replicas: Option<ScalerReplicas>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalerReplicas {
    pub min_replicas: Option<i64>,
    pub max_replicas: Option<i64>,
}
