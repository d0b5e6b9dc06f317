//! One verdict from all of a canary's metrics, in the words that Flagger's clients match on.

use super::compare::{self, Comparison, DataSource};
use super::journal::Entry;
use super::metric_log::{Mark, Point};
use super::{Breach, Builtin, Check, Journal, Verdict};
use crate::base::{Time, text};
use crate::engine::Pass;
use crate::http::Endpoint;
use crate::providers::prometheus;

/// What one metric asks of a canary.
#[derive(Clone, Debug)]
pub enum Criterion {
    Limit(Check),
    Comparison { name: String, comparison: Comparison, server: Endpoint },
}

/// One check of a canary.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub due: Time,
    /// From when this revision is measured.
    pub since: Time,
    /// Since when the canary's labels have stood for no other revision, if they ever did.
    pub alone_since: Option<Time>,
    /// Since when traffic has been split as it is now. None while that is changing.
    pub steady_since: Option<Time>,
    /// Whether the primary gets any of it.
    pub has_peer: bool,
}

/// From best to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    /// The check did not pass, but cannot be held against the canary.
    Held(String),
    Failed(String),
    /// A failure that ends the release, however many failed checks are allowed.
    Final(String),
}

/// Asks for all metrics at once. One failure is enough, but a pass needs every answer.
/// `ids` are those of their probes. The journal changes only along with an outcome.
pub fn judge_all(
    criteria: &[Criterion],
    ids: impl IntoIterator<Item = String>,
    round: Round,
    journal: &mut Journal,
    canary: &str,
    pass: &mut Pass<'_>,
) -> Option<Outcome> {
    let mut entries = journal.entries(criteria.iter().map(Criterion::name));
    let comparisons = criteria.iter().filter(|it| !matches!(it, Criterion::Limit(_))).count();
    let (mut worst, mut pending) = (Outcome::Passed, false);
    for ((criterion, id), entry) in criteria.iter().zip(ids).zip(&mut entries) {
        let judged = match criterion {
            Criterion::Limit(check) => within_limits(check, id, round, entry, canary, pass),
            Criterion::Comparison { name, comparison, server } => {
                let source =
                    DataSource { server, timeout: prometheus::TIMEOUT, secrets: &[], comparisons };
                let evidence = entry.evidence.get_or_insert_default();
                entry.log.query = text::one_line(&comparison.sides.summary(), 1000);
                entry.log.limit = comparison.rules.limit();
                let found = comparison.judge(evidence, &id, round, &source, pass);
                found.map(|found| compared(name, found, canary))
            }
        };
        let Some((outcome, value)) = judged else {
            pending = true;
            continue;
        };
        entry.log.recent.push(Point { at: round.due, value, mark: outcome.mark() });
        // Of two failures, the first is reported.
        if outcome > worst && std::mem::discriminant(&outcome) != std::mem::discriminant(&worst) {
            worst = outcome;
        }
    }
    if pending && worst.mark() != Mark::Failed {
        return None;
    }
    journal.replace(entries);
    Some(worst)
}

impl Criterion {
    fn name(&self) -> &str {
        let (Self::Limit(Check { name, .. }) | Self::Comparison { name, .. }) = self;
        name
    }
}

impl Outcome {
    fn mark(&self) -> Mark {
        match self {
            Self::Passed => Mark::Passed,
            Self::Held(_) => Mark::Held,
            Self::Failed(_) | Self::Final(_) => Mark::Failed,
        }
    }
}

fn within_limits(
    check: &Check,
    id: String,
    round: Round,
    entry: &mut Entry,
    canary: &str,
    pass: &mut Pass<'_>,
) -> Option<(Outcome, String)> {
    let (verdict, value) = check.judge(id, round, entry, pass)?;
    let outcome = match (setback(check, &verdict, canary), verdict) {
        (None, _) => Outcome::Passed,
        (Some(message), Verdict::NoData { warming_up: true, .. } | Verdict::Premature(_)) => {
            Outcome::Held(message)
        }
        (Some(message), _) => Outcome::Failed(message),
    };
    Some((outcome, value))
}

fn compared(
    name: &str,
    found: Result<compare::Finding, String>,
    canary: &str,
) -> (Outcome, String) {
    let compare::Finding { verdict, value, why } = match found {
        Ok(finding) => finding,
        Err(cause) => {
            let message = format!("Metric query failed for {name}: {cause}");
            return (Outcome::Failed(message), "none".to_owned());
        }
    };
    let halt = format!("Halt {canary} advancement {name}: {why}");
    let outcome = match verdict {
        compare::Verdict::NotShownWorse => Outcome::Passed,
        compare::Verdict::Held => Outcome::Held(halt),
        compare::Verdict::Breach => Outcome::Failed(halt),
        compare::Verdict::Worse | compare::Verdict::Overdue => {
            Outcome::Final(format!("{name}: {why}"))
        }
    };
    (outcome, value)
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
        Verdict::Undecided(why) | Verdict::Premature(why) => {
            format!("Halt {canary} advancement {name}: {why}")
        }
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
