//! One step of a run: take the measurements that are due, then see where that leaves it.

use std::time::Duration;

use super::observe::{Observed, Task};
use super::{assess, compare, job, measure};
use crate::analysis::runs::{Metric, Provider};
use crate::api::argo::AnalysisPhase::{Error, Failed, Inconclusive, Running, Successful};
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, Measurement, MetricResult, TtlStrategy};
use crate::base::Time;
use crate::engine::Pass;
use crate::object::{Event, EventType};

const AFTER_ERROR: Duration = Duration::from_secs(10);
/// Times are stored in whole seconds, so anything shorter would be no pause at all.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
/// For the measurements that a run keeps, and as much for its queries. etcd takes 1.5 MiB in all.
const ROOM_IN_STATUS: usize = 384 << 10;
/// Of a measurement's times and names.
const BYTES_OF_MEASUREMENT: usize = 150;

pub enum Next {
    Measured(AnalysisRunStatus),
    Unchanged,
    Expired,
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    if observed.status.phase.is_finished() || observed.run.is_being_deleted() {
        let expired = expiry(observed).is_some_and(|time| pass.reached(time));
        return if expired { Next::Expired } else { Next::Unchanged };
    }
    let mut status = observed.status.clone();
    (status.phase, status.message) = match &observed.tasks {
        Ok(tasks) => proceed(observed, tasks, &mut status, pass),
        Err(message) => (Error, Some(message.clone())),
    };
    if status.phase.is_finished() {
        status.completed_at = Some(pass.now.whole_seconds().to_string());
        let message = format!("Analysis Completed. Result: {:?}", status.phase);
        let (kind, _, reason) = event_for(status.phase);
        pass.events.push(Event::new(kind, reason, &message));
    }
    Next::Measured(status)
}

fn expiry(observed: &Observed) -> Option<Time> {
    let ttl: TtlStrategy =
        serde_json::from_value(observed.run.at("/spec/ttlStrategy").clone()).ok()?;
    let particular = match observed.status.phase {
        Successful => ttl.seconds_after_success,
        Failed => ttl.seconds_after_failure,
        _ => None,
    };
    let seconds = u64::try_from(particular.or(ttl.seconds_after_completion)?).unwrap_or(0);
    // The extra second makes up for the fraction that the stored time has lost.
    Some(time(&observed.status.completed_at)? + Duration::from_secs(seconds + 1))
}

fn time(stored: &Option<String>) -> Option<Time> {
    Time::parse(stored.as_deref()?)
}

fn proceed(
    observed: &Observed,
    tasks: &[Task],
    status: &mut AnalysisRunStatus,
    pass: &mut Pass<'_>,
) -> (AnalysisPhase, Option<String>) {
    let started = time(&status.started_at).unwrap_or_else(|| {
        let hopeless = tasks.iter().map(|task| &task.metric).filter(|metric| metric.cannot_fail());
        pass.events.extend(hopeless.map(cannot_fail));
        pass.now.whole_seconds()
    });
    status.started_at = Some(started.to_string());
    let terminated = observed.run.at("/spec/terminate") == true;

    let room = ROOM_IN_STATUS / tasks.len().max(1);
    let mut results: Vec<MetricResult> =
        tasks.iter().map(|task| stored(status, task, room)).collect();
    for (task, result) in tasks.iter().zip(&mut results) {
        if !result.phase.is_finished() {
            let taken = match result.measurements.last().filter(|last| !last.phase.is_finished()) {
                Some(begun) if matches!(task.metric.provider, Provider::Job(_)) => {
                    Some(job::follow(observed, task, begun, pass))
                }
                _ if terminated => None,
                _ => begin(observed, task, result, started, pass),
            };
            if let Some(measurement) = taken {
                record(&task.metric, result, measurement);
            }
            conclude(&task.metric, result, false, pass);
        }
    }
    let is_bad = |result: &MetricResult| result.phase.is_finished() && result.phase != Successful;
    let stopping = terminated || results.iter().any(|it| it.dry_run.is_none() && is_bad(it));
    for (task, result) in tasks.iter().zip(&mut results).filter(|_| stopping) {
        if let Some(begun) = result.measurements.last().filter(|last| !last.phase.is_finished()) {
            let cut = measure::ended(begun.clone(), Inconclusive, "Metric Terminated", pass.now);
            record(&task.metric, result, cut);
        }
        conclude(&task.metric, result, true, pass);
    }

    let judged = || tasks.iter().map(|task| &task.metric).zip(&results);
    status.run_summary = assess::summary(&results, false);
    status.dry_run_summary = assess::summary(&results, true);
    let verdict = if stopping || results.iter().all(|result| result.phase.is_finished()) {
        let (phase, message) = assess::run(judged());
        (phase, message.or_else(|| terminated.then(|| "Run Terminated".to_owned())))
    } else {
        // A message holds the Rollout's steps, which a dry run must not pace.
        let heard = || {
            tasks
                .iter()
                .zip(&results)
                .filter(|(it, _)| !(it.metric.dry_run && it.metric.is_paced()))
        };
        let last = heard().filter_map(|(_, result)| result.measurements.last());
        let mut held = last.filter(|measurement| measurement.resume_at.is_some());
        let awaited =
            || heard().find_map(|(task, it)| compare::awaited(observed, task, it, pass.now));
        (Running, held.find_map(|measurement| measurement.message.clone()).or_else(awaited))
    };
    results.retain(|result| !result.measurements.is_empty());
    results.iter_mut().for_each(|result| keep_within(room, result));
    status.metric_results = results;
    verdict
}

