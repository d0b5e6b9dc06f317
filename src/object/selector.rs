//! Label selectors, and the requirements that node selector terms share with them.

use serde::Deserialize;
use serde_json::Value;

use crate::base::{Labels, Refusal, fields, values};

/// A label selector. An empty one matches everything.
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
        values::decode::<Option<Self>>(&fields::without_nulls(wire.clone()), field)
            .map(Option::unwrap_or_default)
    }

    /// From the form that kubectl takes, such as `tier in (a,b),!legacy`.
    pub fn from_text(text: &str) -> Result<Self, String> {
        let mut depth = 0;
        let terms = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ',' && depth == 0
        });
        let requirement = |term: &str| {
            Written::from_text(term).and_then(|it| it.try_into().ok()).ok_or_else(|| format!("{term:?} is not like key=value, key!=value, key in (a,b), key notin (a,b), key or !key"))
        };
        let terms = terms.map(str::trim).filter(|_| !text.trim().is_empty());
        Ok(Self {
            match_expressions: terms.map(requirement).collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Narrows it to objects with this value of a label, or with none at all.
    pub fn and(mut self, key: &str, value: Option<&str>) -> Self {
        let operator = if value.is_some() { Operator::In } else { Operator::DoesNotExist };
        let values = value.map(str::to_owned).into_iter().collect();
        self.match_expressions.push(Requirement(Written { key: key.to_owned(), operator, values }));
        self
    }

    /// The labels that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(self.match_expressions.iter().map(|test| &test.0.key))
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
            let problem =
                format!("does not match: it asks for {key}: {value:?}, which the template lacks");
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

impl Written {
    fn from_text(term: &str) -> Option<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let (negated, term) =
            term.strip_prefix('!').map_or((false, term), |rest| (true, rest.trim()));
        let (key, rest) = term.split_at(term.find(|c| !is_plain(c)).unwrap_or(term.len()));
        let after = |word: &str| rest.trim().strip_prefix(word).map(str::trim);
        let one = |word: &str| Some(vec![after(word)?]);
        let list = |word: &str| {
            Some(
                after(word)?
                    .strip_prefix('(')?
                    .strip_suffix(')')?
                    .split(',')
                    .map(str::trim)
                    .collect(),
            )
        };
        let (operator, values) = match (negated, rest.is_empty()) {
            (true, true) => (Operator::DoesNotExist, Vec::new()),
            (true, false) => return None,
            (false, true) => (Operator::Exists, Vec::new()),
            (false, false) => match one("!=").or_else(|| list("notin")) {
                Some(values) => (Operator::NotIn, values),
                None => (Operator::In, one("==").or_else(|| one("=")).or_else(|| list("in"))?),
            },
        };
        let is_valid = !key.is_empty() && values.iter().all(|value| value.chars().all(is_plain));
        is_valid.then(|| Self {
            key: key.to_owned(),
            operator,
            values: values.into_iter().map(str::to_owned).collect(),
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_form_is_kubectls() {
        let labels = Labels::from([("example.com/tier".to_owned(), "a".to_owned())]);
        for (text, matches) in [
            ("", true),
            ("example.com/tier=a", true),
            ("example.com/tier == b", false),
            ("example.com/tier!=a", false),
            ("example.com/tier in (b, a),!old", true),
            ("example.com/tier notin (b,c),old", false),
            ("old notin (x)", true),
        ] {
            assert_eq!(Selector::from_text(text).unwrap().matches(&labels), matches, "{text}");
        }
        for text in ["a in b", "a in (b", "=b", "!a=b", "a b", "a,,b", "a=b c", "a)"] {
            assert!(Selector::from_text(text).is_err(), "{text}");
        }
    }
}
