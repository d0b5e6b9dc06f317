//! Checks of `spec.service` that several routers share.

use serde_json::Value;

use crate::base::Refusal;
use crate::base::time::{format_duration, parse_duration};

/// A text, unless it is empty.
pub(super) fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The fields of a map that the CRD leaves unchecked. The API server would prune an unknown one
/// from the route, which could then never be in place.
pub(super) fn known_fields<'a>(
    map: &'a Value,
    field: &str,
    known: &[&str],
) -> Result<Vec<(&'a str, &'a Value)>, Refusal> {
    let cure = format!("use only {}", known.join(", "));
    let fields = map.as_object().ok_or_else(|| Refusal::invalid(field, "is not a map", &cure))?;
    let set = fields.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| {
        if known.contains(&name.as_str()) {
            return Ok((name.as_str(), value));
        }
        let problem = format!("has {name:?}, which this provider cannot express");
        Err(Refusal::unsupported(field, problem, &cure))
    })
    .collect()
}

/// A duration in the form that every router reads: whole numbers of `h`, `m`, `s` and `ms`.
pub(super) fn duration(field: &str, text: Option<&str>) -> Result<Option<String>, Refusal> {
    let Some(text) = text else { return Ok(None) };
    let parsed = parse_duration(text)
        .map_err(|cure| Refusal::invalid(field, format!("is {text:?}"), &cure.to_string()))?;
    let mut units = text.split(|c: char| c.is_ascii_digit()).filter(|unit| !unit.is_empty());
    let plain = text != "0" && units.all(|unit| ["h", "m", "s", "ms"].contains(&unit));
    Ok(Some(if plain { text.to_owned() } else { format_duration(parsed) }))
}
