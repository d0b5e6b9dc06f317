//! Queries to a metric provider, and their results.

use std::fmt;
use std::time::Duration;

use url::Url;

use super::{Endpoint, Refusal, Reply, Retry, Secret, Time};

/// The API of one kind of metrics server. It does no I/O.
pub trait MetricProvider: Sync + fmt::Debug {
    /// As manifests spell it.
    fn name(&self) -> &'static str;

    fn default_address(&self) -> Option<&'static str> {
        None
    }

    fn needs_secret(&self) -> bool {
        false
    }

    /// Adds the credentials that a Secret holds under this provider's keys.
    fn authorize(&self, server: Endpoint, secret: &Secret) -> Result<Endpoint, Refusal>;

    /// How long after the fact a measurement may still be missing.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }

    /// What to GET.
    fn url(&self, query: &MetricQuery) -> Url;

    /// Further attempts after a passing failure.
    fn retries(&self) -> u32 {
        0
    }

    fn retry(&self, reply: &Reply<'_>) -> Retry {
        reply.retry()
    }

    fn read(&self, query: &MetricQuery, reply: &Reply<'_>) -> Measurement;
}

impl PartialEq for dyn MetricProvider {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricQuery {
    pub provider: &'static dyn MetricProvider,
    pub server: Endpoint,
    pub query: String,
    pub now: Time,
    /// How far back to look, for an API that takes this apart from the query.
    pub lookback: Duration,
}

/// The value of one series, which may be NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What tells the series from the others, fit for a message.
    pub series: String,
    pub value: f64,
    pub bucket: Option<Bucket>,
}

/// The time that a point stands for, with a provider that goes on giving the last one that it has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bucket {
    pub start: Time,
    pub length: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Measurement {
    /// At least one of them is a number.
    Values(Vec<Sample>),
    /// Series match, but yield no number, as when dividing by a rate of zero.
    NotANumber,
    NoSeries,
    /// The provider refused the query, or answered something that is not numbers.
    BadQuery(String),
    Unavailable(String),
}

impl Measurement {
    pub fn of(samples: Vec<Sample>) -> Self {
        if samples.is_empty() {
            Self::NoSeries
        } else if samples.iter().all(|sample| sample.value.is_nan()) {
            Self::NotANumber
        } else {
            Self::Values(samples)
        }
    }

    pub fn scalar(value: f64) -> Self {
        Self::of(vec![Sample { series: String::new(), value, bucket: None }])
    }
}
