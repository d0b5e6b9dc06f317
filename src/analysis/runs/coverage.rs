//! Whether a run that has no verdict yet has anything to show.

use std::time::Duration;

use super::{Metric, Provider, metrics};
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, Measurement};
use crate::base::{Budget, Time, text};
use crate::engine::Pass;
use crate::object::Object;

/// Whether a measurement had anything to judge. A condition may fail on NaN or on nothing.
pub fn has_data(measurement: &Measurement) -> bool {
    let is_gap = |value: &str| value.contains("NaN") || ["[]", "null"].contains(&value);
    match measurement.phase {
        AnalysisPhase::Successful => true,
        AnalysisPhase::Failed | AnalysisPhase::Inconclusive => {
            !measurement.value.as_deref().is_some_and(is_gap)
        }
        _ => false,
    }
}

/// Says which metric is due and has measured nothing `since` a time, or has had errors since it did.
///
/// Beside other metrics, a Job that outlasts `patience` is taken for their load generator.
pub fn unmeasured(
    run: &Object,
    since: Option<Time>,
    patience: Duration,
    pass: &mut Pass<'_>,
) -> Option<String> {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let all = run.decode("spec").and_then(|spec| metrics(&spec, &Budget::default())).ok();
    let Some((all, started)) = all.zip(status.started_at.as_deref().and_then(Time::parse)) else {
        return Some("it has not started".to_owned());
    };
    let is_recent = |it: &Measurement| {
        let finished = it.finished_at.as_deref().and_then(Time::parse);
        has_data(it) && finished >= since.map(Time::whole_seconds)
    };
    let is_job = |metric: &Metric| matches!(metric.provider, Provider::Job(_));
    let has_others = all.iter().any(|metric| !metric.dry_run && !is_job(metric));
    let lack = |metric @ Metric { name, initial_delay, .. }: &Metric| {
        let result = status.metric_results.iter().find(|result| result.name == *name);
        let due = started + *initial_delay;
        match result {
            Some(result) if result.consecutive_error > 0 => {
                let cause = result.measurements.iter().rev().find_map(|it| it.message.as_deref());
                Some(format!(
                    "metric {name} has errors: {}",
                    text::excerpt(cause.unwrap_or_default(), 400)
                ))
            }
            Some(result) if result.measurements.iter().any(is_recent) => None,
            Some(_) if is_job(metric) && has_others && pass.reached(due + patience) => None,
            Some(_) if is_job(metric) => Some(format!(
                "the Job of metric {name} has no result yet. If it only makes load, list it under dryRun"
            )),
            _ => (due <= pass.now).then(|| format!("metric {name} has had no data yet")),
        }
    };
    all.iter().filter(|metric| !metric.dry_run).find_map(lack)
}
