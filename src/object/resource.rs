use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Kind, Shape};
use crate::base::budget::{TOO_LARGE, size_once_parsed};
use crate::base::{Labels, ObjectName, Refusal, values};

/// In bytes of memory. A VirtualService with 2,000 routes fits.
const LARGEST: usize = 16 << 20;
/// JSON text this short never parses to more than `LARGEST`.
const SURELY_SMALL: usize = 64 << 10;

/// The address of one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub kind: &'static Kind,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(kind: &'static Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl From<&Key> for ObjectName {
    fn from(key: &Key) -> Self {
        Self { kind: key.kind.name, namespace: key.namespace.clone(), name: key.name.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.kind.namespaced { "." } else { "" };
        write!(f, "{} {}{dot}{}", self.kind.name, self.name, self.namespace)
    }
}

/// An object as the API server holds it. It stays raw JSON, because a typed round trip would drop
/// fields newer than this build.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Arc<Value>);

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self(Arc::new(value))
    }
}

impl Object {
    /// Never fails: a field that cannot be parsed, or is too large, becomes the text of the error,
    /// so that the rest stays readable and typed decoding names the field.
    pub fn parse(json: &str) -> Self {
        fn salvage(json: &str, levels: u8, room: &mut usize) -> Value {
            let size = size_once_parsed(json.as_bytes());
            let error = match (size <= *room).then(|| serde_json::from_str(json)) {
                Some(Ok(value)) => {
                    *room -= size;
                    return value;
                }
                Some(Err(error)) => error.to_string(),
                None => TOO_LARGE.to_owned(),
            };
            let fields =
                (levels > 0).then(|| serde_json::from_str::<BTreeMap<String, &RawValue>>(json));
            let Some(Ok(fields)) = fields else { return Value::String(error) };
            // The smallest first, so that only those at fault are lost.
            let mut fields = Vec::from_iter(fields);
            fields.sort_by_key(|(_, raw)| raw.get().len());
            fields
                .into_iter()
                .map(|(name, raw)| (name, salvage(raw.get(), levels - 1, room)))
                .collect()
        }
        let usual = (json.len() <= SURELY_SMALL).then(|| serde_json::from_str::<Value>(json).ok());
        usual.flatten().unwrap_or_else(|| salvage(json, 2, &mut { LARGEST })).into()
    }

    /// It has at least the parts that `shape` names.
    pub fn parse_parts(json: &str, shape: Shape) -> Self {
        let parts = || shape.deserialize(&mut serde_json::Deserializer::from_str(json)).ok();
        let usual = (json.len() <= SURELY_SMALL).then(parts).flatten();
        usual.map_or_else(|| Self::parse(json), Self::from)
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    pub fn shared(&self) -> Arc<Value> {
        self.0.clone()
    }

    /// The value at a JSON pointer, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        // A pass calls this thousands of times. `Value::pointer` allocates twice for each name, and
        // `str::split` takes longer to set up than these short names take to scan.
        let (mut value, mut rest) = (&*self.0, pointer);
        while let Some(tail) = rest.strip_prefix('/') {
            let end = tail.bytes().position(|byte| matches!(byte, b'/' | b'~'));
            let (name, after) = tail.split_at(end.unwrap_or(tail.len()));
            if after.starts_with('~') {
                return value.pointer(rest).unwrap_or(&Value::Null);
            }
            let inner = match value {
                Value::Object(fields) => fields.get(name),
                Value::Array(items) => name.parse().ok().and_then(|index: usize| items.get(index)),
                _ => None,
            };
            let Some(inner) = inner else { return &Value::Null };
            (value, rest) = (inner, after);
        }
        value
    }

    /// The text at a JSON pointer, or none at all.
    pub fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    /// The count at a JSON pointer. Kubernetes leaves zeros out.
    pub fn count(&self, pointer: &str) -> u32 {
        self.at(pointer).as_u64().map_or(0, |n| u32::try_from(n).unwrap_or(u32::MAX))
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        crate::base::fields::items(self.at(pointer))
    }

    pub fn labels_at(&self, pointer: &str) -> Labels {
        let entries = self.at(pointer).as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    }

    /// Decodes a top-level field, naming the part of it that does not fit.
    pub fn decode<T: DeserializeOwned>(&self, field: &str) -> Result<T, Refusal> {
        values::decode(self.within_limits(field)?, field)
    }

    /// The same, less large parts that are read elsewhere.
    pub fn decode_without<T: DeserializeOwned>(
        &self,
        field: &str,
        skipped: &[&str],
    ) -> Result<T, Refusal> {
        match self.within_limits(field)? {
            Value::Object(fields) => values::decode_without(fields, field, skipped),
            other => values::decode(other, field),
        }
    }

