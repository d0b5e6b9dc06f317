//! From counts of measurements to verdicts.

use super::compare::FINAL;
use crate::analysis::runs::{Metric, Provider, has_data};
use crate::api::argo::AnalysisPhase::{Error, Failed, Inconclusive, Running, Successful};
use crate::api::argo::{AnalysisPhase, Measurement, MetricResult, Tally};

/// The phase of a metric that has been measured, and the cause of any verdict but success.
pub fn metric(
    metric: &Metric,
    result: &MetricResult,
    stopping: bool,
) -> (AnalysisPhase, Option<String>) {
    if result.measurements.last().is_some_and(|last| !last.phase.is_finished()) {
        return (Running, None);
    }
    let is_final =
        |last: &&Measurement| last.metadata.as_ref().is_some_and(|it| it.contains_key(FINAL));
    if let Some(last) = result.measurements.last().filter(is_final) {
        return (last.phase, Some("its comparison".to_owned()));
    }
    let tally = &result.tally;
    let limits = [
        (
            Error,
            ("consecutiveErrors", result.consecutive_error),
            ("consecutiveErrorLimit", Some(metric.consecutive_error_limit)),
        ),
        (
            Inconclusive,
            ("inconclusive", tally.inconclusive),
            ("inconclusiveLimit", Some(metric.inconclusive_limit)),
        ),
        (Failed, ("failed", tally.failed), ("failureLimit", metric.failure_limit)),
    ];
    for (phase, (counted, count), (name, limit)) in limits {
        if let Some(limit) = limit.filter(|limit| count > *limit) {
            return (phase, Some(format!("{counted} ({count}) > {name} ({limit})")));
        }
    }
    let streak = result.consecutive_success;
    let is_through = metric.count.is_some_and(|count| tally.count >= count);
    let never_ran = matches!(metric.provider, Provider::Job(_))
        && tally.inconclusive > 0
        && tally.inconclusive == tally.count;
    match metric.consecutive_success_limit {
        Some(needed) if streak >= needed => (Successful, None),
        Some(needed) if is_through => (
            if metric.failure_limit.is_some() { Inconclusive } else { Failed },
            Some(format!("consecutiveSuccess ({streak}) < consecutiveSuccessLimit ({needed})")),
        ),
        _ if !is_through && !stopping => (Running, None),
        _ if never_ran => (Inconclusive, Some("no Job having run to its end".to_owned())),
        _ if tally.successful == 0 && !result.measurements.iter().any(has_data) => {
            (Inconclusive, Some("nothing having been measured".to_owned()))
        }
        _ => (Successful, None),
    }
}

/// The verdict of a run that is over: that of its worst metric, the first of equals.
pub fn run<'a>(
    judged: impl Iterator<Item = (&'a Metric, &'a MetricResult)>,
) -> (AnalysisPhase, Option<String>) {
    let counting = judged.filter(|(metric, result)| !metric.dry_run && result.phase.is_finished());
    let Some((worst, result)) = counting.min_by_key(|(_, it)| std::cmp::Reverse(it.phase)) else {
        return (Successful, None);
    };
    let message = metric(worst, result, true).1.map(|cause| {
        let detail = result.message.as_ref().map(|it| format!(": \"Error Message: {it}\""));
        let (name, phase, detail) = (&worst.name, result.phase, detail.unwrap_or_default());
        format!("Metric \"{name}\" assessed {phase:?} due to {cause}{detail}")
    });
    (result.phase, message)
}

pub fn summary(results: &[MetricResult], dry_run: bool) -> Tally {
    let mut tally = Tally::default();
    for result in results.iter().filter(|result| result.dry_run.is_some() == dry_run) {
        tally.count += 1;
        note(&mut tally, result.phase);
    }
    tally
}

pub fn note(tally: &mut Tally, phase: AnalysisPhase) {
    let count = match phase {
        Successful => &mut tally.successful,
        Failed => &mut tally.failed,
        Inconclusive => &mut tally.inconclusive,
        Error => &mut tally.error,
        _ => return,
    };
    *count = count.saturating_add(1);
}
