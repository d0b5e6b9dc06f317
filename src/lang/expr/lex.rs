//! From text to tokens.

use super::{Error, LONGEST, Position};
use crate::base::Datum;

/// Longer ones first.
const SIGNS: &[&str] = &[
    "==", "!=", "<=", ">=", "&&", "||", "??", "?.", "..", "**", "<", ">", "!", "+", "-", "*", "/",
    "%", "^", "?", ":", ".", ",", "(", ")", "[", "]", "{", "}", "#", "|",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Literal(Datum),
    Word(String),
    Sign(&'static str),
    End,
}

impl Token {
    /// Empty unless it is a word or a sign.
    pub fn spelling(&self) -> &str {
        match self {
            Self::Word(word) => word,
            Self::Sign(sign) => sign,
            Self::Literal(_) | Self::End => "",
        }
    }
}

/// The last one is always [`Token::End`].
pub fn tokens(source: &str) -> Result<Vec<(Token, Position)>, Error> {
    if source.chars().nth(LONGEST).is_some() {
        return Err(Position::START.error(format!("it is longer than {LONGEST} characters")));
    }
    let (mut found, mut rest, mut at) = (Vec::new(), source, Position::START);
    while !rest.is_empty() {
        let (token, length) = next(rest).map_err(|problem| at.error(problem))?;
        found.extend(token.map(|token| (token, at)));
        let (taken, after) = rest.split_at(length);
        for c in taken.chars() {
            at = match c {
                '\n' => Position { line: at.line + 1, column: 1 },
                _ => Position { column: at.column + 1, ..at },
            };
        }
        rest = after;
    }
    found.push((Token::End, at));
    Ok(found)
}

/// The token that `rest` starts with, unless that is space or a comment, and its length in bytes.
fn next(rest: &str) -> Result<(Option<Token>, usize), String> {
    let span = |within: fn(char) -> bool| rest.find(|c| !within(c)).unwrap_or(rest.len());
    let is_number = |text: &str| {
        text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
    };
    let (token, length) = match rest.chars().next().unwrap_or_default() {
        c if c.is_whitespace() => return Ok((None, span(char::is_whitespace))),
        '/' if rest.starts_with("//") => return Ok((None, span(|c| c != '\n'))),
        '/' if rest.starts_with("/*") => {
            return Ok((None, rest[2..].find("*/").ok_or("this comment is not closed")? + 4));
        }
        quote @ ('"' | '\'' | '`') => string(rest, quote)?,
        _ if is_number(rest) => number(rest)?,
        c if c.is_alphabetic() || c == '_' => {
            let length = span(|c| c.is_alphanumeric() || c == '_');
            (Token::Word(rest[..length].to_owned()), length)
        }
        c => {
            let sign = SIGNS.iter().find(|sign| rest.starts_with(**sign));
            let sign = sign.ok_or_else(|| format!("unexpected {c:?}"))?;
            (Token::Sign(sign), sign.len())
        }
    };
    Ok((Some(token), length))
}

fn number(rest: &str) -> Result<(Token, usize), String> {
    let belongs = |(index, c): &(usize, char)| match c {
        // Two dots make a range.
        '.' => !rest[*index..].starts_with(".."),
        '+' | '-' => rest[..*index].ends_with(['e', 'E']),
        _ => c.is_ascii_alphanumeric() || *c == '_',
    };
    let length = rest.char_indices().take_while(belongs).count();
    let digits = rest[..length].replace('_', "");
    let number = if digits.contains(['.', 'e', 'E']) {
        digits.parse().ok().map(Datum::Float)
    } else {
        digits.parse().ok().map(Datum::Int)
    };
    Ok((Token::Literal(number.ok_or_else(|| format!("{digits} is not a number"))?), length))
}

fn string(rest: &str, quote: char) -> Result<(Token, usize), String> {
    let mut text = String::new();
    let mut chars = rest.char_indices().skip(1);
    while let Some((index, c)) = chars.next() {
        text.push(match c {
            _ if c == quote => return Ok((Token::Literal(text.as_str().into()), index + 1)),
            '\\' if quote != '`' => match chars.next().map(|(_, escaped)| escaped) {
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some(plain @ ('\\' | '"' | '\'')) => plain,
                Some('u') => {
                    let hex: String = chars.by_ref().take(4).map(|(_, digit)| digit).collect();
                    let code = u32::from_str_radix(&hex, 16).ok().and_then(char::from_u32);
                    code.ok_or("this string has a bad \\u escape")?
                }
                _ => return Err("this string has an unknown escape".to_owned()),
            },
            _ => c,
        });
    }
    Err("this string is not closed".to_owned())
}
