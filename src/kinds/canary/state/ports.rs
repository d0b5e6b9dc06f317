//! The Services' port. A route moves to another only while the Services have both.

use serde::{Deserialize, Serialize};

use crate::base::Time;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ports {
    /// The Service port that the route leads to.
    pub routed: Option<u16>,
    /// Since when every Service has had the port that is to replace `routed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_since: Option<Time>,
    /// The previous port, kept until no proxy uses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former: Option<u16>,
}
