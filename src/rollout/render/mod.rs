//! The one wanted value of each child, from the stored decision.

mod replica_sets;
mod roles;
mod runs;

use serde_json::json;

use super::MANAGED_BY;
use super::advance::Decision;
use super::observe::Scene;
use super::progress::Progress;
use super::replica_set::REVISION;
use crate::api::argo::HASH_LABEL;
use crate::model::kind::{DEPLOYMENT, POD, ROLLOUT};
use crate::model::{Child, Order, Wanted};
use crate::routing::Shift;

const WORKLOAD_GENERATION: &str = "rollout.argoproj.io/workload-generation";

pub fn render(scene: &Scene, decision: &Decision) -> Vec<Wanted> {
    let generation =
        scene.source.workload.as_ref().map(|workload| workload.generation().to_string());
    let annotations =
        json!({REVISION: scene.revision.to_string(), WORKLOAD_GENERATION: generation});
    let mut wanted = vec![
        Child::existing(&ROLLOUT, &scene.owner)
            .with(Order::Grow, json!({"metadata": {"annotations": annotations}})),
    ];
    wanted.extend(roles::pods(scene, decision));
    wanted.extend(replica_sets::all(scene, decision));
    wanted.extend(runs::all(scene, &decision.progress));
    wanted.extend(routes(scene, &decision.progress));
    wanted.extend(decision.evictions.iter().map(|pod| Child::existing(&POD, pod).evicted()));
    if let Some((workload, size)) = scene.source.workload.as_ref().zip(decision.workload_size) {
        wanted.push(
            Child::existing(&DEPLOYMENT, workload)
                .with(Order::Shrink, json!({"spec": {"replicas": size}})),
        );
    }
    wanted
}

/// The Services' selectors, then the routers' objects.
pub fn routes(scene: &Scene, progress: &Progress) -> Vec<Wanted> {
    let routing = &progress.state.traffic.routing;
    let sides = scene
        .network
        .services(progress.swapped)
        .into_iter()
        .zip([&routing.stable, &routing.canary]);
    let mut wanted: Vec<Wanted> = sides
        .filter_map(|(service, hash)| {
            let selecting = json!({"metadata": {"annotations": {MANAGED_BY: scene.owner.name()}}, "spec": {"selector": {HASH_LABEL: hash.as_ref()?}}});
            Some(service?.child.with(Order::Route, selecting))
        })
        .collect();
    if let Some(editors) = scene.network.editors(progress.swapped) {
        wanted.extend(editors.render(&Shift {
            stable_hash: routing.stable.as_deref(),
            canary_hash: routing.canary.as_deref(),
            weight: routing.weight,
            extras: &routing.extras,
            routes: &routing.routes,
            in_progress: routing.canary_has_traffic(),
            controller: &scene.owner.as_controller(&ROLLOUT),
        }));
    }
    wanted
}
