//! Upstream's Prometheus series for Rollouts.

use super::Rollouts;
use crate::analysis::runs::series;
use crate::engine::Machine;
use crate::engine::meter::{Exporter, Meter, PassReport, about};
use crate::object::{Cluster, Object};
use crate::release::history;

/// These are not the phases of the status.
const PHASES: [&str; 6] = ["Completed", "Progressing", "Paused", "Timeout", "Error", "Abort"];

impl Exporter for Rollouts {
    fn describe_process(&self, _: bool, meter: &mut Meter) {
        meter.set("argo_rollouts_controller_info", &[("version", env!("CARGO_PKG_VERSION"))], 1);
    }

    fn describe(&self, rollout: &Object, _: &dyn Cluster, meter: &mut Meter) {
        history::describe(Self::KIND, rollout, meter);
        let strategies = rollout.at("/spec/strategy");
        let strategy = ["blueGreen", "canary"].into_iter().find(|name| !strategies[name].is_null());
        let strategy = ("strategy", strategy.unwrap_or("none"));
        let routers = [("nginx", "Nginx"), ("istio", "Istio")];
        let router = routers
            .into_iter()
            .find(|(field, _)| !strategies["canary"]["trafficRouting"][field].is_null());
        let (router, phase) =
            (("traffic_router", router.map_or("", |(_, name)| name)), phase(rollout));
        meter.set("rollout_info", &about(rollout, &[("phase", phase), strategy, router]), 1);
        meter.set_state("rollout_phase", &about(rollout, &[strategy]), &PHASES, phase);

        let (labels, available) = (about(rollout, &[]), rollout.count("/status/availableReplicas"));
        meter.set("rollout_info_replicas_available", &labels, available);
        meter.set(
            "rollout_info_replicas_unavailable",
            &labels,
            rollout.count("/status/replicas").saturating_sub(available),
        );
        meter.set("rollout_info_replicas_desired", &labels, rollout.count("/spec/replicas"));
        meter.set(
            "rollout_info_replicas_updated",
            &labels,
            rollout.count("/status/updatedReplicas"),
        );
    }

    fn tally(&self, pass: &PassReport<'_>, meter: &mut Meter) {
        series::tally(pass, ["rollout_reconcile", "rollout_reconcile_error"], meter);
        for event in pass.events {
            meter.count(
                "rollout_events_total",
                &about(pass.owner, &[("reason", event.reason), ("type", &event.kind.to_string())]),
            );
        }
    }
}

fn phase(rollout: &Object) -> &'static str {
    let condition =
        |kind: &str| rollout.list("/status/conditions").iter().find(|it| it["type"] == kind);
    match condition("Progressing").and_then(|it| it["reason"].as_str()) {
        _ if condition("InvalidSpec").is_some() => "InvalidSpec",
        Some("NewReplicaSetAvailable") => "Completed",
        Some("RolloutPaused") => "Paused",
        Some("ProgressDeadlineExceeded") => "Timeout",
        Some("RolloutAborted") => "Abort",
        _ => "Progressing",
    }
}
