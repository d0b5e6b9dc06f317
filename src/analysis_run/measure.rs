//! One measurement over HTTP, and what the conditions make of it.

use std::time::Duration;

use super::observe::Task;
use crate::analysis::expr::{self, Gap};
use crate::analysis::providers::datadog;
use crate::analysis::runs::{Metric, Provider, request};
use crate::api::argo::AnalysisPhase::{self, Error, Failed, Inconclusive, Running, Successful};
use crate::api::argo::{Measurement, MetricResult};
use crate::model::{Answer, Ask, Datum, Pass, Probe, Reading, ReadingRequest, Refusal, Time, text};

/// In a metric's metadata: the time and the value of the last point that was judged.
const JUDGED: &str = "penstock.dev/judged-point";
const UNTIL_NEXT_POINT: Duration = Duration::from_secs(10);

/// The measurement with this `number`, once its answer is in.
pub fn over_http(
    task: &Task,
    so_far: &mut MetricResult,
    number: i64,
    due: Time,
    pass: &mut Pass<'_>,
) -> Option<Measurement> {
    let (now, time_of_day) = (pass.now, pass.time_of_day(pass.now));
    let begun =
        Measurement { started_at: Some(due.whole_seconds().to_string()), ..Measurement::default() };
    let answer = match request(task, time_of_day) {
        Ok(request) => {
            let id = format!("{}/{number} at {due}", task.metric.name);
            let ask = Ask { id, probe: Probe::Reading(request?), repeat: None };
            let Answer::Reading(answer) = pass.ask(ask)? else { return None };
            answer.clone()
        }
        Err(refusal) => Err(refusal.under(&task.metric.field).to_string()),
    };
    let Reading { mut result, note, bucket } = match answer {
        Ok(reading) => reading,
        Err(cause) => return Some(ended(begun, Error, &task.shown(&cause), now)),
    };
    let judged = so_far.metadata.as_ref().and_then(|it| it.get(JUDGED));
    // A bucket that is still filling is news each time that its value changes.
    let point = bucket.map(|bucket| (format!("{} {result}", bucket.start), bucket.length));
    match point {
        Some((point, _)) if Some(&point) != judged => {
            so_far.metadata.get_or_insert_default().insert(JUDGED.to_owned(), point);
        }
        Some((_, length)) if may_get_new_point(so_far, length, now) => {
            let resume_at = Some((now.whole_seconds() + UNTIL_NEXT_POINT).to_string());
            return Some(Measurement { phase: Running, resume_at, ..begun });
        }
        Some(_) => result = Datum::Nil,
        None => {}
    }
    let read = Measurement {
        value: Some(task.shown(&result.to_string())),
        metadata: note.map(|(key, words)| [(key.to_owned(), task.shown(&words))].into()),
        ..begun
    };
    Some(match judge(task, &result, time_of_day) {
        Ok(Successful) if let Some(cure) = unheeded_gap(task, &result) => {
            ended(read, Error, &format!("no data is no pass: {cure}"), now)
        }
        Ok(phase) => ended(read, phase, "", now),
        Err(message) => ended(read, Error, &task.shown(&message), now),
    })
}

/// Whether the last measurement that had a value is so recent that the next point may be on its way.
fn may_get_new_point(so_far: &MetricResult, bucket: Duration, now: Time) -> bool {
    let valued = so_far.measurements.iter().rfind(|it| it.value.is_some());
    let fresh = valued.filter(|it| it.value.as_deref() != Some("null"));
    fresh
        .and_then(|it| Time::parse(it.finished_at.as_deref()?))
        .is_some_and(|at| now < at + bucket + datadog::LAG)
}

pub fn ended(begun: Measurement, phase: AnalysisPhase, message: &str, now: Time) -> Measurement {
    Measurement {
        phase,
        message: (!message.is_empty()).then(|| message.to_owned()),
        finished_at: Some(now.whole_seconds().to_string()),
        ..begun
    }
}

/// Nothing for a provider that makes none.
fn request(task: &Task, now: Time) -> Result<Option<ReadingRequest>, Refusal> {
    let request = match (&task.revealed.provider, task.server.clone()?) {
        (Provider::Prometheus(metric), server) => {
            request::prometheus(metric, server.as_ref(), now)?
        }
        (Provider::Datadog(metric), Some(server)) => request::datadog(metric, &server, now)?,
        (Provider::Web(metric), _) => request::web(metric)?,
        _ => return Ok(None),
    };
    Ok(Some(ReadingRequest { server: request.server.hiding(&task.secrets), ..request }))
}

/// What is lacking and how to mend that, for a result with no data that no condition asks about.
pub fn unheeded_gap(task: &Task, result: &Datum) -> Option<&'static str> {
    let Metric { success_condition, failure_condition, provider, .. } = &task.revealed;
    let conditions: Vec<_> = [success_condition, failure_condition].into_iter().flatten().collect();
    // A web server's empty list is its answer, and with no condition so is its status.
    if matches!(provider, Provider::Web(_)) && (*result != Datum::Nil || conditions.is_empty()) {
        return None;
    }
    let gap =
        Gap::of(result).filter(|gap| !conditions.iter().any(|it| expr::asks_about(it, *gap)))?;
    Some(match gap {
        Gap::Empty => {
            "the query found nothing. Correct it, or have the condition ask about that, as with len(result) == 0 or default(result, 0)"
        }
        Gap::NotANumber => {
            "the query gave NaN, as a ratio does with no traffic. Send traffic, or have the condition ask about that with isNaN"
        }
    })
}

pub fn judge(task: &Task, result: &Datum, now: Time) -> Result<AnalysisPhase, String> {
    let holds = |name: &str, revealed: &Option<String>, shown: &Option<String>| {
        let Some((revealed, shown)) = revealed.as_ref().zip(shown.as_ref()) else {
            return Ok(None);
        };
        expr::holds(revealed, result, now).map(Some).map_err(|error| {
            // The problem may quote a piece of a secret, too short to be recognized.
            let problem =
                if revealed == shown { error.to_string() } else { format!("at {}", error.at) };
            let no_data =
                "metric result is nil or empty: no data returned from the metric provider: ";
            let no_data = if result.is_no_data() { no_data } else { "" };
            let shown = text::excerpt(shown, 300);
            format!("could not evaluate {name} \"{shown}\": {no_data}{problem}")
        })
    };
    let Task { metric, revealed, .. } = task;
    let success =
        holds("successCondition", &revealed.success_condition, &metric.success_condition)?;
    let failure =
        holds("failureCondition", &revealed.failure_condition, &metric.failure_condition)?;
    Ok(match (success, failure) {
        (_, Some(true)) | (Some(false), None) => Failed,
        (Some(false), Some(false)) => Inconclusive,
        (Some(true) | None, _) => Successful,
    })
}
