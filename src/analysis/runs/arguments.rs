//! `{{args.name}}`, and the Secrets behind some of them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::argo::{Argument, SecretKey};
use crate::base::{Budget, Refusal};
use crate::lang::tags;
use crate::object::{Cluster, Obstacle, Secret};

/// What stands for a Secret's value in anything that may be shown.
const MASK: &str = "*****";

/// A run's arguments. There is no `Debug`, since they may hold Secrets' values.
pub struct Arguments {
    values: BTreeMap<String, String>,
    secrets: Vec<String>,
}

impl Arguments {
    /// With a mask for each Secret's value.
    pub fn masked(args: &[Argument]) -> Result<Self, Refusal> {
        let value = |arg: &Argument| match (secret_key(arg), &arg.value) {
            (Some(_), _) => Ok((arg.name.clone(), MASK.to_owned())),
            (None, Some(value)) => Ok((arg.name.clone(), value.clone())),
            (None, None) => Err(Refusal::invalid(
                &format!("args.{}", arg.name),
                "was not resolved",
                "give it a value or a secretKeyRef",
            )),
        };
        Ok(Self { values: args.iter().map(value).collect::<Result<_, _>>()?, secrets: Vec::new() })
    }

    pub fn read(
        args: &[Argument],
        cluster: &dyn Cluster,
        ns: &str,
        budget: &Budget,
    ) -> Result<Self, Obstacle> {
        let mut arguments = Self::masked(args)?;
        for (arg, source) in args.iter().filter_map(|arg| Some((arg, secret_key(arg)?))) {
            let field = format!("args.{}.valueFrom.secretKeyRef", arg.name);
            let value =
                Secret::read(cluster, ns, &source.name, &field, budget)?.required(&source.key)?;
            budget.text(value.len()).map_err(|lack| lack.at(&field))?;
            arguments.secrets.push(value.clone());
            arguments.values.insert(arg.name.clone(), value);
        }
        Ok(arguments)
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    /// Fills in every text within `value`. What is put in is not searched again.
    pub fn fill(&self, value: &Value, field: &str, budget: &Budget) -> Result<Value, Refusal> {
        match value {
            Value::String(text) => self.fill_text(text, field, budget).map(Value::String),
            Value::Array(items) => {
                items.iter().map(|item| self.fill(item, field, budget)).collect()
            }
            Value::Object(entries) => entries
                .iter()
                .map(|(key, value)| {
                    let inner = format!("{field:.1000}.{key:.100}");
                    Ok((self.fill_text(key, field, budget)?, self.fill(value, &inner, budget)?))
                })
                .collect(),
            other => Ok(other.clone()),
        }
    }

    fn fill_text(&self, text: &str, field: &str, budget: &Budget) -> Result<String, Refusal> {
        let value_of = |tag: &str| self.values.get(tag.strip_prefix("args.")?);
        tags::fill(text, field, value_of, "add it to args", budget)
    }
}

fn secret_key(arg: &Argument) -> Option<&SecretKey> {
    arg.value_from.as_ref()?.secret_key_ref.as_ref()
}
