//! One measurement over HTTP, and what the conditions make of it.

use super::observe::Task;
use crate::analysis::expr;
use crate::analysis::runs::{Provider, request};
use crate::api::argo::AnalysisPhase::{self, Error, Failed, Inconclusive, Successful};
use crate::api::argo::Measurement;
use crate::model::{
    Answer, Ask, Datum, Event, EventType, Pass, Probe, Reading, ReadingRequest, Refusal, Time, text,
};

/// The measurement with this `number`, once its answer is in.
pub fn over_http(task: &Task, number: i64, due: Time, pass: &mut Pass<'_>) -> Option<Measurement> {
    let (now, time_of_day) = (pass.now, pass.time_of_day(pass.now));
    let begun =
        Measurement { started_at: Some(due.whole_seconds().to_string()), ..Measurement::default() };
    let answer = match request(task, time_of_day) {
        Ok(request) => {
            let id = format!("{}/{number}", task.metric.name);
            let ask = Ask { id, probe: Probe::Reading(request?), repeat: None };
            let Answer::Reading(answer) = pass.ask(ask)? else { return None };
            answer.clone()
        }
        Err(refusal) => Err(refusal.under(&task.metric.field).to_string()),
    };
    let Reading { result, note } = match answer {
        Ok(reading) => reading,
        Err(cause) => return Some(ended(begun, Error, &task.shown(&cause), now)),
    };
    let read = Measurement {
        value: Some(task.shown(&result.to_string())),
        metadata: note.map(|(key, words)| [(key.to_owned(), task.shown(&words))].into()),
        ..begun
    };
    Some(match judge(task, &result, time_of_day) {
        Ok(Successful) if result.has_nan() && !expects_nan(task) => {
            let message = format!(
                "Metric '{}' passed on NaN, which often means no traffic: test for it with isNaN",
                task.metric.name
            );
            pass.complaints.push(Event::new(EventType::Warning, "MetricPassedOnNaN", &message));
            ended(read, Successful, "", now)
        }
        Ok(phase) => ended(read, phase, "", now),
        Err(message) => ended(read, Error, &task.shown(&message), now),
    })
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

pub fn expects_nan(task: &Task) -> bool {
    let conditions = [&task.revealed.success_condition, &task.revealed.failure_condition];
    conditions.into_iter().flatten().any(|condition| condition.contains("isNaN"))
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
