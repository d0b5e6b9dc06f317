//! The status that upstream's clients read. Its phases, reasons and messages are their interface.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use super::advance::{Decision, Next};
use super::observe::{Observed, Snapshot};
use super::progress::{Progress, State, VERSION, seal};
use super::replica_set::ReplicaSet;
use super::spec::{Role, Strategy};
use super::stage::Stage;
use crate::api::argo::{
    BlueGreenStatus, CanaryProgress, HASH_LABEL, PauseCondition, RolloutStatus,
};
use crate::api::{Condition, Opaque};
use crate::base::{Time, fields};
use crate::engine::Wait;
use crate::object::argo_hash;
use crate::release::clocks::Placement;
use crate::release::condition::{all_dated, condition, waiting_for};
use crate::release::past::Undo;
use crate::release::standing::Standing;
use crate::release::stored;

const INVALID: &str = "InvalidSpec";

pub fn status(observed: &Observed, next: &Next, integer_generation: bool, now: Time) -> Value {
    let owner = &observed.owner;
    let mut status = match (&observed.snapshot, &next.decision) {
        (Ok(snapshot), Some(decision)) => {
            let (wait, undo) = (next.wait.as_ref(), next.past.undo.as_ref());
            Report { snapshot, decision, progress: &decision.progress, wait, undo }.status()
        }
        // Keep the whole status, so that a command in it is still there when the spec is corrected.
        _ => owner.decode("status").unwrap_or_default(),
    };
    if let Some(set) = &observed.claim {
        let state = State { inherits: Some(set.name().to_owned()), ..State::default() };
        status.state = Some(Opaque(stored::store(&state, VERSION)));
    }
    status.conditions.retain(|condition| condition.kind != INVALID);
    if let Some(refusal) = &next.refusal {
        let message = format!("The Rollout {:?} is invalid: {refusal}", owner.name());
        (status.phase, status.message) =
            (Some("Degraded".to_owned()), Some(format!("{INVALID}: {message}")));
        status.conditions.push(condition(INVALID, "True", INVALID, message));
    }
    status.conditions = all_dated(status.conditions, owner, now);
    let as_integer = i32::try_from(owner.generation()).ok().filter(|_| integer_generation);
    status.observed_generation = Some(
        as_integer
            .map_or_else(|| IntOrString::String(owner.generation().to_string()), IntOrString::Int),
    );
    status.waiting_for = next.wait.as_ref().map(|wait| waiting_for(wait, owner, now));
    let mut status = fields::without_nulls(json!(status));
    if next.decision.is_some() {
        status["state"]["seal"] = json!(seal(&status));
    }
    status
}

pub fn standing(status: &Value) -> Standing {
    let [phase, message] =
        ["phase", "message"].map(|field| status[field].as_str().unwrap_or_default().to_owned());
    match phase.as_str() {
        "Healthy" => Standing::Ready(phase),
        "Degraded" => Standing::Stalled(phase, message),
        _ => Standing::waiting(&phase, status),
    }
}

struct Report<'a> {
    snapshot: &'a Snapshot,
    decision: &'a Decision,
    progress: &'a Progress,
    wait: Option<&'a Wait>,
    undo: Option<&'a Undo>,
}

/// Upstream leaves out zeros and falses.
fn number(count: u32) -> Option<i32> {
    (count > 0).then(|| count.try_into().unwrap_or(i32::MAX))
}

fn flag(set: bool) -> Option<bool> {
    set.then_some(true)
}

