//! A run's latest measurements, as an overview shows them.

use std::time::Duration;

use super::{Metric, Provider, metrics};
use crate::analysis::metric_log::{MOST_POINTS, Mark, MetricLog, Point};
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, Measurement};
use crate::base::{Budget, Time, text};
use crate::object::Object;

/// The longest of the providers' default timeouts.
const SLOW_ANSWER: Duration = Duration::from_secs(30);

/// Secrets' values are masked.
pub fn logs(run: &Object) -> Vec<MetricLog> {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let log = |metric: Metric| {
        let result = status.metric_results.iter().find(|result| result.name == metric.name);
        let all = result.map_or(&[][..], |result| &result.measurements);
        let recent = all.iter().skip(all.len().saturating_sub(MOST_POINTS)).filter_map(point);
        MetricLog {
            query: text::one_line(&metric.provider.summary(), 1000),
            limit: text::one_line(&limit(&metric), 200),
            recent: recent.collect(),
            name: metric.name,
        }
    };
    run.decode("spec")
        .and_then(|spec| metrics(&spec, &Budget::default()))
        .unwrap_or_default()
        .into_iter()
        .map(log)
        .collect()
}

/// By when an operator that runs will have taken a measurement. A Job has no such time.
pub fn next_measurement(run: &Object) -> Option<Time> {
    let status: AnalysisRunStatus = run.decode("status").ok()?;
    let started =
        Time::parse(status.started_at.as_deref()?).filter(|_| !status.phase.is_finished())?;
    let due = |metric: &Metric| {
        let result = status.metric_results.iter().find(|result| result.name == metric.name);
        let last = result.and_then(|result| result.measurements.last());
        match (last, &metric.provider) {
            _ if result.is_some_and(|result| result.phase.is_finished()) => None,
            (_, Provider::Job(_)) => None,
            (Some(last), _) => Some(Time::parse(last.finished_at.as_deref()?)? + metric.interval?),
            (None, _) => Some(started + metric.initial_delay),
        }
    };
    let all = run.decode("spec").and_then(|spec| metrics(&spec, &Budget::default())).ok()?;
    Some(all.iter().filter_map(due).min()? + SLOW_ANSWER)
}

fn limit(metric: &Metric) -> String {
    match (&metric.provider, &metric.success_condition, &metric.failure_condition) {
        (Provider::Comparison(_, comparison), ..) => comparison.rules.limit(),
        (Provider::Job(_), ..) => "its Job succeeds".to_owned(),
        (_, Some(success), Some(failure)) => format!("{success}, and not {failure}"),
        (_, Some(success), None) => success.clone(),
        (_, None, Some(failure)) => format!("not {failure}"),
        (_, None, None) => "any".to_owned(),
    }
}

fn point(measurement: &Measurement) -> Option<Point> {
    let Measurement { phase, value, message, started_at, .. } = measurement;
    let value =
        value.as_ref().or(message.as_ref()).cloned().unwrap_or_else(|| format!("{phase:?}"));
    Some(Point {
        at: Time::parse(started_at.as_deref()?)?,
        value: text::excerpt(&value, 100),
        mark: match phase {
            AnalysisPhase::Successful => Mark::Passed,
            AnalysisPhase::Failed | AnalysisPhase::Error => Mark::Failed,
            _ => Mark::Held,
        },
    })
}
