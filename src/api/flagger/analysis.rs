use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Analysis {
    /// The time between checks, at least 1s. Defaults to 1m.
    pub interval: Option<String>,
    /// The number of checks of a blue/green or A/B release.
    pub iterations: Option<f64>,
    /// The number of failed checks that rolls a release back. Defaults to 1.
    pub threshold: Option<f64>,
    /// The canary's percentage at which stepping ends. Defaults to 100.
    pub max_weight: Option<f64>,
    /// The percentage that each step adds.
    pub step_weight: Option<f64>,
    /// The canary's percentage at each step, rising.
    pub step_weights: Vec<f64>,
    /// The percentage handed back to the primary at each step of a promotion. Defaults to all.
    pub step_weight_promotion: Option<f64>,
    /// Send the canary copies of requests before it answers any.
    pub mirror: bool,
    /// The percentage of requests to copy. Defaults to 100.
    pub mirror_weight: Option<f64>,
    /// The percentage of primary pods that must be ready. Defaults to 100.
    pub primary_ready_threshold: Option<f64>,
    /// The percentage of canary pods that must be ready. Defaults to 100.
    pub canary_ready_threshold: Option<f64>,
    /// Only requests that meet one of these reach the canary.
    #[serde(rename = "match")]
    pub matches: Vec<RequestMatch>,
    pub metrics: Vec<Metric>,
    pub alerts: Vec<Alert>,
    pub webhooks: Vec<Webhook>,
    pub session_affinity: Option<SessionAffinity>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RequestMatch {
    pub headers: BTreeMap<String, StringMatch>,
    pub query_params: BTreeMap<String, StringMatch>,
    pub source_labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StringMatch {
    pub exact: Option<String>,
    pub prefix: Option<String>,
    pub suffix: Option<String>,
    pub regex: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metric {
    /// request-success-rate (percent), request-duration (milliseconds), or a name of your own.
    pub name: String,
    /// The window to measure. Defaults to 1m.
    pub interval: Option<String>,
    /// The floor for request-success-rate, and the ceiling for any other. Prefer thresholdRange.
    pub threshold: Option<f64>,
    pub threshold_range: Option<ThresholdRange>,
    /// A Prometheus query. Prefer templateRef.
    pub query: Option<String>,
    /// The MetricTemplate that holds the query.
    pub template_ref: Option<CrossNamespaceRef>,
    /// Values for the query, which names them as variables.NAME.
    #[serde(default)]
    pub template_variables: BTreeMap<String, String>,
    /// What a query that finds no data counts as: fail (the default) or pass.
    pub on_no_data: Option<String>,
    /// Judge the canary against the primary, and not by the limit alone.
    pub compare: Option<Compare>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Compare {
    /// The canary's counters, in place of the router's.
    pub canary: Option<Counters>,
    /// The primary's counters, likewise.
    pub primary: Option<Counters>,
    /// How many times the primary's error rate the canary may have. Defaults to 1.5.
    pub tolerance: Option<f64>,
    /// The requests that each side needs for a check to pass. Defaults to 100.
    pub min_requests: Option<f64>,
    /// How often the counters are scraped. Defaults to 15s.
    pub scrape_interval: Option<String>,
    /// How long a sample may take to become readable. Defaults to 2s, or a shorter scrapeInterval.
    pub lag: Option<String>,
    /// How long an outage or too little traffic may hold the release.
    pub deadline: Option<String>,
    /// Makes each step last until the evidence rules this regression out, or shows the canary worse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_out: Option<RuleOut>,
}

/// A regression, which reaches both percent and factor, and the bounds of a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RuleOut {
    /// The percentage of bad requests that the regression reaches, such as 0.5. Required.
    pub percent: Option<f64>,
    /// How many times the primary's rate of bad requests it reaches. Defaults to 5.
    pub factor: Option<f64>,
    /// The least that a step lasts. By default the first check with enough evidence ends it.
    pub shortest: Option<String>,
    /// The most that a step waits for evidence. Defaults to 2h.
    pub longest: Option<String>,
    /// What an undecided step does then: stop, which is the default and rolls back, or advance.
    pub on_longest: Option<String>,
}

/// Prometheus selectors of counters. Give either errors or successes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counters {
    /// Selects the counter of all requests.
    pub requests: String,
    /// Selects the counter of those that failed.
    pub errors: String,
    /// Selects the counter of those that did not fail.
    pub successes: String,
}

/// Inclusive bounds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ThresholdRange {
    /// The least value that passes.
    pub min: Option<f64>,
    /// The greatest value that passes.
    pub max: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CrossNamespaceRef {
    /// Of the object.
    pub name: String,
    /// Defaults to that of the object that refers to it.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Alert {
    pub name: String,
    /// The least severity to send: info, warn or error. Defaults to info.
    pub severity: Option<String>,
    pub provider_ref: CrossNamespaceRef,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// Shown in events and in the status.
    pub name: String,
    /// confirm-rollout, pre-rollout, rollout (the default), confirm-traffic-increase,
    /// confirm-promotion, post-rollout, rollback or event.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Send no alert while this gate is closed.
    #[serde(default)]
    pub mute_alert: bool,
    /// It gets a POST, and any 2xx reply is a yes.
    pub url: String,
    /// For each attempt. Defaults to 10s.
    pub timeout: Option<String>,
    /// Further attempts after a transport error, a 429 or a 5xx. Defaults to 0.
    pub retries: Option<f64>,
    /// Do not verify the server's certificate.
    #[serde(default, rename = "disableTLS")]
    pub disable_tls: bool,
    /// Sent along in the payload.
    #[serde(default)]
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionAffinity {
    pub cookie_name: String,
    pub primary_cookie_name: Option<String>,
    pub domain: Option<String>,
    pub http_only: Option<bool>,
    /// In seconds. Defaults to 86400.
    pub max_age: Option<f64>,
    pub partitioned: Option<bool>,
    pub path: Option<String>,
    pub same_site: Option<String>,
    pub secure: Option<bool>,
}
