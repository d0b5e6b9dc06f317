//! The CustomResourceDefinitions, generated from the wire types.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::flagger;

/// Every CRD that Penstock serves.
pub fn all() -> Vec<Value> {
    [flagger::Canary::crd(), flagger::MetricTemplate::crd(), flagger::AlertProvider::crd()]
        .iter()
        .map(|crd| publishable(json!(crd)))
        .collect()
}

fn publishable(mut crd: Value) -> Value {
    // Deleting a CRD deletes its objects and everything that they own, which is production.
    crd["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
    if let Some(schema) = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema") {
        drop_defaults(schema);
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
