//! The two metrics that need no query from the user.

use std::time::Duration;

use crate::model::Series;
use crate::model::time::format_duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// The percentage of replies that are not 5xx.
    SuccessRate,
    /// The 99th percentile of latency, in milliseconds.
    Duration,
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "request-success-rate" => Some(Self::SuccessRate),
            "request-duration" => Some(Self::Duration),
            _ => None,
        }
    }

    /// PromQL that gives NaN when the canary had no request, and nothing when no series matches.
    pub fn query(self, series: &Series, window: Duration) -> String {
        let window = format_duration(window);
        let rate = |metric: &str, filter: &str| -> String {
            let rates: Vec<String> = series
                .matchers
                .iter()
                .map(|matcher| format!("rate({metric}{{{matcher}{filter}}}[{window}])"))
                .collect();
            rates.join(" or ")
        };
        match self {
            Self::SuccessRate => {
                let all = rate(series.requests, "");
                let errors = rate(series.requests, &format!(",{}=~\"5..\"", series.status_label));
                // Counting errors, not successes, makes "only ever 5xx" a 0 and "no 5xx" exactly 100.
                format!("100 * (1 - (sum({errors}) or vector(0)) / sum({all}))")
            }
            Self::Duration => {
                let buckets = rate(series.latency, "");
                format!(
                    "{} * histogram_quantile(0.99, sum by (le) ({buckets}))",
                    series.latency_scale
                )
            }
        }
    }

    pub(super) fn rounded(self, value: f64) -> f64 {
        match self {
            // One error in a hundred must meet `min: 99`, whatever floating point makes of it.
            Self::SuccessRate => (value * 1e9).round() / 1e9,
            Self::Duration => value.trunc(),
        }
    }
}
