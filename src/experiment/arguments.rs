//! What the arguments of an analysis may say about their Experiment.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::spec::Template;
use crate::analysis::tags;
use crate::api::argo::Argument;
use crate::model::{Refusal, Time};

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

    pub fn fill(&self, argument: &Argument, analysis: &str) -> Result<Value, Refusal> {
        let field = format!("{analysis}.args[{}]", argument.name);
        let value = argument.value.as_deref().map(|text| self.fill_text(text, &field));
        Ok(json!(Argument { value: value.transpose()?, ..argument.clone() }))
    }

    fn fill_text(&self, text: &str, field: &str) -> Result<String, Refusal> {
        let known: Vec<_> = self.0.keys().map(String::as_str).collect();
        tags::fill(text, field, |tag| self.0.get(tag), &format!("use one of {}", known.join(", ")))
    }
}
