//! One verdict from all of a canary's metrics, in the words that Flagger's clients match on.

use std::time::Duration;

use super::{Breach, Builtin, Check, Verdict};
use crate::model::Pass;

pub enum Outcome {
    Passed,
    Failed(String),
    /// There was no data, but it is too early to hold that against the canary.
    TooEarly(String),
}

/// Asks for all metrics at once. One failure is enough, but a pass needs every answer.
/// Each check comes with the id of its probe.
pub fn judge_all<'a>(
    checks: impl Iterator<Item = (&'a Check, String)>,
    exposed: Duration,
    canary: &str,
    pass: &mut Pass<'_>,
) -> Option<Outcome> {
    let (mut outcome, mut pending) = (Outcome::Passed, false);
    for (check, id) in checks {
        let Some(verdict) = check.judge(id, exposed, pass) else {
            pending = true;
            continue;
        };
        match (setback(check, &verdict, canary), verdict) {
            (Some(message), Verdict::NoData { warming_up: true, .. }) => {
                outcome = Outcome::TooEarly(message)
            }
            (Some(message), _) => return Some(Outcome::Failed(message)),
            (None, _) => {}
        }
    }
    (!pending).then_some(outcome)
}

/// Why a check did not pass, if it did not.
fn setback(check: &Check, verdict: &Verdict, canary: &str) -> Option<String> {
    let name = &check.name;
    Some(match verdict {
        Verdict::Pass => return None,
        Verdict::Breach(Breach { value, relation, limit }, series) => match check.builtin() {
            Some(Builtin::SuccessRate) => {
                format!("Halt {canary} advancement success rate {value:.2}% {relation} {limit}%")
            }
            Some(Builtin::Duration) => {
                format!("Halt {canary} advancement request duration {value}ms {relation} {limit}ms")
            }
            None => {
                let series = series.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
                format!("Halt {canary} advancement {name} {value:.2} {relation} {limit}{series}")
            }
        },
        Verdict::NoData { why, .. } if check.builtin().is_none() => {
            format!("Halt advancement no values found for custom metric: {name}: {why}")
        }
        Verdict::NoData { why, .. } => {
            format!("Halt advancement no values found for metric {name}, {why}")
        }
        Verdict::Error(cause) if check.builtin().is_none() => {
            format!("Metric query failed for {name}: {cause}")
        }
        Verdict::Error(cause) => format!("Prometheus query failed for {name}: {cause}"),
    })
}
