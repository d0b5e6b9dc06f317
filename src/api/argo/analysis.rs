use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnalysisRunStatus, DryRun, MeasurementRetention, TemplateRef};
use crate::api::Opaque;

#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "argoproj.io",
    version = "v1alpha1",
    kind = "AnalysisTemplate",
    shortname = "at",
    namespaced,
    doc = "Metrics that Rollouts and Experiments of its namespace can be judged by.",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct AnalysisTemplateSpec {
    pub metrics: Vec<Metric>,
    pub args: Vec<Argument>,
    pub dry_run: Vec<DryRun>,
    pub measurement_retention: Vec<MeasurementRetention>,
    /// Other templates to merge in.
    pub templates: Vec<TemplateRef>,
}

#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "argoproj.io",
    version = "v1alpha1",
    kind = "ClusterAnalysisTemplate",
    shortname = "cat",
    doc = "Metrics that Rollouts and Experiments of any namespace can be judged by.",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct ClusterAnalysisTemplateSpec {
    #[serde(flatten)]
    pub template: AnalysisTemplateSpec,
}

#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "argoproj.io",
    version = "v1alpha1",
    kind = "AnalysisRun",
    shortname = "ar",
    namespaced,
    status = "AnalysisRunStatus",
    doc = "Measures metrics until it has a verdict.",
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct AnalysisRunSpec {
    pub metrics: Vec<Metric>,
    pub args: Vec<Argument>,
    /// Stop now, with the verdict so far.
    pub terminate: bool,
    pub dry_run: Vec<DryRun>,
    pub measurement_retention: Vec<MeasurementRetention>,
    pub ttl_strategy: Option<TtlStrategy>,
}

/// Any text in it may hold {{args.name}}.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Metric {
    pub name: String,
    pub interval: Option<String>,
    pub initial_delay: Option<String>,
    /// Defaults to 1, or with an interval to no end.
    pub count: Option<IntOrString>,
    pub success_condition: Option<String>,
    pub failure_condition: Option<String>,
    /// How many measurements may fail. Defaults to 0, and -1 allows any number.
    pub failure_limit: Option<IntOrString>,
    /// Defaults to 0.
    pub inconclusive_limit: Option<IntOrString>,
    /// Defaults to 4.
    pub consecutive_error_limit: Option<IntOrString>,
    /// Succeed after this many good measurements in a row.
    pub consecutive_success_limit: Option<IntOrString>,
    /// One of prometheus, datadog, web, job, and the plugin penstock/compare.
    pub provider: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Argument {
    pub name: String,
    pub value: Option<String>,
    pub value_from: Option<ArgumentSource>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ArgumentSource {
    pub secret_key_ref: Option<SecretKey>,
    /// Has meaning only among a Rollout's arguments.
    pub field_ref: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecretKey {
    pub name: String,
    pub key: String,
}

/// When to delete a finished run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TtlStrategy {
    /// For any verdict that the other two do not cover.
    pub seconds_after_completion: Option<i32>,
    pub seconds_after_failure: Option<i32>,
    pub seconds_after_success: Option<i32>,
}
