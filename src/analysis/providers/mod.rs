//! The metric providers. To add one, write its file and list it here.

mod datadog;
mod prometheus;

pub use prometheus::Prometheus;

use crate::model::{MetricProvider, Refusal};

const PROVIDERS: &[&dyn MetricProvider] = &[&Prometheus, &datadog::Datadog];

pub fn named(name: &str, field: &str) -> Result<&'static dyn MetricProvider, Refusal> {
    PROVIDERS.iter().copied().find(|provider| provider.name() == name).ok_or_else(|| {
        let built: Vec<&str> = PROVIDERS.iter().map(|provider| provider.name()).collect();
        let problem = format!("is {name:?}, a provider that is not built");
        Refusal::unsupported(field, problem, &format!("use one of {}", built.join(", ")))
    })
}
