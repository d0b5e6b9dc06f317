//! The annotations that steer traffic, within what ingress-nginx takes.
//!
//! From 1.12 on it checks their characters, and reads one that fails as empty, with no error.

use std::fmt::Write;

use crate::base::text::regex_literal;
use crate::base::{Labels, Refusal};
use crate::object::Child;

const AFFINITY: &str = "affinity";
const CURE: &str = "use only letters, digits and - . _ ~ / : there";

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-._~/:".contains(c)
}

/// Rewrites the tests among some annotations, whose keys start with `steering`.
pub fn make_acceptable(
    annotations: &mut Labels,
    steering: &str,
    field: &str,
) -> Result<(), Refusal> {
    let [header, cookie, value, pattern] = ["header", "cookie", "header-value", "header-pattern"]
        .map(|it| format!("{steering}-by-{it}"));
    for name in [header, cookie].iter().filter_map(|key| annotations.get(key)) {
        if !name.chars().all(is_plain) {
            return Err(Refusal::invalid(
                field,
                format!("names {name:?}, which NGINX would ignore"),
                CURE,
            ));
        }
    }
    let is_odd =
        |text: &&String| text.trim() != *text || !text.chars().all(|c| c == ' ' || is_plain(c));
    if let Some(text) = annotations.get(&value).filter(is_odd).cloned() {
        annotations.remove(&value);
        annotations.insert(pattern.clone(), format!("^{}$", regex_literal(&text)));
    }
    if let Some(pattern) = annotations.get_mut(&pattern) {
        *pattern = escaped(pattern).ok_or_else(|| {
            let problem = format!("has the regex {pattern:?}, which NGINX would ignore");
            Refusal::invalid(field, problem, r"write it without {n,m}, (?!, (?< and \Q")
        })?;
    }
    Ok(())
}

/// The same pattern, with each character that NGINX forbids as its bytes. None if one is syntax.
fn escaped(pattern: &str) -> Option<String> {
    let mut text = String::new();
    let (mut is_escaping, mut is_counting) = (false, false);
    for c in pattern.chars() {
        if is_plain(c) || r"^$[](){}*+?|&=\".contains(c) {
            text.push(c);
        } else if is_counting && c == ',' || text.ends_with("(?") || text.contains(r"\Q") {
            return None;
        } else {
            text.truncate(text.len() - usize::from(is_escaping));
            for byte in c.to_string().bytes() {
                write!(text, r"\x{byte:02x}").ok()?;
            }
        }
        is_counting = c == '{' && !is_escaping || is_counting && c.is_ascii_digit();
        is_escaping = c == '\\' && !is_escaping;
    }
    Some(text)
}

/// For a canary that is to get no request. Clients with its affinity cookie would stay on it.
pub fn unpinning(source: &Child, prefix: &str) -> Option<(String, String)> {
    source.live.as_ref()?.annotation(&format!("{prefix}/{AFFINITY}"))?;
    Some((format!("{prefix}/{AFFINITY}-canary-behavior"), "legacy".to_owned()))
}

/// A weight and its total. NGINX reads a total under 100 as 100.
pub fn scaled(weight: u32, total: u32) -> (u32, u32) {
    let factor = if total < 100 { 100 } else { 1 };
    (weight.min(total) * factor, total * factor)
}
