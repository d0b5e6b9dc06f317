//! The JSON that a Go program writes after reading a value into its structs.
//!
//! `layouts.txt` gives each struct's fields in order, and explains its notation.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};

/// Rewrites a quantity, unless it is none.
pub type Respell = fn(&str) -> Option<String>;

struct Field {
    name: &'static str,
    /// A struct, `Quantity`, `*` and one of those for a map, or nothing for plain JSON.
    shape: &'static str,
    keeps_zero: bool,
    when_absent: Option<Value>,
}

static LAYOUTS: LazyLock<BTreeMap<&str, Vec<Field>>> = LazyLock::new(|| {
    let lines = include_str!("layouts.txt").lines().filter(|line| !line.starts_with('#'));
    let mut layouts = BTreeMap::<_, Vec<_>>::new();
    for (name, fields) in lines.filter_map(|line| line.split_once(' ')) {
        layouts.entry(name).or_default().extend(fields.split_whitespace().map(Field::parse));
    }
    layouts
});

impl Field {
    fn parse(word: &'static str) -> Self {
        let (word, shape) = word.split_once(':').unwrap_or((word, ""));
        let (name, absent) = word.split_once('=').unwrap_or((word, ""));
        let when_absent: Option<Value> = serde_json::from_str(absent).ok();
        let keeps_zero = name.ends_with('?') || when_absent.is_some();
        Self { name: name.trim_end_matches('?'), shape, keeps_zero, when_absent }
    }

    fn written<'a>(&'a self, object: &'a Map<String, Value>) -> Option<&'a Value> {
        let given = object.get(self.name).filter(|value| !value.is_null());
        given.or(self.when_absent.as_ref()).filter(|value| self.keeps_zero || !is_zero(value))
    }
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        scalar => *scalar == false || *scalar == 0 || *scalar == "",
    }
}

/// Encodes a struct of the given shape, or a list of them. Go would drop fields that it does not
/// know. Here they follow the others, so that a change to one is still a change.
pub fn encode(value: &Value, shape: &str, respell: Respell) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| encode(item, shape, respell)).collect();
            format!("[{}]", items.join(","))
        }
        Value::Object(object) => {
            let layout = LAYOUTS.get(shape).map_or(&[][..], Vec::as_slice);
            let known = layout.iter().filter_map(|f| Some((f.name, f.written(object)?, f.shape)));
            let of_entries = shape.strip_prefix('*').unwrap_or_default();
            let mut others: Vec<_> = object
                .iter()
                .filter(|(name, _)| layout.iter().all(|field| field.name != *name))
                .map(|(name, value)| (name.as_str(), value, of_entries))
                .collect();
            others.sort_by_key(|(name, ..)| *name);
            let members: Vec<_> = known
                .chain(others)
                .map(|(name, v, shape)| format!("{}:{}", string(name), encode(v, shape, respell)))
                .collect();
            format!("{{{}}}", members.join(","))
        }
        Value::String(text) if shape == "Quantity" => {
            string(&respell(text).unwrap_or(text.clone()))
        }
        Value::Number(number) if shape == "Quantity" => {
            let float = number.as_f64().filter(|_| number.is_f64());
            let text = float.map_or_else(|| number.to_string(), |float| float.to_string());
            string(&respell(&text).unwrap_or(text))
        }
        Value::String(text) => string(text),
        other => other.to_string(),
    }
}

/// Go also escapes what is unsafe in HTML.
fn string(text: &str) -> String {
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .filter(|c| text.contains(*c))
        .fold(crate::base::text::quoted(text), |json, c| {
            json.replace(c, &format!("\\u{:04x}", u32::from(c)))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_of_the_table_is_well_formed() {
        for field in LAYOUTS.values().flatten() {
            let shape = field.shape.trim_start_matches('*');
            assert!(["", "Quantity"].contains(&shape) || LAYOUTS.contains_key(shape), "{shape}");
            assert!(field.name.chars().all(|c| c.is_ascii_alphanumeric()), "{}", field.name);
        }
    }
}
