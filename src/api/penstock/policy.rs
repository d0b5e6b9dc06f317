use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LabelSelector;
use crate::api::Condition;

/// The rules, and the releases that they are for.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "ReleasePolicy",
    plural = "releasepolicies",
    status = "PolicyStatus",
    doc = "Says when releases may go forward, and who has to approve them.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Approval","type":"string","jsonPath":".spec.approval.before"}"#,
    printcolumn = r#"{"name":"Freeze","type":"string","jsonPath":".spec.freeze.reason"}"#,
    printcolumn = r#"{"name":"Until","type":"string","jsonPath":".spec.freeze.until"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct PolicySpec {
    /// The Canaries, Rollouts and ExtendedDaemonSets, by their labels. Without it, all.
    pub selector: Option<LabelSelector>,
    /// Their namespaces, by the labels of those. Without it, all.
    pub namespace_selector: Option<LabelSelector>,
    /// A release starts or takes more traffic only within one of these. Without any, at all times.
    pub windows: Vec<WindowSpec>,
    /// While it lasts, no release starts or takes more traffic.
    pub freeze: Option<FreezeSpec>,
    /// Each revision needs a ReleaseApproval.
    pub approval: Option<ApprovalRule>,
    /// What the releases get without asking.
    pub defaults: Option<Defaults>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WindowSpec {
    /// The days on which it opens, such as Mon, Saturday or Mon-Thu. Without any, every day.
    pub days: Vec<String>,
    /// When it opens, such as 09:00. The default is 00:00.
    pub start: Option<String>,
    /// When it closes, such as 16:30. One before the start is on the next day. The default is 24:00.
    pub end: Option<String>,
    /// A name from the IANA database, such as Europe/Berlin or UTC.
    pub time_zone: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FreezeSpec {
    /// Shown on each release that it holds.
    pub reason: String,
    /// When it begins, such as 2027-12-20T18:00:00+01:00. Without it, at once.
    pub from: Option<String>,
    /// When it ends, likewise. Without it, when it is removed.
    pub until: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ApprovalRule {
    /// Traffic, for the first pod and request, or Promotion, for the last step.
    pub before: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Defaults {
    /// How long a promotion is guarded, such as 15m, unless the release names another time.
    pub guard: Option<String>,
    /// Who is told, besides the release's own subscribers.
    pub subscriptions: Vec<Subscription>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Subscription {
    /// Names of triggers, such as on-rollout-aborted. Without any, the default ones.
    pub trigger: Vec<String>,
    /// Where the messages go.
    pub destinations: Vec<Destination>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Destination {
    /// A service of the notification settings, such as slack.
    pub service: String,
    /// Its channels or addresses.
    pub recipients: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PolicyStatus {
    /// Ready, or else Stalled with the mistake in the spec.
    pub conditions: Vec<Condition>,
    /// The generation of the spec that the conditions are about.
    pub observed_generation: Option<i64>,
}
