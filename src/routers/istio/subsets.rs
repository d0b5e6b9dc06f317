//! The two subsets of the user's DestinationRule that a Rollout points at its revisions.

use serde::Deserialize;
use serde_json::{Value, json};

use super::RULES;
use crate::api::argo::{HASH_LABEL, MANAGED_BY};
use crate::base::Refusal;
use crate::base::fields::{items, keeping};
use crate::object::{Child, Obstacle, Order, Wanted};
use crate::routers::edit::Shift;
use crate::routers::edit::context::Context;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct SubsetNames {
    name: String,
    pub stable_subset_name: String,
    pub canary_subset_name: String,
    /// Every destination that is not ours keeps its weight, whether it is listed here or not.
    additional_subset_names: Vec<String>,
}

pub struct Subsets {
    names: SubsetNames,
    pub rule: Child,
    rollout: String,
}

impl Subsets {
    pub fn observe(names: SubsetNames, context: &Context<'_>) -> Result<Self, Obstacle> {
        let namespace = context.names.namespace;
        let rule = context.existing("destinationRule.name", &RULES, namespace, &names.name)?;
        let (stable, canary) = (&names.stable_subset_name, &names.canary_subset_name);
        for (option, name) in [("stableSubsetName", stable), ("canarySubsetName", canary)] {
            let field = context.field(&format!("destinationRule.{option}"));
            if !items(rule.at("/spec/subsets")).iter().any(|it| it["name"] == name.as_str()) {
                let problem = format!("is {name:?}, which is no subset of {}", rule.key);
                return Err(Refusal::missing(&field, problem, "add it, or correct the name").into());
            }
            if stable == canary || names.additional_subset_names.contains(name) {
                let problem = format!("is {name:?}, which also has another role");
                return Err(Refusal::invalid(&field, problem, "name each subset once").into());
            }
        }
        Ok(Self { names, rule, rollout: context.names.rollout.to_owned() })
    }

    pub fn hashes(&self) -> [Option<&str>; 2] {
        [&self.names.stable_subset_name, &self.names.canary_subset_name].map(|name| {
            let subset =
                items(self.rule.at("/spec/subsets")).iter().find(|it| it["name"] == **name);
            subset?["labels"][HASH_LABEL].as_str()
        })
    }

    pub fn render(&self, shift: &Shift<'_>) -> Wanted {
        let narrowed = |subset: &Value| {
            let hash = match subset["name"].as_str() {
                Some(name) if name == self.names.stable_subset_name => shift.stable_hash,
                Some(name) if name == self.names.canary_subset_name => shift.canary_hash,
                _ => None,
            };
            let labelled = |hash| keeping(&json!({"labels": {HASH_LABEL: hash}}), subset);
            hash.map_or_else(|| subset.clone(), labelled)
        };
        let subsets: Value = items(self.rule.at("/spec/subsets")).iter().map(narrowed).collect();
        // Keep the manager that is named, or Rollouts that share a rule would rewrite it for ever.
        let manager = self.rule.at("/metadata/annotations")[MANAGED_BY].as_str();
        // A rule that selects no revision may have been given back already.
        let selects = shift.stable_hash.or(shift.canary_hash).is_some();
        let annotations = json!({MANAGED_BY: manager.or(selects.then_some(&self.rollout))});
        let fields =
            json!({"metadata": {"annotations": annotations}, "spec": {"subsets": subsets}});
        self.rule.with(Order::Route, fields)
    }
}
