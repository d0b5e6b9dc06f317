//! Handling of text that comes from outside.

use std::array;
use std::collections::{BTreeMap, HashMap};

use sha2::{Digest, Sha256};

/// This many characters of a secret in a row are hidden, for an echo that was cut or escaped.
const TELLING_RUN: usize = 8;

/// One line of at most `limit` characters, fit for a status, an event or a log.
pub fn excerpt(text: &str, limit: usize) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

/// The same, with each run of white space as one blank.
pub fn one_line(text: &str, limit: usize) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), limit)
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether it is fit to be an object's name in a request's path.
pub fn could_be_a_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b))
}

/// To four significant digits.
pub fn number(value: f64) -> String {
    match format!("{value:.3e}").parse::<f64>() {
        Ok(rounded) if value.abs() < 1000.0 => rounded.to_string(),
        _ => format!("{value:.0}"),
    }
}

/// `text` without any telling part of the `secrets`, and without each of `whole` where all of it is.
pub fn redact(text: &str, secrets: &[String], whole: &[&str]) -> String {
    let chars: Vec<char> = text.chars().collect();
    let mut hidden = vec![false; chars.len()];
    // Secrets may be many and long, so it is the text's runs that are kept, each with whether it tells.
    let padded =
        |run: &[char]| -> [Option<char>; TELLING_RUN] { array::from_fn(|at| run.get(at).copied()) };
    let mut runs: BTreeMap<usize, HashMap<_, bool>> = BTreeMap::new();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        let secret: Vec<char> = secret.chars().collect();
        let length = TELLING_RUN.min(secret.len());
        let known = runs
            .entry(length)
            .or_insert_with(|| chars.windows(length).map(|it| (padded(it), false)).collect());
        for run in secret.windows(length) {
            known.entry(padded(run)).and_modify(|tells| *tells = true);
        }
    }
    for (length, known) in runs {
        let found = chars
            .windows(length)
            .enumerate()
            .filter(|(_, it)| known.get(&padded(it)) == Some(&true));
        found.for_each(|(start, _)| hidden[start..start + length].fill(true));
    }
    for secret in whole.iter().filter(|secret| !secret.is_empty()) {
        for (at, _) in text.match_indices(secret) {
            let start = text[..at].chars().count();
            hidden[start..start + secret.chars().count()].fill(true);
        }
    }

    let mut shown = String::new();
    for (index, c) in chars.iter().enumerate() {
        match (hidden[index], index > 0 && hidden[index - 1]) {
            (false, _) => shown.push(*c),
            (true, false) => shown.push_str("[hidden]"),
            (true, true) => {}
        }
    }
    shown
}

/// The first eight bytes of the SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex(&Sha256::digest(text)[..8])
}

/// `text` with `to` in place of `from`, except where that is a part of `to` already.
pub fn renamed(text: &str, from: &str, to: &str) -> String {
    if !to.contains(from) {
        return text.replace(from, to);
    }
    text.split(to).map(|piece| piece.replace(from, to)).collect::<Vec<_>>().join(to)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A regular expression that matches `text` literally.
pub fn regex_literal(text: &str) -> String {
    let mut pattern = String::new();
    for c in text.chars() {
        if r"\.+*?()|[]{}^$".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern
}

/// A double-quoted string, as PromQL and JSON both read it.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Whether `name` can name a Service or a port.
pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_is_one_bounded_line() {
        assert_eq!(excerpt(" a\nb\u{1b}ü€x ", 6), "a b ü€…");
    }

    #[test]
    fn a_name_cannot_break_out_of_a_matcher() {
        assert_eq!(quoted(&regex_literal(r#"a.b"}"#)), r#""a\\.b\"\\}""#);
    }
}
