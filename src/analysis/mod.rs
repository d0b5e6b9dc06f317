//! Verdicts: what to measure, and whether a measurement is good enough.

mod builtin;
mod limits;

use std::time::Duration;

pub use builtin::Builtin;
pub use limits::{Breach, Limits};

use crate::model::time::format_duration;
use crate::model::{Answer, Ask, Endpoint, Measurement, MetricQuery, Pass, Probe, Series, text};

/// One metric, with the range that it must stay in.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub source: Source,
    pub window: Duration,
    pub limits: Limits,
}

#[derive(Clone, Debug)]
pub enum Source {
    Builtin { builtin: Builtin, series: Series, server: Endpoint },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Breach(Breach),
    /// Nothing to judge. Never a pass, and no failure yet while the window is still filling.
    NoData {
        why: String,
        warming_up: bool,
    },
    /// The provider could not be asked.
    Error(String),
}

impl Check {
    /// The verdict on a canary that has been on trial for `exposed`, once the answer is in.
    pub fn judge(&self, id: String, exposed: Duration, pass: &mut Pass<'_>) -> Option<Verdict> {
        let query = self.query(exposed);
        let (server, shown) = (query.server.clone(), text::excerpt(&query.query, 500));
        let ask = Ask { id, probe: Probe::Metric(query), repeat: None };
        let Answer::Metric(measurement) = pass.ask(ask)? else { return None };
        let no_data = |why: String| Verdict::NoData { why, warming_up: exposed < self.window };
        Some(match measurement {
            Measurement::Value(value) => {
                self.limits.breach(self.rounded(*value)).map_or(Verdict::Pass, Verdict::Breach)
            }
            Measurement::NotANumber => no_data(format!(
                "no traffic: its series exist, but counted no request in the last {}",
                format_duration(self.window.min(exposed)),
            )),
            Measurement::NoSeries => no_data(format!(
                "no such series at {server}: the canary has never had a request, or it is not \
                 scraped twice in {}. Query: {shown}",
                format_duration(self.window),
            )),
            Measurement::BadQuery(cause) => {
                Verdict::Error(format!("{server} did not take the query: {cause}. Query: {shown}"))
            }
            Measurement::Unavailable(cause) => {
                Verdict::Error(format!("{server} is unavailable: {cause}"))
            }
        })
    }

    fn query(&self, exposed: Duration) -> MetricQuery {
        match &self.source {
            Source::Builtin { builtin, series, server } => {
                // A full window would reach back to the revision before, which had the same labels.
                let window = self.window.min(exposed).max(Duration::from_secs(1));
                MetricQuery { server: server.clone(), query: builtin.query(series, window) }
            }
        }
    }

    pub fn builtin(&self) -> Option<Builtin> {
        match &self.source {
            Source::Builtin { builtin, .. } => Some(*builtin),
        }
    }

    fn rounded(&self, value: f64) -> f64 {
        self.builtin().map_or(value, |builtin| builtin.rounded(value))
    }
}
