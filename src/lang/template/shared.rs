//! What may be put into a template that lends another namespace's credentials: values, and never a part of the query.
//!
//! Its owner lends them for the series that the template names, and for no others.

use std::borrow::Cow;

/// After these, a bracket holds names of labels.
const GROUPINGS: [&str; 6] = ["by", "without", "on", "ignoring", "group_left", "group_right"];

/// Where a value would stand, outside any string.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    /// Among labels or tags, where a word names no series.
    Label,
    /// Joined to a word that the owner wrote, as in `http_{{ variables.kind }}_total`.
    InWord,
    Operand,
}

pub fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether `bracket`, after the text `before`, opens a list of labels.
pub fn opens_labels(before: &str, bracket: char) -> bool {
    let word = || before.trim_end().rsplit(|c| !is_in_word(c)).next().unwrap_or_default();
    bracket == '{' || bracket == '(' && GROUPINGS.iter().any(|it| it.eq_ignore_ascii_case(word()))
}

pub fn fits(value: &str, slot: Slot) -> bool {
    let is_duration = value.starts_with(|c: char| c.is_ascii_digit())
        && value.chars().all(|c| c.is_ascii_digit() || ".smhdwy".contains(c));
    let is_string = || serde_json::from_str::<String>(value).is_ok();
    match slot {
        _ if value.is_empty() || is_duration => true,
        Slot::Label => value.chars().all(|c| is_in_word(c) || "-./".contains(c)) || is_string(),
        Slot::InWord => value.chars().all(is_in_word),
        Slot::Operand => value.parse::<f64>().is_ok() || is_string(),
    }
}

/// `value` for a regular expression in a string with this `quote`. It must be a whole pattern, and
/// its alternatives are kept from taking in what is around it.
pub fn in_pattern(value: &str, quote: char) -> Option<Cow<'_, str>> {
    // Any other escape of a string, such as \x7c, could stand for any sign.
    let parts: Vec<&str> = if quote == '`' { vec![value] } else { value.split(r"\\").collect() };
    let has_other_escape = quote != '`' && parts.iter().any(|part| part.contains('\\'));
    let pattern = parts.join(r"\");
    // With these, the end of a class or of the pattern is not where it seems.
    let is_odd = ["[]", "[^]", "[:", r"\Q"].iter().any(|sign| pattern.contains(sign));
    if has_other_escape || is_odd || pattern.starts_with(['*', '+', '?', '{']) {
        return None;
    }
    let (mut depth, mut is_in_class, mut chars) = (0_usize, false, pattern.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next()?,
            '[' | ']' => is_in_class = c == '[',
            '(' if !is_in_class => depth += 1,
            ')' if !is_in_class => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    let whole = if pattern.contains('|') { format!("(?:{value})").into() } else { value.into() };
    (depth == 0 && !is_in_class).then_some(whole)
}
