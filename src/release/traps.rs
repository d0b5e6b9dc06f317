//! What is valid in a workload of any kind, and still goes wrong in production.

use crate::base::Refusal;
use crate::object::kind::{HPA, SCALED_OBJECT};
use crate::object::{Cluster, Key, Object};

/// `is_scaled` tells of an autoscaler that `cluster` may lack.
pub fn replicas_beside_autoscaler(
    key: &Key,
    workload: &Object,
    is_scaled: bool,
    cluster: &dyn Cluster,
) -> Option<Refusal> {
    let scalers =
        [&HPA, &SCALED_OBJECT].map(|kind| cluster.related(kind, &key.namespace, &key.name));
    let scales_it = |scaler: &Object| {
        scaler.at("/spec/scaleTargetRef/kind").as_str().unwrap_or("Deployment") == key.kind.name
    };
    let is_scaled = is_scaled || scalers.iter().flatten().flatten().any(scales_it);
    (is_scaled && !workload.at("/spec/replicas").is_null()).then(|| {
        let problem = "is set beside an autoscaler, so each apply resets the count";
        Refusal::trap("spec.replicas", problem, "remove it").within(key)
    })
}

/// Whether its pods stop the moment that they are deleted, before any proxy knows.
pub fn stops_abruptly(workload: &Object) -> bool {
    let containers = workload.list("/spec/template/spec/containers");
    !containers.is_empty() && containers.iter().all(|it| it["lifecycle"]["preStop"].is_null())
}

pub fn no_pre_stop(key: &Key, workload: &Object) -> Option<Refusal> {
    stops_abruptly(workload).then(|| {
        let problem =
            "has no preStop hook, so a pod that stops drops what the router still sends it";
        let cure = "add lifecycle.preStop.sleep.seconds: 5";
        Refusal::trap("spec.template.spec.containers[0]", problem, cure).within(key)
    })
}
