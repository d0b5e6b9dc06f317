//! Whether a revision that has all the traffic is out of its limits.

use super::metric_log::{Mark, Point};
use super::{Builtin, Check, Criterion, Journal, Limits, OnNoData, Round, Source, Verdict};
use crate::base::text;
use crate::base::time::format_duration;
use crate::engine::Pass;
use crate::providers::prometheus::Prometheus;

/// From best to worst.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// No metric had anything to say.
    Unknown(String),
    Well,
    Breach(String),
}

/// Asks for all metrics at once, and gives the reading once all have answered.
pub fn look_for_breach(
    checks: &[Check],
    id: impl Fn(usize) -> String,
    round: Round,
    journal: &mut Journal,
    pass: &mut Pass<'_>,
) -> Option<Reading> {
    let mut entries = journal.entries(checks.iter().map(|check| check.name.as_str()));
    let mut readings = Vec::new();
    for (index, (check, entry)) in checks.iter().zip(&mut entries).enumerate() {
        readings.push(check.judge(id(index), round, entry, pass).map(|(verdict, value)| {
            let reading = read(check, verdict, &value, round);
            let mark = match reading {
                Reading::Unknown(_) => Mark::Held,
                Reading::Well => Mark::Passed,
                Reading::Breach(_) => Mark::Failed,
            };
            entry.log.recent.push(Point { at: round.due, value, mark });
            reading
        }));
    }
    let worst = readings.into_iter().collect::<Option<Vec<_>>>()?.into_iter().max();
    journal.replace(entries);
    Some(worst.unwrap_or_else(|| Reading::Unknown("it has no metric with a limit".to_owned())))
}

fn read(check: &Check, verdict: Verdict, value: &str, round: Round) -> Reading {
    let name = &check.name;
    match verdict {
        Verdict::Pass => Reading::Well,
        // What it sees may be the very fault that this revision has fixed.
        Verdict::Breach(..) if check.is_shared(round) => Reading::Unknown(format!(
            "{name}: its window of {} still takes in the revision before",
            format_duration(check.window)
        )),
        Verdict::Breach(breach, series) => {
            let unit = check.builtin().map_or("", Builtin::unit);
            let series = series.map(|it| format!(" in {it}")).unwrap_or_default();
            let (relation, limit) = (breach.relation, text::number(breach.limit));
            Reading::Breach(format!("{name} {value} {relation} {limit}{unit}{series}"))
        }
        Verdict::NoData { why, .. }
        | Verdict::Undecided(why)
        | Verdict::Premature(why)
        | Verdict::Error(why) => Reading::Unknown(format!("{name}: {why}")),
    }
}

impl Criterion {
    /// What is left of it with no other revision to compare with.
    pub fn alone(self) -> Option<Check> {
        match self {
            Self::Limit(check) => Some(check),
            Self::Comparison { name, comparison, server } => {
                let (floor, window) = comparison.rules.floor()?;
                let query = comparison.sides.canary.success_rate(window);
                let source = Source::Query { provider: &Prometheus, server, query };
                let limits = Limits { min: Some(floor), max: None };
                Some(Check { name, source, window, limits, on_no_data: OnNoData::Fail })
            }
        }
    }
}

impl Check {
    /// Has a user's query name `to` wherever it named `from`.
    pub fn rename(&mut self, from: &str, to: &str) {
        if let Source::Query { query, .. } = &mut self.source {
            *query = text::renamed(query, from, to);
        }
    }
}
