use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AnalysisRunStatus {
    #[schemars(with = "String")]
    pub phase: AnalysisPhase,
    pub message: Option<String>,
    pub metric_results: Vec<MetricResult>,
    pub started_at: Option<String>,
    pub completed_at: Option<String>,
    pub run_summary: Tally,
    pub dry_run_summary: Tally,
}

/// Of a run, a metric or a measurement. Verdicts are in order from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AnalysisPhase {
    Successful,
    Running,
    Inconclusive,
    Error,
    Failed,
    /// Upstream's clients create runs with an empty phase.
    #[default]
    #[serde(other)]
    Pending,
}

impl AnalysisPhase {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }

    /// Whether it ends the Rollout's update.
    pub fn aborts(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tally {
    #[serde(skip_serializing_if = "is_zero")]
    pub count: i32,
    #[serde(skip_serializing_if = "is_zero")]
    pub successful: i32,
    #[serde(skip_serializing_if = "is_zero")]
    pub failed: i32,
    #[serde(skip_serializing_if = "is_zero")]
    pub inconclusive: i32,
    #[serde(skip_serializing_if = "is_zero")]
    pub error: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MetricResult {
    pub name: String,
    #[schemars(with = "String")]
    pub phase: AnalysisPhase,
    pub message: Option<String>,
    /// The newest ones, oldest first.
    pub measurements: Vec<Measurement>,
    /// Its count leaves errors out.
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip_serializing_if = "is_zero")]
    pub consecutive_error: i32,
    #[serde(skip_serializing_if = "is_zero")]
    pub consecutive_success: i32,
    pub dry_run: Option<bool>,
    pub metadata: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Measurement {
    #[schemars(with = "String")]
    pub phase: AnalysisPhase,
    pub message: Option<String>,
    pub started_at: Option<String>,
    pub finished_at: Option<String>,
    pub value: Option<String>,
    pub metadata: Option<BTreeMap<String, String>>,
    /// When an unfinished one is taken up again.
    pub resume_at: Option<String>,
}

fn is_zero(count: &i32) -> bool {
    *count == 0
}