impl Report<'_> {
    fn status(&self) -> RolloutStatus {
        let (snapshot, progress) = (self.snapshot, self.progress);
        let (phase, message) = self.phase();
        let pause = progress.pause.map(|pause| PauseCondition {
            reason: pause.reason.to_string(),
            start_time: pause.since.to_string(),
        });
        let steps = snapshot.spec.canary().map(|canary| canary.steps.len());
        RolloutStatus {
            conditions: self.conditions(phase == "Healthy"),
            phase: Some(phase.to_owned()),
            message,
            workload_observed_generation: snapshot
                .source
                .workload
                .as_ref()
                .map(|workload| workload.generation().to_string()),
            current_pod_hash: Some(snapshot.current.hash.clone()),
            current_step_hash: steps
                .map(|_| argo_hash::steps(snapshot.owner.at("/spec/strategy/canary/steps"))),
            current_step_index: steps
                .filter(|steps| *steps > 0)
                .and_then(|_| progress.step().try_into().ok()),
            stable_rs: progress.stable.clone(),
            alb: progress.balancers.last().cloned(),
            albs: Some(progress.balancers.clone()).filter(|it| !it.is_empty()),
            collision_count: progress.collisions.and_then(|count| count.try_into().ok()),
            replicas: number(self.sum(false, "/status/replicas")),
            updated_replicas: number(snapshot.current.count("/status/replicas")),
            ready_replicas: number(self.sum(true, "/status/readyReplicas")),
            available_replicas: number(self.sum(true, "/status/availableReplicas")),
            hpa_replicas: number(self.sum(true, "/status/replicas")),
            selector: Some(self.selector()),
            abort: flag(progress.is_aborted()),
            aborted_at: match progress.state.stage {
                Stage::Aborted { at, .. } => Some(at.to_string()),
                _ => None,
            },
            promote_full: flag(progress.promote_full),
            controller_pause: flag(pause.is_some()),
            pause_conditions: pause.map(|pause| vec![pause]),
            restarted_at: progress.restarted_at.map(|time| time.to_string()),
            blue_green: self.blue_green(),
            canary: self.canary(),
            duration: progress.timing.map(|timing| Opaque(json!(timing))),
            state: Some(Opaque(stored::store(&progress.state, VERSION))),
            ..RolloutStatus::default()
        }
    }

    fn active(&self) -> Option<&ReplicaSet> {
        self.snapshot
            .set(self.progress.state.traffic.routing.stable.as_deref())
            .filter(|_| self.snapshot.spec.canary().is_none())
    }

    /// Sums a count over all ReplicaSets. With `serving`, blue-green counts the active one alone.
    fn sum(&self, serving: bool, pointer: &str) -> u32 {
        match self.active().filter(|_| serving) {
            Some(active) => active.count(pointer),
            None => self.snapshot.sets().fold(0, |sum, set| sum.saturating_add(set.count(pointer))),
        }
    }

    /// In the text form that autoscalers read.
    fn selector(&self) -> String {
        let selector = &self.snapshot.source.selector;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let equal = selector["matchLabels"].as_object().into_iter().flatten();
        let mut terms: Vec<String> =
            equal.map(|(key, value)| format!("{key}={}", text(value))).collect();
        terms.extend(self.active().map(|active| format!("{HASH_LABEL}={}", active.hash)));
        terms.extend(fields::items(&selector["matchExpressions"]).iter().map(|test| {
            let (key, values) = (
                text(&test["key"]),
                fields::items(&test["values"]).iter().map(text).collect::<Vec<_>>().join(","),
            );
            match test["operator"].as_str() {
                Some("In") => format!("{key} in ({values})"),
                Some("NotIn") => format!("{key} notin ({values})"),
                Some("DoesNotExist") => format!("!{key}"),
                _ => key,
            }
        }));
        terms.sort();
        terms.join(",")
    }

    fn blue_green(&self) -> BlueGreenStatus {
        let Strategy::BlueGreen(strategy) = &self.snapshot.spec.strategy else {
            return BlueGreenStatus::default();
        };
        let (routing, runs) = (&self.progress.state.traffic.routing, &self.progress.runs);
        BlueGreenStatus {
            active_selector: routing.stable.clone(),
            preview_selector: routing
                .canary
                .clone()
                .filter(|_| self.snapshot.spec.common.services[1].is_some()),
            scale_up_preview_check_point: flag(
                self.progress.state.stage.is_approved() && strategy.preview_size.is_some(),
            ),
            pre_promotion_analysis_run_status: runs.get(&Role::PrePromotion).cloned(),
            post_promotion_analysis_run_status: runs.get(&Role::PostPromotion).cloned(),
        }
    }

    fn canary(&self) -> CanaryProgress {
        let Some(canary) = self.snapshot.spec.canary() else { return CanaryProgress::default() };
        let (progress, routing) = (self.progress, &self.progress.state.traffic.routing);
        let side = |service: Option<&str>, hash: Option<&str>, weight: u32| json!({"serviceName": service, "podTemplateHash": hash, "weight": weight});
        let [stable, new] = self
            .snapshot
            .network
            .services(progress.swapped)
            .map(|service| Some(service?.child.key.name.as_str()));
        let given = routing
            .extras
            .iter()
            .fold(routing.weight, |sum, extra| sum.saturating_add(extra.weight));
        let extras: Vec<Value> = routing
            .extras
            .iter()
            .filter(|extra| extra.weight > 0)
            .map(|extra| side(Some(&extra.service), Some(&extra.hash), extra.weight))
            .collect();
        let weights = json!({
            "canary": side(new, routing.canary.as_deref(), routing.weight),
            "stable": side(stable, routing.stable.as_deref(), self.snapshot.network.total().saturating_sub(given)),
            "verified": self.snapshot.verifies_weights().then(|| progress.state.traffic.placement.is_placed()),
            "additional": Some(extras).filter(|extras| !extras.is_empty()),
        });
        CanaryProgress {
            current_step_analysis_run_status: progress
                .runs
                .get(&Role::Step(progress.step()))
                .cloned(),
            current_background_analysis_run_status: progress.runs.get(&Role::Background).cloned(),
            current_experiment: progress.experiment.clone(),
            weights: canary.routing.as_ref().map(|_| Opaque(weights)),
            stable_ping_pong: canary
                .ping_pong
                .then(|| if progress.swapped { "pong" } else { "ping" }.to_owned()),
            step_plugin_statuses: None,
        }
    }

    fn is_rejected(&self) -> bool {
        self.snapshot
            .network
            .editors(self.progress.swapped)
            .is_some_and(|it| it.rejection().is_some())
    }

    fn is_paused_by_hand(&self) -> bool {
        self.snapshot.spec.paused || self.progress.state.paused
    }

    fn is_promoted(&self) -> bool {
        self.progress.state.stage == Stage::Promoted
    }

    /// The reason and the message, if it is aborted, overdue or undone.
    fn failure(&self) -> Option<(&'static str, String)> {
        let timed_out = || {
            let cause = self.wait.and_then(|wait| wait.cause.as_ref()).map(|it| format!(" {it}"));
            let (name, cause) = (self.snapshot.current.name(), cause.unwrap_or_default());
            (
                "ProgressDeadlineExceeded",
                format!("ReplicaSet {name:?} has timed out progressing.{cause}"),
            )
        };
        let aborted = || ("RolloutAborted", self.progress.abort_message(self.snapshot.revision));
        let undone =
            self.undo.map(|undo| ("RolloutUndone", format!("The spec's revision {}", undo.news())));
        self.progress
            .is_aborted()
            .then(aborted)
            .or(self.decision.timed_out.then(timed_out))
            .or(undone)
    }

    fn phase(&self) -> (&'static str, Option<String>) {
        if let Some((reason, message)) = self.failure() {
            return ("Degraded", Some(format!("{reason}: {message}")));
        }
        if self.is_paused_by_hand() {
            return ("Paused", Some("manually paused".to_owned()));
        }
        if let Some(pause) = self.progress.pause {
            return ("Paused", Some(pause.reason.to_string()));
        }
        match self.unfinished() {
            Some(message) => ("Progressing", Some(message.to_owned())),
            None => ("Healthy", None),
        }
    }

    fn unfinished(&self) -> Option<&'static str> {
        let (spec, current) = (&self.snapshot.spec, &self.snapshot.current);
        // The status is written before the routes. A repair of a Healthy Rollout's route is no
        // news.
        let rerouting = self.progress.state.traffic.placement == Placement::Moving
            && self.snapshot.status.phase.as_deref() != Some("Healthy");
        let (updated, blue_green) = (current.count("/status/replicas"), spec.canary().is_none());
        let cut_over = self.active().is_some_and(|active| active.hash == current.hash);
        let unfinished = [
            (
                self.snapshot.basis.is_leaving(),
                "waiting for traffic to return to the stable revision",
            ),
            (self.decision.restarting, "rollout is restarting"),
            (updated < spec.replicas, "more replicas need to be updated"),
            (
                current.count("/status/availableReplicas") < updated,
                "updated replicas are still becoming available",
            ),
            (blue_green && !cut_over, "active service cutover pending"),
            (
                blue_green && !self.is_promoted(),
                "waiting for post-promotion verification to complete",
            ),
            (
                spec.is_basic() && self.sum(false, "/status/replicas") > updated,
                "old replicas are pending termination",
            ),
            (!self.is_promoted(), "waiting for all steps to complete"),
            (rerouting || self.is_rejected(), "waiting for traffic to be routed"),
        ];
        unfinished.into_iter().find_map(|(applies, message)| applies.then_some(message))
    }

    fn conditions(&self, healthy: bool) -> Vec<Condition> {
        let truth = |holds: bool| if holds { "True" } else { "False" };
        let (name, paused) = (
            self.snapshot.current.name(),
            self.is_paused_by_hand() || self.progress.pause.is_some(),
        );
        let progressing = match self.failure() {
            Some((reason, message)) => ("False", reason, message),
            None if paused && !self.is_promoted() => {
                ("Unknown", "RolloutPaused", "Rollout is paused".to_owned())
            }
            None if self.unfinished().is_none() => (
                "True",
                "NewReplicaSetAvailable",
                format!("ReplicaSet {name:?} has successfully progressed."),
            ),
            None => ("True", "ReplicaSetUpdated", format!("ReplicaSet {name:?} is progressing.")),
        };
        let switched = self.snapshot.spec.canary().is_some() || self.active().is_some();
        let available =
            switched && self.sum(true, "/status/availableReplicas") >= self.snapshot.spec.replicas;
        let mut conditions = vec![
            condition("Progressing", progressing.0, progressing.1, progressing.2),
            condition(
                "Available",
                truth(available),
                "AvailableReason",
                if available {
                    "Rollout has minimum availability"
                } else {
                    "Rollout does not have minimum availability"
                },
            ),
            condition(
                "Completed",
                truth(self.is_promoted()),
                "RolloutCompleted",
                "RolloutCompleted",
            ),
            condition(
                "Healthy",
                truth(healthy),
                "RolloutHealthy",
                if healthy { "Rollout is healthy" } else { "Rollout is not healthy" },
            ),
        ];
        if paused || self.snapshot.status.conditions.iter().any(|before| before.kind == "Paused") {
            conditions.push(condition(
                "Paused",
                truth(paused),
                "RolloutPaused",
                "Rollout is paused",
            ));
        }
        let failure = fields::items(self.snapshot.current.child.at("/status/conditions"))
            .iter()
            .find(|c| c["type"] == "ReplicaFailure");
        conditions.extend(failure.map(|failure| {
            let [status, reason, message] = ["status", "reason", "message"]
                .map(|part| failure[part].as_str().unwrap_or_default());
            condition("ReplicaFailure", status, reason, message)
        }));
        conditions
    }
}
