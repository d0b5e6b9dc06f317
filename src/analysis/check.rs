use std::time::Duration;

use super::providers::Prometheus;
use super::{Breach, Builtin, Limits};
use crate::model::meter::Measured;
use crate::model::overview::MetricLog;
use crate::model::time::format_duration;
use crate::model::{
    Answer, Ask, Endpoint, Measurement, MetricProvider, MetricQuery, Pass, Probe, Sample, Series,
    Time, text,
};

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
    /// The provider could not be asked.
    Error(String),
}

impl Check {
    /// The verdict on a canary that has been on trial for `exposed`, once the answer is in.
    /// It comes with the value for people, and sets the query and the limit of `log`.
    pub fn judge(
        &self,
        id: String,
        exposed: Duration,
        log: &mut MetricLog,
        pass: &mut Pass<'_>,
    ) -> Option<(Verdict, String)> {
        let query = self.query(exposed, pass.time_of_day(pass.now));
        let ask = Ask { id, probe: Probe::Metric(query.clone()), repeat: None };
        let Answer::Metric(measurement) = pass.ask(ask)? else { return None };
        if let Measurement::Values(samples) = measurement {
            let scale = if self.builtin() == Some(Builtin::Duration) { 0.001 } else { 1.0 };
            let first = samples
                .first()
                .map(|sample| Measured { check: self.name.clone(), value: sample.value * scale });
            pass.measured.extend(first);
        }
        let (verdict, unit) =
            (self.verdict(&query, measurement, exposed), self.builtin().map_or("", Builtin::unit));
        (log.query, log.limit) = (text::one_line(&query.query, 1000), self.limits.describe(unit));
        let value = match (&verdict, measurement) {
            (Verdict::Breach(breach, _), _) => Some(breach.value),
            (_, Measurement::Values(samples)) => samples.first().map(|sample| sample.value),
            _ => None,
        };
        let value = value.map(|value| format!("{}{unit}", text::number(value)));
        Some((verdict, value.unwrap_or_else(|| "none".to_owned())))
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
        samples.iter().find_map(|Sample { series, value }| {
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
        MetricQuery { provider, server: server.clone(), query, now, lookback }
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

    fn verdict(on_no_data: OnNoData, found: &Measurement, exposed: Duration) -> Verdict {
        let server = Endpoint::parse("http://prometheus.test").unwrap();
        let check = Check {
            name: "errors".to_owned(),
            source: Source::Query { provider: &Prometheus, server, query: "errors".to_owned() },
            window: WINDOW,
            limits: Limits { min: None, max: Some(1.0) },
            on_no_data,
        };
        check.verdict(&check.query(exposed, Time::from_unix_millis(0)), found, exposed)
    }

    fn pods(values: [f64; 3]) -> Measurement {
        let sample = |(pod, value): (&str, f64)| Sample { series: pod.to_owned(), value };
        Measurement::of(["a", "b", "c"].into_iter().zip(values).map(sample).collect())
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
