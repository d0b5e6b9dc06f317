//! The metrics of a run, checked.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;
use serde_json::json;

use super::{Arguments, Provider};
use crate::api::argo::{self, AnalysisRunSpec};
use crate::base::values::any_duration;
use crate::base::{Budget, Refusal, budget};
use crate::lang::pattern::Pattern;

const KEPT_MEASUREMENTS: usize = 10;

/// A metric with its arguments filled in. It has no `Debug`, since some may be Secrets' values.
#[derive(Clone)]
pub struct Metric {
    pub name: String,
    /// Where it is in the run's spec, for messages.
    pub field: String,
    pub interval: Option<Duration>,
    pub initial_delay: Duration,
    /// None if it goes on until it is stopped.
    pub count: Option<i32>,
    /// None if any number may fail.
    pub failure_limit: Option<i32>,
    pub inconclusive_limit: i32,
    pub consecutive_error_limit: i32,
    pub consecutive_success_limit: Option<i32>,
    pub success_condition: Option<String>,
    pub failure_condition: Option<String>,
    pub provider: Provider,
    pub dry_run: bool,
    /// How many measurements the status keeps.
    pub retention: usize,
}

/// Every metric of a run, with Secrets' values masked.
pub fn metrics(run: &AnalysisRunSpec, budget: &Budget) -> Result<Vec<Metric>, Refusal> {
    let arguments = Arguments::masked(&run.args)?;
    let read = run.metrics.iter().map(|metric| Metric::read(metric, &arguments, budget));
    let mut metrics = read.collect::<Result<Vec<_>, _>>()?;
    if metrics.is_empty() {
        return Err(Refusal::invalid("metrics", "is empty", "add a metric"));
    }
    let mut names = BTreeSet::new();
    if let Some(twin) = metrics.iter().find(|metric| !names.insert(&metric.name)) {
        let problem = format!("has two metrics with the same name '{}'", twin.name);
        return Err(Refusal::invalid("metrics", problem, "rename one"));
    }
    for rule in &run.dry_run {
        for metric in chosen(&mut metrics, &rule.metric_name, "dryRun", budget)? {
            metric.dry_run = true;
        }
    }
    for rule in &run.measurement_retention {
        let limit = usize::try_from(rule.limit).ok().filter(|limit| *limit > 0);
        for metric in chosen(&mut metrics, &rule.metric_name, "measurementRetention", budget)? {
            metric.retention = limit.unwrap_or(KEPT_MEASUREMENTS);
        }
    }
    Ok(metrics)
}

/// The metric of that name, or else those that it matches as a regular expression.
fn chosen<'a>(
    metrics: &'a mut [Metric],
    rule: &str,
    field: &str,
    budget: &Budget,
) -> Result<Vec<&'a mut Metric>, Refusal> {
    if metrics.iter().any(|metric| metric.name == rule) {
        return Ok(metrics.iter_mut().filter(|metric| metric.name == rule).collect());
    }
    let mut found = Vec::new();
    if let Some(mut pattern) = Pattern::compile(rule, budget).map_err(|lack| lack.at(field))? {
        for metric in metrics {
            if pattern.is_in(&metric.name, budget).map_err(|lack| lack.at(field))? {
                found.push(metric);
            }
        }
    }
    if found.is_empty() {
        let problem = format!("has the rule {rule:?}, which matches no metric");
        return Err(Refusal::invalid(field, problem, "give a name or a regular expression"));
    }
    Ok(found)
}

