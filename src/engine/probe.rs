//! Requests that run beside a pass, and their answers, as data.

use std::time::Duration;

use serde_json::Value;

use crate::base::budget;
use crate::http::{
    Conditions, Delivery, Endpoint, Exchange, Judged, Measurement, MetricQuery, Post, Reading,
    ReadingRequest,
};
use crate::object::pod_problem::{Inspection, PodProblem};
use crate::object::restarts::{Census, Tally};

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Webhook(WebhookCall),
    Metric(MetricQuery),
    Reading(ReadingRequest),
    Judged(ReadingRequest, Conditions),
    Post(Post),
    /// A question to whoever carries out a route, such as a cloud's API.
    Route(Box<Exchange<Result<RouteReport, String>>>),
    /// A look at pods that are not ready. Only this and the next go to the API server.
    Pods(Inspection),
    /// A list or a watch of a release's pods. A watch may never answer.
    Restarts(Box<Census>),
}

impl Probe {
    /// Whether it sets something off, as opposed to only looking.
    pub fn has_effect(&self) -> bool {
        matches!(self, Self::Webhook(_) | Self::Post(_))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Success, or what the caller should be told of the failure.
    Delivery(Result<(), String>),
    Posted(Delivery),
    Route(Result<RouteReport, String>),
    Metric(Measurement),
    Reading(Result<Reading, String>),
    Judged(Result<Judged, String>),
    Pods(Result<Option<PodProblem>, String>),
    Restarts(Result<Tally, String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCall {
    pub endpoint: Endpoint,
    pub payload: Value,
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
}

/// How a route stands outside the cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RouteReport {
    /// What has yet to happen, to follow the words "Waiting for".
    pub lack: Option<String>,
    /// What was found, for the status.
    pub found: Value,
}

impl WebhookCall {
    /// In bytes, for all the calls that tell of one object's events and are on their way.
    pub const ROOM_FOR_EVENTS: usize = 8 << 20;

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        self.endpoint.size() + budget::size(&self.payload)
    }
}
