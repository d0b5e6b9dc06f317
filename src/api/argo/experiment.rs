use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnalysisPhase, Argument, DryRun, MeasurementRetention, Metadata, TemplateRef};
use crate::api::{Condition, Opaque, WaitingFor};

#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "argoproj.io",
    version = "v1alpha1",
    kind = "Experiment",
    shortname = "exp",
    namespaced,
    status = "ExperimentStatus",
    doc = "Runs some versions of an application side by side for a while, and judges them.",
    printcolumn = r#"{"name":"Status","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"WaitingFor","type":"string","jsonPath":".status.waitingFor.reason"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentSpec {
    /// Each becomes a ReplicaSet.
    pub templates: Vec<ExperimentTemplate>,
    /// How long to run once all pods are available. Without it, until something else ends it.
    pub duration: Option<String>,
    /// How long a template's pods may make no progress. Defaults to 600.
    pub progress_deadline_seconds: Option<i32>,
    /// Stop now, with the verdict so far.
    pub terminate: bool,
    /// These start once all pods are available.
    pub analyses: Vec<ExperimentAnalysis>,
    /// How long pods are kept after the end. Defaults to 30.
    pub scale_down_delay_seconds: Option<i32>,
    pub dry_run: Vec<DryRun>,
    pub measurement_retention: Vec<MeasurementRetention>,
    pub analysis_run_metadata: Metadata,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentTemplate {
    pub name: String,
    /// Defaults to 1.
    pub replicas: Option<i32>,
    pub min_ready_seconds: Option<i32>,
    /// A label selector.
    pub selector: Option<Opaque>,
    /// The pod template.
    pub template: Option<Opaque>,
    /// Give these pods a Service of their own.
    pub service: Option<TemplateService>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateService {
    /// Defaults to the name of the ReplicaSet.
    pub name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentAnalysis {
    pub name: String,
    #[serde(flatten)]
    pub template: TemplateRef,
    pub args: Vec<Argument>,
    /// The Experiment ends when all such analyses have passed, whatever its duration.
    pub required_for_completion: bool,
}

/// Clients ask for a retry by removing it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentStatus {
    #[schemars(with = "Option<String>")]
    pub phase: Option<AnalysisPhase>,
    pub message: Option<String>,
    pub template_statuses: Vec<TemplateStatus>,
    /// When all pods were first available. The duration counts from here.
    pub available_at: Option<String>,
    pub conditions: Vec<Condition>,
    pub analysis_runs: Vec<ExperimentRun>,
    /// When the pods and Services of a finished Experiment go. Absent once they have.
    pub scale_down_at: Option<String>,
    /// What the Experiment is waiting for. Absent at rest.
    pub waiting_for: Option<WaitingFor>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TemplateStatus {
    pub name: String,
    pub replicas: i64,
    pub updated_replicas: i64,
    pub ready_replicas: i64,
    pub available_replicas: i64,
    /// Written by upstream's controller only.
    pub collision_count: Option<i32>,
    #[schemars(with = "String")]
    pub status: TemplatePhase,
    pub message: Option<String>,
    /// The progress deadline counts from here.
    pub last_transition_time: Option<String>,
    pub service_name: Option<String>,
    pub pod_template_hash: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TemplatePhase {
    Running,
    Successful,
    Failed,
    /// Written by upstream's controller only.
    Error,
    #[default]
    #[serde(other)]
    Progressing,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ExperimentRun {
    /// That of the analysis in the spec.
    pub name: String,
    /// Empty if the Experiment ended before the run began.
    pub analysis_run: String,
    #[schemars(with = "String")]
    pub phase: AnalysisPhase,
    pub message: Option<String>,
}