/// Drops the oldest measurements. Verdicts rest on the counts, which stay.
fn keep_within(room: usize, result: &mut MetricResult) {
    let mut used = 0;
    let fits = |it: &&Measurement| {
        used += BYTES_OF_MEASUREMENT
            + it.value.iter().chain(&it.message).map(String::len).sum::<usize>();
        used <= room
    };
    let kept = result.measurements.iter().rev().take_while(fits).count().max(1);
    result.measurements.drain(..result.measurements.len().saturating_sub(kept));
}

fn stored(status: &AnalysisRunStatus, task: &Task, room: usize) -> MetricResult {
    let Metric { name, provider, dry_run, .. } = &task.metric;
    let known = status.metric_results.iter().find(|result| result.name == *name);
    let resolved = |key: &str| {
        let query = provider.summary();
        [(key.to_owned(), query[..query.floor_char_boundary(room)].to_owned())].into()
    };
    let result = known.cloned().unwrap_or_else(|| MetricResult {
        name: name.clone(),
        metadata: provider.over_http().and_then(|(_, query)| query.status_key()).map(resolved),
        ..MetricResult::default()
    });
    MetricResult { dry_run: dry_run.then_some(true), ..result }
}

/// The next measurement, if it is due and has anything to show yet.
fn begin(
    observed: &Observed,
    task: &Task,
    result: &mut MetricResult,
    started: Time,
    pass: &mut Pass<'_>,
) -> Option<Measurement> {
    let pause = |after: AnalysisPhase| {
        task.metric
            .interval
            .filter(|_| after != Error)
            .unwrap_or(AFTER_ERROR)
            .max(SHORTEST_INTERVAL)
    };
    let due = match result.measurements.last() {
        None => started + task.metric.initial_delay,
        Some(last) => match time(&last.resume_at).filter(|_| !last.phase.is_finished()) {
            Some(resumption) => resumption,
            None => time(&last.finished_at).unwrap_or(started) + pause(last.phase),
        },
    };
    if !pass.reached(due) {
        return None;
    }
    let number = i64::from(result.tally.count) + i64::from(result.tally.error) + 1;
    match task.metric.provider {
        Provider::Job(_) => Some(job::begin(observed, &task.metric, number, pass.now)),
        Provider::Comparison(..) => {
            let again = pass.now.whole_seconds() + pause(Running);
            compare::measure(observed, task, result, [started, due, again], pass)
        }
        _ => measure::over_http(observed, task, result, number, [started, due], pass),
    }
}

fn record(metric: &Metric, result: &mut MetricResult, measurement: Measurement) {
    let phase = measurement.phase;
    result.measurements.pop_if(|last| !last.phase.is_finished());
    result.measurements.push(measurement);
    result.measurements.drain(..result.measurements.len().saturating_sub(metric.retention));
    if phase.is_finished() {
        let streak = |count: i32, of| if phase == of { count.saturating_add(1) } else { 0 };
        result.consecutive_error = streak(result.consecutive_error, Error);
        result.consecutive_success = streak(result.consecutive_success, Successful);
        assess::note(&mut result.tally, phase);

        result.tally.count = result.tally.count.saturating_add((phase != Error).into());
    }
}

fn conclude(metric: &Metric, result: &mut MetricResult, stopping: bool, pass: &mut Pass<'_>) {
    let Some(last) = result.measurements.last().filter(|_| !result.phase.is_finished()) else {
        return;
    };
    let (phase, cause) = assess::metric(metric, result, stopping);
    if phase.is_finished() {
        result.message = match cause {
            Some(cause) if metric.dry_run => {
                Some(format!("Metric assessed {phase:?} due to {cause}"))
            }
            _ => last.message.clone(),
        };
        let message = format!("Metric '{}' Completed. Result: {phase:?}", metric.name);
        let (kind, reason, _) = event_for(phase);
        pass.events.push(Event::new(kind, reason, &message));
    }
    result.phase = phase;
}

/// The type of a verdict's event, and its reason for a metric and for a run.
fn event_for(verdict: AnalysisPhase) -> (EventType, &'static str, &'static str) {
    match verdict {
        Successful => (EventType::Normal, "MetricSuccessful", "AnalysisRunSuccessful"),
        Inconclusive => (EventType::Normal, "MetricInconclusive", "AnalysisRunInconclusive"),
        Failed => (EventType::Warning, "MetricFailed", "AnalysisRunFailed"),
        _ => (EventType::Warning, "MetricError", "AnalysisRunError"),
    }
}

fn cannot_fail(metric: &Metric) -> Event {
    let message = format!(
        "Metric '{}' cannot fail, since failureLimit allows all of its measurements to: lower it",
        metric.name
    );
    Event::new(EventType::Warning, "MetricCannotFail", &message)
}
