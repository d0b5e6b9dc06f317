//! Where a Canary stands, from its stored state.

use super::config;
use super::spec::Strategy;
use super::state::{Position, Run, Stage, State, Step};
use super::workload::Workload;
use crate::api::WaitReason::{Drift, PrimaryPods, Route, Write};
use crate::api::flagger::CanarySpec;
use crate::engine::command::Override;
use crate::object::kind::CANARY;
use crate::object::{Cluster, Key, Object, Revision, Unreadable};
use crate::release::overview::{Group, Hold, Outcome, Overview, Share, Whole, is_answered};
use crate::routers::{self, Split};

pub fn overview(owner: &Object, cluster: &dyn Cluster) -> Result<Overview, Unreadable> {
    let (phase, revision) = (owner.text("/status/phase"), owner.text("/status/lastAppliedSpec"));
    let mut view = Overview::of(CANARY.name, owner, phase, revision);
    let refusal = (owner.list("/status/conditions").iter())
        .find(|it| it["type"] == "Accepted" && it["status"] == "False" && is_answered(owner))
        .map(|it| Outcome::Refused(it["message"].as_str().unwrap_or_default().to_owned()));
    view.held_by = (owner.at("/spec/suspend") == true).then_some(Hold::Field("suspend"));
    let Ok(Some(state)) = State::load(owner.at("/status/state")) else {
        // Flagger may be running it.
        let percent = Some(owner.count("/status/canaryWeight")).filter(|percent| *percent > 0);
        let share = percent.map(|percent| Share { percent, of: Whole::Traffic });
        return Ok(Overview { outcome: refusal.unwrap_or_default(), share, ..view });
    };

    let (kind, name) = (state.binding.kind, &state.binding.target);
    let workload = |name: &str| -> Result<Option<Workload>, Unreadable> {
        let found = cluster.get(&Key::new(kind.api(), owner.namespace(), name))?;
        Ok(found.map(|object| Workload::new(kind, object)))
    };
    let (target, primary) = (workload(name)?, workload(&format!("{name}-primary"))?);
    let is_taken_in = match &target {
        Some(target) => revision_now(target, &state, cluster)? == state.applied,
        None => true,
    };
    view.outcome = refusal.unwrap_or_else(|| match &state.stage {
        _ if !is_taken_in || !is_answered(owner) => Outcome::Unseen,
        Stage::Initialized | Stage::Succeeded => match &view.waiting_for {
            Some(wait) if wait.reason() == Some(Drift) => {
                Outcome::Drifted(format!("it waits for {}", wait.message))
            }
            Some(wait) if matches!(wait.reason(), Some(PrimaryPods | Route | Write)) => {
                Outcome::Underway
            }
            // The wait of a suspended Canary says nothing else.
            _ => match owner.list("/status/conditions").iter().find(|it| it["type"] == "Ready") {
                Some(ready) if ready["reason"] == "Drifted" => {
                    Outcome::Drifted("the primary has been edited".to_owned())
                }
                Some(ready) if ready["status"] != "True" => Outcome::Underway,
                _ => Outcome::Succeeded,
            },
        },
        stage => stage.failure().cloned().map_or(Outcome::Underway, Outcome::Failed),
    });
    view.images = target.iter().filter(|_| is_taken_in).flat_map(|it| it.object.images()).collect();
    let sides = [("primary", primary), ("canary", target)].into_iter();
    view.pods = sides.filter_map(|(role, workload)| group(role, &workload?)).collect();
    (view.steps, view.step) = steps(owner, &state);
    view.share =
        (!state.stage.is_at_rest() || !state.traffic.is_idle()).then(|| share(owner, &state));
    view.situation = state.stage.situation(state.previous.is_some() && state.restoring().is_none());
    view.metrics = state.metrics.logs();
    let is_paused = view.outcome == Outcome::Underway && state.overridden == Some(Override::Paused);
    view.held_by = view.held_by.or(is_paused.then_some(Hold::Pause));
    Ok(view.with_past(owner))
}

/// What the target holds this moment. A configuration that cannot be read is taken as unchanged.
fn revision_now(
    target: &Workload,
    state: &State,
    cluster: &dyn Cluster,
) -> Result<Revision, Unreadable> {
    let mut checksums = state.configs.clone();
    for (id, checksum) in &mut checksums {
        if let Some(config) = cluster.get(&config::key(id, target.object.namespace()))? {
            *checksum = config::checksum(&config);
        }
    }
    Ok(target.revision(&checksums))
}

fn group(role: &'static str, workload: &Workload) -> Option<Group> {
    let count =
        |pointers: [&str; 2]| pointers.map(|at| workload.object.count(at)).into_iter().max();
    let ready = count(["/status/availableReplicas", "/status/numberAvailable"])?;
    let wanted = count(["/spec/replicas", "/status/desiredNumberScheduled"])?;
    (ready > 0 || wanted > 0).then(|| Group::of(role, &workload.object, ready, wanted))
}

fn share(owner: &Object, state: &State) -> Share {
    let (percent, of) = match state.traffic.split {
        Split::Mirrored => {
            let given = owner.count("/spec/analysis/mirrorWeight");
            (if given == 0 { 100 } else { given }, Whole::MirroredTraffic)
        }
        Split::Audience(weight, _) if !owner.list("/spec/analysis/match").is_empty() => {
            (weight.percent(), Whole::MatchingTraffic)
        }
        split => (split.weight().percent(), Whole::Traffic),
    };
    Share { percent, of }
}

fn steps(owner: &Object, state: &State) -> (Vec<String>, Option<usize>) {
    let strategy = || {
        let wire: CanarySpec = owner.decode("spec").ok()?;
        let router = routers::named(&state.binding.provider, "").ok()?;
        Strategy::parse(&wire.analysis?, router, wire.skip_analysis, &mut Vec::new()).ok()?
    };
    let steps: Vec<Step> = strategy().map_or_else(Vec::new, |it| it.steps().collect());
    let at = match &state.stage {
        Stage::Analysing(Run { position: Position::OnTrial(trial), .. }) => match trial.step {
            Step::Cutover => Some(steps.len()),
            step => steps.iter().position(|listed| *listed == step),
        },
        Stage::Promoting { .. } | Stage::Stranded { .. } | Stage::Finalising { .. } => {
            Some(steps.len())
        }
        Stage::Succeeded => Some(steps.len() + 1),
        _ => None,
    };
    let names = steps.iter().map(|step| match step {
        Step::Mirror => "mirror".to_owned(),
        Step::Weight(weight) => format!("{weight}%"),
        Step::Iteration(count) => format!("check {count}"),
        Step::Cutover => "switch".to_owned(),
    });
    (names.chain(["promotion".to_owned()]).collect(), at)
}
