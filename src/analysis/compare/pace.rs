//! Ending a step when the evidence is in, rather than on a timer.
//!
//! [`Pace`] lives in users' clusters, inside the evidence.

use serde::{Deserialize, Serialize};

use super::bursts::Bursts;
use super::evidence::{Log, MOST_GAIN, Window, mean_ratio};
use super::rule_out::{OnLongest, RuleOut};
use crate::analysis::Round;
use crate::base::Time;
use crate::base::time::span_of;

/// One step in this many lets the regression through, at most.
const ODDS: f64 = 40.0;
/// In every message of a step that is gathering evidence.
pub const GATHERING: &str = "of the way to ruling out";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pace {
    bursts: Bursts,
    /// For the canary being worse, over the whole release. The discount is not in them yet.
    worse: [Log; 7],
    step: Option<Step>,
}

/// Each step gathers its own evidence, since a regression may show only under more load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Step {
    since: Time,
    /// Tells its split from the next.
    steady_since: Option<Time>,
    /// What `against` is about, which an edit may change.
    regression: String,
    against: [Log; 2],
    seen: Window,
    ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Ending {
    RuledOut,
    /// Its longest time has passed, and the spec lets it go on.
    Waived,
}

/// Where a step stands, in words.
pub(super) enum Standing {
    Waiting(String),
    Over(String),
    OutOfTime(String),
}

impl Pace {
    /// `earliest` is the soonest that a step can have begun, if this is its first window.
    pub fn add(
        &mut self,
        window: Window,
        rule: &RuleOut,
        tolerance: f64,
        earliest: Time,
        round: Round,
    ) {
        self.bursts.note(window);
        let most = MOST_GAIN.ln() * self.bursts.discount();
        for (log, gain) in self.worse.iter_mut().zip(window.gains(tolerance)) {
            log.add(gain.min(most));
        }
        if !self.is_over_at(round.steady_since) {
            self.leave_step();
        }
        let regression = rule.regression();
        self.step.take_if(|step| step.regression != regression);
        let step = self.step.get_or_insert_with(|| Step {
            since: earliest.max(round.steady_since.unwrap_or(round.due)),
            steady_since: None,
            regression,
            against: Default::default(),
            seen: Window::default(),
            ending: None,
        });
        // A clock that has been set back must not stretch the step by as much.
        step.since = step.since.min(round.due);
        step.steady_since = round.steady_since;
        step.seen = step.seen.plus(window);
        for (log, gain) in step.against.iter_mut().zip(rule.gains(window)) {
            log.add(gain);
        }
    }

    /// A step that has not ended goes on, or a route that keeps changing would never run out of time.
    pub fn leave_step(&mut self) {
        self.step.take_if(|step| step.ending.is_some());
    }

    pub fn is_over_at(&self, steady_since: Option<Time>) -> bool {
        self.step.as_ref().is_some_and(|it| it.ending.is_some() && it.steady_since == steady_since)
    }

    pub fn discount(&self) -> f64 {
        self.bursts.discount()
    }

    /// The evidence that the canary is worse.
    pub fn worse(&self) -> f64 {
        mean_ratio(self.worse.map(|log| log.get() / self.discount()))
    }

    /// All that the step has counted.
    pub fn seen(&self) -> Window {
        self.step.as_ref().map(|step| step.seen).unwrap_or_default()
    }

    /// How much of the evidence that rules the regression out is in. It can fall as well as rise.
    pub fn percent(&self) -> u8 {
        self.step.as_ref().map_or(0, |step| match step.ending {
            Some(Ending::RuledOut) => 100,
            _ => {
                let against = step.against.map(|log| log.get() / self.discount());
                percent_of(mean_ratio(against), ODDS)
            }
        })
    }

    /// Ends the step if the evidence or the time does. `bar` is the ratio that shows a regression.
    pub fn settle(&mut self, rule: &RuleOut, bar: f64, now: Time) -> Option<Standing> {
        let (percent, worse) = (self.percent(), percent_of(self.worse(), bar));
        let step = self.step.as_mut()?;
        let (soonest, latest) = (step.since + rule.shortest, step.since + rule.longest);
        if percent == 100 {
            step.ending = Some(Ending::RuledOut);
        } else if latest <= now && rule.on_longest == OnLongest::Advance {
            step.ending = Some(Ending::Waived);
        }
        let (regression, seen) = (&step.regression, step.seen.in_words());
        let progress = format!(
            "the evidence is {percent}% {GATHERING} {regression}, and {worse}% of the way to showing the canary worse (in this step, {seen})"
        );
        let too_long =
            || format!("after the step's longest time of {}, {progress}", span_of(rule.longest));
        Some(match step.ending {
            Some(Ending::RuledOut) if now < soonest => Standing::Waiting(format!(
                "{regression} is ruled out. The step lasts until {} at least",
                soonest.whole_seconds()
            )),
            Some(Ending::RuledOut) => {
                Standing::Over(format!("{regression} is ruled out (in this step, {seen})"))
            }
            Some(Ending::Waived) => {
                Standing::Over(format!("onLongest lets it go on: {}", too_long()))
            }
            None if latest <= now => Standing::OutOfTime(too_long()),
            None => Standing::Waiting(format!(
                "{progress}. The step lasts until {} at most",
                latest.whole_seconds()
            )),
        })
    }
}

/// Evidence multiplies, so it is its logarithm that grows evenly with the requests.
fn percent_of(ratio: f64, bar: f64) -> u8 {
    (100.0 * ratio.ln() / bar.ln()).clamp(0.0, 100.0) as u8
}
