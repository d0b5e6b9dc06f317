//! Requests to the world outside the cluster, and their answers, as data.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Webhook(WebhookCall),
    Metric(MetricQuery),
}

impl Probe {
    pub fn endpoint(&self) -> &Endpoint {
        match self {
            Self::Webhook(call) => &call.endpoint,
            Self::Metric(query) => &query.server,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Success, or what the caller should be told of the failure.
    Delivery(Result<(), String>),
    Metric(Measurement),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookCall {
    pub endpoint: Endpoint,
    pub payload: Value,
    /// For each attempt.
    pub timeout: Duration,
    pub retries: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MetricQuery {
    pub server: Endpoint,
    pub query: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Measurement {
    Value(f64),
    /// Series match, but yield no number, as when dividing by a rate of zero.
    NotANumber,
    NoSeries,
    /// The provider refused the query, or answered something that is not one number.
    BadQuery(String),
    Unavailable(String),
}

/// An HTTP address. It prints without its credentials, path and query, where tokens live.
#[derive(Clone, PartialEq, Eq)]
pub struct Endpoint {
    url: url::Url,
    pub verify_tls: bool,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, String> {
        match url::Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Ok(Self { url, verify_tls: true })
            }
            Ok(_) => Err("it does not start with http:// or https://".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn verifying_tls(self, verify_tls: bool) -> Self {
        Self { verify_tls, ..self }
    }

    pub fn url(&self) -> &url::Url {
        &self.url
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url.origin().ascii_serialization())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
