//! From a template's text to its tree.

use super::{Fault, fault};

/// Of parentheses, pipes and `if`s together. It bounds every recursion over the tree.
const DEEPEST: usize = 32;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

pub enum Node<'a> {
    Text(usize, &'a str),
    Print(Expression<'a>),
    If { condition: Expression<'a>, then: Vec<Node<'a>>, otherwise: Vec<Node<'a>> },
}

pub struct Expression<'a> {
    pub at: usize,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    Literal(String),
    /// The name may have fields, as in `variables.port`.
    Call(&'a str, Vec<Expression<'a>>),
}

/// What ended a list of nodes. After `Else`, the rest of its action is still to be read.
enum End {
    Input,
    Else(usize),
    Keyword(usize),
}

pub fn parse(source: &str) -> Result<Vec<Node<'_>>, Fault> {
    match (Parser { source, at: 0 }).nodes(0)? {
        (nodes, End::Input) => Ok(nodes),
        (_, End::Else(at) | End::Keyword(at)) => fault(at, "this belongs to no if"),
    }
}

struct Parser<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn skip_space(&mut self) {
        self.at = self.source.len() - self.rest().trim_start_matches(SPACE).len();
    }

    fn peek_word(&self) -> &'a str {
        let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '.';
        self.rest().split(|c| !in_word(c)).next().unwrap_or_default()
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.skip_space();
        self.peek_word() == word && self.eat(word)
    }

    fn unexpected<T>(&self) -> Result<T, Fault> {
        match self.rest().chars().next() {
            None => fault(self.at, "an action is not closed with }}"),
            Some('.') => fault(self.at, "there is no data to take fields from, only functions"),
            Some('$') => fault(self.at, "template variables such as $x are not supported"),
            Some(c) => fault(self.at, format!("unexpected {c:?}")),
        }
    }

    fn nodes(&mut self, depth: usize) -> Result<(Vec<Node<'a>>, End), Fault> {
        let mut nodes = Vec::new();
        loop {
            let (start, rest) = (self.at, self.rest());
            let Some((mut text, action)) = rest.split_once("{{") else {
                nodes.push(Node::Text(start, rest));
                return Ok((nodes, End::Input));
            };
            let at = start + text.len();
            self.at = at + "{{".len();
            if action.strip_prefix('-').is_some_and(|after| after.starts_with(SPACE)) {
                text = text.trim_end_matches(SPACE);
                self.eat("-");
            }
            nodes.push(Node::Text(start, text));
            self.skip_space();
            if self.eat("/*") {
                let Some(length) = self.rest().find("*/") else {
                    return fault(at, "a comment is not closed");
                };
                self.at += length + "*/".len();
                self.close()?;
            } else if self.keyword("if") {
                nodes.push(self.conditional(at, depth + 1)?);
            } else if self.keyword("else") {
                return Ok((nodes, End::Else(at)));
            } else if self.keyword("end") {
                self.close()?;
                return Ok((nodes, End::Keyword(at)));
            } else {
                nodes.push(Node::Print(self.pipeline(depth)?));
                self.close()?;
            }
        }
    }

    fn close(&mut self) -> Result<(), Fault> {
        self.skip_space();
        if self.source[..self.at].ends_with(SPACE) && self.eat("-}}") {
            self.skip_space();
            return Ok(());
        }
        if self.eat("}}") { Ok(()) } else { self.unexpected() }
    }

    fn conditional(&mut self, at: usize, depth: usize) -> Result<Node<'a>, Fault> {
        let condition = self.pipeline(depth)?;
        self.close()?;
        let (then, end) = self.nodes(depth)?;
        let (otherwise, end) = match end {
            End::Else(at) if self.keyword("if") => {
                (vec![self.conditional(at, depth + 1)?], End::Keyword(at))
            }
            End::Else(_) => {
                self.close()?;
                self.nodes(depth)?
            }
            end => (Vec::new(), end),
        };
        match end {
            End::Keyword(_) => Ok(Node::If { condition, then, otherwise }),
            End::Else(at) => fault(at, "this if already has an else"),
            End::Input => fault(at, "this if has no end"),
        }
    }

    /// Each command's value is the last argument of the next.
    fn pipeline(&mut self, mut depth: usize) -> Result<Expression<'a>, Fault> {
        let mut value = self.command(depth)?;
        while self.eat("|") {
            depth += 1;
            let mut next = self.command(depth)?;
            let Form::Call(_, arguments) = &mut next.form else {
                return fault(next.at, "only a function can follow |");
            };
            arguments.push(value);
            value = next;
        }
        Ok(value)
    }

    fn command(&mut self, depth: usize) -> Result<Expression<'a>, Fault> {
        if depth > DEEPEST {
            return fault(self.at, "this is nested too deeply");
        }
        self.skip_space();
        let is_function = !self.peek_word().is_empty();
        let Some(mut head) = self.operand(depth)? else { return self.unexpected() };
        while let Some(argument) = self.operand(depth)? {
            match &mut head.form {
                Form::Call(_, arguments) if is_function => arguments.push(argument),
                _ => return fault(argument.at, "only a function takes arguments"),
            }
        }
        Ok(head)
    }

    fn operand(&mut self, depth: usize) -> Result<Option<Expression<'a>>, Fault> {
        self.skip_space();
        let (at, word) = (self.at, self.peek_word());
        let form = if self.eat("(") {
            let inner = self.pipeline(depth + 1)?;
            return if self.eat(")") { Ok(Some(inner)) } else { self.unexpected() };
        } else if self.eat("\"") {
            Form::Literal(self.string(at, '"')?)
        } else if self.eat("`") {
            Form::Literal(self.string(at, '`')?)
        } else if matches!(word, "range" | "with" | "define" | "template" | "block") {
            return fault(at, format!("{word} is not supported"));
        } else if word.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            self.at += word.len();
            Form::Call(word, Vec::new())
        } else {
            return Ok(None);
        };
        Ok(Some(Expression { at, form }))
    }

    fn string(&mut self, start: usize, quote: char) -> Result<String, Fault> {
        let (mut text, mut chars) = (String::new(), self.rest().char_indices());
        while let Some((offset, c)) = chars.next() {
            text.push(match c {
                _ if c == quote => {
                    self.at += offset + 1;
                    return Ok(text);
                }
                '\\' if quote == '"' => match chars.next() {
                    Some((_, 'n')) => '\n',
                    Some((_, 't')) => '\t',
                    Some((_, plain @ ('"' | '\\'))) => plain,
                    _ => return fault(self.at + offset, r#"the escapes are \", \\, \n and \t"#),
                },
                _ => c,
            });
        }
        fault(start, "a string is not closed")
    }
}
