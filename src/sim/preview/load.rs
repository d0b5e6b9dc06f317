//! A steady rate of requests, which stands in for the counters of a comparison.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::base::time::parse_duration;
use crate::release::overview::{Share, Whole};

#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub per_second: f64,
    /// Of both versions' requests.
    pub percent_bad: f64,
}

/// Counts what each side can expect, with no chance in it.
#[derive(Clone, Default)]
pub struct Meter {
    pub load: Option<Load>,
    pub share: Option<Share>,
    /// Each metric's requests and errors so far, on each side. Fractions add up over windows.
    totals: BTreeMap<String, [[f64; 2]; 2]>,
}

impl Meter {
    /// The canary's requests and errors in the query's window, and the primary's. `failing` is the
    /// percentage of bad requests of a canary that is to fail.
    pub fn count(
        &mut self,
        sign: &str,
        query: &str,
        failing: Option<f64>,
    ) -> Option<[[u64; 2]; 2]> {
        let Load { per_second, percent_bad } = self.load?;
        let requests = per_second * span(query)?.as_secs_f64();
        let shares = match self.share {
            Some(Share {
                percent: percent @ 1..100,
                of: Whole::Traffic | Whole::Pods | Whole::Nodes,
            }) => [percent, 100 - percent].map(|it| f64::from(it) / 100.0),
            // Where no weight divides them, as under a mirror or a load test, each side gets the rate.
            _ => [1.0; 2],
        };
        let [canary, primary] = self.totals.entry(sign.to_owned()).or_default();
        let sides = [
            (canary, shares[0], failing.unwrap_or(percent_bad)),
            (primary, shares[1], percent_bad),
        ];
        Some(sides.map(|([all, bad], share, percent)| {
            [(all, requests * share), (bad, requests * share * percent / 100.0)].map(
                |(total, more)| {
                    let before = total.round();
                    *total += more;
                    (total.round() - before) as u64
                },
            )
        }))
    }
}

fn span(query: &str) -> Option<Duration> {
    parse_duration(query.split_once(" offset ")?.1.split_once(')')?.0).ok()
}
