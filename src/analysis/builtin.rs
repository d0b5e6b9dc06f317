//! The two metrics that need no query from the user.

use std::time::Duration;

use super::histogram::{RANK, SUM};
use crate::base::time::format_duration;
use crate::routers::{Latency, Series};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// The percentage of requests that did not fail.
    SuccessRate,
    /// Latency, in milliseconds.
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
                let errors = rate(series.requests, &format!(",{}", series.errors));
                // Counting errors, not successes, makes "only ever 5xx" a 0 and "no 5xx" exactly 100.
                format!("100 * (1 - (sum({errors}) or vector(0)) / sum({all}))")
            }
            Self::Duration => match (series.latency, series.latency_scale) {
                (Latency::Mean { sum, count }, scale) => {
                    format!("{scale} * sum({}) / sum({})", rate(sum, ""), rate(count, ""))
                }
                // The percentile is only an estimate. The verdict is on the buckets and their sum.
                (Latency::Tail, scale) => {
                    let buckets = format!("sum by (le) ({})", rate(series.buckets, ""));
                    let sum = rate(&series.buckets.replace("_bucket", "_sum"), "");
                    format!(
                        r#"{scale} * histogram_quantile({RANK}, {buckets}) or {buckets} or label_replace(sum({sum}), "le", "{SUM}", "", "")"#
                    )
                }
            },
        }
    }

    pub(super) fn unit(self) -> &'static str {
        match self {
            Self::SuccessRate => "%",
            Self::Duration => "ms",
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_is_the_rate_of_the_sum_over_the_rate_of_the_count() {
        let latency = Latency::Mean { sum: "s", count: "c" };
        let series = Series {
            requests: "r",
            errors: "code=\"500\"",
            buckets: "b",
            latency,
            latency_scale: 1000,
            matchers: vec!["a=\"b\"".into()],
        };
        assert_eq!(
            Builtin::Duration.query(&series, Duration::from_secs(60)),
            r#"1000 * sum(rate(s{a="b"}[60s])) / sum(rate(c{a="b"}[60s]))"#
        );
    }
}
