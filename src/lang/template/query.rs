//! The query being written. A value cannot end the string or the bracket that it stands in.
//!
//! Values are not escaped outright, because manifests hold regular expressions that are escaped
//! already, and whole label matchers.

use std::borrow::Cow;

use super::shared::{self, Slot};
use super::{Fault, fault};

pub const LONGEST: usize = 1 << 16;
const NO_VALUE: &str = "in a shared template this must be a plain value, such as a number";

pub enum Piece {
    /// By the template's author.
    Written(String),
    /// By whoever uses the template.
    Given(String),
}

impl Piece {
    pub fn text(&self) -> &str {
        let (Self::Written(text) | Self::Given(text)) = self;
        text
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Code,
    Comment,
    Quoted(char),
    /// In a string, after a backslash.
    Escaped(char),
}

impl Place {
    fn after(self, c: char) -> Self {
        match (self, c) {
            (Self::Code, '"' | '\'' | '`') => Self::Quoted(c),
            (Self::Code, '#') => Self::Comment,
            (Self::Comment, '\n') => Self::Code,
            (Self::Quoted(quote), _) if c == quote => Self::Code,
            (Self::Quoted(quote @ ('"' | '\'')), '\\') => Self::Escaped(quote),
            (Self::Escaped(quote), _) => Self::Quoted(quote),
            _ => self,
        }
    }
}

#[derive(Default)]
pub struct Query {
    text: String,
    place: Place,
    is_shared: bool,
    /// For each open bracket, whether it holds labels.
    brackets: Vec<bool>,
    /// Whether the open string is a regular expression.
    is_in_pattern: bool,
    /// Where a word was given that is a value only if the author's text goes on with it.
    loose_word: Option<usize>,
    /// Whether the text ends in a word that the author has a part in.
    ends_in_own_word: bool,
}

impl Query {
    pub fn new(is_shared: bool) -> Self {
        Self { is_shared, ..Self::default() }
    }

    pub fn push(&mut self, at: usize, piece: &Piece) -> Result<(), Fault> {
        if self.text.len() + piece.text().len() > LONGEST {
            return too_long(at);
        }
        let text = match piece {
            _ if piece.text().is_empty() => return Ok(()),
            Piece::Given(value) if !self.contains(value) => {
                return fault(
                    at,
                    "this value would end the string or the bracket that it stands in",
                );
            }
            Piece::Given(value) if self.is_shared => self.as_value(at, value)?,
            Piece::Given(value) => value.into(),
            Piece::Written(text) => {
                if let Some(at) =
                    self.loose_word.take().filter(|_| !text.starts_with(shared::is_in_word))
                {
                    return fault(at, NO_VALUE);
                }
                self.ends_in_own_word = text.ends_with(shared::is_in_word);
                text.into()
            }
        };
        text.chars().for_each(|c| self.append(c));
        Ok(())
    }

    fn append(&mut self, c: char) {
        match (self.place, c) {
            (Place::Code, '(' | '[' | '{') => {
                self.brackets.push(shared::opens_labels(&self.text, c))
            }
            (Place::Code, ')' | ']' | '}') => _ = self.brackets.pop(),
            (Place::Code, '"' | '\'' | '`') => {
                self.is_in_pattern = self.text.trim_end().ends_with('~')
            }
            _ => {}
        }
        self.text.push(c);
        self.place = self.place.after(c);
    }

    fn as_value<'v>(&mut self, at: usize, value: &'v str) -> Result<Cow<'v, str>, Fault> {
        let slot = match self.place {
            Place::Quoted(quote) | Place::Escaped(quote) if self.is_in_pattern => {
                return shared::in_pattern(value, quote).map_or_else(|| fault(at, NO_VALUE), Ok);
            }
            Place::Quoted(_) | Place::Escaped(_) => return Ok(value.into()),
            Place::Comment => Slot::Label,
            Place::Code if self.brackets.last() == Some(&true) => Slot::Label,
            Place::Code if self.ends_in_own_word || self.loose_word.is_some() => Slot::InWord,
            Place::Code => Slot::Operand,
        };
        if slot == Slot::Operand && !shared::fits(value, slot) && shared::fits(value, Slot::InWord)
        {
            self.loose_word = Some(at);
        } else if !shared::fits(value, slot) {
            return fault(at, NO_VALUE);
        }
        Ok(value.into())
    }

    /// Whether `value` closes all that it opens, and nothing else.
    fn contains(&self, value: &str) -> bool {
        let (mut place, mut open) = (self.place, Vec::new());
        for c in value.chars() {
            match (place, c) {
                (Place::Code, '(') => open.push(')'),
                (Place::Code, '[') => open.push(']'),
                (Place::Code, '{') => open.push('}'),
                (Place::Code, ')' | ']' | '}') if open.pop() != Some(c) => return false,
                _ => {}
            }
            place = place.after(c);
            if place == Place::Code && self.place != Place::Code {
                return false;
            }
        }
        place == self.place && open.is_empty()
    }

    pub fn finish(self) -> Result<String, Fault> {
        self.loose_word.map_or_else(|| Ok(self.text.trim().to_owned()), |at| fault(at, NO_VALUE))
    }
}

pub fn too_long<T>(at: usize) -> Result<T, Fault> {
    fault(at, "the query grows beyond 64 KiB")
}
