//! Upstream's Prometheus series for ExtendedDaemonSets and their replica sets.

use std::collections::BTreeMap;

use super::{DaemonSets, names};
use crate::base::Time;
use crate::engine::Machine;
use crate::engine::meter::{Exporter, Meter, about};
use crate::engine::{WaitReason, stored_reason};
use crate::object::{Cluster, Object};
use crate::release::history;

/// A field of the status, and its series for each of the two kinds.
const COUNTS: [(&str, &str, &str); 5] = [
    ("/status/desired", "eds_status_desired", "ers_status_desired"),
    ("/status/current", "eds_status_current", "ers_status_current"),
    ("/status/ready", "eds_status_ready", "ers_status_ready"),
    ("/status/available", "eds_status_available", "ers_status_available"),
    (
        "/status/ignoredUnresponsiveNodes",
        "eds_status_ignored_unresponsive_nodes",
        "ers_status_ignored_unresponsive_nodes",
    ),
];

impl Exporter for DaemonSets {
    fn describe_process(&self, is_leading: bool, meter: &mut Meter) {
        meter.set("eds_controller_leader", &[("leader", &is_leading.to_string())], 1);
    }

    fn describe(&self, owner: &Object, cluster: &dyn Cluster, meter: &mut Meter) {
        history::describe(Self::KIND, owner, meter);
        let (labels, state) = (about(owner, &[]), owner.text("/status/state"));
        describe_metadata(owner, ["eds_created", "eds_labels"], meter);
        COUNTS.iter().for_each(|(field, name, _)| meter.set(name, &labels, owner.count(field)));
        meter.set("eds_status_uptodate", &labels, owner.count("/status/upToDate"));
        meter.set("eds_status_rolling_update_paused", &labels, state == "RollingUpdate Paused");
        meter.set("eds_status_rollout_frozen", &labels, state == "Rollout frozen");

        let canary @ (_, name) = ("replicaset", owner.text("/status/canary/replicaSet"));
        meter.set("eds_status_canary_activated", &about(owner, &[canary]), !name.is_empty());
        meter.set(
            "eds_status_canary_node_number",
            &labels,
            owner.list("/status/canary/nodes").len() as f64,
        );
        let mut details = vec![canary, ("paused_reason", owner.text("/status/reason"))];
        details.retain(|(_, value)| !value.is_empty());
        meter.set("eds_status_canary_paused", &about(owner, &details), state == "Canary Paused");

        let sets = cluster
            .related(&names::REPLICA_SET, owner.namespace(), owner.uid())
            .unwrap_or_default();
        sets.iter().for_each(|set| describe_replica_set(set, owner, meter));
    }
}

fn describe_replica_set(set: &Object, owner: &Object, meter: &mut Meter) {
    let (labels, status) = (about(set, &[]), set.text("/status/status"));
    describe_metadata(set, ["ers_created", "ers_labels"], meter);
    for (field, _, name) in COUNTS {
        let more = [("status", status)];
        meter.set(
            name,
            &about(set, if name == "ers_status_current" { &more } else { &[] }),
            set.count(field),
        );
    }
    let failed = set
        .list("/status/conditions")
        .iter()
        .any(|it| it["type"] == "Canary-Failed" && it["status"] == "True");
    meter.set("ers_status_canary_failed", &labels, failed);
    if status == "active" {
        // Nodes are left to update, and none has been picked in this window.
        let is_behind = set.count("/status/current") < set.count("/status/desired");
        let is_held = owner.at("/status/record/batch").is_null()
            && stored_reason(owner) == Some(WaitReason::PrimaryPods);
        meter.set("ers_rolling_update_stuck", &labels, is_behind && is_held);
    }
}

fn describe_metadata(object: &Object, [created, info]: [&'static str; 2], meter: &mut Meter) {
    let born = Time::parse(object.text("/metadata/creationTimestamp")).map_or(0, Time::unix_millis);
    meter.set(created, &about(object, &[]), born as f64 / 1000.0);
    // A repeated or malformed label name would spoil the whole scrape.
    let plain = |(key, value): (String, String)| {
        (key.replace(|c: char| !c.is_ascii_alphanumeric(), "_"), value)
    };
    let mut labels: BTreeMap<String, String> =
        object.labels_at("/metadata/labels").into_iter().map(plain).collect();
    labels.retain(|key, _| {
        key.starts_with(|c: char| c.is_ascii_alphabetic()) && key != "name" && key != "namespace"
    });
    let pairs: Vec<(&str, &str)> =
        labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    meter.set(info, &about(object, &pairs), 1);
}
