//! The statuses that upstream's clients read, of the ExtendedDaemonSet and of its replica sets.

use serde::Deserialize;
use serde_json::{Value, json};

use super::advance::{Decision, Next};
use super::names::{self, ERROR};
use super::observe::{Observed, Snapshot};
use super::record::{Update, VERSION};
use super::revision::Revision;
use crate::api::datadog::{CanaryNodes, Counts, DaemonSetStatus, ReplicaSetStatus};
use crate::api::{Condition, Opaque};
use crate::base::{Time, fields, text};
use crate::engine::WaitReason;
use crate::release::condition::{all_dated, condition, dated, waiting_for};
use crate::release::standing::Standing;
use crate::release::stored;

const PAUSED: &str = "Canary-Paused";

pub fn status(observed: &Observed, next: &Next, now: Time) -> Value {
    let before: DaemonSetStatus = observed.owner.decode("status").unwrap_or_default();
    let mut status = match (&observed.snapshot, &next.decision) {
        (Ok(snapshot), Some(decision)) => progress(snapshot, decision),
        _ => before.clone(),
    };
    status.conditions.retain(|condition| condition.kind != ERROR);
    if status.conditions.iter().all(|condition| condition.kind != PAUSED) {
        let ended = before.conditions.iter().filter(|condition| condition.kind == PAUSED);
        status.conditions.extend(ended.map(|was| Condition {
            status: "False".to_owned(),
            observed_generation: None,
            ..was.clone()
        }));
    }
    status.conditions.extend(next.refusal.as_ref().map(|refusal| {
        condition(ERROR, "True", &refusal.reason().to_string(), refusal.to_string())
    }));
    status.conditions = all_dated(status.conditions, &observed.owner, now);
    status.observed_generation = Some(observed.owner.generation());
    status.waiting_for = next.wait.as_ref().map(|wait| waiting_for(wait, &observed.owner, now));
    fields::without_nulls(json!(status))
}

pub fn standing(next: &Next, status: &Value) -> Standing {
    let record = next.decision.as_ref().map(|decision| &decision.record);
    match (&next.refusal, record.and_then(|record| record.failure()), &next.wait) {
        (Some(refusal), ..) => Standing::Stalled(refusal.reason().to_string(), refusal.to_string()),
        (_, Some(failure), _) => {
            Standing::Stalled("CanaryFailed".to_owned(), failure.reason.clone())
        }
        _ if let Some(undo) = &next.past.undo => {
            Standing::Stalled("Undone".to_owned(), format!("The spec's revision {}", undo.news()))
        }
        // As for a DaemonSet: a pool that has scaled to nothing must not hold up an install.
        (.., Some(wait)) if wait.reason == WaitReason::Nodes => {
            Standing::Ready("NoEligibleNode".to_owned())
        }
        (.., Some(wait)) => Standing::waiting(&wait.reason.to_string(), status),
        (.., None) => Standing::Ready("Running".to_owned()),
    }
}

fn progress(snapshot: &Snapshot, decision: &Decision) -> DaemonSetStatus {
    let (record, counts) = (&decision.record, &decision.work.counts);
    let sum = |of: fn(&Counts) -> i32| counts.values().map(of).sum();
    let state = match (record.trial(), record.failure()) {
        (Some(_), _) if decision.paused.is_some() => "Canary Paused",
        (Some(_), _) => "Canary",
        (_, Some(_)) => "Canary Failed",
        _ if record.update == Update::Back => "Running",
        _ if snapshot.is_set(names::FROZEN) => "Rollout frozen",
        _ if snapshot.is_set(names::UPDATE_PAUSED) => "RollingUpdate Paused",
        _ if record.fleet_paused => "RollingUpdate Paused",
        _ => "Running",
    };
    let newest = record.trial().map_or(&record.active, |trial| &trial.replica_set);
    DaemonSetStatus {
        counts: Counts {
            desired: sum(|counts| counts.desired),
            current: sum(|counts| counts.current),
            ready: sum(|counts| counts.ready),
            available: sum(|counts| counts.available),
            ignored_unresponsive_nodes: sum(|counts| counts.ignored_unresponsive_nodes),
        },
        up_to_date: counts.get(newest).map_or(0, |counts| counts.current),
        active_replica_set: record.active.clone(),
        state: Some(state.to_owned()),
        reason: decision.paused.clone(),
        canary: record.trial().map(|trial| CanaryNodes {
            replica_set: trial.replica_set.clone(),
            nodes: trial.nodes.iter().cloned().collect(),
        }),
        conditions: canary_conditions(snapshot, decision),
        record: Some(Opaque(stored::store(record, VERSION))),
        ..DaemonSetStatus::default()
    }
}

