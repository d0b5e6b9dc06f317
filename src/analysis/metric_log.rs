//! A metric's latest measurements, as a status stores them and an overview shows them.

use serde::{Deserialize, Serialize};

use crate::base::Time;

/// How many measurements of a metric are kept and shown.
pub const MOST_POINTS: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MetricLog {
    pub name: String,
    pub query: String,
    pub limit: String,
    /// Oldest first.
    pub recent: Vec<Point>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    pub at: Time,
    pub value: String,
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    Passed,
    Held,
    Failed,
}
