use std::time::Duration;

use super::histogram::{self, Bounds};
use super::journal::Entry;
use super::{Breach, Builtin, Limits, Round};
use crate::base::time::format_duration;
use crate::base::{Time, text};
use crate::engine::meter::Measured;
use crate::engine::{Answer, Ask, Pass, Probe};
use crate::http::{Endpoint, Measurement, MetricProvider, MetricQuery, Sample};
use crate::providers::prometheus::Prometheus;
use crate::routers::Series;

/// How many windows back to look for a point, where a provider leaves that to its caller.
const LOOKBACK_WINDOWS: u32 = 10;

/// One metric, with the range that it must stay in.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: String,
    pub source: Source,
    pub window: Duration,
    pub limits: Limits,
    pub on_no_data: OnNoData,
}

#[derive(Clone, Debug)]
pub enum Source {
    Builtin { builtin: Builtin, series: Series, server: Endpoint },
    Query { provider: &'static dyn MetricProvider, server: Endpoint, query: String },
}

/// What a full window with nothing in it counts as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnNoData {
    Fail,
    Pass,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    /// With the series at fault, if there are several.
    Breach(Breach, Option<String>),
    /// Nothing to judge. Never a pass, and no failure yet while the window is still filling.
    NoData {
        why: String,
        warming_up: bool,
    },
    /// There is data, which neither meets the limits nor breaches them.
    Undecided(String),
    /// Nothing speaks against the canary, and the data is not yet new, or not yet its own.
    Premature(String),
    /// The provider could not be asked.
    Error(String),
}

impl Check {
    /// The verdict, once the answer is in. It comes with the value for people, and sets the query
    /// and the limit of `entry`.
    pub(super) fn judge(
        &self,
        id: String,
        round: Round,
        entry: &mut Entry,
        pass: &mut Pass<'_>,
    ) -> Option<(Verdict, String)> {
        let exposed = round.due.since(round.since);
        let query = self.query(exposed, pass.time_of_day(pass.now));
        let unit = self.builtin().map_or("", Builtin::unit);
        // Before the answer, since another metric's failure stores the entry without it.
        (entry.log.query, entry.log.limit) =
            (text::one_line(&query.query, 1000), self.limits.describe(unit));
        let ask = Ask { id, probe: Probe::Metric(query.clone()), repeat: None };
        let Answer::Metric(answer) = pass.ask(ask)? else { return None };
        let Measurement::Values(samples) = answer else {
            return Some((self.verdict(&query, answer, exposed), "none".to_owned()));
        };
        let (bounds, mut samples) = self.without_buckets(samples);
        let scale = if self.builtin() == Some(Builtin::Duration) { 0.001 } else { 1.0 };
        let first = samples.first().map(|sample| sample.value).filter(|value| !value.is_nan());
        pass.measured
            .extend(first.map(|it| Measured { check: self.name.clone(), value: it * scale }));
        if let Some(bounds) = bounds {
            let judged =
                |breach: Option<_>| breach.map_or(Verdict::Pass, |it| Verdict::Breach(it, None));
            return Some((
                bounds.breach(self.limits).map_or_else(Verdict::Undecided, judged),
                bounds.to_string(),
            ));
        }
        if let Some(length) = samples.iter().filter_map(|it| Some(it.bucket?.length)).max() {
            let is_breach = |sample: &Sample| self.limits.breach(sample.value).is_some();
            match entry.freshness.get_or_insert_default().sift(&samples, round.due, is_breach) {
                Ok(fresh) => samples = fresh,
                Err(since) => {
                    return Some((
                        self.stale(&query, round.due.since(since), length),
                        "none".to_owned(),
                    ));
                }
            }
        }
        let verdict = self.verdict(&query, &Measurement::of(samples), exposed);
        let value =
            if let Verdict::Breach(breach, _) = &verdict { Some(breach.value) } else { first };
        let value =
            value.map_or("none".to_owned(), |value| format!("{}{unit}", text::number(value)));
        Some((self.unless_shared(verdict, round), value))
    }

