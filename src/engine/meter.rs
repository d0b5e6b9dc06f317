//! Prometheus series as plain values, and their text format.
//!
//! Upstream's counters do not all end in `_total`, and its series come and go with objects. The
//! client crates allow neither.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use crate::object::{Cluster, Event, Object};

/// In seconds, as Prometheus' own clients have them.
pub const USUAL_BUCKETS: &[f64] = &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// What a machine tells Prometheus.
pub trait Exporter: Send + Sync {
    fn describe_process(&self, _is_leading: bool, _: &mut Meter) {}

    /// Gauges, which are read from the object at each scrape and so cost nothing in between.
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
pub struct Shelved(Box<[((&'static str, String), Series)]>);

impl Shelved {
    pub fn amend(&mut self, change: impl FnOnce(&mut Meter)) {
        let mut meter = Meter(BTreeMap::from_iter(std::mem::take(&mut self.0)));
        change(&mut meter);
        self.0 = meter.0.into_iter().collect();
    }
}

#[derive(Clone)]
enum Series {
    Counter(f64),
    Gauge(f64),
    Histogram { bounds: &'static [f64], counts: Vec<u64>, count: u64, sum: f64 },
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
        let empty =
            || Series::Histogram { bounds, counts: vec![0; bounds.len()], count: 0, sum: 0.0 };
        if let Series::Histogram { counts, count, sum, .. } =
            self.0.entry(address(name, labels)).or_insert_with(empty)
        {
            counts
                .iter_mut()
                .zip(bounds)
                .for_each(|(below, bound)| *below += u64::from(value <= *bound));
            (*count, *sum) = (*count + 1, *sum + value);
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
        self.0.extend(other.0.iter().cloned());
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut announced = "";
        for ((name, labels), series) in &self.0 {
            if std::mem::replace(&mut announced, name) != *name {
                let shape = match series {
                    Series::Counter(_) => "counter",
                    Series::Gauge(_) => "gauge",
                    Series::Histogram { .. } => "histogram",
                };
                writeln!(f, "# TYPE {name} {shape}")?;
            }
            let (braced, comma) = if labels.is_empty() {
                (String::new(), "")
            } else {
                (format!("{{{labels}}}"), ",")
            };
            match series {
                Series::Counter(value) | Series::Gauge(value) => {
                    writeln!(f, "{name}{braced} {value}")?
                }
                Series::Histogram { bounds, counts, count, sum } => {
                    for (bound, below) in bounds.iter().zip(counts) {
                        writeln!(f, "{name}_bucket{{{labels}{comma}le=\"{bound}\"}} {below}")?;
                    }
                    writeln!(f, "{name}_bucket{{{labels}{comma}le=\"+Inf\"}} {count}")?;
                    writeln!(f, "{name}_sum{braced} {sum}\n{name}_count{braced} {count}")?;
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_is_prometheus_format_and_a_value_cannot_leave_its_quotes() {
        let mut meter = Meter::default();
        meter.count("errors", &[("why", "a\"} 1\nb\\")]);
        meter.count("errors", &[("why", "c")]);
        [0.5, 2.0].into_iter().for_each(|seconds| meter.observe("time", &[], &[1.0], seconds));
        let expected = r#"# TYPE errors counter
errors{why="a\"} 1\nb\\"} 1
errors{why="c"} 1
# TYPE time histogram
time_bucket{le="1"} 1
time_bucket{le="+Inf"} 2
time_sum 2.5
time_count 2
"#;
        assert_eq!(meter.to_string(), expected);
    }
}
