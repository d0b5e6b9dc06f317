//! The CustomResourceDefinitions, generated from the wire types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{argo, datadog, flagger};

/// Every CRD that Penstock serves.
pub fn all() -> Vec<Value> {
    let crds = [
        flagger::Canary::crd(),
        flagger::MetricTemplate::crd(),
        flagger::AlertProvider::crd(),
        // Argo Rollouts
        argo::AnalysisTemplate::crd(),
        argo::ClusterAnalysisTemplate::crd(),
        without_subresources(argo::AnalysisRun::crd()),
        without_subresources(argo::Experiment::crd()),
        argo::Rollout::crd(),
        // Datadog
        datadog::ExtendedDaemonSet::crd(),
        datadog::ExtendedDaemonSetReplicaSet::crd(),
        datadog::ExtendedDaemonsetSetting::crd(),
    ];
    crds.iter().map(|crd| publishable(json!(crd))).collect()
}

/// Upstream's clients write this kind's status to the object itself.
fn without_subresources(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
    crd
}

fn publishable(mut crd: Value) -> Value {
    // Deleting a CRD deletes its objects and everything that they own, which is production.
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    if let Some(schema) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema") {
        drop_defaults(schema);
        // `/scale` fails without a count, and Penstock never writes a spec.
        if let Some(Value::Object(replicas)) =
            schema.pointer_mut("/properties/spec/properties/replicas")
        {
            replicas.insert("default".to_owned(), json!(1));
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
