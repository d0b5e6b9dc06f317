//! A header or mirror route: a narrower copy of a route that the Rollout steers.
//!
//! Being a copy, it takes no request that the original would not have, and treats it the same way.

use serde_json::{Value, json};

use super::string_match;
use crate::base::fields::items;
use crate::routers::claims::{put, put_all};
use crate::routers::edit::context::Sides;
use crate::routers::edit::step::{Action, Step};
use crate::routers::matching::{Overlap, Selector, Test};

/// None if no request meets both the step and `source`. An error says what stands in the way.
pub fn route(step: &Step, source: &Value, sides: Sides) -> Result<Option<Value>, String> {
    let everything = [json!({})];
    let served = Some(items(&source["match"])).filter(|it| !it.is_empty()).unwrap_or(&everything);
    let mut matches = Vec::new();
    for selector in &step.selectors {
        for served in served {
            let Some(both) = narrowed(served, selector)? else { continue };
            if both["uri"] != served["uri"] && !source["rewrite"]["uri"].is_null() {
                return Err("whose rewrite depends on the path that it matches".to_owned());
            }
            matches.push(both);
        }
    }
    if matches.is_empty() {
        return Ok(None);
    }
    // Istio refuses an empty match, and reads none at all as every request.
    let matches = if matches.contains(&everything[0]) { Value::Null } else { json!(matches) };
    let route = put_all(source, &[("name", json!(step.name)), ("match", matches)]);
    let canary = &source["route"][sides.canary];
    Ok(Some(match step.action {
        Action::Divert => put(&route, "route", &json!([put(canary, "weight", &json!(100))])),
        Action::Mirror { .. } if !source["mirror"].is_null() || !source["mirrors"].is_null() => {
            return Err("which already mirrors its requests".to_owned());
        }
        Action::Mirror { percent } => {
            let share = json!({"value": percent});
            put_all(
                &route,
                &[("mirror", canary["destination"].clone()), ("mirrorPercentage", share)],
            )
        }
    }))
}

fn narrowed(served: &Value, by: &Selector) -> Result<Option<Value>, String> {
    let parts = by.parts.iter().map(|(name, test)| (false, name, test));
    let headers = by.headers.iter().map(|(name, test)| (true, name, test));
    let mut both = served.clone();
    for (is_header, name, test) in parts.chain(headers) {
        let theirs = if is_header { &served["headers"][name] } else { &served[name] };
        let everything = theirs.is_null() || name == "uri" && *theirs == json!({"prefix": "/"});
        let overlap = match Test::parse(theirs, name) {
            _ if everything => Overlap::Is(test.clone()),
            Ok(theirs) => theirs.and(test),
            Err(_) => Overlap::Unknown,
        };
        let test = match overlap {
            Overlap::Is(test) => string_match(&test),
            Overlap::Empty => return Ok(None),
            Overlap::Unknown => return Err(format!("which has a test of {name} of its own")),
        };
        // A header's name may hold a dot, so it cannot be part of a path.
        let replaced = |map: &Value| {
            let mut fields = map.as_object().cloned().unwrap_or_default();
            fields.insert(name.clone(), test);
            Value::Object(fields)
        };
        both = if is_header {
            put(&both, "headers", &replaced(&both["headers"]))
        } else {
            replaced(&both)
        };
    }
    Ok(Some(both))
}
