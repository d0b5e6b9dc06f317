//! Which optional fields of a route are Penstock's.
//!
//! A timeout that the spec no longer asks for has to go, and one that the route's author wrote has
//! to stay. The two look alike, so an annotation on the route lists the fields that Penstock set.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::base::{Labels, fields};
use crate::object::{Child, Order, Wanted};

const RECORD: &str = "penstock.dev/managed-fields";

pub(super) struct Claims<'a> {
    child: &'a Child,
    before: BTreeSet<String>,
    now: BTreeSet<String>,
}

impl<'a> Claims<'a> {
    pub fn on(child: &'a Child) -> Self {
        let record = child.at("/metadata/annotations")[RECORD].as_str().unwrap_or_default();
        Self { child, before: record.split(',').map(str::to_owned).collect(), now: BTreeSet::new() }
    }

    /// Notes whether the spec asks for something, and says whether what is there has to make way.
    pub fn takes(&mut self, name: &str, asked: bool) -> bool {
        self.now.extend(asked.then(|| name.to_owned()));
        asked || self.before.contains(name)
    }

    /// `live` with our values at these dotted paths. Null stands for one that is not asked for.
    pub fn overlay(&mut self, live: &Value, ours: &[(&str, Value)]) -> Value {
        ours.iter().fold(live.clone(), |merged, (path, value)| {
            if self.takes(path, !value.is_null()) { put(&merged, path, value) } else { merged }
        })
    }

    /// The child with just this spec, and these labels and annotations beside those of others.
    pub fn wanted(
        mut self,
        order: Order,
        labels: &Labels,
        annotations: &Labels,
        spec: &Value,
    ) -> Wanted {
        let labels = self.entries("label:", labels);
        let mut annotations = self.entries("annotation:", annotations);
        let record = Vec::from_iter(self.now).join(",");
        annotations.insert(RECORD.to_owned(), json!(Some(record).filter(|it| !it.is_empty())));
        let metadata = json!({"labels": labels, "annotations": annotations});
        let spec = fields::exactly(spec, self.child.at("/spec"));
        self.child.with(order, json!({"metadata": metadata, "spec": spec}))
    }

    /// Has an annotation removed unless it is asked for, whoever wrote it.
    pub fn seize_annotation(&mut self, key: &str) {
        self.before.insert(format!("annotation:{key}"));
    }

    fn entries(&mut self, group: &str, asked: &Labels) -> Map<String, Value> {
        self.now.extend(asked.keys().map(|key| format!("{group}{key}")));
        let earlier = self.before.iter().filter_map(|name| name.strip_prefix(group));
        let dropped = earlier.map(|key| (key.to_owned(), Value::Null));
        dropped.chain(asked.iter().map(|(key, value)| (key.clone(), json!(value)))).collect()
    }
}

/// `object` with `value` at a dotted path. Null removes the field, and any map that it leaves empty.
pub(super) fn put(object: &Value, path: &str, value: &Value) -> Value {
    let (name, value) = match path.split_once('.') {
        None => (path, value.clone()),
        Some((name, rest)) => (name, unless_empty(put(&object[name], rest, value))),
    };
    let mut fields = object.as_object().cloned().unwrap_or_default();
    match value {
        Value::Null => fields.remove(name),
        value => fields.insert(name.to_owned(), value),
    };
    Value::Object(fields)
}

/// Like `put`, for several paths.
pub(super) fn put_all(object: &Value, values: &[(&str, Value)]) -> Value {
    values.iter().fold(object.clone(), |object, (path, value)| put(&object, path, value))
}

/// Null in place of an empty text, list or map.
pub(super) fn unless_empty(value: impl serde::Serialize) -> Value {
    match fields::without_nulls(json!(value)) {
        Value::String(text) if text.is_empty() => Value::Null,
        Value::Array(items) if items.is_empty() => Value::Null,
        Value::Object(fields) if fields.is_empty() => Value::Null,
        other => other,
    }
}
