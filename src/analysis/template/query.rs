//! The query being written. A value cannot end the string or the bracket that it stands in.
//!
//! Values are not escaped outright, because manifests hold regular expressions that are escaped
//! already, and whole label matchers.

use super::{Fault, fault};

pub const LONGEST: usize = 1 << 16;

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
}

impl Query {
    pub fn push(&mut self, at: usize, piece: &Piece) -> Result<(), Fault> {
        if self.text.len() + piece.text().len() > LONGEST {
            return too_long(at);
        }
        if matches!(piece, Piece::Given(value) if !self.contains(value)) {
            return fault(at, "this value would end the string or the bracket that it stands in");
        }
        self.text.push_str(piece.text());
        self.place = piece.text().chars().fold(self.place, Place::after);
        Ok(())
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

    pub fn finish(self) -> String {
        self.text.trim().to_owned()
    }
}

pub fn too_long<T>(at: usize) -> Result<T, Fault> {
    fault(at, "the query grows beyond 64 KiB")
}
