//! The metric providers. To add one, write its file and list it here.

pub mod datadog;
mod prometheus;
mod web;

pub use prometheus::Prometheus;

use crate::base::{Budget, Refusal};
use crate::http::{Format, Measurement, MetricProvider, Reading, Reply};

const PROVIDERS: &[&dyn MetricProvider] = &[&Prometheus, &datadog::Datadog];

pub fn named(name: &str, field: &str) -> Result<&'static dyn MetricProvider, Refusal> {
    PROVIDERS.iter().copied().find(|provider| provider.name() == name).ok_or_else(|| {
        let built: Vec<&str> = PROVIDERS.iter().map(|provider| provider.name()).collect();
        let problem = format!("is {name:?}, a provider that is not built");
        Refusal::unsupported(field, problem, &format!("use one of {}", built.join(", ")))
    })
}

/// The whole result in a reply, for a condition to judge.
pub fn reading(format: &Format, reply: &Reply, budget: &Budget) -> Result<Reading, String> {
    match format {
        Format::Prometheus => prometheus::reading(reply),
        Format::PrometheusByLabel(label) => prometheus::by_label(reply, label),
        Format::DatadogSeries => datadog::series_reading(reply),
        Format::DatadogScalar => datadog::scalar_reading(reply),
        Format::Web { json_path } => web::reading(reply, json_path, budget),
    }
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
