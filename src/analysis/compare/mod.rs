//! Judging a canary against its primary, by a sequential test on the counts of both.
//!
//! `docs/design/comparison.md` has the method and its error rates.

mod bursts;
mod counters;
mod evidence;
mod pace;
mod rule_out;
#[cfg(test)]
mod tests;
mod witness;

use std::time::Duration;

pub use counters::{Counters, PART, Sides};
pub use evidence::{Evidence, Finding, Verdict};
pub use pace::GATHERING;

use self::evidence::Window;
use self::rule_out::RuleOut;
use super::Round;
use crate::api::flagger::Compare;
use crate::base::Refusal;
use crate::base::values::{any_duration, duration, whole};
use crate::engine::{Answer, Ask, Pass, Probe};
use crate::http::Endpoint;
use crate::providers::prometheus;

/// One false alarm in this many releases, shared among their comparisons.
const ODDS: f64 = 100.0;
const USUAL_LAG: Duration = Duration::from_secs(2);
const USUAL_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Rules {
    /// The canary is worse if its error rate is above this many times the primary's.
    tolerance: f64,
    min_requests: u64,
    /// The absolute limit, as the least percentage of good requests.
    floor: Option<f64>,
    scrape_interval: Duration,
    lag: Duration,
    pub deadline: Option<Duration>,
    rule_out: Option<RuleOut>,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub rules: Rules,
    pub sides: Sides,
}

/// Where the counters are, and how many comparisons the release has.
pub struct DataSource<'a> {
    pub server: &'a Endpoint,
    pub timeout: Duration,
    pub secrets: &'a [String],
    pub comparisons: usize,
}

impl Rules {
    pub fn parse(wire: &Compare, floor: Option<f64>, field: &str) -> Result<Self, Refusal> {
        let at = |name: &str| format!("{field}.{name}");
        let tolerance = wire.tolerance.unwrap_or(1.5);
        if !(1.0..=100.0).contains(&tolerance) {
            let cure = "use a factor from 1 to 100, such as 1.5";
            return Err(Refusal::invalid(&at("tolerance"), format!("is {tolerance}"), cure));
        }
        let scrape_interval = any_duration(&at("scrapeInterval"), wire.scrape_interval.as_deref())?
            .unwrap_or(Duration::from_secs(15));
        let rule_out =
            wire.rule_out.as_ref().map(|it| RuleOut::parse(it, tolerance, &at("ruleOut")));
        Ok(Self {
            tolerance,
            min_requests: whole(&at("minRequests"), wire.min_requests)?
                .unwrap_or(100)
                .max(1)
                .into(),
            floor,
            scrape_interval,
            lag: any_duration(&at("lag"), wire.lag.as_deref())?
                .unwrap_or(USUAL_LAG.min(scrape_interval)),
            deadline: duration(&at("deadline"), wire.deadline.as_deref())?,
            rule_out: rule_out.transpose()?,
        })
    }

    /// Whether a step lasts until its evidence is in.
    pub fn is_paced(&self) -> bool {
        self.rule_out.is_some()
    }

    /// The limit in words, for people to read.
    pub fn limit(&self) -> String {
        let floor = self.floor.map(|floor| format!(">= {floor}%, and ")).unwrap_or_default();
        let paced = self.rule_out.as_ref().map(|it| format!(", ruling out {}", it.regression()));
        format!("{floor}errors <= {}x the primary's{}", self.tolerance, paced.unwrap_or_default())
    }
}

impl Rules {
    /// The absolute limit, if there is one, and a window in which a rate has enough samples.
    pub fn floor(&self) -> Option<(f64, Duration)> {
        Some((self.floor?, self.scrape_interval.saturating_mul(4)))
    }
}

impl Comparison {
    /// The window of this round. It begins where the last one ended, but never so early that a
    /// sample from before the split would open it.
    fn span(&self, evidence: &Evidence, round: Round) -> Duration {
        let steady = round.steady_since.unwrap_or(round.due).max(round.since);
        let start = evidence.until.into_iter().chain([steady + self.rules.scrape_interval]).max();
        start.map_or(Duration::ZERO, |start| round.due.since(start))
    }

    /// Adds the round's window to the evidence, once the counts are in, and only once.
    pub fn judge(
        &self,
        evidence: &mut Evidence,
        id: &str,
        round: Round,
        source: &DataSource<'_>,
        pass: &mut Pass<'_>,
    ) -> Option<Result<Finding, String>> {
        // A sample that arrived after its window was read would be in no window at all.
        let round = Round { due: round.due.before(self.rules.lag), ..round };
        if let Some(known) = evidence.finding_at(round.due) {
            return Some(Ok(known.clone()));
        }
        let span = self.span(evidence, round);
        let window = match span.as_millis() {
            0 => Ok(Window::default()),
            _ => self.count(format!("{id} over {span:?}"), span, round, source, pass)?,
        };
        let bar = ODDS * source.comparisons.max(1) as f64;
        Some(window.map(|window| evidence.weigh(window, &self.rules, bar, round)))
    }

    fn count(
        &self,
        id: String,
        span: Duration,
        round: Round,
        source: &DataSource<'_>,
        pass: &mut Pass<'_>,
    ) -> Option<Result<Window, String>> {
        let query = self.sides.query(span);
        let end = pass.time_of_day(round.due);
        let server = source.server.clone().hiding(source.secrets);
        let request = prometheus::values_by_label(&server, &query, PART, end, source.timeout);
        let ask = Ask { id, probe: Probe::Reading(request), repeat: None };
        let Answer::Reading(answer) = pass.ask(ask)? else { return None };
        Some(answer.clone().and_then(|reading| self.sides.window(&reading.result)))
    }
}
