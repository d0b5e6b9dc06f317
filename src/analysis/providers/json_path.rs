//! The part of kubectl's JSONPath that picks a value.

use std::cmp::Ordering;

use serde_json::Value;

use crate::model::fields;

const LONGEST: usize = 1024;
/// Bounds what repeated `..` can make of one reply.
const MOST_MATCHES: usize = 1 << 20;

pub struct JsonPath(Vec<Step>);

enum Step {
    Field(String),
    Index(i64),
    Children,
    Descendants,
    Filter(JsonPath, Option<(&'static str, Value)>),
}

impl JsonPath {
    /// The error says what is wrong with it. No path at all is the whole document.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        if text.len() > LONGEST {
            return Err("is too long");
        }
        let inner = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let inner = inner.or(text.is_empty().then_some("")).ok_or("is not within { and }")?.trim();
        Self::steps(inner.strip_prefix('$').unwrap_or(inner)).ok_or("has a form that is not built")
    }

    fn steps(mut rest: &str) -> Option<Self> {
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some(after) = rest.strip_prefix("..") {
                (Step::Descendants, after)
            } else if let Some(after) = rest.strip_prefix("[?(@") {
                let (test, after) = after.split_once(")]")?;
                (filter(test)?, after)
            } else if let Some(after) = rest.strip_prefix('[') {
                let (key, after) = after.split_once(']')?;
                let step = match (key.trim(), unquoted(key.trim())) {
                    (_, Some(name)) => Step::Field(name.replace("\\.", ".")),
                    ("*" | ":", _) => Step::Children,
                    (index, _) => Step::Index(index.parse().ok()?),
                };
                (step, after)
            } else if rest == "." {
                break;
            } else {
                field(rest.strip_prefix('.').unwrap_or(rest))?
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    pub fn first<'a>(&self, document: &'a Value) -> Option<&'a Value> {
        let follow = |found: Vec<&'a Value>, step: &Step| -> Vec<&'a Value> {
            found.into_iter().flat_map(|value| step.follow(value)).take(MOST_MATCHES).collect()
        };
        self.0.iter().fold(vec![document], follow).first().copied()
    }
}

/// A name, in which a backslash protects a dot, and what follows it.
fn field(text: &str) -> Option<(Step, &str)> {
    let ends = |(index, c): &(usize, char)| {
        "[]{}()@$, ".contains(*c) || *c == '.' && !text[..*index].ends_with('\\')
    };
    let (name, after) = text.split_at(text.char_indices().find(ends).map_or(text.len(), |it| it.0));
    match name {
        "" => None,
        "*" => Some((Step::Children, after)),
        _ => Some((Step::Field(name.replace('\\', "")), after)),
    }
}

fn unquoted(text: &str) -> Option<&str> {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('\'').or_else(|| within('"'))
}

fn filter(test: &str) -> Option<Step> {
    let Some(start) = test.find(['=', '!', '<', '>']) else {
        return Some(Step::Filter(JsonPath::steps(test.trim())?, None));
    };
    let (path, rest) = test.split_at(start);
    let sign = ["==", "!=", "<=", ">=", "<", ">"].into_iter().find(|it| rest.starts_with(it))?;
    let literal = rest[sign.len()..].trim();
    let value = unquoted(literal).map(Value::from).or_else(|| literal.parse().ok())?;
    Some(Step::Filter(JsonPath::steps(path.trim())?, Some((sign, value))))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    fields::items(value).iter().chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

impl Step {
    fn follow<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match self {
            Self::Field(name) => value.get(name).into_iter().collect(),
            Self::Index(index) => {
                let items = fields::items(value);
                let index = if *index < 0 { index + items.len() as i64 } else { *index };
                usize::try_from(index).ok().and_then(|it| items.get(it)).into_iter().collect()
            }
            Self::Children => children(value).collect(),
            Self::Descendants => {
                [value].into_iter().chain(children(value).flat_map(|it| self.follow(it))).collect()
            }
            Self::Filter(path, test) => {
                let passes =
                    |found| test.as_ref().is_none_or(|(sign, to)| compares(found, sign, to));
                fields::items(value)
                    .iter()
                    .filter(|it| path.first(it).is_some_and(passes))
                    .collect()
            }
        }
    }
}

fn compares(found: &Value, sign: &str, to: &Value) -> bool {
    let order = match (found, to) {
        (Value::Number(a), Value::Number(b)) => a.as_f64().partial_cmp(&b.as_f64()),
        (Value::String(a), Value::String(b)) => a.partial_cmp(b),
        _ => (found == to).then_some(Ordering::Equal),
    };
    match order {
        Some(Ordering::Equal) => matches!(sign, "==" | "<=" | ">="),
        Some(Ordering::Less) => matches!(sign, "!=" | "<" | "<="),
        Some(Ordering::Greater) => matches!(sign, "!=" | ">" | ">="),
        None => sign == "!=",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_match_is_picked() {
        let document =
            json!({"a-b": {"c.d": 1}, "pods": [{"name": "x", "up": 2}, {"name": "y", "up": 3}]});
        for (path, expected) in [
            ("", Some(document.clone())),
            ("{$}", Some(document.clone())),
            (r"{.a-b.c\.d}", Some(json!(1))),
            ("{$['a-b']['c.d']}", Some(json!(1))),
            ("{$.pods[*].up}", Some(json!(2))),
            ("{$.pods[-1].up}", Some(json!(3))),
            ("{$..up}", Some(json!(2))),
            (r#"{$.pods[?(@.name=="y")].up}"#, Some(json!(3))),
            ("{$.pods[?(@.up > 2)].name}", Some(json!("y"))),
            ("{$.pods[2]}", None),
        ] {
            assert_eq!(
                JsonPath::parse(path).unwrap().first(&document),
                expected.as_ref(),
                "{path}"
            );
        }
    }

    #[test]
    fn other_forms_are_refused() {
        for path in ["$.a", "{.a[}", "{.a[1:2]}", "{range .a[*]}{.b}{end}", "{.a[?(@.b ~ 1)]}"] {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }
}
