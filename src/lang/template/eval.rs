//! Runs a template's tree, keeping track of which text its author wrote and which was given to it.

use super::parse::{Expression, Form, Node};
use super::query::{LONGEST, Piece, Query, too_long};
use super::{Fault, Scope, fault, names, pay};
use crate::base::text;

enum Value {
    Text(Vec<Piece>),
    Truth(bool),
}

impl Value {
    fn given(text: &str) -> Self {
        Self::Text(vec![Piece::Given(text.to_owned())])
    }

    fn is_true(&self) -> bool {
        match self {
            Self::Text(pieces) => pieces.iter().any(|piece| !piece.text().is_empty()),
            Self::Truth(truth) => *truth,
        }
    }

    fn pieces(self) -> Vec<Piece> {
        match self {
            Self::Text(pieces) => pieces,
            Self::Truth(truth) => vec![Piece::Written(truth.to_string())],
        }
    }

    fn text(self) -> String {
        self.pieces().iter().map(Piece::text).collect()
    }
}

pub fn run(nodes: &[Node<'_>], scope: &Scope<'_>) -> Result<String, Fault> {
    let mut query = Query::new(scope.is_shared);
    scope.print(nodes, &mut query)?;
    let query = query.finish()?;
    pay(0, scope.budget.text(query.len())).map(|()| query)
}

impl Scope<'_> {
    fn print(&self, nodes: &[Node<'_>], query: &mut Query) -> Result<(), Fault> {
        for node in nodes {
            match node {
                Node::Text(at, text) => query.push(*at, &Piece::Written((*text).to_owned()))?,
                Node::Print(expression) => {
                    for piece in self.value(expression)?.pieces() {
                        query.push(expression.at, &piece)?;
                    }
                }
                Node::If { condition, then, otherwise } => {
                    let taken = if self.value(condition)?.is_true() { then } else { otherwise };
                    self.print(taken, query)?;
                }
            }
        }
        Ok(())
    }

    fn value(&self, expression: &Expression<'_>) -> Result<Value, Fault> {
        let value = self.evaluate(expression)?;
        let pieces = if let Value::Text(pieces) = &value { pieces.as_slice() } else { &[] };
        let size = pieces.iter().map(|piece| piece.text().len() + size_of::<Piece>()).sum();
        pay(expression.at, self.budget.scan(size)).map(|()| value)
    }

    fn evaluate(&self, expression: &Expression<'_>) -> Result<Value, Fault> {
        let at = expression.at;
        let (name, arguments) = match &expression.form {
            Form::Literal(text) => return Ok(Value::Text(vec![Piece::Written(text.clone())])),
            Form::Call(name, arguments) => (*name, arguments.as_slice()),
        };
        match (name, arguments) {
            ("index", [Expression { form: Form::Call("variables", none), .. }, key])
                if none.is_empty() =>
            {
                // As in Go, this is how a variable is made optional.
                let key = self.value(key)?.text();
                Ok(Value::given(self.variables.get(&key).map_or("", String::as_str)))
            }
            ("index" | "variables", _) => {
                fault(at, "write variables.key, or index variables \"key\"")
            }
            ("printf", [format, rest @ ..]) => self.printf(format, rest),
            ("or" | "and", [first, rest @ ..]) => {
                let mut value = self.value(first)?;
                for next in rest {
                    if value.is_true() == (name == "or") {
                        break;
                    }
                    value = self.value(next)?;
                }
                Ok(value)
            }
            ("not", [only]) => Ok(Value::Truth(!self.value(only)?.is_true())),
            ("eq" | "ne", [left, right]) => {
                let equal = self.value(left)?.text() == self.value(right)?.text();
                Ok(Value::Truth(equal == (name == "eq")))
            }
            ("printf" | "or" | "and" | "not" | "eq" | "ne", _) => {
                fault(at, format!("{name} has the wrong number of arguments"))
            }
            (_, []) => self.lookup(name, at).map(Value::given),
            (_, [extra, ..]) => {
                self.lookup(name, at)?;
                fault(extra.at, format!("{name} takes no argument"))
            }
        }
    }

    fn lookup(&self, name: &str, at: usize) -> Result<&str, Fault> {
        if let Some(key) = names::variable(name) {
            let value = self.variables.get(key).map(String::as_str);
            return value.ok_or_else(|| Fault(at, format!("there is no variable {key:?}")));
        }
        let value = self.values.iter().find(|(known, _)| *known == name).map(|(_, value)| *value);
        let known = || self.values.iter().map(|(known, _)| *known).collect::<Vec<_>>();
        value.map_or_else(|| names::unknown(name, at, &known()), Ok)
    }

    fn printf(&self, format: &Expression<'_>, rest: &[Expression<'_>]) -> Result<Value, Fault> {
        let Expression { at, form: Form::Literal(format) } = format else {
            return fault(format.at, "the format of printf must be a string in quotes");
        };
        let (mut pieces, mut arguments, mut format) = (Vec::new(), rest.iter(), format.as_str());
        let mut length = 0;
        while let Some((before, after)) = format.split_once('%') {
            let mut argument = || match arguments.next() {
                Some(argument) => self.value(argument),
                None => fault(*at, "printf has too few arguments"),
            };
            let filled = match after.chars().next() {
                Some('%') => vec![Piece::Written("%".to_owned())],
                Some('s' | 'v') => argument()?.pieces(),
                Some('q') => vec![Piece::Given(text::quoted(&argument()?.text()))],
                _ => return fault(*at, "the verbs of printf are %s, %v, %q and %%"),
            };
            length += filled.iter().map(|piece| piece.text().len()).sum::<usize>();
            if length > LONGEST {
                return too_long(*at);
            }
            pieces.push(Piece::Written(before.to_owned()));
            pieces.extend(filled);
            format = &after[1..];
        }
        if let Some(extra) = arguments.next() {
            return fault(extra.at, "printf has too many arguments");
        }
        pieces.push(Piece::Written(format.to_owned()));
        Ok(Value::Text(pieces))
    }
}
