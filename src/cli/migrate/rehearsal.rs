//! What a take-over would do to each object, in words.

use serde_json::Value;

use crate::cli::controllers::CONTROLLERS;
use crate::engine::{Rehearsal, Rehearsed, WaitReason, stored_reason};
use crate::object::{Change, EventType, Object};

/// The lines, and whether nothing stands against a switch.
pub fn report(rehearsals: &[Rehearsal]) -> (Vec<String>, bool) {
    let (mut lines, mut ready, mut unready) = (Vec::new(), 0, 0);
    for rehearsal in rehearsals {
        let (details, objections) = (details(rehearsal), objections(rehearsal));
        // Of analyses, Settings and Services, only those that would change are of interest.
        if CONTROLLERS.iter().any(|it| it.kind == rehearsal.key.kind.name)
            || !details.is_empty()
            || !objections.is_empty()
        {
            *if objections.is_empty() { &mut ready } else { &mut unready } += 1;
            lines.push(heading(rehearsal));
            lines.extend(details.iter().map(|line| format!("    {line}")));
            lines.extend(objections.iter().map(|line| format!("  ! {line}")));
        }
    }
    lines.push(format!(
        "\n{ready} of {} objects can be taken over with no pod disturbed.",
        ready + unready
    ));
    (lines, unready == 0)
}

fn phase(object: &Object) -> &str {
    ["/status/phase", "/status/state", "/status/status"]
        .into_iter()
        .find_map(|at| object.at(at).as_str())
        .unwrap_or_default()
}

fn heading(Rehearsal { key, before, after, .. }: &Rehearsal) -> String {
    match (phase(before), phase(after)) {
        (_, "") => key.to_string(),
        ("", after) => format!("{key}: becomes {after}"),
        (before, after) if before == after => format!("{key}: stays {after}"),
        (before, after) => format!("{key}: goes from {before} to {after}"),
    }
}

fn details(rehearsal: &Rehearsal) -> Vec<String> {
    let write = |Rehearsed { key, change, .. }: &Rehearsed| match change {
        Change::Create(_) => format!("creates {key}"),
        Change::Delete { .. } | Change::Evict { .. } => format!("deletes {key}"),
        Change::Disclaim { .. } => format!("writes metadata.managedFields of {key}"),
        Change::Confirm { .. } => format!("reads {key}"),
        Change::PatchStatus(_) => format!("writes the status of {key}"),
        Change::Patch(patch) => format!("writes {} of {key}", paths(patch).join(", ")),
    };
    let warnings = rehearsal
        .events
        .iter()
        .filter(|event| event.kind == EventType::Warning && refusal(rehearsal).is_none());
    let mut lines: Vec<String> = rehearsal
        .writes
        .iter()
        .map(write)
        .chain(warnings.map(|event| format!("warns: {}", event.message)))
        .collect();
    lines.dedup();
    lines
}

/// Two levels of names, and never a value, which may be a Secret's.
fn paths(patch: &Value) -> Vec<String> {
    let inner = |(part, fields): (&String, &Value)| -> Vec<String> {
        let names = fields.as_object().into_iter().flatten().map(|(name, _)| name);
        names
            .filter(|name| *name != "resourceVersion")
            .map(|name| format!("{part}.{name}"))
            .collect()
    };
    patch.as_object().into_iter().flatten().flat_map(inner).collect()
}

fn refusal(Rehearsal { before, after, events, .. }: &Rehearsal) -> Option<&str> {
    let not_built = events
        .iter()
        .find(|event| event.reason.ends_with("NotBuilt") || event.reason == "InternalError");
    match stored_reason(after) {
        Some(WaitReason::Correction) => Some(
            after.text("/status/waitingFor/message").trim_start_matches("a correction, since "),
        ),
        _ if phase(after) == "Error" && phase(before) != "Error" => {
            Some(after.text("/status/message"))
        }
        _ => not_built.map(|event| event.message.as_str()),
    }
}

fn objections(rehearsal: &Rehearsal) -> Vec<String> {
    let refused = refusal(rehearsal).map(|why| format!("not supported: {why}"));
    refused.into_iter().chain(rehearsal.writes.iter().filter_map(disturbance)).collect()
}

/// What a write does to pods. Starting some counts too, since that is how a release begins.
fn disturbance(Rehearsed { key, change, before }: &Rehearsed) -> Option<String> {
    let rolls = ["Deployment", "DaemonSet", "StatefulSet"].contains(&key.kind.name);
    match change {
        Change::Create(_) if rolls || ["Pod", "ReplicaSet"].contains(&key.kind.name) => {
            Some(format!("would start {key}"))
        }
        Change::Delete { .. } | Change::Evict { .. } if key.kind.name == "Pod" => {
            Some(format!("would stop {key}"))
        }
        Change::Patch(patch) if rolls && !patch["spec"]["template"].is_null() => {
            Some(format!("would restart the pods of {key}"))
        }
        Change::Patch(patch) if rolls || key.kind.name == "ReplicaSet" => {
            let count = patch["spec"]["replicas"].as_u64()?;
            Some(format!("would scale {key} from {} to {count}", before.count("/spec/replicas")))
        }
        _ => None,
    }
}
