//! Prometheus series as plain values, and their text format.
//!
//! Upstream's counters do not all end in `_total`, and its series come and go with objects. The
//! client crates allow neither.

use std::collections::BTreeMap;

use lz4_flex::{compress_prepend_size, decompress_size_prepended};
use serde_json::Value;

use crate::object::{Cluster, Event, Object};

/// In seconds, as Prometheus' own clients have them.
pub const USUAL_BUCKETS: &[f64] = &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// What a machine tells Prometheus.
pub trait Exporter: Send + Sync {
    fn describe_process(&self, _is_leading: bool, _: &mut Meter) {}

    /// Gauges, which are read from the object at each scrape and so cost nothing in between.
    /// No series may be shared with another namespace.
    fn describe(&self, object: &Object, cluster: &dyn Cluster, meter: &mut Meter);

    /// Adds a pass to the series that are kept for as long as its object exists.
    fn tally(&self, _: &PassReport<'_>, _: &mut Meter) {}
}

pub struct PassReport<'a> {
    /// As the pass found it.
    pub owner: &'a Object,
    /// The status that it stored, if that was new.
    pub status: Option<&'a Value>,
    pub events: &'a [Event],
    pub measured: &'a [Measured],
    pub seconds: f64,
    pub failed: bool,
}

/// The value that a check was judged on. A latency is in seconds.
pub struct Measured {
    pub check: String,
    pub value: f64,
}

