//! Which list items of a user's route a Rollout added.
//!
//! When an experiment has ended, nothing else tells its backend from one that the user wrote. An
//! annotation on the route lists them by Rollout, since several can share one route.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Names;
use crate::object::Child;

const RECORD: &str = "penstock.dev/added-by-rollouts";

pub struct Ledger {
    rollout: String,
    all: BTreeMap<String, BTreeSet<String>>,
}

impl Ledger {
    pub fn on(child: &Child, names: &Names<'_>) -> Self {
        let record = child.at("/metadata/annotations")[RECORD].as_str().unwrap_or_default();
        Self {
            rollout: format!("{}/{}", names.namespace, names.rollout),
            all: serde_json::from_str(record).unwrap_or_default(),
        }
    }

    pub fn has(&self, item: &str) -> bool {
        self.all.get(&self.rollout).is_some_and(|items| items.contains(item))
    }

    /// The wanted fields that record just these items for the Rollout.
    pub fn recording(&self, items: BTreeSet<String>) -> Value {
        let mut all = self.all.clone();
        all.insert(self.rollout.clone(), items);
        all.retain(|_, items| !items.is_empty());
        let record = (!all.is_empty()).then(|| json!(all).to_string());
        json!({"metadata": {"annotations": {RECORD: record}}})
    }
}
