//! Requests whose whole result goes to a condition.

use std::fmt;
use std::time::Duration;

use url::Url;

use super::{Bucket, Endpoint};
use crate::api::argo::AnalysisPhase;
use crate::base::{Datum, Time};

/// It prints as its server alone, since the rest may hold Secrets' values.
#[derive(Clone, PartialEq)]
pub struct ReadingRequest {
    pub server: Endpoint,
    pub method: Method,
    pub url: Url,
    pub body: Option<String>,
    pub timeout: Duration,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Put,
}

/// How a reply is to be read.
#[derive(Clone, PartialEq, Eq)]
pub enum Format {
    Prometheus,
    /// Each series' value, under its value of this label.
    PrometheusByLabel(&'static str),
    DatadogSeries,
    DatadogScalar,
    Web {
        json_path: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub result: Datum,
    /// What else the provider said, under upstream's key for it.
    pub note: Option<(&'static str, String)>,
    pub bucket: Option<Bucket>,
}

/// What a result is judged by, as soon as it arrives, so that no pass holds it or works on it.
#[derive(Clone, Debug, PartialEq)]
pub struct Conditions {
    pub success: Option<Condition>,
    pub failure: Option<Condition>,
    /// A web server's empty list is its answer, and with no condition so is its status.
    pub is_of_web: bool,
    pub now: Time,
}

#[derive(Clone, PartialEq)]
pub struct Condition {
    /// With Secrets' values in place.
    pub revealed: String,
    pub shown: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judged {
    pub ruling: Ruling,
    pub note: Option<(&'static str, String)>,
    /// For a point with a date: that, and the ruling on no data, in case the point is an old one.
    pub dated: Option<(Bucket, Ruling)>,
}

/// Its texts are short, and may still hold Secrets' values.
#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    pub value: String,
    pub phase: AnalysisPhase,
    pub message: String,
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown.fmt(f)
    }
}

impl From<Datum> for Reading {
    fn from(result: Datum) -> Self {
        Self { result, note: None, bucket: None }
    }
}

impl fmt::Debug for ReadingRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.method, self.server)
    }
}
