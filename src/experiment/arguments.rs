//! What the arguments of an analysis may say about their Experiment.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::spec::Template;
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

    fn fill_text(&self, mut rest: &str, field: &str) -> Result<String, Refusal> {
        let mut filled = String::new();
        while let Some((before, opened)) = rest.split_once("{{") {
            let (tag, after) = opened
                .split_once("}}")
                .ok_or_else(|| Refusal::invalid(field, "has a {{ with no }}", "close it"))?;
            let value = self.0.get(tag.trim()).ok_or_else(|| {
                let known: Vec<_> = self.0.keys().map(String::as_str).collect();
                let cure = format!("use one of {}", known.join(", "));
                Refusal::invalid(field, format!("failed to resolve {{{{{tag}}}}}"), &cure)
            })?;
            filled.extend([before, value]);
            rest = after;
        }
        Ok(filled + rest)
    }
}
