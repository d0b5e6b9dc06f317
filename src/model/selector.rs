//! Label selectors, and the requirements that node selector terms share with them.

use serde::Deserialize;
use serde_json::Value;

use super::{Labels, Refusal, fields, values};

/// An empty one matches everything.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Selector {
    pub match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Requirement(Written);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Selector {
    /// Strict, because a mistyped selector would quietly match everything or nothing.
    pub fn parse(wire: &Value, field: &str) -> Result<Self, Refusal> {
        values::decode::<Option<Self>>(&fields::without_nulls(wire), field)
            .map(Option::unwrap_or_default)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|test| test.holds_among(labels))
    }

    /// Refuses a workload's selector unless it picks out the pods of its template.
    pub fn check_covers(&self, labels: &Labels, field: &str) -> Result<(), Refusal> {
        if self.match_labels.is_empty() && self.match_expressions.is_empty() {
            return Err(Refusal::invalid(
                field,
                "is empty",
                "select the labels of the pod template",
            ));
        }
        let lacking = self.match_labels.iter().find(|(key, value)| labels.get(*key) != Some(value));
        if let Some((key, value)) = lacking {
            let problem = format!("asks for {key}: {value:?}, which the template lacks");
            return Err(Refusal::invalid(field, problem, "make them agree"));
        }
        if !self.matches(labels) {
            return Err(Refusal::invalid(
                field,
                "does not match the labels of the pod template",
                "correct one of them",
            ));
        }
        Ok(())
    }
}

impl TryFrom<Written> for Requirement {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        match (written.operator, &written.values[..]) {
            (Operator::In | Operator::NotIn, []) => Err("In and NotIn need values"),
            (Operator::Exists | Operator::DoesNotExist, [_, ..]) => {
                Err("Exists and DoesNotExist take no values")
            }
            (Operator::Gt | Operator::Lt, values) if !matches!(values, [one] if one.parse::<i64>().is_ok()) => {
                Err("Gt and Lt need one whole number")
            }
            _ => Ok(Self(written)),
        }
    }
}

impl Requirement {
    pub fn holds_among(&self, labels: &Labels) -> bool {
        self.holds_of(labels.get(&self.0.key))
    }

    pub fn holds_of(&self, value: Option<&String>) -> bool {
        let listed = || value.is_some_and(|value| self.0.values.contains(value));
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let order = || Some(number(value)?.cmp(&number(self.0.values.first())?));
        match self.0.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }
}
