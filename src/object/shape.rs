//! Parsing only the parts of an object that are read. The rest is skipped, with no allocation.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The shape of a list is that of each item.
#[derive(Clone, Copy)]
pub enum Shape {
    Whole,
    Only(&'static [(&'static str, Shape)]),
    /// What lies on the way to a JSON pointer.
    Along(&'static str),
}

impl Shape {
    /// All that says whose business an object is.
    pub const METADATA: Self = Self::Only(&[("metadata", Self::IDENTITY)]);
    /// The part of `metadata` that users and controllers go by.
    pub const IDENTITY: Self = Self::Only(&[
        ("annotations", Self::Whole),
        ("creationTimestamp", Self::Whole),
        ("deletionGracePeriodSeconds", Self::Whole),
        ("deletionTimestamp", Self::Whole),
        ("finalizers", Self::Whole),
        ("labels", Self::Whole),
        ("name", Self::Whole),
        ("namespace", Self::Whole),
        ("ownerReferences", Self::Whole),
        ("resourceVersion", Self::Whole),
        ("uid", Self::Whole),
    ]);

    /// Takes the parts out of a value that is parsed already.
    pub fn cut(self, value: &Value) -> Value {
        self.deserialize(value).unwrap_or_else(|_| value.clone())
    }

    fn of_field(self, name: &str) -> Option<Self> {
        match self {
            Self::Whole => Some(self),
            Self::Only(fields) => fields.iter().find(|it| it.0 == name).map(|it| it.1),
            Self::Along(pointer) => {
                let (step, rest) = first_step(pointer);
                let is_it = step == name || step.contains('~') && step.replace("~1", "/") == name;
                is_it.then_some(rest)
            }
        }
    }

    fn of_items(self) -> Self {
        if let Self::Along(pointer) = self { first_step(pointer).1 } else { self }
    }
}

fn first_step(pointer: &'static str) -> (&'static str, Shape) {
    let path = pointer.trim_start_matches('/');
    match path.find('/').map(|end| path.split_at(end)) {
        Some((step, rest)) => (step, Shape::Along(rest)),
        None => (path, Shape::Whole),
    }
}

/// Fails where the shape has fields, and the value is a text, a number or a boolean.
impl<'de> DeserializeSeed<'de> for Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        match self {
            Self::Whole => Value::deserialize(deserializer),
            Self::Only(_) | Self::Along(_) => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Shape {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self.of_items()).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(field) = fields.next_key_seed(FieldOf(self))? {
            match field {
                Some((name, shape)) => _ = kept.insert(name, fields.next_value_seed(shape)?),
                None => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(kept.into())
    }
}

/// Reads a field's name, and copies it only if the field is kept.
struct FieldOf(Shape);

impl<'de> DeserializeSeed<'de> for FieldOf {
    type Value = Option<(String, Shape)>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FieldOf {
    type Value = Option<(String, Shape)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(self.0.of_field(name).map(|shape| (name.to_owned(), shape)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::Object;

    fn parts(shape: Shape, whole: &Value) -> Value {
        let parsed = Object::parse_parts(&whole.to_string(), shape);
        assert_eq!(*parsed.json(), shape.cut(whole));
        parsed.json().clone()
    }

    #[test]
    fn only_the_named_fields_are_kept_in_each_item_of_a_list() {
        const NAMES: Shape = Shape::Only(&[("name", Shape::Whole)]);
        let shape = Shape::Only(&[("all", NAMES), ("none", NAMES), ("absent", NAMES)]);
        let whole = json!({"all": [{"name": {"a": 1}, "env": []}, {}], "none": null, "other": 1});
        assert_eq!(parts(shape, &whole), json!({"all": [{"name": {"a": 1}}, {}], "none": null}));
    }

    #[test]
    fn a_pointer_finds_what_it_would_in_the_whole() {
        let whole =
            json!({"a": {"b/c": "x", "b": "y"}, "list": [{"uid": "1", "n": 2}, {"uid": "3"}]});
        for (pointer, kept) in [
            ("/a/b~1c", json!({"a": {"b/c": "x"}})),
            ("/list/0/uid", json!({"list": [{"uid": "1"}, {"uid": "3"}]})),
            ("/a/nothing/deeper", json!({"a": {}})),
        ] {
            assert_eq!(parts(Shape::Along(pointer), &whole), kept);
        }
    }

    #[test]
    fn an_object_of_another_shape_is_kept_whole() {
        let whole = json!({"a": "text", "b": 1});
        assert_eq!(parts(Shape::Along("/a/b"), &whole), whole);
    }
}
