use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DryRun, MeasurementRetention, Metadata, Portion, TemplateRef};
use crate::api::Opaque;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BlueGreen {
    /// The Service that serves users.
    pub active_service: String,
    /// A Service that selects the new version before that.
    pub preview_service: Option<String>,
    /// The new version's size until it is approved.
    pub preview_replica_count: Option<i32>,
    /// If false, wait for a promote. Defaults to true.
    pub auto_promotion_enabled: Option<bool>,
    pub auto_promotion_seconds: Option<i32>,
    /// Bounds restarts only. Defaults to 25%.
    pub max_unavailable: Option<Portion>,
    pub pre_promotion_analysis: Option<RolloutAnalysis>,
    pub post_promotion_analysis: Option<RolloutAnalysis>,
    pub preview_metadata: Option<Metadata>,
    pub active_metadata: Option<Metadata>,
    #[serde(flatten)]
    pub common: StrategyCommon,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StrategyCommon {
    /// How long old pods are kept. Defaults to 30.
    pub scale_down_delay_seconds: Option<i32>,
    /// How many old ReplicaSets may be in that delay.
    pub scale_down_delay_revision_limit: Option<i32>,
    /// How long aborted pods are kept. Defaults to 30, and 0 means for ever.
    pub abort_scale_down_delay_seconds: Option<i32>,
    /// Keep new pods off the nodes of stable ones.
    pub anti_affinity: Option<AntiAffinity>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AntiAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Opaque>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Preference>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preference {
    pub weight: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryStrategy {
    /// Without any, an update is a plain rolling update.
    pub steps: Vec<CanaryStep>,
    pub canary_service: Option<String>,
    pub stable_service: Option<String>,
    /// Two Services that take turns as the stable one, so that no selector in use changes.
    pub ping_pong: Option<PingPong>,
    /// The routers that shift traffic. Without any, weights are met by pod counts.
    pub traffic_routing: Option<Opaque>,
    /// Defaults to 25%.
    pub max_surge: Option<Portion>,
    /// Defaults to 25%.
    pub max_unavailable: Option<Portion>,
    /// Runs in the background of the steps.
    pub analysis: Option<BackgroundAnalysis>,
    /// Shrink the stable version as it loses traffic.
    pub dynamic_stable_scale: bool,
    pub min_pods_per_replica_set: Option<i32>,
    /// Go on before all of a step's pods are available.
    pub replica_progress_threshold: Option<ProgressThreshold>,
    pub canary_metadata: Option<Metadata>,
    pub stable_metadata: Option<Metadata>,
    #[serde(flatten)]
    pub common: StrategyCommon,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PingPong {
    pub ping_service: String,
    pub pong_service: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgressThreshold {
    /// Percent or Pods.
    #[serde(rename = "type")]
    pub kind: String,
    pub value: i32,
}

/// Exactly one of its fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryStep {
    pub set_weight: Option<i32>,
    pub pause: Option<Pause>,
    pub analysis: Option<RolloutAnalysis>,
    pub experiment: Option<ExperimentStep>,
    pub set_canary_scale: Option<CanaryScale>,
    pub set_header_route: Option<Opaque>,
    pub set_mirror_route: Option<Opaque>,
    pub plugin: Option<PluginStep>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// Seconds, or a duration such as 5m. Without it, wait for a promote.
    pub duration: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CanaryScale {
    pub replicas: Option<i32>,
    pub weight: Option<i32>,
    pub match_traffic_weight: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PluginStep {
    /// penstock/gate waits for a webhook to approve.
    pub name: String,
    pub config: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutAnalysis {
    pub templates: Vec<TemplateRef>,
    pub args: Vec<RunArgument>,
    pub dry_run: Vec<DryRun>,
    pub measurement_retention: Vec<MeasurementRetention>,
    pub analysis_run_metadata: Option<Metadata>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BackgroundAnalysis {
    #[serde(flatten)]
    pub analysis: RolloutAnalysis,
    /// The index of the step at which it starts.
    pub starting_step: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunArgument {
    pub name: String,
    pub value: Option<String>,
    pub value_from: Option<RunArgumentSource>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunArgumentSource {
    /// Stable or Latest.
    pub pod_template_hash_value: Option<String>,
    pub field_ref: Option<RolloutField>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutField {
    /// A field of the Rollout, such as metadata.labels['env'].
    pub field_path: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentStep {
    pub templates: Vec<ExperimentStepTemplate>,
    pub duration: Option<String>,
    pub analyses: Vec<ExperimentStepAnalysis>,
    pub dry_run: Vec<DryRun>,
    pub analysis_run_metadata: Option<Metadata>,
    pub scale_down_delay_seconds: Option<i32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentStepTemplate {
    pub name: String,
    /// stable or canary.
    pub spec_ref: String,
    pub replicas: Option<i32>,
    /// Its share of the traffic, which needs a router.
    pub weight: Option<i32>,
    pub metadata: Option<Metadata>,
    pub selector: Option<Opaque>,
    pub service: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentStepAnalysis {
    pub name: String,
    #[serde(flatten)]
    pub template: TemplateRef,
    pub args: Vec<RunArgument>,
    pub required_for_completion: bool,
}
