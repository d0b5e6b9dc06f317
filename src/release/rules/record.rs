//! `status.rules`, which lives in users' clusters. A change needs a new [`VERSION`] and a migration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::gates::Stop;
use crate::object::Object;
use crate::release::stored;

const VERSION: u64 = 1;
const FIELD: &str = "rules";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The policies that the release is under, each with a digest of its selector.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub policies: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Stop>,
}

impl Record {
    pub fn of(owner: &Object) -> Self {
        let stored = stored::load(&owner.at("/status")[FIELD], "status.rules", VERSION);
        stored.ok().flatten().unwrap_or_default()
    }

    pub(super) fn store(&self, status: &mut Value) {
        let Some(status) = status.as_object_mut() else { return };
        if self.policies.is_empty() && self.hold.is_none() {
            status.remove(FIELD);
        } else {
            status.insert(FIELD.to_owned(), stored::store(self, VERSION));
        }
    }
}
