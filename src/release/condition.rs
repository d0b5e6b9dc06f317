//! Conditions and waits as a status shows them. Timestamps carry over while nothing changes, so
//! that an unchanged status causes no write.

use crate::api::{Condition, WaitingFor};
use crate::base::{Time, text};
use crate::engine::Wait;

pub fn condition(kind: &str, status: &str, reason: &str, message: impl Into<String>) -> Condition {
    let [kind, status, reason] = [kind, status, reason].map(str::to_owned);
    Condition { kind, status, reason, message: message.into(), ..Condition::default() }
}

/// One that is carried over keeps the generation that it was about.
pub fn dated(
    condition: Condition,
    before: &[Condition],
    generation: Option<i64>,
    now: Time,
) -> Condition {
    let same_status =
        before.iter().find(|c| c.kind == condition.kind && c.status == condition.status);
    let same_words =
        same_status.filter(|c| c.reason == condition.reason && c.message == condition.message);
    let or_now = |time: Option<String>| time.or_else(|| Some(now.whole_seconds().to_string()));
    Condition {
        last_transition_time: or_now(same_status.and_then(|c| c.last_transition_time.clone())),
        last_update_time: or_now(same_words.and_then(|c| c.last_update_time.clone())),
        observed_generation: condition.observed_generation.or(generation),
        ..condition
    }
}

pub fn waiting_for(wait: &Wait, before: Option<&WaitingFor>, now: Time) -> WaitingFor {
    let reason = wait.reason.to_string();
    let ongoing = before.filter(|earlier| earlier.reason == reason);
    WaitingFor {
        cause: wait.cause.clone(),
        since: ongoing
            .map_or_else(|| now.whole_seconds().to_string(), |earlier| earlier.since.clone()),
        reason,
        message: text::excerpt(&wait.to_string(), 2000),
        until: wait.until.map(|time| time.whole_seconds().to_string()),
        clock_lag_millis: None,
    }
}
