//! Where a Rollout stands, from its status.

use serde_json::Value;

use super::observe::{as_accepted, workload_key};
use super::progress::{Routing, State};
use super::replica_set::hash_of;
use super::spec::{Approval, Hold as StepHold, Spec, Step, Strategy};
use super::stage::Stage;
use crate::analysis::runs;
use crate::api::argo::RolloutStatus;
use crate::object::kind::{ANALYSIS_RUN, EXPERIMENT, REPLICA_SET, ROLLOUT};
use crate::object::{Cluster, Object, Unreadable};
use crate::release::overview::{Group, Hold, Outcome, Overview, Share, Whole, is_answered};

pub fn overview(owner: &Object, cluster: &dyn Cluster) -> Result<Overview, Unreadable> {
    let status: RolloutStatus = owner.decode("status").unwrap_or_default();
    let (phase, hash) = (owner.text("/status/phase"), owner.text("/status/currentPodHash"));
    let mut view = Overview::of(ROLLOUT.name, owner, phase, hash);
    let message = status.message.clone().unwrap_or_default();
    let spec = Spec::parse(owner).ok();
    let reference = spec.as_ref().and_then(|spec| workload_key(owner, spec.workload.as_ref()?));
    let workload = reference.map(|key| cluster.get(&key)).transpose()?.flatten();
    let is_taken_in = workload.as_ref().is_none_or(|workload| {
        status.workload_observed_generation == Some(workload.generation().to_string())
    });
    view.outcome = match phase {
        _ if !is_answered(owner) => Outcome::Unseen,
        "Degraded" if message.starts_with("InvalidSpec") => Outcome::Refused(message),
        _ if !is_taken_in => Outcome::Unseen,
        "Degraded" => Outcome::Failed(message),
        "Healthy" => Outcome::Succeeded,
        // Pausing a Rollout at rest changes its phase, and nothing of its revision's result.
        "Paused" if status.waiting_for.is_none() => Outcome::Succeeded,
        _ => Outcome::Underway,
    };
    let state = State::of(owner).ok().flatten().unwrap_or_else(|| upstreams_state(owner));
    // The status is about the spec that was last accepted.
    let accepted = as_accepted(owner, Some(&state)).map(|(_, spec)| spec);
    let Some(spec) = accepted.or(spec) else { return Ok(view) };
    view.situation = state.stage.situation();
    let stable = owner.text("/status/stableRS");
    view.held_by =
        spec.paused.then_some(Hold::Field("paused")).or(state.paused.then_some(Hold::Pause));

    let sets = cluster.related(&REPLICA_SET, owner.namespace(), owner.uid())?;
    view.pods = sets.iter().filter_map(|set| group(set, stable, hash)).collect();
    let current = sets.iter().find(|set| hash_of(set) == hash);
    view.images = current.or(workload.as_ref()).unwrap_or(owner).images();
    view.pods.sort_by_key(|group| group.role != "stable");
    let (is_updating, routing) = (stable != hash, &state.traffic.routing);
    let total = spec.routing().and_then(|routing| routing["maxTrafficWeight"].as_u64());
    let ready = |role: Option<&str>| {
        let groups = view.pods.iter().filter(|group| role.is_none_or(|role| role == group.role));
        groups.fold(0_u32, |sum, group| sum.saturating_add(group.ready))
    };
    view.share = is_updating.then(|| match &spec.strategy {
        _ if spec.is_basic() => Share::part(ready(Some("new")), ready(None), Whole::Pods),
        Strategy::BlueGreen(_) => {
            Share::part((routing.stable.as_deref() == Some(hash)).into(), 1, Whole::Traffic)
        }
        Strategy::Canary(_) => {
            let weight = if routing.canary.as_deref() == Some(hash) { routing.weight } else { 0 };
            Share::part(
                weight,
                total.and_then(|it| it.try_into().ok()).unwrap_or(100),
                Whole::Traffic,
            )
        }
    });
    let at;
    (view.steps, at) = steps(&spec, &status, &state, hash);
    view.step =
        (status.abort != Some(true)).then_some(if is_updating { at } else { view.steps.len() });
    let runs = runs_of(owner, hash, cluster)?;
    view.news_due = runs.iter().filter_map(runs::next_measurement).min();
    for log in runs.iter().flat_map(runs::logs) {
        view.metrics.retain(|earlier| earlier.name != log.name);
        view.metrics.push(log);
    }
    Ok(view.with_past(owner))
}