#[derive(Clone, Default)]
pub struct Meter(BTreeMap<(&'static str, String), Series>);

/// A meter that is kept for each object. A map takes a kilobyte, however few series it has.
#[derive(Default)]
pub struct Shelved {
    series: Box<[(&'static str, Series)]>,
    /// A line for each. Compressed, since all of them name the object.
    labels: Box<[u8]>,
}

impl Shelved {
    pub fn amend(&mut self, change: impl FnOnce(&mut Meter)) {
        let mut meter = Meter::default();
        meter.include(self);
        change(&mut meter);
        let labels = Vec::from_iter(meter.0.keys().map(|(_, labels)| labels.as_str())).join("\n");
        self.labels = compress_prepend_size(labels.as_bytes()).as_slice().into();
        self.series = meter.0.into_iter().map(|((name, _), series)| (name, series)).collect();
    }
}

#[derive(Clone)]
enum Series {
    Counter(f64),
    Gauge(f64),
    Histogram(Box<Histogram>),
}

#[derive(Clone)]
struct Histogram {
    bounds: &'static [f64],
    counts: Vec<u64>,
    count: u64,
    sum: f64,
}

type Pairs<'a> = [(&'a str, &'a str)];

/// The labels that name an object, and then `more`.
pub fn about<'a>(object: &'a Object, more: &Pairs<'a>) -> Vec<(&'a str, &'a str)> {
    [&[("name", object.name()), ("namespace", object.namespace())], more].concat()
}

fn address(name: &'static str, labels: &Pairs<'_>) -> (&'static str, String) {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs: Vec<String> =
        labels.iter().map(|(key, value)| format!("{key}=\"{}\"", escaped(value))).collect();
    (name, pairs.join(","))
}

impl Meter {
    pub fn set(&mut self, name: &'static str, labels: &Pairs<'_>, value: impl Into<f64>) {
        self.0.insert(address(name, labels), Series::Gauge(value.into()));
    }

    /// A counter that is kept elsewhere, as in a status.
    pub fn set_total(&mut self, name: &'static str, labels: &Pairs<'_>, value: impl Into<f64>) {
        self.0.insert(address(name, labels), Series::Counter(value.into()));
    }

    /// Moves a gauge.
    pub fn add(&mut self, name: &'static str, labels: &Pairs<'_>, amount: f64) {
        if let Series::Gauge(value) =
            self.0.entry(address(name, labels)).or_insert(Series::Gauge(0.0))
        {
            *value += amount;
        }
    }

    pub fn count(&mut self, name: &'static str, labels: &Pairs<'_>) {
        if let Series::Counter(value) =
            self.0.entry(address(name, labels)).or_insert(Series::Counter(0.0))
        {
            *value += 1.0;
        }
    }

    pub fn observe(
        &mut self,
        name: &'static str,
        labels: &Pairs<'_>,
        bounds: &'static [f64],
        value: f64,
    ) {
        let empty = || Histogram { bounds, counts: vec![0; bounds.len()], count: 0, sum: 0.0 };
        let series = self.0.entry(address(name, labels));
        if let Series::Histogram(it) = series.or_insert_with(|| Series::Histogram(empty().into())) {
            it.counts
                .iter_mut()
                .zip(bounds)
                .for_each(|(below, bound)| *below += u64::from(value <= *bound));
            (it.count, it.sum) = (it.count + 1, it.sum + value);
        }
    }

    /// One series for each of `states`, of which that of `current` is 1.
    pub fn set_state(
        &mut self,
        name: &'static str,
        labels: &Pairs<'_>,
        states: &[&str],
        current: &str,
    ) {
        for state in states {
            self.set(name, &[labels, &[("phase", state)]].concat(), *state == current);
        }
    }

    pub fn include(&mut self, other: &Shelved) {
        let labels = decompress_size_prepended(&other.labels).unwrap_or_default();
        let labels = str::from_utf8(&labels).unwrap_or_default().split('\n');
        for ((name, series), labels) in other.series.iter().zip(labels) {
            self.0.insert((name, labels.to_owned()), series.clone());
        }
    }

    /// The lines of each family of series, by its `# TYPE` line.
    pub fn into_text(self) -> BTreeMap<String, String> {
        let mut families: BTreeMap<(&str, &str), String> = BTreeMap::new();
        for ((name, labels), series) in &self.0 {
            *families.entry((name, series.shape())).or_default() += &series.lines(name, labels);
        }
        let headed = |((name, shape), lines)| (format!("# TYPE {name} {shape}\n"), lines);
        families.into_iter().map(headed).collect()
    }
}

impl Series {
    fn shape(&self) -> &'static str {
        match self {
            Self::Counter(_) => "counter",
            Self::Gauge(_) => "gauge",
            Self::Histogram(_) => "histogram",
        }
    }

    fn lines(&self, name: &str, labels: &str) -> String {
        let (braced, comma) =
            if labels.is_empty() { (String::new(), "") } else { (format!("{{{labels}}}"), ",") };
        let Histogram { bounds, counts, count, sum } = match self {
            Self::Counter(value) | Self::Gauge(value) => {
                return format!("{name}{braced} {value}\n");
            }
            Self::Histogram(it) => &**it,
        };
        let bounds = bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
        let bucket =
            |(bound, below)| format!("{name}_bucket{{{labels}{comma}le=\"{bound}\"}} {below}\n");
        let buckets: String = bounds.zip(counts.iter().chain([count])).map(bucket).collect();
        format!("{buckets}{name}_sum{braced} {sum}\n{name}_count{braced} {count}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_prometheus_format_and_a_value_cannot_leave_its_quotes() {
        let (mut shelved, mut meter) = (Shelved::default(), Meter::default());
        for (why, seconds) in [("a\"} 1\nb\\", 0.5), ("c", 2.0)] {
            shelved.amend(|meter| meter.count("errors", &[("why", why)]));
            shelved.amend(|meter| meter.observe("time", &[], &[1.0], seconds));
        }
        meter.include(&shelved);
        let expected = r#"# TYPE errors counter
errors{why="a\"} 1\nb\\"} 1
errors{why="c"} 1
# TYPE time histogram
time_bucket{le="1"} 1
time_bucket{le="+Inf"} 2
time_sum 2.5
time_count 2
"#;
        let text = meter.into_text().into_iter().flat_map(|(heading, lines)| [heading, lines]);
        assert_eq!(String::from_iter(text), expected);
    }
}
