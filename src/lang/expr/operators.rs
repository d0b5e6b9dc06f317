//! What the operators make of two values.

use std::cmp::Ordering;

use crate::base::Datum;
use crate::base::Datum::{Bool, Duration, Float, Int, List, Map, Nil, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    OrElse,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Contains,
    StartsWith,
    EndsWith,
    Matches,
    Range,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Operator {
    pub fn spelled(spelling: &str) -> Option<Self> {
        Some(match spelling {
            "||" | "or" => Self::Or,
            "&&" | "and" => Self::And,
            "??" => Self::OrElse,
            "==" => Self::Equal,
            "!=" => Self::Unequal,
            "<" => Self::Less,
            "<=" => Self::AtMost,
            ">" => Self::Greater,
            ">=" => Self::AtLeast,
            "in" => Self::In,
            "contains" => Self::Contains,
            "startsWith" => Self::StartsWith,
            "endsWith" => Self::EndsWith,
            "matches" => Self::Matches,
            ".." => Self::Range,
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "**" | "^" => Self::Power,
            _ => return None,
        })
    }

    pub fn orders(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Greater | Self::AtLeast)
    }

    pub fn can_follow_not(self) -> bool {
        matches!(
            self,
            Self::In | Self::Contains | Self::StartsWith | Self::EndsWith | Self::Matches
        )
    }

    /// Nothing if it does not apply to these two.
    pub fn apply(self, left: &Datum, right: &Datum) -> Option<Datum> {
        let ordered = |holds: fn(Ordering) -> bool| Some(order(left, right)?.is_some_and(holds));
        let truth = match (self, left, right) {
            (Self::Equal, ..) => equal(left, right),
            (Self::Unequal, ..) => !equal(left, right),
            (Self::Less, ..) => ordered(Ordering::is_lt)?,
            (Self::AtMost, ..) => ordered(Ordering::is_le)?,
            (Self::Greater, ..) => ordered(Ordering::is_gt)?,
            (Self::AtLeast, ..) => ordered(Ordering::is_ge)?,
            (Self::In, _, List(items)) => items.iter().any(|item| equal(left, item)),
            (Self::In, Text(key), Map(entries)) => entries.get(key).is_some(),
            (Self::In, _, Nil) => false,
            (Self::Contains, Text(text), Text(part)) => text.contains(&**part),
            (Self::StartsWith, Text(text), Text(part)) => text.starts_with(&**part),
            (Self::EndsWith, Text(text), Text(part)) => text.ends_with(&**part),
            _ => return self.calculate(left, right),
        };
        Some(Bool(truth))
    }

    fn calculate(self, left: &Datum, right: &Datum) -> Option<Datum> {
        Some(match (self, left, right) {
            (Self::Add, Int(a), Int(b)) => Int(a.wrapping_add(*b)),
            (Self::Subtract, Int(a), Int(b)) => Int(a.wrapping_sub(*b)),
            (Self::Multiply, Int(a), Int(b)) => Int(a.wrapping_mul(*b)),
            (Self::Remainder, Int(a), Int(b)) => Int(a.checked_rem(*b)?),
            (Self::Add, Text(a), Text(b)) => Text(format!("{a}{b}").into()),
            (Self::Add, Time(time), Duration(span)) | (Self::Add, Duration(span), Time(time)) => {
                Time(time.checked_add(*span).ok()?)
            }
            (Self::Subtract, Time(time), Duration(span)) => Time(time.checked_sub(*span).ok()?),
            (Self::Subtract, Time(a), Time(b)) => Duration(a.duration_since(*b)),
            (Self::Add, Duration(a), Duration(b)) => Duration(a.checked_add(*b)?),
            (Self::Subtract, Duration(a), Duration(b)) => Duration(a.checked_sub(*b)?),
            (Self::Multiply, Duration(span), Int(n)) | (Self::Multiply, Int(n), Duration(span)) => {
                Duration(span.checked_mul(i32::try_from(*n).ok()?)?)
            }
            _ => {
                let (a, b) = (left.number()?, right.number()?);
                Float(match self {
                    Self::Add => a + b,
                    Self::Subtract => a - b,
                    Self::Multiply => a * b,
                    Self::Divide => a / b,
                    Self::Power => a.powf(b),
                    _ => return None,
                })
            }
        })
    }
}

/// Nothing if such values have no order, and an inner nothing for NaN.
pub fn order(left: &Datum, right: &Datum) -> Option<Option<Ordering>> {
    Some(match (left, right) {
        (Int(a), Int(b)) => a.partial_cmp(b),
        (Text(a), Text(b)) => a.partial_cmp(b),
        (Time(a), Time(b)) => a.partial_cmp(b),
        (Duration(a), Duration(b)) => a.partial_cmp(b),
        _ => left.number()?.partial_cmp(&right.number()?),
    })
}

fn equal(left: &Datum, right: &Datum) -> bool {
    match (left, right) {
        (List(a), List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b))
        }
        _ => order(left, right).map_or_else(|| left == right, |it| it == Some(Ordering::Equal)),
    }
}
