//! Queries in the part of Go's `text/template` that people write them in.

mod eval;
mod names;
mod parse;
mod query;
mod shared;
#[cfg(test)]
mod tests;

use crate::base::budget::Overdrawn;
use crate::base::{Budget, Labels};

/// A template's tree takes up to this many bytes for each of its text.
const BYTES_OF_TREE: usize = 24;

/// What a template can ask for.
pub struct Scope<'a> {
    /// Functions that take no argument, and what each returns.
    pub values: &'a [(&'static str, &'a str)],
    pub variables: &'a Labels,
    /// Whether the template lends another namespace's credentials, so that what it is given must be plain values.
    pub is_shared: bool,
    pub budget: &'a Budget,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("at line {line}, column {column}: {problem}")]
pub struct Error {
    line: usize,
    column: usize,
    problem: String,
}

/// A problem at a byte offset of the template.
struct Fault(usize, String);

fn fault<T>(at: usize, problem: impl Into<String>) -> Result<T, Fault> {
    Err(Fault(at, problem.into()))
}

fn pay(at: usize, drawn: Result<(), Overdrawn>) -> Result<(), Fault> {
    drawn.or_else(|lack| fault(at, format!("it {lack}, with this object's other queries")))
}

pub fn render(template: &str, scope: &Scope<'_>) -> Result<String, Error> {
    let rendered = pay(0, scope.budget.bytes(template.len().saturating_mul(BYTES_OF_TREE)))
        .and_then(|()| parse::parse(template))
        .and_then(|nodes| eval::run(&nodes, scope));
    rendered.map_err(|fault| fault.placed_in(template))
}

/// Only its syntax, and that it names nothing but variables and these `values`.
pub fn check(template: &str, values: &[&str]) -> Result<(), Error> {
    parse::parse(template)
        .and_then(|nodes| names::check(&nodes, values))
        .map_err(|fault| fault.placed_in(template))
}

impl Fault {
    fn placed_in(self, template: &str) -> Error {
        let Self(at, problem) = self;
        let before = template.get(..at).unwrap_or(template);
        let line = before.rsplit('\n').next().unwrap_or_default();
        Error { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, problem }
    }
}
