//! Fields that the CRD admits and Penstock does not act on. None is passed over in silence.

use serde_json::Value;

use crate::model::{Object, Refusal};
use crate::routing::Router;

/// Upstream acts on these, so going on without them would surprise.
const NOT_BUILT: &[&str] = &[
    "autoscalerRef",
    "revertOnDeletion",
    "analysis.alerts",
    "service.apex",
    "service.appProtocol",
    "service.canary",
    "service.headless",
    "service.portDiscovery",
    "service.primary",
    "service.trafficDistribution",
    "service.unmanagedMetadata",
];

/// Each of these is for certain routers. Upstream ignores it under any other.
const ROUTER_FIELDS: &[&str] = &[
    "ingressRef",
    "routeRef",
    "upstreamRef",
    "service.backendTimeout",
    "service.backends",
    "service.corsPolicy",
    "service.delegation",
    "service.gatewayRefs",
    "service.gateways",
    "service.headers",
    "service.hosts",
    "service.match",
    "service.meshName",
    "service.mirror",
    "service.retries",
    "service.rewrite",
    "service.timeout",
    "service.trafficPolicy",
];

/// Refuses what is not built, and remarks on what has no effect.
pub fn check(owner: &Object, router: &dyn Router) -> Result<Vec<String>, Refusal> {
    let target = (owner.text("/spec/targetRef/apiVersion"), owner.text("/spec/targetRef/kind"));
    if target.1 != "Deployment" {
        let problem = format!("is {:?} ({}), a target that is not built", target.1, target.0);
        return Err(Refusal::unsupported("spec.targetRef.kind", problem, "use a Deployment"));
    }
    let is_set = |field: &&&str| !is_unset(owner.at(&format!("/spec/{}", field.replace('.', "/"))));
    if let Some(field) = NOT_BUILT.iter().find(is_set) {
        return Err(Refusal::unsupported(&format!("spec.{field}"), "is not built", "remove it"));
    }
    let remark =
        |field: &&str| format!("spec.{field} has no effect with the {} provider", router.name());
    Ok(ROUTER_FIELDS
        .iter()
        .filter(|field| is_set(field) && !router.fields().contains(field))
        .map(remark)
        .collect())
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(true) | Value::Number(_) => false,
    }
}
