//! The parts of an overview in words, for the command line and the dashboard alike.

use super::overview::{Guarding, Outcome, Overview, Share, Whole};
use crate::api::penstock::MemberStatus;
use crate::base::Time;
use crate::base::text::counted;
use crate::base::time::span_of;
use crate::engine::WaitReason;

/// Until when, and how it goes.
pub fn guarding(
    Guarding { until, failed_checks, setback }: &Guarding,
    now: Option<Time>,
) -> String {
    let end = match now {
        Some(now) => format!("for {} more", span_of(until.since(now))),
        None => format!("until {until}"),
    };
    let failed = (*failed_checks > 0)
        .then(|| format!(", with {}", counted(*failed_checks as usize, "failed check")));
    let setback = setback.as_ref().map(|why| format!(". The last check did not pass: {why}"));
    [Some(end), failed, setback].into_iter().flatten().collect()
}

pub fn phase_of(view: &Overview) -> &str {
    match view.outcome {
        Outcome::Refused(_) => "Refused",
        Outcome::Drifted(_) => "Drifted",
        _ if view.went_back_to.is_some() => "Undone",
        _ if view.phase.is_empty() => "New",
        _ => &view.phase,
    }
}

/// A title, and what goes under it.
pub fn news(view: &Overview, now: Option<Time>) -> (&'static str, Option<String>) {
    match (&view.outcome, &view.waiting_for) {
        (Outcome::Failed(cause) | Outcome::Refused(cause), _) => ("Cause", Some(cause.clone())),
        (_, Some(wait)) if let Some(late) = now.and_then(|now| view.lateness(now)) => {
            let late = span_of(late);
            (
                "Overdue",
                Some(format!(
                    "{late} overdue, so check that the operator runs. It waits for {}",
                    wait.message
                )),
            )
        }
        (_, Some(wait)) => {
            let end = wait.until.as_deref().and_then(Time::parse).map(|end| match now {
                Some(now) if wait.reason() == Some(WaitReason::Policy) => {
                    format!("until {end} (in {}), ", span_of(end.since(now)))
                }
                Some(now) => format!("up to {} ", span_of(end.since(now))),
                None => format!("until {end} at most, "),
            });
            ("Waiting", Some(format!("{}for {}", end.unwrap_or_default(), wait.message)))
        }
        (Outcome::Unseen, None) => {
            ("Waiting", Some("for the operator to take in what was applied".to_owned()))
        }
        _ => ("", None),
    }
}

/// Whether it waits only for the answers of one check, which is not worth a line of a log.
pub fn is_being_checked(view: &Overview) -> bool {
    view.waiting_for.as_ref().is_some_and(|wait| wait.message.starts_with("the answers of"))
}

/// As in `2/4`, while it is at a step.
pub fn step_of(view: &Overview) -> Option<String> {
    step_among(view.step, &view.steps)
}

pub fn step_among(step: Option<usize>, steps: &[String]) -> Option<String> {
    step.filter(|at| *at < steps.len()).map(|at| format!("{}/{}", at + 1, steps.len()))
}

pub fn share_of(Share { percent, of }: Share) -> String {
    let whole = match of {
        Whole::Traffic => "traffic",
        Whole::MatchingTraffic => "matching traffic",
        Whole::MirroredTraffic => "traffic, mirrored",
        Whole::Pods => "pods",
        Whole::Nodes => "nodes",
    };
    format!("{percent}% of {whole}")
}

/// What a list says of it, which may be nothing.
pub fn summary(view: &Overview, now: Option<Time>) -> String {
    match news(view, now) {
        ("Waiting", Some(wait)) => format!("waiting {wait}"),
        (_, None) if let Some(guard) = &view.guard => format!("guarded {}", guarding(guard, now)),
        (_, cause) => cause.unwrap_or_default(),
    }
}

/// How a member of a group stands, and what it waits for.
pub fn member_standing(member: &MemberStatus) -> String {
    match member.waits_for.as_ref().filter(|_| member.state == "Waiting") {
        Some(what) => format!("Waiting for {what}"),
        None => member.state.clone(),
    }
}
