//! Fields that the CRD admits and Penstock does not act on. None is passed over in silence.

use serde_json::Value;

use crate::base::Refusal;
use crate::kinds::canary::workload::WorkloadKind;
use crate::object::Object;
use crate::routers::Router;

/// These shape generated Services. Those of a Service target are copies of it instead.
const SERVICE_FIELDS: &[&str] = &[
    "service.appProtocol",
    "service.canary",
    "service.headless",
    "service.portDiscovery",
    "service.primary",
    "service.targetPort",
    "service.trafficDistribution",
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

/// Remarks on what has no effect.
pub fn check(owner: &Object, router: &dyn Router, target: WorkloadKind) -> Vec<Refusal> {
    let is_set = |field: &&&str| !is_unset(owner.at(&format!("/spec/{}", field.replace('.', "/"))));
    let remark = |field: &str, when: &str| {
        Refusal::remark(&format!("spec.{field}"), format!("has no effect {when}"))
    };
    let unshaped = SERVICE_FIELDS.iter().filter(|field| !target.has_pods() && is_set(field));
    let unshaped = unshaped.map(|field| remark(field, "on a Service target"));
    ROUTER_FIELDS
        .iter()
        .filter(|field| is_set(field) && !router.fields().contains(field))
        .map(|field| remark(field, &format!("with the {} provider", router.name())))
        .chain(unshaped)
        .collect()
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
