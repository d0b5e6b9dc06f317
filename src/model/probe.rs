//! Requests to the world outside the cluster, and their answers, as data.

use std::time::Duration;

use serde_json::Value;

use super::{AlertPost, Endpoint, Measurement, MetricQuery, Reading, ReadingRequest};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Webhook(WebhookCall),
    Metric(MetricQuery),
    Reading(ReadingRequest),
    Alert(AlertPost),
}

impl Probe {
    pub fn endpoint(&self) -> &Endpoint {
        match self {
            Self::Webhook(call) => &call.endpoint,
            Self::Metric(query) => &query.server,
            Self::Reading(request) => &request.server,
            Self::Alert(post) => &post.to.address,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Success, or what the caller should be told of the failure.
    Delivery(Result<(), String>),
    Metric(Measurement),
    Reading(Result<Reading, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCall {
    pub endpoint: Endpoint,
    pub payload: Value,
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
}
