//! `penstock migrate`: what a take-over would do, and the commands for it.

use std::collections::BTreeSet;
use std::error::Error;
use std::io::{self, Write};

use serde_json::Value;

use super::controllers::{CONTROLLERS, Controller};
use super::run::Flags;
use crate::engine::{Rehearsal, Rehearsed, WaitReason, stored_reason};
use crate::object::{Change, EventType, Object};
use crate::runtime::{self, Survey};

pub fn migrate(flags: Flags) -> Result<(), Box<dyn Error>> {
    let (options, machines) = flags.resolve()?;
    let is_controller = |deployment: &Object| CONTROLLERS.iter().any(|it| it.runs_in(deployment));
    let survey = runtime::survey(options, &machines, is_controller)?;
    let (mut lines, mut ready, mut unready) = (Vec::new(), 0, 0);
    for rehearsal in &survey.rehearsals {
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
    lines.extend(commands(&survey));
    io::stdout().write_all((lines.join("\n") + "\n").as_bytes()).or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    })?;
    match unready {
        0 => Ok(()),
        _ => Err("do not switch yet: correct what is marked with !, or let those releases come to a step or to rest".into()),
    }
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

fn commands(survey: &Survey) -> Vec<String> {
    let is_used = |controller: &&Controller| {
        survey.rehearsals.iter().any(|it| it.key.kind.name == controller.kind)
    };
    let used: Vec<&Controller> = CONTROLLERS.iter().filter(is_used).collect();
    if used.is_empty() {
        return Vec::new();
    }
    let mut lines = vec!["\nTo switch, first suspend any GitOps tool that would bring upstream back. Never delete a CRD.".to_owned()];
    for controller in &used {
        let found: Vec<&Object> =
            survey.controllers.iter().filter(|it| controller.runs_in(it)).collect();
        if found.is_empty() {
            lines.push(format!(
                "  # Stop the controller of {}. Its Deployment was not found.",
                controller.name
            ));
        }
        for deployment in found {
            let (namespace, name) = (deployment.namespace(), deployment.name());
            let selector: Vec<String> = deployment
                .labels_at("/spec/selector/matchLabels")
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            lines.push(format!("  kubectl -n {namespace} scale deployment/{name} --replicas=0"));
            lines.push(format!(
                "  kubectl -n {namespace} wait pod -l {} --for=delete --timeout=2m",
                selector.join(",")
            ));
        }
    }
    let names: Vec<&str> = used.iter().map(|controller| controller.api_name).collect();
    let unused = CONTROLLERS
        .iter()
        .filter(|it| !names.contains(&it.api_name))
        .map(|it| format!(" --set apis.{}=false", it.api_name));
    lines.push(format!(
        "  penstock crds --apis {} | kubectl apply --server-side --force-conflicts -f -",
        names.join(",")
    ));
    // A Lease anywhere else holds only its own namespace.
    let homes = |it: &Controller| {
        survey
            .controllers
            .iter()
            .filter(|found| it.runs_in(found))
            .map(Object::namespace)
            .collect::<Vec<_>>()
    };
    let is_unusual =
        used.iter().any(|it| homes(it).iter().any(|home| !it.namespaces.contains(home)));
    let all: BTreeSet<&str> = used.iter().flat_map(|it| homes(it)).collect();
    if is_unusual {
        let all = Vec::from_iter(all).join(",");
        lines.push(format!(
            "  # To be safe from upstream coming back, add --upstream-leases={all} to extraArgs."
        ));
    }
    lines.push(format!(
        "  helm install penstock charts/penstock -n penstock --create-namespace --set crds.install=false{} -f YOUR-VALUES.yaml",
        unused.collect::<String>()
    ));
    lines
}
