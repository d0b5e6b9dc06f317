//! The metric providers. To add one, write its file and list it here: see `CONTRIBUTING.md`.
//!
//! A provider makes requests and reads replies, as values. `outbound` carries them out.

mod datadog;
mod defaults;
pub mod prometheus;
mod settings;
mod web;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::defaults::{Defaults, Lookup};
use crate::base::{Budget, Refusal, Time};
use crate::http::{Endpoint, Format, Measurement, MetricProvider, Request};
use crate::object::Obstacle;

pub static PROVIDERS: &[&Provider] = &[&prometheus::PROVIDER, &datadog::PROVIDER, &web::PROVIDER];

pub struct Provider {
    /// Serves the MetricTemplates of Canaries and ExtendedDaemonSets.
    pub for_templates: Option<&'static dyn MetricProvider>,
    /// Serves the metrics of AnalysisRuns.
    pub for_runs: Option<RunProvider>,
}

pub struct RunProvider {
    /// Its key in a metric's `provider`.
    pub name: &'static str,
    /// Its value of the label `type` in Argo's series.
    pub title: &'static str,
    read: ReadQuery,
    /// The server that the operator's environment names. The error names the bad variable.
    default_server: fn(Environment<'_>) -> Result<Option<Endpoint>, String>,
}

/// Reads and checks what is under a provider's key. The text is the path there, for refusals.
type ReadQuery = fn(&Value, &str) -> Result<Arc<dyn Query>, Refusal>;

/// Gives the value of a variable, unless that is empty.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What one metric of an AnalysisRun asks of its provider.
pub trait Query: Send + Sync {
    /// For people. It must hold no URL, since that may hold a token.
    fn summary(&self) -> String;

    /// The key in the metric's status under which Argo's clients look for that, if they do.
    fn status_key(&self) -> Option<&'static str> {
        None
    }

    /// With its credentials.
    fn server(&self, lookup: &Lookup<'_>) -> Result<Endpoint, Obstacle>;

    fn request(&self, server: &Endpoint, now: Time, budget: &Budget) -> Result<Request, Refusal>;

    fn format(&self) -> Format;

    /// How long after the fact a point may still be missing.
    fn lag(&self) -> Duration {
        Duration::ZERO
    }
}

impl RunProvider {
    pub fn query(&self, settings: &Value, field: &str) -> Result<Arc<dyn Query>, Refusal> {
        (self.read)(settings, field)
    }
}

pub fn all_for_runs() -> impl Iterator<Item = &'static RunProvider> {
    PROVIDERS.iter().filter_map(|provider| provider.for_runs.as_ref())
}

pub fn for_runs(name: &str) -> Option<&'static RunProvider> {
    all_for_runs().find(|provider| provider.name == name)
}

/// The one that a MetricTemplate names in `field`.
pub fn named(name: &str, field: &str) -> Result<&'static dyn MetricProvider, Refusal> {
    let all = || PROVIDERS.iter().filter_map(|provider| provider.for_templates);
    all().find(|provider| provider.name() == name).ok_or_else(|| {
        let built: Vec<&str> = all().map(|provider| provider.name()).collect();
        let problem = format!("is {name:?}, a provider that is not built");
        Refusal::unsupported(field, problem, &format!("use one of {}", built.join(", ")))
    })
}

/// Why a reply holds no result.
enum Failure {
    BadQuery(String),
    Unavailable(String),
}

impl Failure {
    fn message(self, provider: &str) -> String {
        match self {
            Self::BadQuery(why) => format!("{provider} did not take the query: {why}"),
            Self::Unavailable(why) => format!("{provider} is unavailable: {why}"),
        }
    }
}

impl From<Failure> for Measurement {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::BadQuery(why) => Self::BadQuery(why),
            Failure::Unavailable(why) => Self::Unavailable(why),
        }
    }
}
