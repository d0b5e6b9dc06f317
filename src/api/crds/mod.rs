//! The CustomResourceDefinitions, generated from the wire types.

mod rules;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Api, argo, datadog, flagger, penstock};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

/// With `integer_generation`, a Rollout's `observedGeneration` is meant for kstatus.
pub fn of(api: Api, integer_generation: bool) -> Vec<Value> {
    // With no status at all, Flux and `helm --wait` would take a new object for ready.
    let unseen = json!({"observedGeneration": -1});
    // Argo CD's health check throws on a status that lacks any of these.
    let unseen_canary =
        json!({"observedGeneration": -1, "phase": "", "canaryWeight": 0, "conditions": []});
    // Argo's clients take any text but a number for the hash that its first versions wrote.
    let unseen_rollout = json!({"observedGeneration": "0"});
    let crds = match api {
        Api::Canary => vec![
            (flagger::Canary::crd(), Some(unseen_canary)),
            (flagger::MetricTemplate::crd(), None),
            (flagger::AlertProvider::crd(), None),
        ],
        Api::Rollout => vec![
            (argo::AnalysisTemplate::crd(), None),
            (argo::ClusterAnalysisTemplate::crd(), None),
            (without_subresources(argo::AnalysisRun::crd()), None),
            (without_subresources(argo::Experiment::crd()), None),
            (argo::Rollout::crd(), Some(if integer_generation { unseen } else { unseen_rollout })),
        ],
        Api::DaemonSet => vec![
            (datadog::ExtendedDaemonSet::crd(), Some(unseen)),
            (datadog::ExtendedDaemonSetReplicaSet::crd(), None),
            (datadog::ExtendedDaemonsetSetting::crd(), None),
        ],
    };
    crds.into_iter().map(|(crd, first_status)| publishable(&crd, first_status)).collect()
}

/// Those of Penstock's own kinds, which go with any API.
pub fn own() -> Vec<Value> {
    vec![
        publishable(&penstock::ReleasePolicy::crd(), None),
        publishable(&penstock::ReleaseApproval::crd(), None),
        publishable(&penstock::ReleaseGroup::crd(), Some(json!({"observedGeneration": -1}))),
    ]
}

/// Upstream's clients write this kind's status to the object itself.
fn without_subresources(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
    crd
}

fn publishable(definition: &CustomResourceDefinition, first_status: Option<Value>) -> Value {
    let mut crd = json!(definition);
    // Deleting a CRD deletes its objects and everything that they own, which is production.
    crd["metadata"]["annotations"] = json!({
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
    });
    if let Some(schema) = crd.pointer_mut(SCHEMA) {
        drop_defaults(schema);
        rules::add(&definition.spec.names.kind, &mut schema["properties"]["spec"]);
        // `/scale` fails without a count, and Penstock never writes a spec.
        if let Some(replicas) = schema.pointer_mut("/properties/spec/properties/replicas") {
            replicas["default"] = json!(1);
        }
        if let Some(status) = first_status {
            schema["properties"]["status"]["default"] = status;
        }
        // Upstream admits an object with no spec.
        schema.as_object_mut().map(|schema| schema.remove("required"));
    }
    crd
}

/// The API server would write defaults into users' objects, where GitOps tools see them as drift.
fn drop_defaults(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("default");
    schema.remove("nullable");
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(drop_defaults),
            ("items" | "additionalProperties", inner) => drop_defaults(inner),
            _ => {}
        }
    }
}
