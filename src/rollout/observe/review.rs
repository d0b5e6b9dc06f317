//! All that would be refused in a Rollout's manifest, and its traps.

use std::time::Duration;

use super::{Reader, workload_key};
use crate::model::kind::ROLLOUT;
use crate::model::{Cluster, Key, Object, Obstacle, Refusal, traps};
use crate::rollout::spec::Spec;

pub fn review(owner: &Object, cluster: &dyn Cluster) -> Vec<Refusal> {
    let scene = Reader::new(owner, cluster, Duration::ZERO).and_then(|reader| reader.live());
    let refusal = scene.map_or_else(Obstacle::refusal, |scene| scene.recipes.err());
    let mut found: Vec<Refusal> = refusal.into_iter().collect();
    let Ok(spec) = Spec::parse(owner) else { return found };
    let key = Key::new(&ROLLOUT, owner.namespace(), owner.name());
    found.extend(traps::replicas_beside_autoscaler(&key, owner, false, cluster));
    if spec.canary().is_some_and(|canary| canary.routing.is_some()) {
        let source = spec.workload.as_ref().and_then(|it| workload_key(owner, it)).unwrap_or(key);
        let workload = cluster.get(&source).ok().flatten();
        found.extend(workload.and_then(|workload| traps::no_pre_stop(&source, &workload)));
    }
    found
}
