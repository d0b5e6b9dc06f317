//! The regression that a step has to rule out, and how long it may take over that.

use std::time::Duration;

use super::evidence::Window;
use crate::api::flagger;
use crate::base::Refusal;
use crate::base::time::span_of;
use crate::base::values::{any_duration, duration};

const USUAL_FACTOR: f64 = 5.0;
const USUAL_LONGEST: Duration = Duration::from_secs(2 * 3600);

/// A canary has the regression if it reaches both `percent` and `factor`. The first can be ruled
/// out where neither side has errors, and the second where both have many.
#[derive(Clone, Debug)]
pub(super) struct RuleOut {
    percent: f64,
    factor: f64,
    pub shortest: Duration,
    pub longest: Duration,
    pub on_longest: OnLongest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OnLongest {
    Stop,
    Advance,
}

impl RuleOut {
    pub fn parse(wire: &flagger::RuleOut, tolerance: f64, field: &str) -> Result<Self, Refusal> {
        let at = |name: &str| format!("{field}.{name}");
        let cure = "name the percentage of bad requests to rule out, above 0 and below 100";
        let percent = match wire.percent {
            Some(percent) if percent > 0.0 && percent < 100.0 => percent,
            Some(other) => {
                return Err(Refusal::invalid(&at("percent"), format!("is {other}"), cure));
            }
            None => return Err(Refusal::invalid(&at("percent"), "is needed", cure)),
        };
        let factor = wire.factor.unwrap_or(USUAL_FACTOR);
        if !(factor > tolerance && factor <= 1000.0) {
            let cure = format!("use a factor above the tolerance of {tolerance}, and up to 1000");
            return Err(Refusal::invalid(&at("factor"), format!("is {factor}"), &cure));
        }
        let shortest = any_duration(&at("shortest"), wire.shortest.as_deref())?.unwrap_or_default();
        let longest = duration(&at("longest"), wire.longest.as_deref())?.unwrap_or(USUAL_LONGEST);
        if shortest > longest {
            let problem = format!("is {}, and longest is {}", span_of(shortest), span_of(longest));
            return Err(Refusal::invalid(&at("shortest"), problem, "lower it, or raise longest"));
        }
        let on_longest = match wire.on_longest.as_deref() {
            None | Some("" | "stop") => OnLongest::Stop,
            Some("advance") => OnLongest::Advance,
            Some(other) => {
                let problem = format!("is {other:?}");
                return Err(Refusal::invalid(&at("onLongest"), problem, "use stop or advance"));
            }
        };
        Ok(Self { percent, factor, shortest, longest, on_longest })
    }

    /// In words, as in "0.5% bad at 5x the primary's".
    pub fn regression(&self) -> String {
        format!("{}% bad at {}x the primary's", self.percent, self.factor)
    }

    /// The logarithm of what a window multiplies the evidence against `factor` by, and that against
    /// `percent`. Each weighs the regression against a canary that is `factor` times better.
    pub fn gains(&self, window: Window) -> [f64; 2] {
        let [canary, primary] = [window.canary, window.primary].map(|side| side.requests as f64);
        let [ours, theirs] = [window.canary, window.primary].map(|side| side.errors as f64);
        let lost = ours * self.factor.ln();
        let odds = (self.factor * canary + primary).max(1.0) / (canary + primary).max(1.0);
        let spared = canary * self.percent / 100.0 * (1.0 - 1.0 / self.factor);
        [(ours + theirs) * odds.ln() - lost, spared - lost]
    }
}
