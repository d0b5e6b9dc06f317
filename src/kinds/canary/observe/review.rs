//! All that would be refused in a Canary's manifest, and its traps.

use super::Reader;
use crate::analysis::Builtin;
use crate::analysis::metric::{Counted, Metric, Origin};
use crate::base::{Budget, Refusal};
use crate::kinds::canary::Canaries;
use crate::kinds::canary::spec::{HookType, Spec};
use crate::object::{Cluster, Key, Object, Obstacle};
use crate::release::traps;
use crate::routers::Ability;

/// In milliseconds.
const TRAEFIK_EDGES: [f64; 4] = [100.0, 300.0, 1200.0, 5000.0];

pub fn review(settings: &Canaries, owner: &Object, cluster: &dyn Cluster) -> Vec<Refusal> {
    let spec = match Spec::parse(owner, settings) {
        Ok(spec) => spec,
        Err(refusal) => return vec![refusal],
    };
    let reader = Reader { settings, owner, prior: None, cluster, budget: &Budget::default() };
    let mut obstacles = Vec::new();
    match reader.network(&spec) {
        Ok(network) => {
            obstacles.extend(network.fault.clone().map(Obstacle::from));
            obstacles
                .extend(reader.checks(&spec, &network.route).into_iter().filter_map(Result::err));
            obstacles.extend(reader.workloads(&spec, &network).err());
        }
        Err(obstacle) => obstacles.push(obstacle),
    }
    let mut found: Vec<Refusal> = obstacles.into_iter().filter_map(Obstacle::refusal).collect();
    found.extend(reader.recipients(&spec).ok().and_then(|recipients| recipients.refusal));
    found.extend(spec.remarks.iter().cloned());
    found.extend(spec.metrics.iter().flat_map(Metric::traps));
    if spec.router.name() == "traefik" {
        found.extend(spec.metrics.iter().filter_map(finer_than_buckets));
    }
    found.extend(cannot_fail(&spec));

    let key = Key::new(spec.kind.api(), owner.namespace(), &spec.target);
    if let Ok(Some(target)) = cluster.get(&key) {
        found.extend(traps::replicas_beside_autoscaler(
            &key,
            &target,
            spec.scaler.is_some(),
            cluster,
        ));
        found.extend(
            traps::no_pre_stop(&key, &target).filter(|_| spec.router.can(Ability::Weights)),
        );
    }
    found
}

fn cannot_fail(spec: &Spec) -> Option<Refusal> {
    let judges = [HookType::PreRollout, HookType::Rollout, HookType::Rollback];
    let is_judged = !spec.metrics.is_empty()
        || judges.into_iter().any(|kind| spec.hooks(kind).next().is_some());
    (spec.strategy.is_some() && !is_judged).then(|| {
        let problem = "cannot fail, so any revision whose pods start is promoted";
        Refusal::trap("spec.analysis", problem, "add a metric, or a rollout webhook")
    })
}

fn finer_than_buckets(metric: &Metric) -> Option<Refusal> {
    let limit = metric.limits.max.filter(|limit| !TRAEFIK_EDGES.contains(limit))?;
    let effect = match (&metric.origin, TRAEFIK_EDGES.iter().rfind(|edge| **edge < limit)) {
        (Origin::Compared(_, Counted::SlowerThan { .. }), _) => {
            "no comparison can be made".to_owned()
        }
        (Origin::Builtin(Builtin::Duration), edge) => {
            format!(
                "a steady {}ms cannot be shown to meet it",
                edge.map_or(0.0, |edge| edge + 1.0).max(1.0).min(limit)
            )
        }
        _ => return None,
    };
    let problem =
        format!("is {limit}ms, where none of Traefik's default buckets ends, so {effect}");
    let cure = "use 100, 300, 1200 or 5000, or give Traefik a bucket there";
    Some(Refusal::trap(&format!("{}.thresholdRange.max", metric.field), problem, cure))
}