impl Metric {
    pub fn read(
        written: &argo::Metric,
        arguments: &Arguments,
        budget: &Budget,
    ) -> Result<Self, Refusal> {
        let (field, wire) = (format!("metrics[{:.300}]", written.name), json!(written));
        budget.scan(budget::size(&wire)).map_err(|lack| lack.at(&field))?;
        let metric =
            argo::Metric::deserialize(arguments.fill(&wire, &field, budget)?).map_err(|error| {
                Refusal::invalid(&field, format!("cannot be read: {error}"), "correct it")
            })?;
        let at = |part: &str| format!("{field}.{part}");
        if metric.name.is_empty() {
            return Err(Refusal::invalid(&at("name"), "is empty", "name the metric"));
        }
        let limit = |part, value: &Option<IntOrString>, least| number(&at(part), value, least);
        let positive = |number: &i32| *number > 0;
        let interval = any_duration(&at("interval"), metric.interval.as_deref())?;
        let count = limit("count", &metric.count, 0)?.filter(positive);
        let failure_limit = limit("failureLimit", &metric.failure_limit, -1)?.unwrap_or(0);
        let failure_limit = Some(failure_limit).filter(|limit| *limit >= 0);
        let inconclusive_limit =
            limit("inconclusiveLimit", &metric.inconclusive_limit, 0)?.unwrap_or(0);
        let consecutive_success_limit =
            limit("consecutiveSuccessLimit", &metric.consecutive_success_limit, 0)?
                .filter(positive);

        if failure_limit.is_none() && consecutive_success_limit.is_none() {
            let cure = "set consecutiveSuccessLimit too";
            return Err(Refusal::invalid(&at("failureLimit"), "is disabled", cure));
        }
        let needed =
            failure_limit.unwrap_or(0).saturating_add(consecutive_success_limit.unwrap_or(0));
        if count.is_some_and(|count| count < needed.max(inconclusive_limit)) {
            let problem =
                "is below failureLimit plus consecutiveSuccessLimit, or inconclusiveLimit";
            return Err(Refusal::invalid(&at("count"), problem, "raise it"));
        }
        if count > Some(1) && interval.is_none() {
            return Err(Refusal::invalid(&at("interval"), "is needed when count > 1", "set it"));
        }
        let provider = Provider::read(metric.provider.as_ref(), &at("provider"), budget)?;
        let has_condition =
            metric.success_condition.is_some() || metric.failure_condition.is_some();
        if matches!(provider, Provider::Comparison(..)) && has_condition {
            let cure = "remove the conditions, and set the plugin's min";
            return Err(Refusal::invalid(&field, "is a comparison, which judges by itself", cure));
        }
        Ok(Self {
            interval,
            initial_delay: any_duration(&at("initialDelay"), metric.initial_delay.as_deref())?
                .unwrap_or_default(),
            count: count.or(interval.is_none().then_some(1)),
            failure_limit,
            inconclusive_limit,
            consecutive_error_limit: limit(
                "consecutiveErrorLimit",
                &metric.consecutive_error_limit,
                0,
            )?
            .unwrap_or(4),
            consecutive_success_limit,
            success_condition: metric.success_condition.filter(|text| !text.is_empty()),
            failure_condition: metric.failure_condition.filter(|text| !text.is_empty()),
            provider,
            dry_run: false,
            retention: KEPT_MEASUREMENTS,
            name: metric.name,
            field,
        })
    }

    /// Whether it is a comparison that makes a step last until its evidence is in.
    pub fn is_paced(&self) -> bool {
        matches!(&self.provider, Provider::Comparison(_, it) if it.rules.is_paced())
    }

    /// Whether it succeeds even if every measurement fails.
    pub fn cannot_fail(&self) -> bool {
        self.consecutive_success_limit.is_none()
            && self.count.zip(self.failure_limit).is_some_and(|(count, limit)| count <= limit)
    }
}

fn number(field: &str, value: &Option<IntOrString>, least: i32) -> Result<Option<i32>, Refusal> {
    let number = match value {
        None => return Ok(None),
        Some(IntOrString::Int(number)) => Some(*number),
        Some(IntOrString::String(text)) if text.is_empty() => return Ok(None),
        Some(IntOrString::String(text)) => text.parse().ok(),
    };
    number.filter(|number| *number >= least).map(Some).ok_or_else(|| {
        let cure = format!("use a whole number of at least {least}");
        Refusal::invalid(field, format!("is {}", json!(value)), &cure)
    })
}
