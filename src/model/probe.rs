//! Requests that run beside a pass, and their answers, as data.

use std::time::Duration;

use serde_json::Value;

use super::trouble::{Inspection, Trouble};
use super::{AlertPost, Endpoint, Measurement, MetricQuery, Reading, ReadingRequest};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Webhook(WebhookCall),
    Metric(MetricQuery),
    Reading(ReadingRequest),
    Alert(AlertPost),
    /// The only one that goes to the API server.
    Pods(Inspection),
}

impl Probe {
    /// Who is asked, without credentials.
    pub fn recipient(&self) -> String {
        match self {
            Self::Webhook(call) => call.endpoint.to_string(),
            Self::Metric(query) => query.server.to_string(),
            Self::Reading(request) => request.server.to_string(),
            Self::Alert(post) => post.to.address.to_string(),
            Self::Pods(_) => "the API server".to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Success, or what the caller should be told of the failure.
    Delivery(Result<(), String>),
    Metric(Measurement),
    Reading(Result<Reading, String>),
    Pods(Result<Option<Trouble>, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCall {
    pub endpoint: Endpoint,
    pub payload: Value,
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
}