    /// What the buckets of the builtin duration prove, and the samples that are left.
    fn without_buckets(&self, samples: &[Sample]) -> (Option<Bounds>, Vec<Sample>) {
        let Source::Builtin { builtin: Builtin::Duration, series, .. } = &self.source else {
            return (None, samples.to_vec());
        };
        let others = samples.iter().filter(|sample| histogram::edge(sample).is_none());
        (Bounds::of(samples, series.latency_scale.into()), others.cloned().collect())
    }

    /// The verdict on series that have had no new point for as long as `silence`.
    fn stale(&self, query: &MetricQuery, silence: Duration, bucket: Duration) -> Verdict {
        let why = format!("no new point at {} for {}", query.server, format_duration(silence));
        match self.on_no_data {
            _ if silence < self.window.max(query.provider.lag() + bucket) => {
                Verdict::Premature(why)
            }
            OnNoData::Pass => Verdict::Pass,
            OnNoData::Fail => Verdict::NoData { why, warming_up: false },
        }
    }

    /// A user's query cannot be cut short, so it may still see the revision before.
    pub(super) fn is_shared(&self, round: Round) -> bool {
        matches!(&self.source, Source::Query { provider, .. } if !provider.keeps_to_lookback())
            && round.alone_since.is_some_and(|since| round.due.since(since) < self.window)
    }

    fn unless_shared(&self, verdict: Verdict, round: Round) -> Verdict {
        if verdict == Verdict::Pass && self.is_shared(round) {
            let window = format_duration(self.window);
            return Verdict::Premature(format!(
                "its window of {window} still takes in the revision before"
            ));
        }
        verdict
    }

    fn verdict(&self, query: &MetricQuery, found: &Measurement, exposed: Duration) -> Verdict {
        let server = &query.server;
        let shown = text::one_line(&query.query, 500);
        let warming_up = exposed < self.window + query.provider.lag();
        let no_data = |why: String| match self.on_no_data {
            OnNoData::Pass if !warming_up => Verdict::Pass,
            _ => Verdict::NoData { why, warming_up },
        };
        match (found, self.builtin()) {
            (Measurement::Values(samples), _) => self.breach(samples).unwrap_or_else(|| {
                samples.iter().find(|sample| sample.value.is_nan()).map_or(Verdict::Pass, |empty| {
                    no_data(format!("no number in its series {}. Query: {shown}", empty.series))
                })
            }),
            (Measurement::NotANumber, Some(_)) => no_data(format!(
                "no traffic: its series exist, but counted no request in the last {}",
                format_duration(self.window.min(exposed)),
            )),
            (Measurement::NotANumber, None) => no_data(format!(
                "no number: its series exist, but have no value, as with no traffic. Query: {shown}"
            )),
            (Measurement::NoSeries, Some(_)) => no_data(format!(
                "no such series at {server}: the canary has never had a request, or it is not \
                 scraped twice in {}. Query: {shown}",
                format_duration(self.window),
            )),
            (Measurement::NoSeries, None) => {
                no_data(format!("no such series at {server}. Query: {shown}"))
            }
            (Measurement::BadQuery(cause), _) => {
                Verdict::Error(format!("{server} did not take the query: {cause}. Query: {shown}"))
            }
            (Measurement::Unavailable(cause), _) => {
                Verdict::Error(format!("{server} is unavailable: {cause}"))
            }
        }
    }

    fn breach(&self, samples: &[Sample]) -> Option<Verdict> {
        samples.iter().find_map(|Sample { series, value, .. }| {
            let value = self.builtin().map_or(*value, |builtin| builtin.rounded(*value));
            let series = (samples.len() > 1).then(|| series.clone());
            Some(Verdict::Breach(self.limits.breach(value)?, series))
        })
    }

