//! Any HTTP endpoint.

use super::JsonPath;
use crate::model::{Datum, Reading, Reply};

/// A body that is not JSON is a string.
pub fn reading(reply: &Reply<'_>, json_path: &str) -> Result<Reading, String> {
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
    Ok(Datum::from(path.first(&document).ok_or("jsonPath matches nothing in the reply")?).into())
}
