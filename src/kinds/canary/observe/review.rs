//! All that would be refused in a Canary's manifest, and its traps.

use super::Reader;
use crate::analysis::Builtin;
use crate::analysis::metric::{Counted, Metric, Origin};
use crate::base::{Budget, Refusal};
use crate::kinds::canary::Canaries;
use crate::kinds::canary::messages::capitalised;
use crate::kinds::canary::spec::{HookType, Spec};
use crate::object::{Cluster, Key, Object, Obstacle};
use crate::release::past::Past;
use crate::release::{helm, traps};
use crate::routers::{Ability, Router};

pub fn review(settings: &Canaries, owner: &Object, cluster: &dyn Cluster) -> Vec<Refusal> {
    let spec = match Spec::parse(owner, settings) {
        Ok(spec) => spec,
        Err(refusal) => return vec![refusal],
    };
    let (past, budget) = (&Past::default(), &Budget::default());
    let reader = Reader { settings, owner, prior: None, past, cluster, budget };
    let (mut obstacles, mut under_helm) = (Vec::new(), Vec::new());
    let key = Key::new(spec.kind.api(), owner.namespace(), &spec.target);
    match reader.network(&spec) {
        Ok(network) => {
            obstacles.extend(network.fault.clone().map(Obstacle::from));
            obstacles
                .extend(reader.checks(&spec, &network.route).into_iter().filter_map(Result::err));
            let apex = spec.kind.has_pods().then_some(&network.apex);
            let route = network.router_objects.first().filter(|it| it.key.kind.name != "Ingress");
            under_helm.extend(apex.into_iter().chain(route).filter_map(helm::taken_over));
            match reader.workloads(&spec, &network) {
                Ok(workloads) if workloads.configs.is_empty() => {}
                Ok(workloads) => {
                    under_helm.extend(helm::configuration_unseen(&key, &workloads.target.object))
                }
                Err(obstacle) => obstacles.push(obstacle),
            }
        }
        Err(obstacle) => obstacles.push(obstacle),
    }
    let mut found: Vec<Refusal> = obstacles.into_iter().filter_map(Obstacle::refusal).collect();
    found.extend(settings.notifications.review(&settings.notify.subject(owner, None), cluster));
    found.extend(spec.remarks.iter().cloned());
    found.extend(spec.metrics.iter().flat_map(Metric::traps));
    found.extend(spec.metrics.iter().filter_map(|it| finer_than_buckets(it, spec.router)));
    found.extend(cannot_fail(&spec));

    found.extend(under_helm);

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

fn finer_than_buckets(metric: &Metric, router: &dyn Router) -> Option<Refusal> {
    let edges = router.coarse_buckets();
    let (last, others) = edges.split_last()?;
    let limit = metric.limits.max.filter(|limit| !edges.contains(limit))?;
    let effect = match (&metric.origin, edges.iter().rfind(|edge| **edge < limit)) {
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
    let proxy = capitalised(router.name());
    let problem =
        format!("is {limit}ms, where none of {proxy}'s default buckets ends, so {effect}");
    let others: Vec<String> = others.iter().map(f64::to_string).collect();
    let cure = &format!("use {} or {last}, or give {proxy} a bucket there", others.join(", "));
    Some(Refusal::trap(&format!("{}.thresholdRange.max", metric.field), problem, cure))
}
