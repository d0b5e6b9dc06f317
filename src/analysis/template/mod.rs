//! Queries in the part of Go's `text/template` that people write them in.

mod eval;
mod parse;
mod query;
#[cfg(test)]
mod tests;

use crate::model::Labels;

/// What a template can ask for.
pub struct Scope<'a> {
    /// Functions that take no argument, and what each returns.
    pub values: &'a [(&'static str, &'a str)],
    pub variables: &'a Labels,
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

pub fn render(template: &str, scope: &Scope<'_>) -> Result<String, Error> {
    let rendered = parse::parse(template).and_then(|nodes| eval::run(&nodes, scope));
    rendered.map_err(|fault| fault.placed_in(template))
}

/// Only its syntax.
pub fn check(template: &str) -> Result<(), Error> {
    parse::parse(template).map(drop).map_err(|fault| fault.placed_in(template))
}

impl Fault {
    fn placed_in(self, template: &str) -> Error {
        let Self(at, problem) = self;
        let before = template.get(..at).unwrap_or(template);
        let line = before.rsplit('\n').next().unwrap_or_default();
        Error { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, problem }
    }
}
