//! Which provider a metric uses, and whether all that it asks of it is built.

use serde_json::Value;

use crate::analysis::compare::{Comparison, Rules, Sides};
use crate::api::Opaque;
use crate::api::argo::{Authentication, DatadogMetric, JobMetric, PrometheusMetric, WebMetric};
use crate::api::flagger::Compare;
use crate::base::values::decode;
use crate::base::{Budget, Refusal};
use crate::lang::JsonPath;

const BUILT: &str = "use one of prometheus, datadog, web, job, and the plugin penstock/compare";
const COMPARE: &str = "penstock/compare";

#[derive(Clone)]
pub enum Provider {
    Prometheus(PrometheusMetric),
    Datadog(DatadogMetric),
    Web(WebMetric),
    Job(JobMetric),
    /// The first says only where the server is.
    Comparison(PrometheusMetric, Box<Comparison>),
}

impl Provider {
    pub fn read(provider: Option<&Opaque>, field: &str, budget: &Budget) -> Result<Self, Refusal> {
        let entries = provider.and_then(|provider| provider.0.as_object()).into_iter().flatten();
        let entries: Vec<_> = entries.filter(|(_, settings)| !settings.is_null()).collect();
        let [(name, settings)] = entries[..] else {
            return Err(Refusal::invalid(field, format!("has {} providers", entries.len()), BUILT));
        };
        let field = &format!("{field}.{name}");
        let provider = match name.as_str() {
            "prometheus" => Self::Prometheus(decode(settings, field)?),
            "datadog" => Self::Datadog(decode(settings, field)?),
            "web" => Self::Web(decode(settings, field)?),
            "job" => Self::Job(decode(settings, field)?),
            "plugin" if settings.as_object().is_some_and(|it| it.keys().eq([COMPARE])) => {
                comparison(&settings[COMPARE], &format!("{field}.{COMPARE}"), budget)?
            }
            _ => return Err(Refusal::unsupported(field, "is a provider that is not built", BUILT)),
        };
        match &provider {
            Self::Prometheus(metric) | Self::Comparison(metric, _) => {
                check_authentication(&metric.authentication, field)?
            }
            Self::Web(metric) => {
                check_authentication(&metric.authentication, field)?;
                check_web(metric, field)?;
            }
            Self::Datadog(metric) => check_datadog(metric, field)?,
            Self::Job(_) => {}
        }
        Ok(provider)
    }
}

fn comparison(settings: &Value, field: &str, budget: &Budget) -> Result<Provider, Refusal> {
    const KNOWN: [&str; 9] = [
        "prometheus",
        "canary",
        "primary",
        "min",
        "tolerance",
        "minRequests",
        "scrapeInterval",
        "lag",
        "deadline",
    ];
    let mut names = settings.as_object().into_iter().flat_map(|settings| settings.keys());
    if let Some(name) = names.find(|name| !KNOWN.contains(&name.as_str())) {
        let cure = format!("use {}", KNOWN.join(", "));
        return Err(Refusal::invalid(&format!("{field}.{name}"), "is no setting", &cure));
    }
    let wire: Compare = decode(settings, field)?;
    let rules = Rules::parse(&wire, decode(&settings["min"], &format!("{field}.min"))?, field)?;
    let sides =
        Sides::parse(&wire, field, budget, |text, _| Ok(text.to_owned()))?.distinct(field)?;
    let server: Option<_> = decode(&settings["prometheus"], &format!("{field}.prometheus"))?;
    Ok(Provider::Comparison(server.unwrap_or_default(), Box::new(Comparison { rules, sides })))
}

/// Refuses the first of `mistakes` that was made: each is a test, a field, a problem and a cure.
fn refuse(field: &str, mistakes: &[(bool, &str, &str, &str)]) -> Result<(), Refusal> {
    match mistakes.iter().find(|(made, ..)| *made) {
        Some((_, part, problem, cure)) => {
            Err(Refusal::invalid(&format!("{field}.{part}"), problem, cure))
        }
        None => Ok(()),
    }
}

fn check_authentication(methods: &Authentication, field: &str) -> Result<(), Refusal> {
    for (name, settings) in [("oauth2", &methods.oauth2), ("sigv4", &methods.sigv4)] {
        if !settings.is_empty() {
            let field = format!("{field}.authentication.{name}");
            return Err(Refusal::unsupported(&field, "is not built", "use basicAuth or headers"));
        }
    }
    let half = methods.basic_auth.username.is_empty() != methods.basic_auth.password.is_empty();
    let cure = "give both username and password";
    refuse(field, &[(half, "authentication.basicAuth", "is incomplete", cure)])
}

fn check_web(web: &WebMetric, field: &str) -> Result<(), Refusal> {
    JsonPath::parse(&web.json_path).map_err(|problem| {
        Refusal::invalid(&format!("{field}.jsonPath"), problem, "use a path such as {$.data[0].ok}")
    })?;
    let is_get = matches!(&*web.method, "" | "GET");
    let is_known = is_get || matches!(&*web.method, "POST" | "PUT");
    let bodies = usize::from(!web.body.is_empty()) + usize::from(web.json_body.is_some());
    refuse(
        field,
        &[
            (!is_known, "method", "is not known", "use GET, POST or PUT"),
            (bodies > 1, "body", "is set along with jsonBody", "keep one"),
            (bodies > 0 && is_get, "method", "is GET, which has no body", "use POST or PUT"),
        ],
    )
}

fn check_datadog(datadog: &DatadogMetric, field: &str) -> Result<(), Refusal> {
    let DatadogMetric { query, queries, formula, aggregator, secret_ref, .. } = datadog;
    let is_v1 = matches!(&*datadog.api_version, "" | "v1");
    let unnamed = secret_ref.namespaced && secret_ref.name.is_empty();
    refuse(
        field,
        &[
            (!is_v1 && datadog.api_version != "v2", "apiVersion", "is not known", "use v1 or v2"),
            (query.is_empty() == queries.is_empty(), "query", "or queries is needed", "set one"),
            (is_v1 && !queries.is_empty(), "queries", "is not in v1", "set apiVersion: v2"),
            (is_v1 && !aggregator.is_empty(), "aggregator", "is not in v1", "set apiVersion: v2"),
            (!formula.is_empty() && queries.is_empty(), "formula", "needs queries", "set them"),
            (formula.is_empty() && queries.len() > 1, "queries", "need a formula", "set one"),
            (unnamed, "secretRef.name", "is needed with namespaced", "set it"),
        ],
    )
}
