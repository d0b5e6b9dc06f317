//! Any HTTP endpoint.

use crate::base::{Budget, Datum};
use crate::http::{Reading, Reply};
use crate::lang::JsonPath;

/// A body that is not JSON is a string.
pub fn reading(reply: &Reply, json_path: &str, budget: &Budget) -> Result<Reading, String> {
    if reply.is_redirect() {
        return Err(reply.summary());
    }
    if !reply.is_success() {
        return Err(format!("received non 2xx response code: {}", reply.status));
    }
    let Ok(document) = serde_json::from_slice(&reply.body) else {
        return Ok(Datum::from(&*String::from_utf8_lossy(&reply.body)).into());
    };
    let path = JsonPath::parse(json_path).map_err(|problem| format!("jsonPath {problem}"))?;
    let found = path.first(&document, budget);
    let found = found.map_err(|lack| format!("jsonPath {lack}: use fewer .. and * in it"))?;
    Ok(found.ok_or("jsonPath matches nothing in the reply")?.clone().into())
}
