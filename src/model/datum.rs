use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::text;

/// What a provider reports, and a condition computes with. Unlike JSON it can be NaN, and it is
/// cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    List(Arc<[Datum]>),
    Map(Arc<BTreeMap<String, Datum>>),
    Time(Timestamp),
    Duration(SignedDuration),
}

impl Datum {
    pub fn floats(values: impl IntoIterator<Item = f64>) -> Self {
        Self::List(values.into_iter().map(Self::Float).collect())
    }

    /// With its article, for a message.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Time(_) => "a time",
            Self::Duration(_) => "a duration",
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn is_no_data(&self) -> bool {
        matches!(self, Self::Nil) || matches!(self, Self::List(items) if items.is_empty())
    }

    pub fn has_nan(&self) -> bool {
        match self {
            Self::List(items) => items.iter().any(Self::has_nan),
            other => other.number().is_some_and(f64::is_nan),
        }
    }
}

impl From<&str> for Datum {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// Every number becomes a float, as in Go.
impl From<&Value> for Datum {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Nil,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Number(number) => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => {
                Self::Map(Arc::new(entries.iter().map(|(k, v)| (k.clone(), v.into())).collect()))
            }
        }
    }
}

/// As JSON, with Prometheus' spelling of what JSON lacks.
impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("null"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(f64::INFINITY) => f.write_str("+Inf"),
            Self::Float(f64::NEG_INFINITY) => f.write_str("-Inf"),
            Self::Float(number) => number.fmt(f),
            Self::Text(words) => f.write_str(&text::quoted(words)),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Map(entries) => {
                let entries = entries.iter().map(|(k, v)| format!("{}:{v}", text::quoted(k)));
                write!(f, "{{{}}}", entries.collect::<Vec<_>>().join(","))
            }
            Self::Time(time) => time.fmt(f),
            Self::Duration(duration) => write!(f, "{duration:#}"),
        }
    }
}
