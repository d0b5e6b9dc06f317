//! Requests that run beside a pass, and their answers, as data.

use std::time::Duration;

use serde_json::Value;

use crate::base::budget;
use crate::http::{
    AlertPost, Conditions, Endpoint, Judged, Measurement, MetricQuery, Reading, ReadingRequest,
};
use crate::object::pod_problem::{Inspection, PodProblem};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Webhook(WebhookCall),
    Metric(MetricQuery),
    Reading(ReadingRequest),
    Judged(ReadingRequest, Conditions),
    Alert(AlertPost),
    /// A look at pods: the only probe that goes to the API server.
    Pods(Inspection),
}

impl Probe {
    /// In bytes, for all the notices of one object that are on their way.
    pub const ROOM_FOR_NOTICES: usize = 8 << 20;

    /// About how many bytes a notice takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Webhook(call) => call.endpoint.size() + budget::size(&call.payload),
            Self::Alert(post) => {
                post.to.address.size() + post.alert.body().map(str::len).sum::<usize>()
            }
            _ => 0,
        }
    }

    /// Who is asked, without credentials.
    pub fn recipient(&self) -> String {
        match self {
            Self::Webhook(call) => call.endpoint.to_string(),
            Self::Metric(query) => query.server.to_string(),
            Self::Reading(it) | Self::Judged(it, _) => it.request.server.to_string(),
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
    Judged(Result<Judged, String>),
    Pods(Result<Option<PodProblem>, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCall {
    pub endpoint: Endpoint,
    pub payload: Value,
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
}
