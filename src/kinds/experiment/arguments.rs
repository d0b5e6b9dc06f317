//! What the arguments of an analysis may say about their Experiment.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::spec::Template;
use crate::api::argo::Argument;
use crate::base::{Budget, Refusal, Time};
use crate::lang::tags;

const CURE: &str = "use one of experiment.availableAt, experiment.finishedAt with a duration, \
    templates.NAME.podTemplateHash and templates.NAME.replicaset.name";

pub struct Facts(BTreeMap<String, String>);

impl Facts {
    pub fn new<'a>(
        templates: impl Iterator<Item = &'a Template>,
        available_at: Time,
        duration: Option<Duration>,
    ) -> Self {
        let mut facts = BTreeMap::new();
        facts.insert("experiment.availableAt".to_owned(), available_at.to_string());
        if let Some(duration) = duration {
            let end = (available_at + duration).whole_seconds();
            facts.insert("experiment.finishedAt".to_owned(), end.to_string());
        }
        for Template { name, hash, replica_set, .. } in templates {
            facts.insert(format!("templates.{name}.podTemplateHash"), hash.clone());
            facts.insert(format!("templates.{name}.replicaset.name"), replica_set.clone());
        }
        Self(facts)
    }

    pub fn fill(
        &self,
        argument: &Argument,
        analysis: &str,
        budget: &Budget,
    ) -> Result<Value, Refusal> {
        let field = format!("{analysis}.args[{}]", argument.name);
        let value = argument
            .value
            .as_deref()
            .map(|text| tags::fill(text, &field, |tag| self.0.get(tag), CURE, budget));
        Ok(json!(Argument { value: value.transpose()?, ..argument.clone() }))
    }
}