    fn within_limits(&self, field: &str) -> Result<&Value, Refusal> {
        if field == "spec" {
            values::check_lengths(&self.0[field], field)?;
        }
        Ok(&self.0[field])
    }

    /// The part that [`Cluster::outlines`](super::Cluster::outlines) gives.
    pub fn outline(&self, kind: &Kind) -> Self {
        self.at(kind.outline).clone().into()
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    pub fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    pub fn resource_version(&self) -> &str {
        self.text("/metadata/resourceVersion")
    }

    pub fn generation(&self) -> i64 {
        self.at("/metadata/generation").as_i64().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at("/metadata/annotations")[key].as_str()
    }

    /// Those of its pod template's containers.
    pub fn images(&self) -> Vec<String> {
        super::images_of(self.at("/spec/template"))
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }

    /// The owner reference of whatever controls this object.
    pub fn controller(&self) -> Option<&Value> {
        self.list("/metadata/ownerReferences").iter().find(|owner| owner["controller"] == true)
    }

    /// The controller's owner reference, if it is of a kind that makes releases.
    pub fn release(&self) -> Option<&Value> {
        let kinds = ["Canary", "Rollout", "Experiment", "ExtendedDaemonSet"];
        self.controller().filter(|owner| kinds.iter().any(|kind| owner["kind"] == *kind))
    }

    /// The reference that makes a child belong to this object.
    pub fn as_controller(&self, kind: &Kind) -> Value {
        json!({
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "name": self.name(),
            "uid": self.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }

    /// The fields that a manager last set, in the API server's `fieldsV1` notation.
    pub fn fields_set_by<'a>(&'a self, manager: &'a str) -> impl Iterator<Item = &'a Value> {
        let entries = self.list("/metadata/managedFields").iter();
        entries.filter(move |entry| entry["manager"] == manager).map(|entry| &entry["fieldsV1"])
    }

    /// The object, less what one entry of `managedFields` says of the spec.
    pub fn without_claim_on_spec(&self, entry: usize) -> Value {
        let mut object = self.json().clone();
        let set = object.pointer_mut(&format!("/metadata/managedFields/{entry}/fieldsV1"));
        set.and_then(Value::as_object_mut).map(|set| set.remove("f:spec"));
        object
    }

    /// A field manager other than `ours` that last set something in `patch`, and the path of that.
    pub fn rival_for(&self, patch: &Value, ours: &str) -> Option<(&str, String)> {
        fn overlap(set: &Value, patch: &Value) -> Option<String> {
            patch.as_object()?.iter().find_map(|(name, inner)| {
                let owned = set.get(format!("f:{name}"))?;
                let is_whole =
                    !inner.is_object() || owned.as_object().is_some_and(|parts| parts.is_empty());
                if is_whole {
                    Some(name.clone())
                } else {
                    overlap(owned, inner).map(|rest| format!("{name}.{rest}"))
                }
            })
        }
        let mut others =
            self.list("/metadata/managedFields").iter().filter(|entry| entry["manager"] != ours);
        others.find_map(|entry| entry["manager"].as_str().zip(overlap(&entry["fieldsV1"], patch)))
    }

    /// The field managers that last set `spec.<field>` or something inside it.
    pub fn writers_of(&self, field: &str) -> impl Iterator<Item = &str> {
        let field = format!("f:{field}");
        self.list("/metadata/managedFields")
            .iter()
            .filter(move |entry| !entry["fieldsV1"]["f:spec"][&field].is_null())
            .filter_map(|entry| entry["manager"].as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_nested_too_deeply_spoils_only_itself() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let object = Object::parse(&format!(
            r#"{{"metadata":{{"name":"a"}},"spec":{{"x":{deep},"y":[]}}}}"#
        ));
        assert_eq!(object.name(), "a");
        let refusal = object.decode::<BTreeMap<String, Vec<Value>>>("spec").unwrap_err();
        assert!(refusal.to_string().starts_with("spec.x cannot be read"), "{refusal}");
    }

    #[test]
    fn so_does_one_that_would_take_a_hundred_times_its_length() {
        let dense = [r#"{"":0}"#; 150_000].join(",");
        let object = Object::parse(&format!(
            r#"{{"metadata":{{"name":"a"}},"spec":{{"x":[{dense}],"y":[1]}}}}"#
        ));
        assert_eq!((object.name(), object.at("/spec")), ("a", &json!({"x": TOO_LARGE, "y": [1]})));
    }
}
