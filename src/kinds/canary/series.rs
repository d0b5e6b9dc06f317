//! Flagger's Prometheus series. In all of them, `name` is the target's.

use serde_json::Value;

use super::Canaries;
use crate::engine::Machine;
use crate::engine::meter::{Exporter, Meter, PassReport, USUAL_BUCKETS};
use crate::object::{Cluster, Object};
use crate::release::history;

fn labels(canary: &Object) -> [(&str, &str); 2] {
    [("name", canary.text("/spec/targetRef/name")), ("namespace", canary.namespace())]
}

impl Exporter for Canaries {
    fn describe_process(&self, _: bool, meter: &mut Meter) {
        meter.set(
            "flagger_info",
            &[("mesh_provider", &self.mesh_provider), ("version", env!("CARGO_PKG_VERSION"))],
            1,
        );
    }

    fn describe(&self, canary: &Object, _: &dyn Cluster, meter: &mut Meter) {
        history::describe(Self::KIND, canary, meter);
        let labels @ [(_, target), namespace] = labels(canary);
        meter.add("flagger_canary_total", &[namespace], 1.0);
        // A Canary with no state was refused, and may name another Canary's target.
        if canary.at("/status/state").is_null() {
            return;
        }
        let code = match canary.text("/status/phase") {
            "Progressing" | "WaitingTrafficIncrease" => 0,
            "Failed" => 2,
            _ => 1,
        };
        meter.set("flagger_canary_status", &labels, code);
        let weight = canary.count("/status/canaryWeight");
        meter.set("flagger_canary_weight", &[namespace, ("workload", target)], weight);
        meter.set(
            "flagger_canary_weight",
            &[namespace, ("workload", &format!("{target}-primary"))],
            100_u32.saturating_sub(weight),
        );
    }

    fn tally(&self, pass: &PassReport<'_>, meter: &mut Meter) {
        let (canary, labels) = (pass.owner, labels(pass.owner));
        meter.observe("flagger_canary_duration_seconds", &labels, USUAL_BUCKETS, pass.seconds);
        for measured in pass.measured {
            meter.set(
                "flagger_canary_metric_analysis",
                &[("metric", &measured.check), labels[0], labels[1]],
                measured.value,
            );
        }
        let Some(status) =
            pass.status.filter(|status| status["phase"] != *canary.at("/status/phase"))
        else {
            return;
        };
        let ending = canary.text("/status/state/stage/ending");
        let name = match status["phase"].as_str() {
            Some("Succeeded") if ["Analysed", "Skipped"].contains(&ending) => {
                "flagger_canary_successes_total"
            }
            Some("Failed") => "flagger_canary_failures_total",
            _ => return,
        };
        let analysis =
            ("analysis_status", if ending == "Skipped" { "skipped" } else { "completed" });
        meter.count(
            name,
            &[
                analysis,
                ("deployment_strategy", strategy(canary.at("/spec/analysis"))),
                labels[0],
                labels[1],
            ],
        );
    }
}

fn strategy(analysis: &Value) -> &'static str {
    match (analysis["iterations"].as_f64() > Some(0.0), analysis["match"][0].is_null()) {
        (true, true) => "blue-green",
        (true, false) => "ab-testing",
        (false, _) => "canary",
    }
}
