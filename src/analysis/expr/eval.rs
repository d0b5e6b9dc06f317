//! Walking the tree, within a budget of steps.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use regex::{Regex, RegexBuilder};

use super::operators::Operator;
use super::parse::{Form, Node, Tree};
use super::{Error, MOST_STEPS, Position, functions};
use crate::model::Datum::{self, Bool, Float, Int, List, Map, Nil, Text};
use crate::model::Time;

const STEPS_PER_PATTERN: usize = 50_000;
const BYTES_PER_STEP: usize = 4;

pub struct Evaluation<'a> {
    result: &'a Datum,
    /// Whether `result` is a list of nothing but numbers.
    is_vector: bool,
    now: Time,
    steps_left: usize,
    patterns: HashMap<Arc<str>, Regex>,
}

impl<'a> Evaluation<'a> {
    pub fn new(result: &'a Datum, now: Time) -> Self {
        let is_vector = matches!(result, List(all) if all.iter().all(|it| it.number().is_some()));
        Self { result, is_vector, now, steps_left: MOST_STEPS, patterns: HashMap::new() }
    }

    fn spend(&mut self, steps: usize, at: Position) -> Result<(), Error> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.ok_or_else(|| at.error("it takes too many steps"))?;
        Ok(())
    }

    /// Pays for work that looks at all of a value. Values share their parts, so a short
    /// expression can make a huge one.
    fn spend_on(&mut self, value: &Datum, at: Position) -> Result<(), Error> {
        match value {
            Text(text) => self.spend(text.len() / BYTES_PER_STEP, at)?,
            List(items) => items.iter().try_for_each(|item| self.spend_on(item, at))?,
            Map(entries) => entries.iter().try_for_each(|(key, value)| {
                self.spend(key.len() / BYTES_PER_STEP, at)?;
                self.spend_on(value, at)
            })?,
            _ => {}
        }
        self.spend(1, at)
    }

    /// `item` is what `#` stands for.
    pub fn value(&mut self, node: &Node, item: Option<&Datum>) -> Result<Datum, Error> {
        let at = node.at;
        self.spend(1, at)?;
        match &node.form {
            Form::Literal(literal) => Ok(literal.clone()),
            Form::Result => Ok(self.result.clone()),
            Form::Item => Ok(item.cloned().unwrap_or(Nil)),
            Form::List(items) => Ok(List(self.values(items, item)?.into())),
            Form::Not(operand) => Ok(Bool(!self.truth(operand, item)?)),
            Form::Binary(operator, left, right) => self.binary(at, *operator, [left, right], item),
            Form::Choice(test, then, otherwise) => {
                let chosen = if self.truth(test, item)? { then } else { otherwise };
                self.value(chosen, item)
            }
            Form::Member { of, key, optional } => match self.value(of, item)? {
                Nil if *optional => Ok(Nil),
                of => member(&of, &self.value(key, item)?).map_err(|problem| at.error(problem)),
            },
            Form::Slice(of, from, to) => {
                let [of, from, to] =
                    [self.value(of, item)?, self.value(from, item)?, self.value(to, item)?];
                self.spend_on(&of, at)?;
                slice(&of, &from, &to).ok_or_else(|| at.error("only a list can be cut, by numbers"))
            }
            Form::Call(function, arguments) => match &arguments[..] {
                [list, predicate @ ..] if function.takes_predicate => {
                    let list = self.value(list, item)?;
                    self.over_items(at, function.name, &list, predicate.first())
                }
                _ => {
                    let arguments = self.values(arguments, item)?;
                    self.call(at, function.name, &arguments)
                }
            },
        }
    }

    fn values(&mut self, nodes: &[Tree], item: Option<&Datum>) -> Result<Vec<Datum>, Error> {
        nodes.iter().map(|node| self.value(node, item)).collect()
    }

    fn truth(&mut self, node: &Node, item: Option<&Datum>) -> Result<bool, Error> {
        boolean(&self.value(node, item)?, node.at)
    }

    fn binary(
        &mut self,
        at: Position,
        operator: Operator,
        [left, right]: [&Tree; 2],
        item: Option<&Datum>,
    ) -> Result<Datum, Error> {
        let a = self.value(left, item)?;
        match operator {
            Operator::And => return Ok(Bool(boolean(&a, left.at)? && self.truth(right, item)?)),
            Operator::Or => return Ok(Bool(boolean(&a, left.at)? || self.truth(right, item)?)),
            Operator::OrElse => return if a == Nil { self.value(right, item) } else { Ok(a) },
            _ => {}
        }
        let b = self.value(right, item)?;
        self.spend_on(&a, at)?;
        self.spend_on(&b, at)?;
        let mismatched = a.kind() != b.kind() && a != Nil && b != Nil;
        let value = match (operator, &a, &b) {
            (Operator::Equal | Operator::Unequal, ..)
                if mismatched && self.has_fixed_type(left) && self.has_fixed_type(right) =>
            {
                None
            }
            // A field that is missing has no text. expr refuses a nil that it knows of beforehand.
            (
                Operator::Contains | Operator::StartsWith | Operator::EndsWith | Operator::Matches,
                Nil | Text(_),
                Nil | Text(_),
            ) if a == Nil || b == Nil => {
                let is_known =
                    |value: &Datum, node: &Node| *value == Nil && self.has_fixed_type(node);
                (!is_known(&a, left) && !is_known(&b, right)).then_some(Bool(false))
            }
            (Operator::Matches, Text(text), Text(pattern)) => {
                Some(self.matches(text, pattern, at)?)
            }
            (Operator::Range, Int(from), Int(to)) => {
                self.spend(usize::try_from(to.saturating_sub(*from)).unwrap_or(0), at)?;
                Some(List((*from..=*to).map(Int).collect()))
            }
            _ => operator.apply(&a, &b),
        };
        let [a, b] = [a.kind(), b.kind()];
        value.ok_or_else(|| at.error(format!("this operator cannot take {a} and {b}")))
    }

    /// Whether expr knows the type before it evaluates. It refuses to test two different such
    /// types for equality, so that `result != 0` is no pass for a list.
    fn has_fixed_type(&self, node: &Node) -> bool {
        match &node.form {
            Form::Literal(_) | Form::Result => true,
            Form::Member { of, .. } => self.is_vector && matches!(of.form, Form::Result),
            _ => false,
        }
    }

    fn matches(&mut self, text: &str, pattern: &Arc<str>, at: Position) -> Result<Datum, Error> {
        if !self.patterns.contains_key(pattern) {
            self.spend(STEPS_PER_PATTERN, at)?;
            let compiled = RegexBuilder::new(pattern).size_limit(1 << 20).build();
            let compiled =
                compiled.map_err(|_| at.error("this is no usable regular expression"))?;
            self.patterns.insert(pattern.clone(), compiled);
        }
        Ok(Bool(self.patterns.get(pattern).is_some_and(|compiled| compiled.is_match(text))))
    }

    fn call(&mut self, at: Position, name: &str, arguments: &[Datum]) -> Result<Datum, Error> {
        let value = match (name, arguments) {
            // Upstream's two look at the whole result, whatever they are given.
            ("isNil", _) => Some(Bool(*self.result == Nil)),
            ("default", [_, fallback]) => {
                Some(if *self.result == Nil { fallback } else { self.result }.clone())
            }
            ("now", _) => Timestamp::from_millisecond(self.now.unix_millis()).ok().map(Datum::Time),
            ("len" | "first" | "last", [List(_)]) => functions::apply(name, arguments),
            _ => {
                arguments.iter().try_for_each(|argument| self.spend_on(argument, at))?;
                functions::apply(name, arguments)
            }
        };
        value.ok_or_else(|| {
            let kinds: Vec<_> = arguments.iter().map(Datum::kind).collect();
            at.error(format!("{name} cannot take what it was given: {}", kinds.join(" and ")))
        })
    }

    fn over_items(
        &mut self,
        at: Position,
        name: &str,
        list: &Datum,
        predicate: Option<&Tree>,
    ) -> Result<Datum, Error> {
        let List(items) = list else {
            return Err(at.error(format!("{name} needs a list, not {}", list.kind())));
        };
        let mut kept = Vec::new();
        for item in items.iter() {
            self.spend(1, at)?;
            let value = predicate.map_or(Ok(item.clone()), |body| self.value(body, Some(item)))?;
            if matches!(name, "map" | "sum") {
                kept.push(value);
                continue;
            }
            match (name, boolean(&value, predicate.map_or(at, |body| body.at))?) {
                ("all", false) | ("none", true) => return Ok(Bool(false)),
                ("any", true) => return Ok(Bool(true)),
                ("find", true) => return Ok(item.clone()),
                (_, true) => kept.push(item.clone()),
                (_, false) => {}
            }
        }
        Ok(match name {
            "all" | "none" => Bool(true),
            "any" => Bool(false),
            "one" => Bool(kept.len() == 1),
            "find" => Nil,
            "count" => Int(kept.len().try_into().unwrap_or(i64::MAX)),
            "sum" => (kept.iter().try_fold(Int(0), |sum, next| Operator::Add.apply(&sum, next)))
                .ok_or_else(|| at.error("sum needs numbers"))?,
            _ => List(kept.into()),
        })
    }
}

