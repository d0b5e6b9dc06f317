//! AnalysisRuns and Experiments: creating those that are stored, ending the rest, and history.

use serde_json::{Value, json};

use crate::api::argo::HASH_LABEL;
use crate::kinds::rollout::advance::is_finished;
use crate::kinds::rollout::observe::Snapshot;
use crate::kinds::rollout::progress::Progress;
use crate::kinds::rollout::replica_set::{REVISION, hash_of};
use crate::kinds::rollout::spec::Role;
use crate::object::kind::{ANALYSIS_RUN, EXPERIMENT, ROLLOUT};
use crate::object::{Child, Key, Kind, Object, Order, Wanted};
use crate::routers::{Pace, TARGET_TYPE};

pub fn all(snapshot: &Snapshot, progress: &Progress, is_guarded: bool) -> Vec<Wanted> {
    let runs = progress.runs.iter().map(|(role, run)| Stored {
        role: *role,
        name: &run.name,
        finished: is_finished(&run.status),
    });
    let experiment = progress.experiment.iter().map(|name| Stored {
        role: Role::Step(progress.step()),
        name,
        finished: false,
    });
    let underway =
        !progress.is_aborted() && progress.stable.as_ref() != Some(&snapshot.current.hash);
    let name = snapshot.guard_run_name();
    let guard = is_guarded.then_some(Stored { role: Role::Guard, name: &name, finished: false });
    let runs = runs.chain(guard).collect();
    let mut wanted = of_kind(snapshot, &ANALYSIS_RUN, &snapshot.runs, runs, underway);
    wanted.extend(of_kind(
        snapshot,
        &EXPERIMENT,
        &snapshot.experiments,
        experiment.collect(),
        underway,
    ));
    wanted
}

/// An AnalysisRun or Experiment that the status names.
struct Stored<'a> {
    role: Role,
    name: &'a str,
    finished: bool,
}

fn of_kind(
    snapshot: &Snapshot,
    kind: &'static Kind,
    live: &[Object],
    stored: Vec<Stored<'_>>,
    underway: bool,
) -> Vec<Wanted> {
    let is_needed = |run: &Stored<'_>| underway || run.role == Role::Guard;
    let missing = stored.iter().filter(|run| {
        is_needed(run) && !run.finished && live.iter().all(|live| live.name() != run.name)
    });
    let mut wanted: Vec<Wanted> = missing.filter_map(|run| create(snapshot, kind, run)).collect();

    let mut newest_first: Vec<&Object> = live.iter().collect();
    newest_first.sort_by_key(|run| {
        std::cmp::Reverse((run.text("/metadata/creationTimestamp"), run.name()))
    });
    let mut places = snapshot.spec.run_history_limits;
    for run in newest_first {
        let (child, phase) = (Child::existing(kind, run), run.text("/status/phase"));
        let entry = stored.iter().find(|stored| stored.name == run.name());
        if !is_finished(phase) {
            // After the route, so that an experiment loses its traffic first.
            wanted.extend(
                (!entry.is_some_and(is_needed))
                    .then(|| child.with(Order::Shrink, json!({"spec": {"terminate": true}}))),
            );
        } else if entry.is_none() {
            let left = &mut places[usize::from(phase != "Successful")];
            let draining = !run.at("/status/waitingFor").is_null();
            match left.checked_sub(1).filter(|_| snapshot.set(Some(hash_of(run))).is_some()) {
                Some(fewer) => *left = fewer,
                None => wanted.extend((!draining).then(|| child.deleted())),
            }
        }
    }
    wanted
}

fn create(snapshot: &Snapshot, kind: &'static Kind, run: &Stored<'_>) -> Option<Wanted> {
    let recipe = match run.role {
        Role::Guard => &snapshot.guard_run.as_ref()?.recipe,
        role => snapshot.recipes.as_ref().ok()?.get(&role)?,
    };
    let mut metadata = recipe.metadata.clone();
    let selector = Object::from(snapshot.source.selector.clone()).labels_at("/matchLabels");
    metadata.labels.extend(
        selector.into_iter().chain([(HASH_LABEL.to_owned(), snapshot.current.hash.clone())]),
    );
    if *kind == ANALYSIS_RUN {
        metadata.labels.insert("rollout-type".to_owned(), run.role.label().to_owned());
        if let Role::Step(index) = run.role {
            metadata.labels.insert("step-index".to_owned(), index.to_string());
        }
    }
    metadata.annotations.insert(REVISION.to_owned(), snapshot.revision.to_string());
    let child = Child { key: Key::new(kind, snapshot.owner.namespace(), run.name), live: None };
    let mut object: Value = json!({"metadata": metadata, "spec": recipe.spec});
    if *kind == EXPERIMENT && snapshot.network.pace() == Pace::LoadBalancer {
        // Its Services have no node ports, without which the Ingress could not be built.
        object["metadata"]["annotations"][TARGET_TYPE] = json!("ip");
        // They lose their weight, and then their place in the route, a delay apart.
        let least = snapshot.drain_delay.saturating_mul(2).as_secs();
        if least > recipe.spec["scaleDownDelaySeconds"].as_u64().unwrap_or(0) {
            object["spec"]["scaleDownDelaySeconds"] = json!(least);
        }
    }
    Some(child.with(Order::Grow, object).created_for(&snapshot.owner.as_controller(&ROLLOUT)))
}
