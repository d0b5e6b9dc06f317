//! A metric's `provider.job`. The other providers' settings are in their own files.

use serde::Deserialize;
use serde_json::Value;

use super::Metadata;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobMetric {
    #[serde(default)]
    pub metadata: Metadata,
    pub spec: serde_json::Map<String, Value>,
}