/// The stage and routing that upstream's own fields tell of, while upstream runs the Rollout.
fn upstreams_state(owner: &Object) -> State {
    let hash = |pointer: &str| owner.at(pointer).as_str().map(str::to_owned);
    let is_canary = owner.at("/spec/strategy/blueGreen").is_null();
    let stage = Stage::found(owner.at("/status"), &Value::Null, is_canary);
    let mut state = State { stage, ..State::default() };
    state.traffic.routing = Routing {
        stable: hash("/status/blueGreen/activeSelector"),
        canary: hash("/status/currentPodHash"),
        weight: owner.count("/status/canary/weights/canary/weight"),
        ..Routing::default()
    };
    state
}

fn group(set: &Object, stable: &str, current: &str) -> Option<Group> {
    let role = match hash_of(set) {
        hash if hash == stable => "stable",
        hash if hash == current => "new",
        _ => "old",
    };
    let (ready, wanted) = (set.count("/status/availableReplicas"), set.count("/spec/replicas"));
    (ready > 0 || wanted > 0).then(|| Group::of(role, set, ready, wanted))
}

fn steps(spec: &Spec, status: &RolloutStatus, state: &State, hash: &str) -> (Vec<String>, usize) {
    let Strategy::BlueGreen(strategy) = &spec.strategy else {
        let names = spec.steps().iter().map(name).chain(["promotion".to_owned()]);
        let index = status.current_step_index.and_then(|index| index.try_into().ok());
        return (names.collect(), index.unwrap_or(0));
    };
    let has_switched = state.traffic.routing.stable.as_deref() == Some(hash);
    let runs = &status.blue_green;
    let stages = [
        ("preview", true, true),
        ("analysis", strategy.before.is_some(), runs.pre_promotion_analysis_run_status.is_some()),
        ("pause", !matches!(strategy.approval, Approval::Automatic), state.paused_for.is_some()),
        ("switch", true, state.stage.is_approved() || has_switched),
        ("analysis", strategy.after.is_some(), runs.post_promotion_analysis_run_status.is_some()),
    ];
    let stages: Vec<_> = stages.into_iter().filter(|(_, exists, _)| *exists).collect();
    let at = stages.iter().rposition(|(.., has_begun)| *has_begun).unwrap_or(0);
    (stages.into_iter().map(|(name, ..)| name.to_owned()).collect(), at)
}

fn name(step: &Step) -> String {
    match (step.weight, &step.hold) {
        (Some(weight), None) => format!("{weight}%"),
        (None, Some(StepHold::Gate { hook, .. })) => format!("gate: {}", hook.name),
        _ => step.describe(),
    }
}

/// The AnalysisRuns of the latest attempt, its Experiments' included, oldest first.
fn runs_of(owner: &Object, hash: &str, cluster: &dyn Cluster) -> Result<Vec<Object>, Unreadable> {
    let of_revision = |kind, uid: &str| -> Result<Vec<Object>, Unreadable> {
        let mut owned = cluster.related(kind, owner.namespace(), uid)?;
        owned.retain(|it| uid != owner.uid() || hash_of(it) == hash);
        Ok(owned)
    };
    let mut all = of_revision(&ANALYSIS_RUN, owner.uid())?;
    for experiment in of_revision(&EXPERIMENT, owner.uid())? {
        all.extend(of_revision(&ANALYSIS_RUN, experiment.uid())?);
    }
    let since = owner.text("/status/state/since").get(..19).unwrap_or_default();
    all.retain(|run| run.text("/metadata/creationTimestamp") >= since);
    all.sort_by(|a, b| {
        a.text("/metadata/creationTimestamp").cmp(b.text("/metadata/creationTimestamp"))
    });
    Ok(all)
}
