//! Wanted fields, and how they compare with a live object.
//!
//! Wanted fields name only what Penstock owns. A map may hold further keys, `null` means "must be
//! absent", and a list must have as many items as wanted, each compared in the same way. So fields
//! that the API server defaults or that others add are no difference.

use serde_json::{Map, Value};

/// The JSON merge patch that gives `live` the wanted fields, if it lacks any.
pub fn patch(wanted: &Value, live: &Value) -> Option<Value> {
    match (wanted, live) {
        (Value::Object(fields), Value::Object(_)) => {
            let changes: Map<String, Value> = fields
                .iter()
                .filter_map(|(name, value)| patch(value, &live[name]).map(|it| (name.clone(), it)))
                .collect();
            (!changes.is_empty()).then_some(Value::Object(changes))
        }
        _ => (!satisfied(wanted, live)).then(|| without_nulls(wanted.clone())),
    }
}

fn satisfied(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        // The API server drops empty maps and lists from builtin kinds.
        (Value::Object(fields), Value::Object(_) | Value::Null) => {
            fields.iter().all(|(name, value)| satisfied(value, &live[name]))
        }
        (Value::Array(wanted), Value::Array(_) | Value::Null) => {
            let live = items(live);
            wanted.len() == live.len() && wanted.iter().zip(live).all(|(w, l)| satisfied(w, l))
        }
        (Value::Number(wanted), Value::Number(live)) => wanted.as_f64() == live.as_f64(),
        _ => wanted == live,
    }
}

pub fn without_nulls(mut value: Value) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.values_mut().for_each(prune);
                if fields.values().any(Value::is_null) {
                    fields.retain(|_, field| !field.is_null());
                }
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut value);
    value
}

/// A map of one field. `json!` would copy the value.
pub fn under(name: &str, value: Value) -> Value {
    Value::Object(Map::from_iter([(name.to_owned(), value)]))
}

/// Wanted fields for a value that is owned whole: whatever else `live` holds has to go.
pub fn exactly(wanted: &Value, live: &Value) -> Value {
    match wanted {
        Value::Object(fields) => {
            let extra = live.as_object().into_iter().flatten();
            extra
                .filter(|(name, _)| !fields.contains_key(*name))
                .map(|(name, _)| (name.clone(), Value::Null))
                .chain(fields.iter().map(|(name, v)| (name.clone(), exactly(v, &live[name]))))
                .collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| exactly(item, &live[index])).collect()
        }
        other => other.clone(),
    }
}

/// [`exactly`], less the fields that `live` has right already, which are then not copied.
pub fn exactly_where_different(wanted: &Value, live: &Value) -> Value {
    let (Value::Object(fields), Value::Object(others)) = (wanted, live) else {
        return exactly(wanted, live);
    };
    let names = fields.keys().chain(others.keys().filter(|name| !fields.contains_key(*name)));
    let different = names.filter(|name| wanted[name] != live[name]);
    different.map(|name| (name.clone(), exactly(&wanted[name], &live[name]))).collect()
}

/// The merge patch that makes `live` equal to `wanted`, empty maps and all.
pub fn replacement(wanted: &Value, live: &Value) -> Value {
    let Value::Object(fields) = wanted else { return wanted.clone() };
    let gone = live.as_object().into_iter().flatten().map(|(name, _)| (name.clone(), Value::Null));
    gone.chain(fields.iter().map(|(name, value)| (name.clone(), replacement(value, &live[name]))))
        .collect()
}

/// Wanted fields for a list item that others also write to. A patch replaces a list whole, so
/// their fields have to be carried along.
pub fn keeping(wanted: &Value, live: &Value) -> Value {
    match (wanted, live) {
        (Value::Object(fields), Value::Object(others)) => others
            .iter()
            .filter(|(name, _)| !fields.contains_key(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .chain(fields.iter().map(|(name, v)| (name.clone(), keeping(v, &live[name]))))
            .collect(),
        _ => wanted.clone(),
    }
}

/// Carries out a JSON merge patch.
pub fn merge(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(changes)) => {
            for (name, change) in changes {
                if change.is_null() {
                    target.remove(name);
                } else {
                    merge(target.entry(name).or_insert(Value::Null), change);
                }
            }
        }
        (target, _) => *target = without_nulls(patch.clone()),
    }
}

/// [`keeping`], in place.
pub fn overlay(live: &mut Value, wanted: Value) {
    match (live, wanted) {
        (Value::Object(others), Value::Object(fields)) => {
            for (name, value) in fields {
                overlay(others.entry(name).or_insert(Value::Null), value);
            }
        }
        (live, wanted) => *live = wanted,
    }
}

/// A field whatever the case of its name, as Go finds one. Null if there is none.
pub fn any_case<'a>(map: &'a Value, name: &str) -> &'a Value {
    let mut fields = map.as_object().into_iter().flatten();
    let similar = || fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it);
    map.get(name).or_else(similar).unwrap_or(&Value::Null)
}

/// The items of a list, or none if it is anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Visits whatever exists at `path`, where `*` stands for every item of a list.
pub fn each_at(value: &mut Value, path: &[&str], visit: &mut dyn FnMut(&mut Value)) {
    match (path, value) {
        ([], value) => visit(value),
        (["*", rest @ ..], Value::Array(items)) => {
            items.iter_mut().for_each(|item| each_at(item, rest, visit));
        }
        ([name, rest @ ..], Value::Object(fields)) => {
            if let Some(field) = fields.get_mut(*name) {
                each_at(field, rest, visit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn foreign_and_defaulted_fields_are_no_difference() {
        let live = json!({"a": 1, "theirs": 2, "list": [{"b": 1, "defaulted": true}]});
        assert_eq!(
            patch(&json!({"a": 1.0, "gone": null, "none": {}, "list": [{"b": 1}]}), &live),
            None
        );
    }

    #[test]
    fn a_patch_holds_only_what_differs() {
        let live = json!({"map": {"same": 1, "old": 1, "gone": 1}, "list": [{"b": 1, "c": 1}]});
        let wanted =
            json!({"map": {"same": 1, "old": 2, "gone": null}, "list": [{"b": 1, "c": null}]});
        let expected = json!({"map": {"old": 2, "gone": null}, "list": [{"b": 1}]});
        assert_eq!(patch(&wanted, &live), Some(expected));
    }

    #[test]
    fn an_exact_value_loses_extras_at_any_depth() {
        let live = json!({"extra": 1, "containers": [{"name": "a", "env": [1]}]});
        let wanted = exactly(&json!({"containers": [{"name": "a"}]}), &live);
        assert_eq!(
            patch(&wanted, &live),
            Some(json!({"extra": null, "containers": [{"name": "a"}]}))
        );
    }

    #[test]
    fn a_shared_item_keeps_foreign_fields() {
        let live = json!({"weight": 1, "sticky": true});
        assert_eq!(keeping(&json!({"weight": 2}), &live), json!({"weight": 2, "sticky": true}));
    }
}
