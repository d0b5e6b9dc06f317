//! The part of kubectl's JSONPath that picks a value.

use std::cmp::Ordering;

use crate::base::budget::Overdrawn;
use crate::base::{Budget, Datum};

const LONGEST: usize = 1024;
/// So few are not worth counting.
const FEW_PENDING: usize = 1024;

pub struct JsonPath(Vec<Step>);

enum Step {
    Field(String),
    Index(i64),
    Children,
    Descendants,
    Filter(JsonPath, Option<(&'static str, Datum)>),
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

    pub fn first<'a>(
        &self,
        document: &'a Datum,
        budget: &Budget,
    ) -> Result<Option<&'a Datum>, Overdrawn> {
        // Depth first, so that it ends at the first match. Each is a value, and the steps left for it.
        let mut pending = vec![(document, &self.0[..])];
        while let Some((value, steps)) = pending.pop() {
            let [step, rest @ ..] = steps else { return Ok(Some(value)) };
            let (before, room) = (pending.len(), pending.capacity());
            match (step, value) {
                (Step::Field(name), Datum::Map(entries)) => {
                    pending.extend(entries.get(name).map(|it| (it, rest)));
                }
                (Step::Index(index), Datum::List(items)) => {
                    let index = if *index < 0 { index + items.len() as i64 } else { *index };
                    pending.extend(
                        usize::try_from(index)
                            .ok()
                            .and_then(|at| items.get(at))
                            .map(|it| (it, rest)),
                    );
                }
                (Step::Children, _) => pending.extend(children(value).rev().map(|it| (it, rest))),
                (Step::Descendants, _) => {
                    pending
                        .extend(children(value).rev().map(|it| (it, steps)).chain([(value, rest)]));
                }
                (Step::Filter(path, test), Datum::List(items)) => {
                    let passes =
                        |found| test.as_ref().is_none_or(|(sign, to)| compares(found, sign, to));
                    for item in items.iter().rev() {
                        budget.steps(1)?;
                        pending.extend(
                            path.first(item, budget)?.is_some_and(passes).then_some((item, rest)),
                        );
                    }
                }
                _ => {}
            }
            budget.steps(1 + pending.len() - before)?;
            if pending.len() > FEW_PENDING {
                budget.bytes((pending.capacity() - room) * size_of::<(&Datum, &[Step])>() / 2)?;
            }
        }
        Ok(None)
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
    let value =
        unquoted(literal).map(Datum::from).or_else(|| serde_json::from_str(literal).ok())?;
    Some(Step::Filter(JsonPath::steps(path.trim())?, Some((sign, value))))
}

fn children(value: &Datum) -> impl DoubleEndedIterator<Item = &Datum> {
    let (items, entries) = match value {
        Datum::List(items) => (&items[..], &[][..]),
        Datum::Map(entries) => (&[][..], entries.all()),
        _ => (&[][..], &[][..]),
    };
    items.iter().chain(entries.iter().map(|(_, value)| value))
}

fn compares(found: &Datum, sign: &str, to: &Datum) -> bool {
    let order = match (found, to) {
        (Datum::Float(a), Datum::Float(b)) => a.partial_cmp(b),
        (Datum::Text(a), Datum::Text(b)) => a.partial_cmp(b),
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
                JsonPath::parse(path).unwrap().first(&Datum::from(&document), &Budget::default()),
                Ok(expected.as_ref().map(Datum::from).as_ref()),
                "{path}"
            );
        }
    }

    #[test]
    fn a_search_within_a_search_ends_with_the_budget() {
        let deep = Datum::from(&(0..100).fold(json!(1), |inner, _| json!({"a": inner})));
        let path = JsonPath::parse(&format!("{{{}b}}", "..".repeat(500))).unwrap();
        assert_eq!(path.first(&deep, &Budget::default()), Err(Overdrawn::Steps));
    }

    #[test]
    fn other_forms_are_refused() {
        for path in ["$.a", "{.a[}", "{.a[1:2]}", "{range .a[*]}{.b}{end}", "{.a[?(@.b ~ 1)]}"] {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }
}
