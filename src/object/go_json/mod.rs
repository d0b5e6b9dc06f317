//! The JSON that a Go program writes after reading a value into its structs.
//!
//! `layouts.txt` gives each struct's fields in order, and explains its notation.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Serialize;
use serde_json::{Map, Value};

/// Of a pod template, in bytes.
const USUAL_LENGTH: usize = 2048;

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
    let mut encoder = Encoder { json: Vec::with_capacity(USUAL_LENGTH), respell };
    encoder.value(value, shape);
    let json = String::from_utf8(encoder.json).unwrap_or_default();
    // Go also escapes what is unsafe in HTML. These can only be inside strings.
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, |json, c| {
        if json.contains(c) { json.replace(c, &format!("\\u{:04x}", u32::from(c))) } else { json }
    })
}

struct Encoder {
    json: Vec<u8>,
    respell: Respell,
}

impl Encoder {
    fn value(&mut self, value: &Value, shape: &str) {
        match value {
            Value::Array(items) => self.each(*b"[]", items, |it, item| it.value(item, shape)),
            Value::Object(object) => self.object(object, shape),
            Value::String(text) if shape == "Quantity" => self.quantity(text),
            Value::Number(number) if shape == "Quantity" => {
                let float = number.as_f64().filter(|_| number.is_f64());
                self.quantity(&float.map_or_else(|| number.to_string(), |it| it.to_string()));
            }
            plain => self.plain(plain),
        }
    }

    fn object(&mut self, object: &Map<String, Value>, shape: &str) {
        let layout = LAYOUTS.get(shape).map_or(&[][..], Vec::as_slice);
        let known = layout.iter().filter_map(|f| Some((f.name, f.written(object)?, f.shape)));
        let of_entries = shape.strip_prefix('*').unwrap_or_default();
        let mut others: Vec<_> = object
            .iter()
            .filter(|(name, _)| layout.iter().all(|field| field.name != *name))
            .map(|(name, value)| (name.as_str(), value, of_entries))
            .collect();
        others.sort_by_key(|(name, ..)| *name);
        self.each(*b"{}", known.chain(others), |it, (name, value, shape)| {
            it.plain(name);
            it.json.push(b':');
            it.value(value, shape);
        });
    }

    fn each<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T),
    ) {
        self.json.push(open);
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.json.push(b',');
            }
            write(self, item);
        }
        self.json.push(close);
    }

    fn quantity(&mut self, text: &str) {
        self.plain((self.respell)(text).as_deref().unwrap_or(text));
    }

    fn plain(&mut self, value: &(impl Serialize + ?Sized)) {
        // Neither text nor a number can fail to go into memory.
        _ = serde_json::to_writer(&mut self.json, value);
    }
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
