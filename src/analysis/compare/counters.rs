//! The counters of the two sides, and the one query that reads them all.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::evidence::{Count, Window};
use super::witness::{contradiction, witness};
use crate::api::flagger::{self, Compare};
use crate::base::text::{quoted, regex_literal};
use crate::base::time::format_duration;
use crate::base::{Budget, Datum, Refusal};
use crate::routers::Series;

/// The label that tells the counts apart.
pub const PART: &str = "part";
/// How far back to look for a series' last sample. Without one it is new, and all of it counts.
const MEMORY: &str = "15m";

/// Bounds the work on a selector, whose matchers are compared in pairs.
const MOST_MATCHERS: usize = 200;
/// The query holds each selector up to this often.
const COPIES_IN_QUERY: usize = 4;

/// A name, and matchers in which only a string may hold a brace.
static SELECTOR: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(r#"^[[:word:]:]* *(\{([^"'`{}]|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`)*\})?$"#)
});

/// Each is a list of selectors, of which any one may apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Counters {
    requests: Vec<String>,
    marked: Marked,
    /// For the user's own `errors`: what must exist for no match to mean no errors.
    witness: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Marked {
    Errors(Vec<String>),
    Successes(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Sides {
    pub canary: Counters,
    pub primary: Counters,
}

fn selectors(series: &Series, metric: &str, filter: &str) -> Vec<String> {
    series.matchers.iter().map(|matcher| format!("{metric}{{{matcher}{filter}}}")).collect()
}

impl Counters {
    pub fn of_errors(series: &Series) -> Self {
        let errors = format!(",{}", series.errors);
        Self {
            requests: selectors(series, series.requests, ""),
            marked: Marked::Errors(selectors(series, series.requests, &errors)),
            witness: None,
        }
    }

    /// A request is bad if it took longer than `millis`, which must be where a bucket ends.
    pub fn of_latency(series: &Series, millis: f64) -> Self {
        let edge = (millis / f64::from(series.latency_scale)).to_string();
        // Prometheus 3 writes the edge 5 as 5.0.
        let within = format!(",le=~{}", quoted(&format!(r"{}(\.0)?", regex_literal(&edge))));
        Self {
            requests: selectors(series, series.buckets, ",le=\"+Inf\""),
            marked: Marked::Successes(selectors(series, series.buckets, &within)),
            witness: None,
        }
    }

    fn parse(
        wire: Option<&flagger::Counters>,
        field: &str,
        fill: impl Fn(&str, &str) -> Result<String, Refusal>,
    ) -> Result<Self, Refusal> {
        let cure = "give requests, and either errors or successes";
        let wire = wire.filter(|it| {
            !it.requests.is_empty() && it.errors.is_empty() != it.successes.is_empty()
        });
        let wire = wire.ok_or_else(|| Refusal::invalid(field, "is incomplete", cure))?;
        let selector = |name: &str, text: &str| {
            let field = format!("{field}.{name}");
            let text = fill(text, &field)?;
            if text.matches(['=', '~']).count() > MOST_MATCHERS {
                return Err(Refusal::invalid(&field, "has too many matchers", "keep it to 100"));
            }
            if !SELECTOR.as_ref().is_ok_and(|selector| selector.is_match(text.trim())) {
                let cure = "name the counter and its labels, with no rate or sum around it";
                return Err(Refusal::invalid(&field, "is no plain selector", cure));
            }
            Ok(text.trim().to_owned())
        };
        let requests = selector("requests", &wire.requests)?;
        if wire.errors.is_empty() {
            let marked = Marked::Successes(vec![selector("successes", &wire.successes)?]);
            return Ok(Self { requests: vec![requests], marked, witness: None });
        }
        let errors = selector("errors", &wire.errors)?;
        if let Some((problem, cure)) = contradiction(&errors, &requests) {
            return Err(Refusal::invalid(&format!("{field}.errors"), problem, cure));
        }
        let witness = Some(witness(&errors, &requests));
        Ok(Self { requests: vec![requests], marked: Marked::Errors(vec![errors]), witness })
    }

    /// A query for the percentage of good requests.
    pub fn success_rate(&self, window: Duration) -> String {
        let rate = |selectors: &[String]| {
            let each =
                selectors.iter().map(|it| format!("rate({it}[{}])", format_duration(window)));
            format!("sum({})", each.collect::<Vec<_>>().join(" or "))
        };
        let all = rate(&self.requests);
        match &self.marked {
            Marked::Errors(errors) => {
                format!("100 - 100 * ({} or vector(0)) / {all}", rate(errors))
            }
            Marked::Successes(successes) => format!("100 * {} / {all}", rate(successes)),
        }
    }

    fn count(&self, counts: &Datum, side: &str) -> Result<Count, String> {
        let part = |name: &str| {
            let Datum::Map(counts) = counts else { return None };
            counts.get(&format!("{side} {name}"))?.number().map(|count| count.round() as u64)
        };
        let requests = part("requests").unwrap_or(0);
        let errors = match (&self.marked, part("marked")) {
            (Marked::Errors(_), None)
                if let Some(witness) =
                    self.witness.as_ref().filter(|_| requests > 0 && part("witness").is_none()) =>
            {
                return Err(format!(
                    "the {side}'s errors can never be counted, since no series is like {witness}: correct \
                     the selector, export the counter from 0, or count successes"
                ));
            }
            (Marked::Errors(_), errors) => errors.unwrap_or(0).min(requests),
            (Marked::Successes(selectors), None) if requests > 0 => {
                return Err(format!(
                    "no series matches {}. For a latency, the limit must be where a bucket ends",
                    selectors.join(" or ")
                ));
            }
            (Marked::Successes(_), successes) => requests.saturating_sub(successes.unwrap_or(0)),
        };
        Ok(Count { requests, errors })
    }
}

impl Sides {
    /// Reads the counters that the user wrote. `fill` is given each selector and its field.
    pub fn parse(
        wire: &Compare,
        field: &str,
        budget: &Budget,
        fill: impl Fn(&str, &str) -> Result<String, Refusal>,
    ) -> Result<Self, Refusal> {
        let fill = |text: &str, field: &str| {
            let text = fill(text, field)?;
            budget.text(text.len() * COPIES_IN_QUERY).map(|()| text).map_err(|lack| lack.at(field))
        };
        Ok(Self {
            canary: Counters::parse(wire.canary.as_ref(), &format!("{field}.canary"), fill)?,
            primary: Counters::parse(wire.primary.as_ref(), &format!("{field}.primary"), fill)?,
        })
    }

    /// A canary compared with itself could never be found worse.
    pub fn distinct(self, field: &str) -> Result<Self, Refusal> {
        if self.canary.requests == self.primary.requests {
            let cure = "give canary and primary counters that tell them apart";
            return Err(Refusal::invalid(field, "counts the same series for both sides", cure));
        }
        Ok(self)
    }

    /// Differences of raw samples. `increase` would extrapolate, and miss a new series' first errors.
    pub fn query(&self, span: Duration) -> String {
        let span = format_duration(span);
        let part = |side: &str, name: &str, selectors: &[String]| {
            let last = |range: &str| {
                let each = selectors.iter().map(|it| format!("last_over_time({it}{range})"));
                format!("({})", each.collect::<Vec<_>>().join(" or "))
            };
            let (now, then) =
                (last(&format!("[{span}]")), last(&format!("[{MEMORY}] offset {span}")));
            format!(
                r#"label_replace(sum({now} - {then} >= 0 or {now}), "{PART}", "{side} {name}", "", "")"#
            )
        };
        let sides = [("canary", &self.canary), ("primary", &self.primary)];
        let parts = sides.map(|(side, Counters { requests, marked, witness })| {
            let (Marked::Errors(marked) | Marked::Successes(marked)) = marked;
            let witness = witness.as_ref().map(|it| {
                format!(r#" or label_replace(count(last_over_time({it}[{MEMORY}])), "{PART}", "{side} witness", "", "")"#)
            });
            let counts = [part(side, "requests", requests), part(side, "marked", marked)];
            counts.join(" or ") + &witness.unwrap_or_default()
        });
        parts.join(" or ")
    }

    /// For people, since the query is too long to read.
    pub fn summary(&self) -> String {
        let side = |Counters { requests, marked, .. }: &Counters| {
            let (Marked::Errors(marked) | Marked::Successes(marked)) = marked;
            let [marked, all] = [marked, requests].map(|it| it.first().map_or("", String::as_str));
            format!("{marked} of {all}")
        };
        format!("{}, against {}", side(&self.canary), side(&self.primary))
    }

    pub(super) fn window(&self, counts: &Datum) -> Result<Window, String> {
        Ok(Window {
            canary: self.canary.count(counts, "canary")?,
            primary: self.primary.count(counts, "primary")?,
        })
    }
}
