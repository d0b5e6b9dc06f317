//! Single values of a spec. Each error names the field that it is given.

use std::time::Duration;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Deserializer};
use serde_json::{Map, Value};

use super::budget::{self, TOO_LARGE};
use super::time::parse_duration;
use super::{Refusal, Weight};

/// Each of these costs a request or a regular expression at every check.
const COSTLY_LISTS: [&str; 6] =
    ["metrics", "webhooks", "alerts", "analyses", "dryRun", "measurementRetention"];
pub const LONGEST_COSTLY_LIST: usize = 100;
const LONGEST_LIST: usize = 1000;
/// In bytes of memory. A pass holds several copies of a spec.
const LARGEST_SPEC: usize = 4 << 20;

/// Refuses a spec that is far larger than any in real use, or has such a list outside its pods.
pub fn check_lengths(spec: &Value, field: &str) -> Result<(), Refusal> {
    fn overlong(value: &Value, name: &str) -> Option<(String, usize, usize)> {
        let within =
            |step: String, (path, length, most)| (step + String::as_str(&path), length, most);
        let most = if COSTLY_LISTS.contains(&name) { LONGEST_COSTLY_LIST } else { LONGEST_LIST };
        match value {
            Value::Array(items) if items.len() > most => Some((String::new(), items.len(), most)),
            Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
                overlong(item, "").map(|found| within(format!("[{index}]"), found))
            }),
            Value::Object(fields) if name != "template" => {
                fields.iter().find_map(|(name, inner)| {
                    overlong(inner, name).map(|found| within(format!(".{name}"), found))
                })
            }
            _ => None,
        }
    }
    if let Some((path, length, most)) = overlong(spec, "") {
        let (field, cure) = (format!("{field}{path}"), format!("keep it to {most}"));
        return Err(Refusal::invalid(&field, format!("has {length} entries"), &cure));
    }
    let was_cut = spec.as_object().is_some_and(|fields| fields.values().any(|it| it == TOO_LARGE));
    if was_cut || budget::size(spec) > LARGEST_SPEC {
        let cure = "keep it to some 5,000 maps and 1 MiB of text";
        return Err(Refusal::invalid(field, "takes over 4 MiB once parsed", cure));
    }
    Ok(())
}

/// Gives a value its type, naming the part of it that does not fit.
pub fn decode<T: DeserializeOwned>(wire: &Value, field: &str) -> Result<T, Refusal> {
    decode_from(wire, field)
}

/// The same, as if some of its fields were absent. That saves copying them.
pub fn decode_without<T: DeserializeOwned>(
    wire: &Map<String, Value>,
    field: &str,
    skipped: &[&str],
) -> Result<T, Refusal> {
    let fields = wire.iter().map(|(name, value)| (name.as_str(), value));
    decode_from(MapDeserializer::new(fields.filter(|(name, _)| !skipped.contains(name))), field)
}

fn decode_from<'a, T: DeserializeOwned>(
    wire: impl Deserializer<'a>,
    field: &str,
) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(wire).map_err(|error| {
        let path = format!("{field}.{}", error.path());
        let problem = format!("cannot be read: {}", error.inner());
        Refusal::invalid(path.trim_end_matches('.'), problem, "correct or remove it")
    })
}

/// YAML or JSON that a field holds as text. The error does not quote the text.
pub fn yaml(text: &str, field: &str) -> Result<Value, Refusal> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::options::DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! { max_nodes: 10_000, max_total_scalar_bytes: 1 << 20 },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 10_000 },
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| format!(" at its line {}", at.line()));
        let problem = format!("cannot be read as YAML{}", place.unwrap_or_default());
        Refusal::invalid(field, problem, "correct it, and keep it to 10,000 values")
    })
}

pub fn whole(field: &str, number: Option<f64>) -> Result<Option<u32>, Refusal> {
    whole_up_to(field, number, u32::MAX, "use a whole number, 0 or more")
}

pub fn weight(field: &str, number: Option<f64>) -> Result<Option<Weight>, Refusal> {
    let percent = whole_up_to(field, number, 100, "use a whole percentage, at most 100")?;
    Ok(percent.and_then(|percent| percent.try_into().ok()))
}

pub fn whole_up_to(
    field: &str,
    number: Option<f64>,
    most: u32,
    cure: &str,
) -> Result<Option<u32>, Refusal> {
    match number {
        Some(n) if n.fract() != 0.0 || !(0.0..=f64::from(most)).contains(&n) => {
            Err(Refusal::invalid(field, format!("is {n}"), cure))
        }
        _ => Ok(number.map(|n| n as u32)),
    }
}

/// An interval or a window, which is at least a second.
pub fn duration(field: &str, text: Option<&str>) -> Result<Option<Duration>, Refusal> {
    match any_duration(field, text)? {
        Some(short) if short < Duration::from_secs(1) => Err(Refusal::invalid(
            field,
            format!("is {}", text.unwrap_or_default()),
            "use 1s or more",
        )),
        duration => Ok(duration),
    }
}

pub fn any_duration(field: &str, text: Option<&str>) -> Result<Option<Duration>, Refusal> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    parse_duration(text)
        .map(Some)
        .map_err(|cure| Refusal::invalid(field, format!("is {text:?}"), &cure.to_string()))
}