fn boolean(value: &Datum, at: Position) -> Result<bool, Error> {
    match value {
        Bool(truth) => Ok(*truth),
        other => Err(at.error(format!("expected a boolean, found {}", other.kind()))),
    }
}

/// A negative index counts from the end.
fn offset(index: &Datum, length: usize) -> Option<i64> {
    let index = match index {
        Int(index) => *index,
        Float(index) if index.fract() == 0.0 => *index as i64,
        _ => return None,
    };
    Some(if index < 0 { index + i64::try_from(length).ok()? } else { index })
}

fn member(of: &Datum, key: &Datum) -> Result<Datum, String> {
    match (of, key) {
        (Map(entries), Text(key)) => Ok(entries.get(&**key).cloned().unwrap_or(Nil)),
        (List(items), Int(_) | Float(_)) => offset(key, items.len())
            .and_then(|index| items.get(usize::try_from(index).ok()?).cloned())
            .ok_or_else(|| format!("index {key} is out of range for a list of {}", items.len())),
        _ => Err(format!("{} has no member {key}", of.kind())),
    }
}

fn slice(of: &Datum, from: &Datum, to: &Datum) -> Option<Datum> {
    let List(items) = of else { return None };
    let bound =
        |index| Some(usize::try_from(offset(index, items.len())?).unwrap_or(0).min(items.len()));
    Some(List(items.get(bound(from)?..bound(to)?).unwrap_or_default().into()))
}
