//! Whether a regular expression is in RE2's syntax, which Envoy, Contour, Istio and Traefik need.
//!
//! The `regex` crate takes some patterns that these reject, and rejects some that they take.

use std::iter::Peekable;
use std::str::Chars;

use crate::base::Refusal;

const MOST_REPEATS: u32 = 1000;
/// Istio's limit, in bytes.
const LONGEST: usize = 1024;

type Text<'a> = Peekable<Chars<'a>>;

pub(super) fn check(pattern: &str, field: &str) -> Result<(), Refusal> {
    fault(pattern).map_err(|fault| {
        let problem = format!("has {fault}, which the proxy would reject");
        Refusal::invalid(field, problem, "write the regex in RE2's syntax")
    })
}

pub(super) fn check_length(pattern: &str, field: &str) -> Result<(), Refusal> {
    match pattern.len() {
        ..=LONGEST => Ok(()),
        _ => Err(Refusal::invalid(
            field,
            format!("has a regex of over {LONGEST} bytes"),
            "shorten it",
        )),
    }
}

fn fault(pattern: &str) -> Result<(), &'static str> {
    let mut text = pattern.chars().peekable();
    // For each open group, the most copies that counts make of anything in it.
    let (mut groups, mut most): (Vec<u32>, u32) = (Vec::new(), 1);
    // The most copies within the last item that could be repeated, and whether it already has been.
    let (mut last, mut is_repeated): (Option<u32>, bool) = (None, false);
    while let Some(next) = text.next() {
        let count = match next {
            '*' | '+' | '?' => Some(1),
            '{' => count(&mut text)?,
            _ => None,
        };
        if let Some(count) = count {
            let copies = last.filter(|_| !is_repeated).ok_or("a repetition of nothing")?;
            let copies = copies.saturating_mul(count.max(1));
            if copies > MOST_REPEATS {
                return Err("a count above 1000");
            }
            (most, is_repeated) = (most.max(copies), true);
            text.next_if_eq(&'?');
            continue;
        }
        is_repeated = false;
        last = match next {
            '(' if opens_group(&mut text)? => {
                groups.push(std::mem::replace(&mut most, 1));
                None
            }
            '(' => last,
            ')' => {
                let inner = most;
                most = groups.pop().ok_or("a ) with no (")?.max(inner);
                Some(inner)
            }
            '|' => None,
            '[' => class(&mut text).map(|()| Some(1))?,
            '\\' if text.next_if_eq(&'Q').is_some() => {
                while text.next().is_some_and(|c| c != '\\' || text.next_if_eq(&'E').is_none()) {}
                Some(1)
            }
            '\\' if text.next_if(|c| "AbBz".contains(*c)).is_some() => Some(1),
            '\\' => escape(&mut text).map(|_| Some(1))?,
            _ => Some(1),
        };
    }
    if groups.is_empty() { Ok(()) } else { Err("a ( with no )") }
}

/// The text up to `end`, which is passed over too.
fn until(text: &mut Text<'_>, end: char) -> Option<String> {
    let inner: String = std::iter::from_fn(|| text.next_if(|c| *c != end)).collect();
    text.next().map(|_| inner)
}

