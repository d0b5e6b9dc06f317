//! What a metric's `provider` may hold. The CRDs leave it open.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Metadata;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct PrometheusMetric {
    pub address: String,
    pub query: String,
    pub range_query: Option<RangeQuery>,
    pub authentication: Authentication,
    /// In seconds.
    pub timeout: Option<u32>,
    pub insecure: bool,
    pub headers: Vec<Header>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RangeQuery {
    pub start: String,
    pub end: String,
    pub step: String,
}

/// Upstream's clients write an empty object for each method that is not in use.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Authentication {
    pub basic_auth: BasicAuth,
    pub oauth2: BTreeMap<String, Value>,
    pub sigv4: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BasicAuth {
    pub username: String,
    pub password: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Header {
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DatadogMetric {
    pub api_version: String,
    pub interval: String,
    pub query: String,
    pub queries: BTreeMap<String, String>,
    pub formula: String,
    pub aggregator: String,
    pub secret_ref: DatadogSecret,
    pub request_timeout: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatadogSecret {
    pub name: String,
    /// Whether it is in the run's namespace, and not the operator's.
    pub namespaced: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct WebMetric {
    pub method: String,
    pub url: String,
    pub headers: Vec<Header>,
    pub body: String,
    pub json_body: Option<Value>,
    pub timeout_seconds: i64,
    pub json_path: String,
    pub insecure: bool,
    pub authentication: Authentication,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobMetric {
    #[serde(default)]
    pub metadata: Metadata,
    pub spec: serde_json::Map<String, Value>,
}
