//! The numbers in a metric's log, for a chart.
//!
//! A log is stored as text, since a run's measurement can be any value and its condition any
//! expression. What is not plainly a number is left out here, and is still shown as text.

use super::metric_log::{MetricLog, Point};

const UNITS: [&str; 2] = ["%", "ms"];

/// One value, or the least and the most of several series or of a histogram's bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub least: f64,
    pub most: f64,
}

/// A value at which a measurement begins to fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Least(f64),
    Most(f64),
}

impl Bound {
    pub fn value(self) -> f64 {
        let (Self::Least(value) | Self::Most(value)) = self;
        value
    }
}

impl Point {
    pub fn canary(&self) -> Option<Range> {
        range(self.value.split(" vs ").next()?)
    }

    /// Only a comparison measures it.
    pub fn primary(&self) -> Option<Range> {
        range(self.value.split_once(" vs ")?.1.split(',').next()?)
    }
}

impl MetricLog {
    pub fn bounds(&self) -> Vec<Bound> {
        if let Some(Range { least, most }) =
            range(&self.limit).filter(|_| self.limit.contains(" to "))
        {
            return vec![Bound::Least(least), Bound::Most(most)];
        }
        self.limit.split(", and ").flat_map(bounds_of).collect()
    }

    pub fn unit(&self) -> &'static str {
        let texts = || self.recent.iter().map(|it| &it.value).chain([&self.limit]);
        let has = |unit: &&str| {
            texts().any(|it| {
                it.split([' ', ',']).any(|word| word.ends_with(unit) && number(word).is_some())
            })
        };
        UNITS.into_iter().find(has).unwrap_or_default()
    }
}

fn number(text: &str) -> Option<f64> {
    let text = text.trim().trim_matches('"');
    let bare = UNITS.iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
    bare.parse().ok().filter(|it: &f64| it.is_finite())
}

fn range(text: &str) -> Option<Range> {
    let text = text.trim_start_matches("over ").trim_matches(['[', ']']);
    let values = text.split(" to ").flat_map(|it| it.split(',')).map(number);
    let ranges =
        values.collect::<Option<Vec<f64>>>()?.into_iter().map(|it| Range { least: it, most: it });
    ranges.reduce(|a, b| Range { least: a.least.min(b.least), most: a.most.max(b.most) })
}

/// Of the clauses that compare the measurement itself with a number, and are enough to fail it.
fn bounds_of(condition: &str) -> impl Iterator<Item = Bound> {
    let failure = condition.strip_prefix("not ");
    let (joint, other) = if failure.is_some() { ("||", "&&") } else { ("&&", "||") };
    let condition = failure.unwrap_or(condition);
    let is_plain = !condition.contains(other);
    condition.split(joint).filter(move |_| is_plain).filter_map(move |clause| {
        let (subject, limit) = clause.split_once(['<', '>'])?;
        let is_about_it = ["", "result", "result[0]"].contains(&subject.trim());
        let limit = number(limit.trim_start_matches('=')).filter(|_| is_about_it)?;
        Some(if clause.contains('<') == failure.is_some() {
            Bound::Least(limit)
        } else {
            Bound::Most(limit)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::Bound::{Least, Most};
    use super::*;
    use crate::analysis::Limits;
    use crate::analysis::metric_log::Mark;
    use crate::base::Time;

    #[test]
    fn a_limit_is_drawn_only_where_it_is_about_the_measurement_itself() {
        let described = |min, max, unit| Limits { min, max }.describe(unit);
        for (limit, bounds) in [
            (described(Some(99.5), None, "%"), &[Least(99.5)][..]),
            (described(None, Some(300.0), "ms"), &[Most(300.0)]),
            (described(Some(-1.0), Some(2.0), ""), &[Least(-1.0), Most(2.0)]),
            (described(None, None, ""), &[]),
            (">= 90%, and errors <= 2x the primary's".into(), &[Least(90.0)]),
            (
                "len(result) > 0 && result[0]>=0.95, and not result[0] < 0.9".into(),
                &[Least(0.95), Least(0.9)],
            ),
            ("not result > 5 || result < 1".into(), &[Most(5.0), Least(1.0)]),
            ("100 * result[0] > 5 && result[0] > 5 * 2 && result.ok".into(), &[]),
            ("result < 1 || result > 5".into(), &[]),
        ] {
            assert_eq!(MetricLog { limit, ..MetricLog::default() }.bounds(), bounds);
        }
    }

    #[test]
    fn a_measurement_is_drawn_only_if_it_is_numbers() {
        for (value, canary, primary) in [
            ("99.5%", Some((99.5, 99.5)), None),
            ("0ms to 100ms", Some((0.0, 100.0)), None),
            ("over 5000ms", Some((5000.0, 5000.0)), None),
            ("[0.5,0.25]", Some((0.25, 0.5)), None),
            ("98.00% vs 99.90%, evidence 40%", Some((98.0, 98.0)), Some(99.9)),
            ("none vs 100.00%", None, Some(100.0)),
            ("[NaN]", None, None),
            ("[]", None, None),
            ("HTTP 503", None, None),
        ] {
            let point =
                Point { at: Time::from_unix_millis(0), value: value.into(), mark: Mark::Held };
            assert_eq!(point.canary().map(|it| (it.least, it.most)), canary, "{value}");
            assert_eq!(point.primary().map(|it| it.least), primary, "{value}");
        }
    }
}
