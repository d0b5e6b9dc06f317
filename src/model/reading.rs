//! Requests whose whole result goes to a condition.

use std::fmt;
use std::time::Duration;

use url::Url;

use super::{Bucket, Datum, Endpoint};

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
