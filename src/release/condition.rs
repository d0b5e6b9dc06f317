//! Conditions and waits as a status shows them. Timestamps carry over while nothing changes, so
//! that an unchanged status causes no write.

use serde::Deserialize;

use crate::api::{Condition, WaitingFor};
use crate::base::{Time, text};
use crate::engine::Wait;
use crate::object::Object;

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

/// The same for all that `owner`'s next status has.
pub fn all_dated(
    conditions: impl IntoIterator<Item = Condition>,
    owner: &Object,
    now: Time,
) -> Vec<Condition> {
    let before = Vec::<Condition>::deserialize(owner.at("/status/conditions")).unwrap_or_default();
    conditions.into_iter().map(|it| dated(it, &before, Some(owner.generation()), now)).collect()
}

/// Empty if the status has no such condition.
pub fn stored_message<'a>(owner: &'a Object, kind: &str) -> &'a str {
    let stored = owner.list("/status/conditions").iter().find(|it| it["type"] == kind);
    stored.and_then(|condition| condition["message"].as_str()).unwrap_or_default()
}

pub fn waiting_for(wait: &Wait, owner: &Object, now: Time) -> WaitingFor {
    WaitingFor {
        cause: wait.cause.clone(),
        since: wait.began(owner, now).whole_seconds().to_string(),
        reason: wait.reason.to_string(),
        message: text::excerpt(&wait.to_string(), 2000),
        until: wait.until.map(|time| time.whole_seconds().to_string()),
        clock_lag_millis: None,
    }
}