/// The greater number of `{2,5}`. None for a brace that stands for itself.
fn count(text: &mut Text<'_>) -> Result<Option<u32>, &'static str> {
    let mut ahead = text.clone();
    let inner: String =
        std::iter::from_fn(|| ahead.next_if(|c| c.is_ascii_digit() || *c == ',')).collect();
    let number = |digits: &str| {
        let is_plain = digits == "0" || !digits.starts_with('0') && !digits.contains(',');
        (is_plain && !digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
    };
    let (least, most) = inner.split_once(',').unwrap_or((&inner, ""));
    let bounds = number(least).zip(number(if most.is_empty() { least } else { most }));
    let Some((least, most)) = bounds.filter(|_| ahead.next() == Some('}')) else { return Ok(None) };
    *text = ahead;
    if least <= most { Ok(Some(most)) } else { Err("a count that runs backwards") }
}

/// Reads what follows a parenthesis. False for one that only sets flags.
fn opens_group(text: &mut Text<'_>) -> Result<bool, &'static str> {
    if text.next_if_eq(&'?').is_none() {
        return Ok(true);
    }
    let is_named = text.next_if_eq(&'P').is_some();
    let is_angled = text.next_if_eq(&'<').is_some();
    if text.peek().is_some_and(|c| "=!".contains(*c)) {
        return Err("a lookahead or a lookbehind");
    }
    if is_angled {
        let is_word = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        return until(text, '>').filter(is_word).map(|_| true).ok_or("a group with a bad name");
    }
    let flags: String = std::iter::from_fn(|| text.next_if(|c| "imsU-".contains(*c))).collect();
    let is_sound = !is_named && !flags.ends_with('-') && flags.matches('-').count() < 2;
    match text.next() {
        Some(end @ (':' | ')')) if is_sound => Ok(end == ':'),
        _ => Err("an unknown flag or kind of group"),
    }
}

/// The character that a backslash escape stands for. None for a class such as `\d`.
fn escape(text: &mut Text<'_>) -> Result<Option<u32>, &'static str> {
    let octal = |text: &mut Text<'_>| text.next_if(|c| c.is_digit(8)).and_then(|c| c.to_digit(8));
    let code = match text.next().ok_or("a backslash at its end")? {
        'd' | 'D' | 's' | 'S' | 'w' | 'W' => return Ok(None),
        'p' | 'P' => {
            let name = if text.next_if_eq(&'{').is_some() {
                until(text, '}')
            } else {
                text.next().map(String::from)
            };
            let name = name.unwrap_or_default();
            let is_known =
                regex::Regex::new(&format!(r"\p{{{}}}", name.trim_start_matches('^'))).is_ok();
            return if is_known { Ok(None) } else { Err("an unknown class of characters") };
        }
        'x' => {
            let digits = match text.next_if_eq(&'{') {
                Some(_) => until(text, '}'),
                None => text.next().zip(text.next()).map(|(a, b)| String::from_iter([a, b])),
            };
            let digits = digits.filter(|it| it.chars().all(|c| c.is_ascii_hexdigit()));
            digits
                .and_then(|it| u32::from_str_radix(&it, 16).ok())
                .filter(|code| *code <= 0x10_FFFF)
        }
        first @ '0'..='7' if first == '0' || text.peek().is_some_and(|c| c.is_digit(8)) => {
            let rest = [octal(text), octal(text)].into_iter().flatten();
            first.to_digit(8).map(|first| rest.fold(first, |code, digit| code * 8 + digit))
        }
        '1'..='9' => return Err("a backreference"),
        other if other.is_ascii() && !other.is_ascii_alphanumeric() => Some(other.into()),
        other => {
            "atnvfr".chars().zip([7, 9, 10, 11, 12, 13]).find(|(it, _)| *it == other).map(|it| it.1)
        }
    };
    code.map(Some).ok_or("an unknown escape")
}

fn class(text: &mut Text<'_>) -> Result<(), &'static str> {
    const OPEN: &str = "a [ with no ]";
    const NAMES: &str =
        "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
    let member = |text: &mut Text<'_>| match text.next().ok_or(OPEN)? {
        '\\' => escape(text),
        other => Ok(Some(other.into())),
    };
    text.next_if_eq(&'^');
    loop {
        let ahead: String = text.clone().take(12).collect();
        if let Some((name, _)) = ahead.strip_prefix("[:").and_then(|it| it.split_once(":]")) {
            let bare = name.strip_prefix('^').unwrap_or(name);
            NAMES.split(' ').find(|it| *it == bare).ok_or("an unknown class of characters")?;
            text.nth(name.len() + 3);
        } else if let Some(low) = member(text)?
            && text.peek() == Some(&'-')
            && text.clone().nth(1).is_some_and(|c| c != ']')
        {
            text.next();
            member(text)?
                .filter(|high| low <= *high)
                .ok_or("a range that is not from low to high")?;
        }
        if text.next_if_eq(&']').is_some() {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_re2_takes_is_taken() {
        let patterns = r"^(.*?;)?(canary=always)(;.*)?$ (?i)a|b (?P<x>a)(?<y>b)(?s-i:.) a{,3} {id}
            a{2,1000}? \Q(*\E+ []a-] [^[:alpha:]\d-z] [a[] \pL\p{^Greek}\x41\x{1F600}\012 \A\_\z ()";
        for pattern in patterns.split_whitespace() {
            assert_eq!(fault(pattern), Ok(()), "{pattern}");
        }
    }

    #[test]
    fn what_it_rejects_is_refused() {
        let patterns = r"^(?!.*Chrome).*Safari.* (?<=a)b (?>a) (?x)a (?P=x) (a)\1 * a** a++ (|*) a{1001}
            (a{100}){11} a{3,2} ( ) [a [z-a] [a-\d] [[:no:]] [\b] \ \h \Z \u0041 \xZ1 \p{No-such}";
        for pattern in patterns.split_whitespace() {
            assert!(fault(pattern).is_err(), "{pattern}");
        }
    }
}