/// Only the canary conditions that are true. Upstream's clients take a false `Canary-Failed` for a
/// failure, or cannot add their own beside it.
fn canary_conditions(snapshot: &Snapshot, decision: &Decision) -> Vec<Condition> {
    let name = snapshot.latest.name();
    let paused = decision
        .paused
        .as_ref()
        .map(|reason| condition(PAUSED, "True", reason, format!("canary paused with ers: {name}")));
    let failed = decision.record.failure().map(|failure| {
        condition(
            "Canary-Failed",
            "True",
            "CanaryFailed",
            format!("canary failed with ers: {name}: {}", text::excerpt(&failure.reason, 1000)),
        )
    });
    paused.into_iter().chain(failed).collect()
}

pub fn of_replica_set(snapshot: &Snapshot, decision: &Decision, revision: &Revision) -> Value {
    let (record, name) = (&decision.record, revision.name());
    let before = ReplicaSetStatus::deserialize(revision.child.at("/status")).unwrap_or_default();
    let holds =
        |kind: &str, is_true: bool| condition(kind, if is_true { "True" } else { "False" }, "", "");
    let (status, conditions): (_, Vec<_>) = if name == record.active {
        let switches =
            [("RollingUpdatePaused", names::UPDATE_PAUSED), ("RolloutFrozen", names::FROZEN)];
        let stops = switches
            .into_iter()
            .filter(|(_, key)| snapshot.is_set(key))
            .map(|(kind, _)| holds(kind, true));
        let stuck = Some(&decision.work.unresponsive).filter(|nodes| !nodes.is_empty());
        let stuck = stuck.map(|nodes| {
            condition(
                "Unschedule",
                "True",
                "",
                text::excerpt(&format!("nodes:{}", nodes.join(";")), 4000),
            )
        });
        (
            "active",
            stops.chain(stuck).chain([holds("Active", record.ramp_since.is_some())]).collect(),
        )
    } else if name != snapshot.latest.name() {
        // A command that came too late for its canary must not fail a later one.
        let is_verdict =
            |c: &&Condition| c.kind == "Canary-Failed" && c.reason != names::MANUALLY_FAILED;
        ("unknown", before.conditions.iter().filter(is_verdict).cloned().collect())
    } else if let Some(trial) = record.trial() {
        let restarting = trial.restarts.map(|restarts| {
            condition("PodRestarting", "True", "", format!("{} restarts", restarts.seen))
        });
        let blocked =
            trial.paused.as_deref().filter(|reason| super::advance::CANNOT_START.contains(reason));
        let blocked = blocked.map(|reason| condition("PodCannotStart", "True", reason, ""));
        (
            "canary",
            canary_conditions(snapshot, decision)
                .into_iter()
                .chain(restarting)
                .chain(blocked)
                .chain(trial.passed.then(|| holds(names::PASSED, true)))
                .chain([holds("Canary", true)])
                .collect(),
        )
    } else {
        ("canary-failed", canary_conditions(snapshot, decision))
    };
    let conditions = conditions
        .into_iter()
        .map(|condition| dated(condition, &before.conditions, None, decision.now))
        .collect();
    let counts = decision.work.counts.get(name).copied().unwrap_or_default();
    fields::without_nulls(json!(ReplicaSetStatus { status: status.to_owned(), counts, conditions }))
}