    fn query(&self, exposed: Duration, now: Time) -> MetricQuery {
        // Any further back is the revision before, which had the same labels.
        let clipped = |span: Duration| span.min(exposed).max(Duration::from_secs(1));
        let (provider, server, query): (&dyn MetricProvider, _, _) = match &self.source {
            Source::Builtin { builtin, series, server } => {
                (&Prometheus, server, builtin.query(series, clipped(self.window)))
            }
            Source::Query { provider, server, query } => (*provider, server, query.clone()),
        };
        let lookback = clipped(self.window.saturating_mul(LOOKBACK_WINDOWS));
        MetricQuery {
            provider,
            server: server.clone(),
            query,
            now,
            window: clipped(self.window),
            lookback,
        }
    }

    pub fn builtin(&self) -> Option<Builtin> {
        match &self.source {
            Source::Builtin { builtin, .. } => Some(*builtin),
            Source::Query { .. } => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Duration = Duration::from_secs(60);

    fn check(on_no_data: OnNoData) -> Check {
        let server = Endpoint::parse("http://prometheus.test").unwrap();
        Check {
            name: "errors".to_owned(),
            source: Source::Query { provider: &Prometheus, server, query: "errors".to_owned() },
            window: WINDOW,
            limits: Limits { min: None, max: Some(1.0) },
            on_no_data,
        }
    }

    fn verdict(on_no_data: OnNoData, found: &Measurement, exposed: Duration) -> Verdict {
        let check = check(on_no_data);
        check.verdict(&check.query(exposed, Time::from_unix_millis(0)), found, exposed)
    }

    fn pods(values: [f64; 3]) -> Measurement {
        let sample =
            |(pod, value): (&str, f64)| Sample { series: pod.to_owned(), value, bucket: None };
        Measurement::of(["a", "b", "c"].into_iter().zip(values).map(sample).collect())
    }

    #[test]
    fn a_metric_that_has_yet_to_answer_shows_its_query_and_its_limit() {
        struct Silence;
        impl crate::engine::Answers for Silence {
            fn answer(&self, _: &str) -> Option<&Answer> {
                None
            }
        }
        let (now, mut entry) = (Time::from_unix_millis(0), Entry::default());
        let round =
            Round { due: now, since: now, alone_since: None, steady_since: None, has_peer: true };
        let pass = &mut Pass::new(now, &Silence, None);
        assert_eq!(check(OnNoData::Fail).judge(String::new(), round, &mut entry, pass), None);
        assert_eq!((&*entry.log.query, &*entry.log.limit), ("errors", "<= 1"));
    }

    #[test]
    fn every_series_must_pass() {
        assert_eq!(verdict(OnNoData::Fail, &pods([0.0, 1.0, 0.5]), WINDOW), Verdict::Pass);
        let breach = Breach { value: 2.0, relation: '>', limit: 1.0 };
        for policy in [OnNoData::Fail, OnNoData::Pass] {
            assert_eq!(
                verdict(policy, &pods([f64::NAN, 2.0, 0.0]), WINDOW),
                Verdict::Breach(breach, Some("b".to_owned()))
            );
        }
        let why = "no number in its series b. Query: errors".to_owned();
        assert_eq!(
            verdict(OnNoData::Fail, &pods([0.0, f64::NAN, 0.0]), WINDOW),
            Verdict::NoData { why, warming_up: false }
        );
    }

    #[test]
    fn no_data_passes_only_by_choice_and_after_a_full_window() {
        for nothing in [Measurement::NoSeries, Measurement::NotANumber] {
            assert_eq!(verdict(OnNoData::Pass, &nothing, WINDOW), Verdict::Pass);
            let early = verdict(OnNoData::Pass, &nothing, WINDOW / 2);
            assert!(matches!(early, Verdict::NoData { warming_up: true, .. }));
            let strict = verdict(OnNoData::Fail, &nothing, WINDOW);
            assert!(matches!(strict, Verdict::NoData { warming_up: false, .. }));
        }
        let outage = Measurement::Unavailable("down".to_owned());
        assert!(matches!(verdict(OnNoData::Pass, &outage, WINDOW), Verdict::Error(_)));
    }
}
