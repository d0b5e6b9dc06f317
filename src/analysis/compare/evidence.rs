//! The test itself. It asks which side each error came from, so whatever both share cancels out.
//!
//! [`Evidence`] lives in users' clusters. It holds integers, which every JSON library keeps exactly.

use serde::{Deserialize, Serialize};

use super::{Rules, USUAL_DEADLINE};
use crate::analysis::Round;
use crate::base::Time;

/// How many times worse than tolerated the canary might be. Each has its own likelihood ratio.
const ALTERNATIVES: [f64; 7] = [1.5, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0];
/// The most that one window multiplies a ratio by, so that a burst of errors cannot decide alone.
const MOST_GAIN: f64 = 20.0;
const MILLION: f64 = 1e6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub requests: u64,
    pub errors: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub canary: Count,
    pub primary: Count,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    /// The logarithm of each alternative's ratio, in millionths.
    logs: [i64; 7],
    /// The end of the last window that is counted in `logs`.
    pub(super) until: Option<Time>,
    /// Windows that together had too little traffic for a verdict. They are in the logs already.
    thin: Window,
    held_since: Option<Time>,
    latest: Option<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// The two sides' percentages of good requests.
    pub value: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// The canary is not shown to be worse, which is no proof that it is as good.
    NotShownWorse,
    Held,
    /// The canary alone is past the absolute limit.
    Breach,
    Worse,
    /// The comparison has been held until its deadline.
    Overdue,
}

impl Count {
    fn plus(self, other: Self) -> Self {
        Self {
            requests: self.requests.saturating_add(other.requests),
            errors: self.errors.saturating_add(other.errors),
        }
    }

    fn percent_good(self) -> Option<f64> {
        let good = self.requests.saturating_sub(self.errors) as f64;
        (self.requests > 0).then(|| 100.0 * good / self.requests as f64)
    }

    fn is_below(self, floor: Option<f64>) -> bool {
        self.percent_good().zip(floor).is_some_and(|(percent, floor)| percent < floor)
    }
}

impl Window {
    /// The logarithm of what it multiplies each alternative's ratio by.
    pub(super) fn gains(self, tolerance: f64) -> [f64; 7] {
        let [canary, primary] = [self.canary, self.primary].map(|side| side.requests as f64);
        let (blamed, errors) = (self.canary.errors as f64, self.canary.plus(self.primary).errors);
        ALTERNATIVES.map(|factor| {
            if errors == 0 {
                return 0.0;
            }
            let odds = (factor * tolerance * canary + primary) / (tolerance * canary + primary);
            blamed * factor.ln() - errors as f64 * odds.ln()
        })
    }
}

pub(super) fn mean_ratio(logs: [f64; 7]) -> f64 {
    logs.iter().map(|log| log.exp()).sum::<f64>() / logs.len() as f64
}

impl Evidence {
    pub(super) fn finding_at(&self, due: Time) -> Option<&Finding> {
        self.latest.as_ref().filter(|_| self.until == Some(due))
    }

    /// `bar` is the ratio at which the canary counts as worse.
    pub(super) fn weigh(
        &mut self,
        window: Window,
        rules: &Rules,
        bar: f64,
        round: Round,
    ) -> Finding {
        let gains = window.gains(rules.tolerance);
        for (log, gain) in self.logs.iter_mut().zip(gains) {
            *log = log.saturating_add((gain.min(MOST_GAIN.ln()) * MILLION) as i64);
        }
        let ratio = mean_ratio(self.logs.map(|log| log as f64 / MILLION));
        let (canary, primary) =
            (self.thin.canary.plus(window.canary), self.thin.primary.plus(window.primary));
        let has_peer = primary.requests >= rules.min_requests;
        let is_enough = canary.requests >= rules.min_requests && (has_peer || !round.has_peer);
        let stands_out = !round.has_peer && is_enough || mean_ratio(gains) >= bar;

        let floor = rules.floor.unwrap_or_default();
        let (verdict, why) = match (canary.is_below(rules.floor), primary.is_below(rules.floor)) {
            _ if ratio >= bar => {
                (Verdict::Worse, "the canary is worse than the primary".to_owned())
            }
            (true, true) => (
                Verdict::Held,
                format!("both versions are below {floor}%, so the canary is not blamed"),
            ),
            (true, false) if stands_out => {
                (Verdict::Breach, format!("the canary alone is below {floor}%"))
            }
            (true, false) => (
                Verdict::Held,
                format!("the canary is below {floor}%, but not clearly worse than the primary"),
            ),
            _ if !is_enough => (
                Verdict::Held,
                format!(
                    "too little traffic to compare, as each side needs {} requests",
                    rules.min_requests
                ),
            ),
            _ => (Verdict::NotShownWorse, "the canary was not shown to be worse".to_owned()),
        };
        let why = format!(
            "{why} ({} of its {} requests were bad, and {} of the primary's {}; evidence {ratio:.1} of {bar})",
            canary.errors, canary.requests, primary.errors, primary.requests
        );
        let is_spent = is_enough || verdict == Verdict::Breach;
        self.thin = if is_spent { Window::default() } else { Window { canary, primary } };
        self.held_since = self.held_since.or(Some(round.due)).filter(|_| verdict == Verdict::Held);
        self.until = self.until.max(Some(round.due));

        let end = self.held_since.map(|since| since + rules.deadline.unwrap_or(USUAL_DEADLINE));
        let (verdict, why) = match end {
            Some(end) if end <= round.due => {
                (Verdict::Overdue, format!("until its deadline, {why}"))
            }
            Some(end) => {
                (verdict, format!("{why}. It holds until {} at most", end.whole_seconds()))
            }
            None => (verdict, why),
        };
        let [ours, theirs] = [canary, primary]
            .map(|side| side.percent_good().map_or("none".to_owned(), |it| format!("{it:.2}%")));
        self.latest.insert(Finding { verdict, value: format!("{ours} vs {theirs}"), why }).clone()
    }
}
