//! The operator's own Prometheus series.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::engine::WriteError;
use crate::model::{Kind, Probe};

/// Label values are static, so the number of series is bounded.
type By<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    objects: By<1, Gauge>,
    passes: By<1, Counter>,
    writes: By<2, Counter>,
    probes: By<1, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self::default();
        let Self { registry, objects, passes, writes, probes } = &mut metrics;
        registry.register("penstock_objects", "Objects being served", objects.clone());
        registry.register("penstock_passes", "Runs of a state machine", passes.clone());
        registry.register("penstock_writes", "Writes to the API server", writes.clone());
        registry.register("penstock_probes", "Requests to other servers", probes.clone());
        metrics
    }

    pub fn objects(&self, kind: &Kind, count: usize) {
        self.objects
            .get_or_create(&[("kind", kind.name)])
            .set(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn pass(&self, kind: &Kind) {
        self.passes.get_or_create(&[("kind", kind.name)]).inc();
    }

    pub fn write(&self, kind: &Kind, error: Option<&WriteError>) {
        let result = match error {
            None => "ok",
            Some(WriteError::Stale) => "conflict",
            Some(WriteError::Failed(_)) => "error",
        };
        self.writes.get_or_create(&[("kind", kind.name), ("result", result)]).inc();
    }

    pub fn probe(&self, probe: &Probe) {
        let kind = match probe {
            Probe::Webhook(_) => "webhook",
            Probe::Metric(_) | Probe::Reading(_) => "metric",
            Probe::Alert(_) => "alert",
        };
        self.probes.get_or_create(&[("type", kind)]).inc();
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
