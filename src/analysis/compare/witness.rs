//! Telling a counter with no errors yet from a selector that can never match.

use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::ParserBuilder;

static MATCHER: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r#"([[:word:]]+)\s*(=~|!~|!=|=)\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)"#)
});

#[derive(PartialEq)]
struct Matcher<'a> {
    label: &'a str,
    operator: &'a str,
    /// In its quotes.
    value: &'a str,
}

impl Matcher<'_> {
    fn text(&self) -> &str {
        self.value.get(1..self.value.len().saturating_sub(1)).unwrap_or_default()
    }

    /// Whether it misses every series that lacks its label.
    fn needs_label(&self) -> bool {
        let takes_empty = match self.operator {
            "=" | "!=" => self.text().is_empty(),
            // Parsed and not compiled, and with no Unicode tables, so that it costs only its length.
            _ => {
                let tree =
                    ParserBuilder::new().unicode(false).utf8(false).build().parse(self.text());
                tree.is_ok_and(|it| it.properties().minimum_len() == Some(0))
            }
        };
        takes_empty == self.operator.starts_with('!')
    }
}

fn parse(selector: &str) -> (&str, Vec<Matcher<'_>>) {
    let (name, inner) = selector.split_once('{').unwrap_or((selector, ""));
    let found = MATCHER.iter().flat_map(|pattern| pattern.captures_iter(inner));
    let matchers = found.map(|it| it.extract().1).map(|[label, operator, value]| Matcher {
        label,
        operator,
        value,
    });
    (name.trim(), matchers.collect())
}

/// A selector for any series that shows `errors` to be spelt right: one of its name, with the
/// labels that it needs.
pub fn witness(errors: &str, requests: &str) -> String {
    let [(name, matchers), (of_requests, shared)] = [errors, requests].map(parse);
    let relaxed = matchers.iter().filter_map(|it @ Matcher { label, operator, value }| {
        // A counter of its own may have series only for the services that have had an error.
        if *label == "__name__" || name == of_requests && shared.contains(it) {
            return Some(format!("{label}{operator}{value}"));
        }
        it.needs_label().then(|| format!(r#"{label}!="""#))
    });
    format!("{name}{{{}}}", relaxed.collect::<Vec<_>>().join(","))
}

/// Why `errors` plainly matches none of `requests`, and the cure.
pub fn contradiction(errors: &str, requests: &str) -> Option<(String, &'static str)> {
    let [(name, matchers), (of_requests, others)] = [errors, requests].map(parse);
    matchers.iter().filter(|it| it.operator == "=").find_map(
        |it @ Matcher { label, value, .. }| {
            let differs = |other: &Matcher<'_>| {
                (other.label, other.operator) == (*label, "=") && other.text() != it.text()
            };
            if name == of_requests && others.iter().any(differs) {
                return Some((
                    format!("has {label}={value}, which none of its requests has"),
                    "make the two agree",
                ));
            }
            let is_pattern = ["..", ".*", ".+"].iter().any(|sign| it.text().contains(sign));
            is_pattern.then(|| {
                (format!("takes {label}={value} for plain text"), "write =~ for a pattern")
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const REQUESTS: &str = r#"hits{app="a", code!=""}"#;

    #[test]
    fn a_witness_keeps_the_name_and_the_labels_that_errors_need() {
        for (errors, expected) in [
            (r#"hits{app="a",code=~"5..",path!="/",x=~".*"}"#, r#"hits{app="a",code!=""}"#),
            (r#"faults{app="a", kind!=''}"#, r#"faults{app!="",kind!=""}"#),
            ("faults", "faults{}"),
        ] {
            assert_eq!(witness(errors, REQUESTS), expected);
        }
    }

    #[test]
    fn what_can_never_match_is_named() {
        let problem = |errors| contradiction(errors, REQUESTS).map(|(problem, _)| problem);
        assert_eq!(
            problem(r#"hits{app="b"}"#).unwrap(),
            r#"has app="b", which none of its requests has"#
        );
        assert_eq!(problem(r#"hits{code="5.."}"#).unwrap(), r#"takes code="5.." for plain text"#);
        assert_eq!(
            [problem(r#"faults{app="b"}"#), problem(r#"hits{app='a',code="500"}"#)],
            [None, None]
        );
    }
}
