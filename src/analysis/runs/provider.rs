//! Which provider a metric uses, and whether all that it asks of it is built.

use std::sync::Arc;

use serde_json::Value;

use crate::analysis::compare::{Comparison, Rules, Sides};
use crate::api::Opaque;
use crate::api::argo::JobMetric;
use crate::api::flagger::Compare;
use crate::base::values::decode;
use crate::base::{Budget, Refusal, ended};
use crate::providers::prometheus::{self, PrometheusMetric};
use crate::providers::template::FOR_RUNS as QUERY;
use crate::providers::{self, Query, RunProvider};

const COMPARE: &str = "penstock/compare";

#[derive(Clone)]
pub enum Provider {
    Http(&'static RunProvider, Arc<dyn Query>),
    Job(JobMetric),
    /// The `PrometheusMetric` says only where the server is.
    Comparison(Box<PrometheusMetric>, Box<Comparison>),
}

impl Provider {
    pub fn read(provider: Option<&Opaque>, field: &str, budget: &Budget) -> Result<Self, Refusal> {
        let entries = provider.and_then(|provider| provider.0.as_object()).into_iter().flatten();
        let entries: Vec<_> = entries.filter(|(_, settings)| !settings.is_null()).collect();
        let [(name, settings)] = entries[..] else {
            return Err(Refusal::invalid(
                field,
                format!("has {} providers", entries.len()),
                &built(),
            ));
        };
        let field = &format!("{field}.{name}");
        match name.as_str() {
            name if let Some(provider) = providers::for_runs(name) => {
                Ok(Self::Http(provider, provider.query(settings, field)?))
            }
            "job" => Ok(Self::Job(decode(settings, field)?)),
            "plugin" if settings.as_object().is_some_and(|it| it.keys().eq([COMPARE])) => {
                comparison(&settings[COMPARE], &format!("{field}.{COMPARE}"), budget)
            }
            "plugin" if settings.as_object().is_some_and(|it| it.keys().eq([QUERY.name])) => {
                let query =
                    QUERY.query(&settings[QUERY.name], &format!("{field}.{}", QUERY.name))?;
                Ok(Self::Http(&QUERY, query))
            }
            _ => Err(ended::refusal(name, field).unwrap_or_else(|| {
                Refusal::unsupported(field, "is a provider that is not built", &built())
            })),
        }
    }

    /// Whom it asks over HTTP, and with what settings.
    pub fn over_http(&self) -> Option<(&'static RunProvider, &dyn Query)> {
        match self {
            Self::Http(provider, query) => Some((provider, query.as_ref())),
            Self::Comparison(server, _) => Some((&prometheus::FOR_RUNS, &**server)),
            Self::Job(_) => None,
        }
    }

    /// What it measures, for people.
    pub fn summary(&self) -> String {
        match self {
            Self::Http(_, query) => query.summary(),
            Self::Comparison(_, comparison) => comparison.sides.summary(),
            Self::Job(_) => String::new(),
        }
    }
}

fn built() -> String {
    let names: Vec<&str> = providers::all_for_runs().map(|provider| provider.name).collect();
    format!("use one of {}, job, and the plugins {} and {COMPARE}", names.join(", "), QUERY.name)
}

/// A plugin's settings have no schema to catch a misspelling.
fn only(known: &[&str], settings: &Value, field: &str) -> Result<(), Refusal> {
    let mut names = settings.as_object().into_iter().flat_map(|settings| settings.keys());
    names.find(|name| !known.contains(&name.as_str())).map_or(Ok(()), |name| {
        let cure = format!("use {}", known.join(", "));
        Err(Refusal::invalid(&format!("{field}.{name}"), "is no setting", &cure))
    })
}

fn comparison(settings: &Value, field: &str, budget: &Budget) -> Result<Provider, Refusal> {
    const KNOWN: [&str; 10] = [
        "prometheus",
        "canary",
        "primary",
        "min",
        "tolerance",
        "minRequests",
        "scrapeInterval",
        "lag",
        "deadline",
        "ruleOut",
    ];
    const OF_RULE_OUT: [&str; 5] = ["percent", "factor", "shortest", "longest", "onLongest"];
    only(&KNOWN, settings, field)?;
    only(&OF_RULE_OUT, &settings["ruleOut"], &format!("{field}.ruleOut"))?;
    let wire: Compare = decode(settings, field)?;
    let rules = Rules::parse(&wire, decode(&settings["min"], &format!("{field}.min"))?, field)?;
    let sides =
        Sides::parse(&wire, field, budget, |text, _| Ok(text.to_owned()))?.distinct(field)?;
    let server = PrometheusMetric::read(&settings["prometheus"], &format!("{field}.prometheus"))?;
    Ok(Provider::Comparison(Box::new(server), Box::new(Comparison { rules, sides })))
}
