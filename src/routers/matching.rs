//! Which requests a rule is for: `service.match`, narrowed by `analysis.match` and by cookies.

use std::collections::BTreeMap;

use serde_json::Value;

use super::options::known_fields;
use super::rules::Rule;
use super::{Route, re2};
use crate::api::flagger::{RequestMatch, StringMatch};
use crate::base::text::regex_literal;
use crate::base::{Labels, Refusal};

const COOKIE: &str = "cookie";

/// A test of one text. None holds an empty one, which proxies refuse or take for no test at all.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    Exact(String),
    Prefix(String),
    Suffix(String),
    Regex(String),
}

impl Test {
    pub fn of(wire: &StringMatch) -> Self {
        match (wire.exact.clone(), wire.prefix.clone(), wire.suffix.clone(), wire.regex.clone()) {
            (Some(text), ..) | (.., Some(text)) if text.is_empty() => Self::Regex("^$".to_owned()),
            (Some(text), ..) => Self::Exact(text),
            (_, Some(text), ..) if !text.is_empty() => Self::Prefix(text),
            (_, _, Some(text), _) if !text.is_empty() => Self::Suffix(text),
            (.., regex) => Self::Regex(regex.unwrap_or_else(|| ".*".to_owned())),
        }
    }

    pub fn parse(wire: &Value, field: &str) -> Result<Self, Refusal> {
        let given = known_fields(wire, field, &["exact", "prefix", "suffix", "regex"])?;
        let test = serde_json::from_value(wire.clone()).ok().filter(|_| given.len() <= 1);
        test.as_ref().map(Self::of).ok_or_else(|| {
            let cure = "set one of exact, prefix, suffix and regex to a text";
            Refusal::invalid(field, "is not one test", cure)
        })
    }

    /// Refuses a pattern that would make a proxy drop the whole route.
    pub fn check(&self, field: &str) -> Result<(), Refusal> {
        if let Self::Regex(pattern) = self { re2::check(pattern, field) } else { Ok(()) }
    }

    /// The one test that stands for both.
    pub fn and(&self, other: &Self) -> Overlap {
        match (self, other) {
            _ if self == other => Overlap::Is(self.clone()),
            (Self::Prefix(wide), narrow @ (Self::Exact(text) | Self::Prefix(text)))
            | (narrow @ (Self::Exact(text) | Self::Prefix(text)), Self::Prefix(wide))
                if text.starts_with(wide) =>
            {
                Overlap::Is(narrow.clone())
            }
            (Self::Exact(_) | Self::Prefix(_), Self::Exact(_) | Self::Prefix(_)) => Overlap::Empty,
            _ => Overlap::Unknown,
        }
    }

    /// The same test as a regular expression, for proxies that lack its kind.
    pub fn pattern(&self) -> String {
        match self {
            Self::Exact(text) => format!("^{}$", regex_literal(text)),
            Self::Prefix(text) => format!("^{}.*", regex_literal(text)),
            Self::Suffix(text) => format!(".*{}$", regex_literal(text)),
            Self::Regex(pattern) => pattern.clone(),
        }
    }
}

/// The texts that meet two tests.
pub(super) enum Overlap {
    Is(Test),
    Empty,
    /// No single test describes them.
    Unknown,
}

/// Tests that a request must all meet.
#[derive(Clone, Debug, Default)]
pub(super) struct Selector {
    /// The tests of `uri`, `method`, `authority` and `scheme`.
    pub parts: BTreeMap<String, Test>,
    /// By name, in lower case.
    pub headers: BTreeMap<String, Test>,
    pub query: BTreeMap<String, Test>,
    pub source_labels: Labels,
    /// Whatever else the router admits, as it was written.
    pub others: BTreeMap<String, Value>,
}

impl Selector {
    fn parse(wire: &Value, field: &str, admitted: &[&str]) -> Result<Self, Refusal> {
        let mut selector = Self::default();
        for (name, value) in known_fields(wire, field, admitted)? {
            let field = format!("{field}.{name}");
            let tests = |key: fn(&str) -> String| -> Result<BTreeMap<String, Test>, Refusal> {
                let entries = value.as_object().ok_or_else(|| not_a_map(&field))?.iter();
                entries
                    .map(|(name, test)| {
                        Ok((key(name), Test::parse(test, &format!("{field}.{name}"))?))
                    })
                    .collect()
            };
            match name {
                "headers" => selector.headers = tests(str::to_ascii_lowercase)?,
                "queryParams" => selector.query = tests(str::to_owned)?,
                "sourceLabels" => {
                    selector.source_labels =
                        serde_json::from_value(value.clone()).map_err(|_| not_a_map(&field))?;
                }
                "uri" | "method" | "authority" | "scheme" => {
                    selector.parts.insert(name.to_owned(), Test::parse(value, &field)?);
                }
                _ => selector.others.extend([(name.to_owned(), value.clone())]),
            }
        }
        Ok(selector)
    }

