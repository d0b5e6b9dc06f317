//! The operator's own Prometheus series, and the gathering of the machines'.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Shared;
use super::exposition::Exposition;
use crate::base::Time;
use crate::engine::meter::{Meter, PassReport, Shelved, USUAL_BUCKETS, about};
use crate::engine::{Answer, Probe, Served, WriteError};
use crate::http::{Delivery, Measurement};
use crate::object::{Key, Kind, Object};

/// About how many objects' series are compressed together.
const BATCH: usize = 50;

pub struct Metrics {
    machines: Vec<Arc<dyn Served>>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    own: Meter,
    /// The objects being served, with what has been counted for each.
    objects: HashMap<Arc<Key>, Shelved>,
}

/// Counts as one in a gauge until it is dropped, which an aborted task also does.
pub struct Occupant<'a> {
    metrics: &'a Metrics,
    gauge: &'static str,
}

impl Drop for Occupant<'_> {
    fn drop(&mut self) {
        self.metrics.lock().own.add(self.gauge, &[], -1.0);
    }
}

impl Metrics {
    pub fn new(machines: Vec<Arc<dyn Served>>) -> Self {
        Self { machines, inner: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn occupy(&self, gauge: &'static str) -> Occupant<'_> {
        self.lock().own.add(gauge, &[], 1.0);
        Occupant { metrics: self, gauge }
    }

    pub fn pass(&self, machine: &dyn Served, key: &Arc<Key>, report: &PassReport<'_>) {
        let Inner { own, objects } = &mut *self.lock();
        let labels = [("kind", key.kind.name)];
        own.count("penstock_passes_total", &labels);
        own.observe("penstock_pass_seconds", &labels, USUAL_BUCKETS, report.seconds);
        let counted = objects.entry(key.clone()).or_default();
        machine.exporter().inspect(|exporter| counted.amend(|it| exporter.tally(report, it)));
    }

    pub fn forget(&self, key: &Key) {
        self.lock().objects.remove(key);
    }

    pub fn write(&self, kind: &Kind, error: Option<&WriteError>, took: Duration) {
        let result = match error {
            None => "ok",
            Some(WriteError::Stale) => "conflict",
            Some(WriteError::Failed(_)) => "error",
        };
        let own = &mut self.lock().own;
        own.count("penstock_writes_total", &[("kind", kind.name), ("result", result)]);
        own.observe("penstock_write_seconds", &[], USUAL_BUCKETS, took.as_secs_f64());
    }

    /// `verb` is `list`, `get`, or `watch` for one that has failed.
    pub fn read(&self, kind: &Kind, verb: &str, ok: bool) {
        let labels =
            [("kind", kind.name), ("result", if ok { "ok" } else { "error" }), ("verb", verb)];
        self.lock().own.count("penstock_reads_total", &labels);
    }

    pub fn probe(&self, probe: &Probe, answer: &Answer, took: Duration) {
        let kind = match probe {
            Probe::Webhook(_) => "webhook",
            Probe::Metric(_) | Probe::Reading(_) | Probe::Judged(..) => "metric",
            Probe::Post(_) => "alert",
            Probe::Route(_) => "route",
            Probe::Pods(_) | Probe::Restarts(_) => "pods",
        };
        let failed = matches!(
            answer,
            Answer::Delivery(Err(_))
                | Answer::Reading(Err(_))
                | Answer::Judged(Err(_))
                | Answer::Pods(Err(_))
                | Answer::Restarts(Err(_))
                | Answer::Route(Err(_))
                | Answer::Posted(Delivery::Refused(_) | Delivery::Delayed(..))
                | Answer::Metric(Measurement::BadQuery(_) | Measurement::Unavailable(_))
        );
        let own = &mut self.lock().own;
        own.count(
            "penstock_probes_total",
            &[("result", if failed { "error" } else { "ok" }), ("type", kind)],
        );
        own.observe("penstock_probe_seconds", &[("type", kind)], USUAL_BUCKETS, took.as_secs_f64());
    }
}

/// The locks are taken for one object at a time, so a scrape holds up no pass for long.
pub fn scrape(shared: &Shared) -> Exposition {
    let (metrics, is_leading) = (&shared.metrics, shared.readiness.is_leading());
    let mut meter = metrics.lock().own.clone();
    meter.set("penstock_leader", &[], is_leading);
    for (api, is_served) in shared.readiness.apis() {
        meter.set("penstock_api_served", &[("kind", api.name)], is_served);
    }
    for (kind, (held, stubs)) in shared.cache.sizes() {
        for (form, count) in [("whole", held), ("stub", stubs)] {
            meter.add(
                "penstock_cached_objects",
                &[("form", form), ("kind", kind.name)],
                count as f64,
            );
        }
    }
    let mut keys: Vec<Arc<Key>> = metrics.lock().objects.keys().cloned().collect();
    for machine in &metrics.machines {
        let count = keys.iter().filter(|key| key.kind == machine.kind()).count();
        meter.set("penstock_objects", &[("kind", machine.kind().name)], count as f64);
        machine.exporter().inspect(|exporter| exporter.describe_process(is_leading, &mut meter));
    }
    let (mut exposition, mut batched) = (Exposition::default(), 0);
    keys.sort_by(|a, b| a.namespace.cmp(&b.namespace));
    // Objects of one namespace may share a series, so they share a meter.
    for namespace in keys.chunk_by(|a, b| a.namespace == b.namespace) {
        namespace.iter().for_each(|key| describe(key, shared, &mut meter));
        batched += namespace.len();
        if batched >= BATCH {
            exposition.add(std::mem::take(&mut meter));
            batched = 0;
        }
    }
    exposition.add(meter);
    exposition
}

fn describe(key: &Key, Shared { metrics, cache, .. }: &Shared, meter: &mut Meter) {
    let of_kind = metrics.machines.iter().filter(|machine| machine.kind() == key.kind);
    for exporter in of_kind.filter_map(|machine| machine.exporter()) {
        metrics.lock().objects.get(key).inspect(|counted| meter.include(counted));
        cache.inspect(|cluster| {
            if let Ok(Some(object)) = cluster.get(key) {
                exporter.describe(&object, cluster, meter);
                describe_wait(key.kind, &object, meter);
                describe_stall(key.kind, &object, meter);
            }
        });
    }
}

fn describe_wait(kind: &Kind, object: &Object, meter: &mut Meter) {
    if let Some(since) = Time::parse(object.text("/status/waitingFor/since")) {
        let labels = about(
            object,
            &[("kind", kind.name), ("reason", object.text("/status/waitingFor/reason"))],
        );
        meter.set("penstock_waiting_since_seconds", &labels, since.unix_millis() as f64 / 1000.0);
    }
}

fn describe_stall(kind: &Kind, object: &Object, meter: &mut Meter) {
    let mut conditions = object.list("/status/conditions").iter();
    if let Some(reason) = conditions.find(|it| it["type"] == "Stalled").map(|it| &it["reason"]) {
        let more = [("kind", kind.name), ("reason", reason.as_str().unwrap_or_default())];
        meter.set("penstock_stalled", &about(object, &more), true);
    }
}
