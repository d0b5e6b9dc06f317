//! A machine's own record in a field of its status, with the version of its format.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::base::{Refusal, fields};

pub fn load<T: DeserializeOwned>(
    stored: &Value,
    field: &str,
    version: u64,
) -> Result<Option<T>, Refusal> {
    if stored.is_null() {
        return Ok(None);
    }
    if stored["version"].as_u64() > Some(version) {
        return Err(Refusal::unsupported(
            field,
            "was written by a newer Penstock",
            "upgrade the operator",
        ));
    }
    T::deserialize(stored).map(Some).map_err(|error| {
        let cure = "remove it, and Penstock starts over from what is running";
        Refusal::invalid(field, format!("cannot be read ({error})"), cure)
    })
}

pub fn store(state: &impl Serialize, version: u64) -> Value {
    let mut stored = json!(state);
    fields::overlay(&mut stored, json!({"version": version}));
    stored
}
