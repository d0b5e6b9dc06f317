//! The test itself. It asks which side each error came from, so whatever both share cancels out.
//!
//! [`Evidence`] lives in users' clusters. It holds integers, which every JSON library keeps exactly.

use serde::{Deserialize, Serialize};

use super::pace::{Pace, Standing};
use super::{Rules, USUAL_DEADLINE};
use crate::analysis::Round;
use crate::base::Time;

/// How many times worse than tolerated the canary might be. Each has its own likelihood ratio.
const ALTERNATIVES: [f64; 7] = [1.5, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0];
/// The most that one window multiplies a ratio by, so that a burst of errors cannot decide alone.
pub(super) const MOST_GAIN: f64 = 20.0;
pub(super) const MILLION: f64 = 1e6;

/// The logarithm of a likelihood ratio, in millionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Log(i64);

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
    /// One for each alternative.
    logs: [Log; 7],
    /// The end of the last window that is counted in `logs`.
    pub(super) until: Option<Time>,
    /// Windows that together had too little traffic for a verdict. They are in the logs already.
    thin: Window,
    held_since: Option<Time>,
    latest: Option<Finding>,
    /// Only while the spec names a regression to rule out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pace: Option<Pace>,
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
    /// The comparison has been held until its deadline, or a step for its longest time.
    Overdue,
}

impl Log {
    pub fn add(&mut self, gain: f64) {
        self.0 = self.0.saturating_add((gain * MILLION) as i64);
    }

    pub fn get(self) -> f64 {
        self.0 as f64 / MILLION
    }
}

impl Count {
    pub(super) fn plus(self, other: Self) -> Self {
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
    pub(super) fn plus(self, other: Self) -> Self {
        Self { canary: self.canary.plus(other.canary), primary: self.primary.plus(other.primary) }
    }

    pub(super) fn in_words(self) -> String {
        let Self { canary, primary } = self;
        format!(
            "{} of its {} requests were bad, and {} of the primary's {}",
            canary.errors, canary.requests, primary.errors, primary.requests
        )
    }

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

pub(super) fn mean_ratio<const N: usize>(logs: [f64; N]) -> f64 {
    logs.iter().map(|log| log.exp()).sum::<f64>() / logs.len() as f64
}

impl Evidence {
    pub(super) fn finding_at(&self, due: Time) -> Option<&Finding> {
        self.latest.as_ref().filter(|_| self.until == Some(due))
    }

    /// Has a new step begin with the next window, though traffic may be split as before.
    pub fn leave_step(&mut self) {
        self.pace.iter_mut().for_each(Pace::leave_step);
    }

    /// Whether the step at this split has had its evidence, and its latest check has passed.
    pub fn ends_step_at(&self, steady_since: Option<Time>) -> bool {
        self.pace.as_ref().is_some_and(|pace| pace.is_over_at(steady_since))
            && self.latest.as_ref().is_some_and(|it| it.verdict == Verdict::NotShownWorse)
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
            log.add(gain.min(MOST_GAIN.ln()));
        }
        // The window ended `lag` before its check, and a step's times count from checks.
        let check = Round { due: round.due + rules.lag, ..round };
        self.pace = rules.rule_out.as_ref().map(|rule| {
            let mut pace = self.pace.take().unwrap_or_default();
            let earliest = self.until.map_or(round.since, |until| until + rules.lag);
            pace.add(window, rule, rules.tolerance, earliest, check);
            pace
        });
        let (ratio, discount) = match &self.pace {
            Some(pace) => (pace.worse(), pace.discount()),
            None => (mean_ratio(self.logs.map(Log::get)), 1.0),
        };
        let counted @ Window { canary, primary } = self.thin.plus(window);
        let has_peer = primary.requests >= rules.min_requests;
        let is_enough = canary.requests >= rules.min_requests && (has_peer || !round.has_peer);
        let stands_out =
            !round.has_peer && is_enough || mean_ratio(gains.map(|gain| gain / discount)) >= bar;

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
        // Evidence that took many short windows would look absurd beside the last one's counts.
        let pace = self.pace.as_ref().filter(|_| verdict == Verdict::Worse);
        let shown = pace.map_or(counted, Pace::seen).in_words();
        let why = format!("{why} ({shown}; evidence {ratio:.1} of {bar})");
        let is_spent = is_enough || verdict == Verdict::Breach;
        self.thin = if is_spent { Window::default() } else { counted };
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
        let finding = Finding { verdict, value: format!("{ours} vs {theirs}"), why };
        let is_thin = verdict == Verdict::Held && !canary.is_below(rules.floor);
        let finding = self.paced(finding, is_thin, rules, bar, check);
        self.latest.insert(finding).clone()
    }

    /// Holds back a pass until the step has ended. With no peer there is nothing to wait for.
    fn paced(
        &mut self,
        finding: Finding,
        is_thin: bool,
        rules: &Rules,
        bar: f64,
        check: Round,
    ) -> Finding {
        let is_open =
            check.has_peer && !matches!(finding.verdict, Verdict::Worse | Verdict::Overdue);
        let (Some(pace), Some(rule), true) = (&mut self.pace, &rules.rule_out, is_open) else {
            return finding;
        };
        let Some(standing) = pace.settle(rule, bar, check.due) else { return finding };
        // Short windows are often thin, which is no news in a step that has had its requests.
        let Window { canary, primary } = pace.seen();
        let is_routine = is_thin && canary.requests.min(primary.requests) >= rules.min_requests;
        let (verdict, why) = match (standing, finding.verdict) {
            (Standing::OutOfTime(why), _) => (Verdict::Overdue, why),
            (Standing::Waiting(why), Verdict::NotShownWorse) => (Verdict::Held, why),
            (Standing::Waiting(why), _) if is_routine => (Verdict::Held, why),
            (Standing::Over(why), Verdict::NotShownWorse) => (Verdict::NotShownWorse, why),
            (Standing::Waiting(why), other) => (other, format!("{}. Besides, {why}", finding.why)),
            (Standing::Over(_), other) => (other, finding.why),
        };
        Finding { verdict, value: format!("{}, evidence {}%", finding.value, pace.percent()), why }
    }
}
