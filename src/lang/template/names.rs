//! The names in a template, in every branch, without running it.

use super::parse::{Expression, Form, Node};
use super::{Fault, fault};
use crate::base::text;

const FUNCTIONS: [&str; 8] = ["index", "variables", "printf", "or", "and", "not", "eq", "ne"];

pub fn check(nodes: &[Node<'_>], values: &[&str]) -> Result<(), Fault> {
    nodes.iter().try_for_each(|node| match node {
        Node::Text(..) => Ok(()),
        Node::Print(expression) => check_expression(expression, values),
        Node::If { condition, then, otherwise } => {
            check_expression(condition, values)?;
            check(then, values)?;
            check(otherwise, values)
        }
    })
}

fn check_expression(expression: &Expression<'_>, values: &[&str]) -> Result<(), Fault> {
    let Form::Call(name, arguments) = &expression.form else { return Ok(()) };
    if !FUNCTIONS.contains(name) && !values.contains(name) && variable(name).is_none() {
        return unknown(name, expression.at, values);
    }
    arguments.iter().try_for_each(|argument| check_expression(argument, values))
}

/// The key in `variables.key`.
pub fn variable(name: &str) -> Option<&str> {
    name.strip_prefix("variables.").filter(|key| !key.contains('.'))
}

pub fn unknown<T>(name: &str, at: usize, values: &[&str]) -> Result<T, Fault> {
    let name = text::excerpt(name, 60);
    fault(at, format!("{name} is not one of {}, variables.key", values.join(", ")))
}
