//! Parts of a status that every API shares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WaitReason;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<String>,
    pub last_update_time: Option<String>,
    /// The generation of the spec that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WaitingFor {
    /// In one word, such as CanaryPods, Checks or Approval.
    pub reason: String,
    /// What it waits for, and what ends the wait.
    pub message: String,
    /// What is wrong with the pods that it waits for, if anything is. The message ends with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// When it began to wait for this reason.
    pub since: String,
    /// When the wait ends by itself, if it does.
    pub until: Option<String>,
    /// After the clock has jumped forward: how far this status' times are behind the time of day.
    #[serde(rename = "clockLagMillis", skip_serializing_if = "Option::is_none")]
    pub clock_lag_millis: Option<i64>,
}

impl WaitingFor {
    /// None for a reason that only a later version knows.
    pub fn reason(&self) -> Option<WaitReason> {
        self.reason.parse().ok()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LastCommand {
    /// The value of its annotation.
    pub given: String,
    /// Why it was not carried out, if it was not.
    pub refusal: Option<String>,
}
