//! An object as it came from the API server, barely parsed.

use std::borrow::Cow;
use std::ops::Range;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{DynamicResourceScope, PartialObjectMeta};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::fields;
use crate::object::{Key, Kind, Object, Shape};

/// Nothing in an object's body can make this fail to decode, so one bad object cannot spoil the
/// list that it is in. Text is also several times smaller than a parsed tree.
#[derive(Clone, Debug)]
pub struct Raw {
    /// Name, namespace, version and generation only.
    pub meta: ObjectMeta,
    pub json: Box<str>,
    /// Where in that the value of `metadata.managedFields` is.
    managed_fields: Option<Range<usize>>,
}

impl Raw {
    /// The path of the objects among which this one is.
    pub fn collection(key: &Key) -> String {
        <Self as kube::Resource>::url_path(key.kind, key.kind.namespaced.then_some(&key.namespace))
    }

    pub fn version(&self) -> &str {
        self.meta.resource_version.as_deref().unwrap_or_default()
    }

    /// For a shape that has no `managedFields`.
    pub fn parts(&self, shape: Shape) -> Object {
        Object::parse_parts(&self.with_managed_fields(|_| Some("[]".to_owned())), shape)
    }

    /// The text, less what no pass reads of `managedFields`, which is often a third of an object.
    pub fn trimmed(&self) -> Cow<'_, str> {
        self.with_managed_fields(|all| {
            Some(worth_reading(serde_json::from_str(all).ok()?).to_string())
        })
    }

    fn with_managed_fields(&self, keep: impl FnOnce(&str) -> Option<String>) -> Cow<'_, str> {
        let trim = |place: Range<usize>| {
            let kept = keep(self.json.get(place.clone())?)?;
            Some([self.json.get(..place.start)?, &kept, self.json.get(place.end..)?].concat())
        };
        self.managed_fields.clone().and_then(trim).map_or(Cow::Borrowed(&self.json), Cow::Owned)
    }
}

/// Who writes a status is never asked. Nor is who writes within a pod's lists: a patch replaces those.
/// Each entry keeps its place, by which a write can name it.
fn worth_reading(mut entries: Vec<Value>) -> Value {
    for entry in &mut entries {
        let is_of_status = entry["subresource"] == "status";
        if let Some(entry) = entry.as_object_mut() {
            entry.retain(|name, value| match name.as_str() {
                "manager" | "time" | "fieldsV1" => !is_of_status,
                "operation" => value == "Apply",
                _ => false,
            });
        }
        for list in ["f:containers", "f:initContainers", "f:volumes"] {
            let path = ["fieldsV1", "f:spec", "f:template", "f:spec", list];
            fields::each_at(entry, &path, &mut |items| *items = Value::Object(Default::default()));
        }
    }
    entries.into()
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            metadata: Identity<'a>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity<'a> {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
            generation: Option<i64>,
            #[serde(borrow)]
            managed_fields: Option<&'a RawValue>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let Identity { name, namespace, resource_version, generation, managed_fields } = metadata;
        let managed_fields = managed_fields.map(RawValue::get).and_then(|part| {
            let start = part.as_ptr().addr().checked_sub(json.get().as_ptr().addr())?;
            Some(start..start + part.len())
        });
        Ok(Self {
            managed_fields,
            meta: ObjectMeta {
                name,
                namespace,
                resource_version,
                generation,
                ..ObjectMeta::default()
            },
            json: json.into(),
        })
    }
}

impl From<PartialObjectMeta<Raw>> for Raw {
    fn from(partial: PartialObjectMeta<Raw>) -> Self {
        Self { meta: partial.metadata, json: Box::default(), managed_fields: None }
    }
}

impl kube::Resource for Raw {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group_version().0.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.group_version().1.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn whole_and_trimmed(managed_fields: Value) -> [Object; 2] {
        let object = json!({"metadata": {"annotations": {"é": "[]"}, "managedFields": managed_fields, "name": "a"}, "spec": {"replicas": 1}});
        let raw: Raw = serde_json::from_str(&format!("{object:#}")).unwrap();
        [object.into(), Object::parse(&raw.trimmed())]
    }

    #[test]
    fn trimming_changes_no_answer_about_who_wrote_what() {
        let pod =
            json!({"f:containers": {r#"k:{"name":"app"}"#: {"f:image": {}}}, "f:nodeSelector": {}});
        let [whole, trimmed] = whole_and_trimmed(json!([
            {"manager": "flux", "time": "then", "fieldsV1": {"f:spec": {"f:template": {"f:spec": pod}}}},
            {"manager": "hpa", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
            {"manager": "kube", "subresource": "status", "fieldsV1": {"f:status": {"f:replicas": {}}}},
        ]));
        for (pod, has_rival) in [
            (json!({"containers": []}), true),
            (json!({"nodeSelector": {"a": "b"}}), true),
            (json!({"affinity": {}}), false),
        ] {
            let patch = json!({"spec": {"template": {"spec": pod}}});
            assert_eq!(trimmed.rival_for(&patch, "us"), whole.rival_for(&patch, "us"));
            assert_eq!(trimmed.rival_for(&patch, "us").is_some(), has_rival);
        }
        assert_eq!(trimmed.writers_of("replicas").collect::<Vec<_>>(), ["hpa"]);
        assert_eq!(trimmed.text("/metadata/managedFields/0/time"), "then");
        assert_eq!(trimmed.list("/metadata/managedFields").len(), 3);
        let text = trimmed.json().to_string();
        assert!(!text.contains("f:image") && !text.contains("f:status"), "{text}");
    }

    #[test]
    fn the_rest_of_an_object_stays_whatever_its_managed_fields_hold() {
        for odd in [json!(null), json!("text"), json!([7, []])] {
            let [whole, trimmed] = whole_and_trimmed(odd);
            assert_eq!(trimmed, whole);
        }
        let node = |managers: Value| json!({"metadata": {"managedFields": managers, "name": "a"}});
        let text = node(json!([{"manager": "kubelet"}])).to_string();
        let raw: Raw = serde_json::from_str(&text).unwrap();
        assert_eq!(*raw.parts(Shape::Whole).json(), node(json!([])));
    }
}