    /// Gives `check` each test, with its field.
    pub fn check_each(
        &self,
        field: &str,
        check: impl Fn(&Test, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        for (group, tests) in
            [("", &self.parts), (".headers", &self.headers), (".queryParams", &self.query)]
        {
            tests
                .iter()
                .try_for_each(|(name, test)| check(test, &format!("{field}{group}.{name}")))?;
        }
        Ok(())
    }

    fn narrowed(&self, by: &RequestMatch, field: &str) -> Result<Self, Refusal> {
        let headers =
            by.headers.iter().map(|(name, test)| (name.to_ascii_lowercase(), Test::of(test)));
        let query = by.query_params.iter().map(|(name, test)| (name.clone(), Test::of(test)));
        let labels = by.source_labels.clone();
        Ok(Self {
            headers: joined(&self.headers, headers, &format!("{field}.headers"))?,
            query: joined(&self.query, query, &format!("{field}.queryParams"))?,
            source_labels: joined(&self.source_labels, labels, &format!("{field}.sourceLabels"))?,
            ..self.clone()
        })
    }
}

pub(super) fn header_name(name: &str, field: &str) -> Result<String, Refusal> {
    let is_token = |b: u8| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b);
    // Envoy also matches on HTTP/2's own headers, such as `:authority`.
    let bare = name.strip_prefix(':').unwrap_or(name);
    if (1..=256).contains(&bare.len()) && bare.bytes().all(is_token) {
        return Ok(name.to_ascii_lowercase());
    }
    Err(Refusal::invalid(field, format!("has {name:?}"), "use the name of an HTTP header"))
}

fn not_a_map(field: &str) -> Refusal {
    Refusal::invalid(field, "is not a map of names", "correct or remove it")
}

/// A route holds one test for each name, and to drop either of two would widen it.
fn joined<T: Clone + PartialEq>(
    tests: &BTreeMap<String, T>,
    more: impl IntoIterator<Item = (String, T)>,
    field: &str,
) -> Result<BTreeMap<String, T>, Refusal> {
    let mut tests = tests.clone();
    for (name, test) in more {
        if tests.insert(name.clone(), test.clone()).is_some_and(|earlier| earlier != test) {
            let problem = "is also tested by spec.service.match, or in another spelling";
            return Err(Refusal::invalid(&format!("{field}.{name}"), problem, "test it only once"));
        }
    }
    Ok(tests)
}

/// The requests that a route serves, and those of them that may reach the canary.
pub(super) struct Selectors {
    /// Never empty.
    pub served: Vec<Selector>,
    audience: Vec<Selector>,
}

impl Selectors {
    /// `admitted` names the fields of a match that the router can express.
    pub fn parse(route: &Route, admitted: &[&str]) -> Result<Self, Refusal> {
        let mut served = Vec::new();
        for (index, wire) in route.options.matches.iter().enumerate() {
            let field = format!("spec.service.match[{index}]");
            let selector = Selector::parse(&wire.0, &field, admitted)?;
            if route.affinity.is_some() && selector.headers.contains_key(COOKIE) {
                let problem = "tests the header that session affinity needs";
                let cure = "remove it or spec.analysis.sessionAffinity";
                return Err(Refusal::invalid(&format!("{field}.headers.{COOKIE}"), problem, cure));
            }
            served.push(selector);
        }
        if served.is_empty() {
            served.push(Selector::default());
        }
        let mut audience = Vec::new();
        for (index, by) in route.matches.iter().enumerate() {
            let field = format!("spec.analysis.match[{index}]");
            if !by.source_labels.is_empty() && !admitted.contains(&"sourceLabels") {
                let (field, cure) = (format!("{field}.sourceLabels"), "match on a header instead");
                return Err(Refusal::unsupported(&field, "needs a mesh", cure));
            }
            for selector in &served {
                audience.push(selector.narrowed(by, &field)?);
            }
        }
        let selectors = Self { served, audience };
        for (field, selector) in selectors.by_field() {
            let field = format!("{field}.headers");
            selector.headers.keys().try_for_each(|name| header_name(name, &field).map(drop))?;
        }
        selectors.check_each(Test::check).map(|()| selectors)
    }

    fn by_field(&self) -> impl Iterator<Item = (String, &Selector)> {
        let served = self.served.iter().enumerate();
        let audience =
            self.audience.iter().enumerate().map(|(at, it)| (at / self.served.len(), it));
        let served = served.map(|(at, it)| (format!("spec.service.match[{at}]"), it));
        served.chain(audience.map(|(at, it)| (format!("spec.analysis.match[{at}]"), it)))
    }

    pub fn check_each(&self, check: fn(&Test, &str) -> Result<(), Refusal>) -> Result<(), Refusal> {
        self.by_field().try_for_each(|(field, selector)| selector.check_each(&field, check))
    }

    /// The selectors of a rule, which takes a request that meets any one of them.
    pub fn of(&self, rule: &Rule<'_>) -> Vec<Selector> {
        let mut selectors = if rule.audience_only { &self.audience } else { &self.served }.clone();
        // This may displace the audience's own cookie test, which a client met to get its cookie.
        for selector in &mut selectors {
            let cookie =
                rule.cookie.clone().map(|pattern| (COOKIE.to_owned(), Test::Regex(pattern)));
            selector.headers.extend(cookie);
        }
        selectors
    }
}
