//! Where an ExtendedDaemonSet stands, from its stored record.

use super::names;
use super::record::{Record, Update};
use crate::engine::WaitReason;
use crate::engine::command::Override;
use crate::object::{Cluster, Object, Unreadable};
use crate::release::condition::stored_message;
use crate::release::overview::{
    Group, Hold, Outcome, Overview, Placement, Share, Whole, is_answered,
};

pub fn overview(owner: &Object, cluster: &dyn Cluster) -> Result<Overview, Unreadable> {
    let record = Record::load(owner).ok().flatten().unwrap_or_default();
    let (trial, failure) = (record.trial(), record.failure());
    // Before a take-over, only upstream's fields say which it is.
    let upstreams =
        ["/status/canary/replicaSet", "/status/activeReplicaSet"].map(|it| owner.text(it));
    let mut known = record.candidate().into_iter().chain(upstreams);
    let revision = known.find(|name| !name.is_empty()).unwrap_or_default();
    let mut view =
        Overview::of(names::DAEMON_SET.name, owner, owner.text("/status/state"), revision);
    let is_retried =
        owner.annotation(names::RETRY).is_some_and(|token| record.retry.as_deref() != Some(token));
    let is_waiting =
        view.waiting_for.as_ref().is_some_and(|wait| wait.reason() != Some(WaitReason::Nodes));
    let error = stored_message(owner, names::ERROR);
    view.outcome = match (error, failure) {
        _ if !is_answered(owner) || is_retried && error.is_empty() => Outcome::Unseen,
        ("", Some(failure)) => Outcome::Failed(failure.reason.clone()),
        ("", None) if is_waiting => Outcome::Underway,
        ("", None) => Outcome::Succeeded,
        (error, _) => Outcome::Refused(error.to_owned()),
    };

    let has_canary = !owner.at("/spec/strategy/canary").is_null();
    let steps = has_canary.then_some("canary").into_iter().chain(["all nodes"]);
    view.steps = steps.map(str::to_owned).collect();
    view.step = match (trial, is_waiting) {
        (Some(trial), _) => trial.confirmed.then_some(0),
        _ if failure.is_some() => None,
        (None, true) => Some(view.steps.len() - 1),
        (None, false) => Some(view.steps.len()),
    };
    let (updated, nodes) = (owner.count("/status/upToDate"), owner.count("/status/desired"));
    view.share = (view.outcome == Outcome::Underway
        || !upstreams[0].is_empty() && failure.is_none())
    .then(|| Share::part(updated, nodes, Whole::Nodes));
    // A new revision is named before its replica set is made.
    view.images = owner.images();
    for set in cluster.related(&names::REPLICA_SET, owner.namespace(), owner.uid())? {
        let role = match set.name() {
            name if name == record.active => "active",
            name if name == revision => "canary",
            _ => "old",
        };
        if set.name() == revision {
            view.images = set.images();
        }
        let wanted = set.count("/status/desired").max(set.count("/status/current"));
        view.pods.extend(
            (wanted > 0).then(|| Group::of(role, &set, set.count("/status/ready"), wanted)),
        );
    }
    view.pods.sort_by_key(|group| group.role);
    view.situation = record.situation(revision, is_waiting);
    view.metrics = record.metrics.logs();

    let switches: &[&str] = match trial {
        Some(_) => &[names::PAUSED],
        None if record.update == Update::Back => &[],
        None => &[names::FROZEN, names::UPDATE_PAUSED],
    };
    let switch = switches.iter().find(|key| owner.annotation(key) == Some("true"));
    let is_paused = matches!(record.overridden, Some((_, Override::Paused)))
        || record.fleet_paused
        || trial.is_some_and(|trial| trial.paused.is_some());
    view.held_by = switch.map(|key| Hold::Annotation(key)).or(is_paused.then_some(Hold::Pause));
    Ok(view.with_past(owner))
}

/// In order of node.
pub fn placements(owner: &Object, cluster: &dyn Cluster) -> Result<Vec<Placement>, Unreadable> {
    let pods = cluster.pods(&names::POD, owner.namespace(), owner.name())?;
    let placed = pods.iter().filter_map(|pod| {
        let group = pod.label(names::REPLICA_SET_NAME)?.to_owned();
        Some(Placement { node: pod.node.clone()?, group, is_ready: pod.is_ready() })
    });
    let mut all: Vec<Placement> = placed.collect();
    all.sort_by(|a, b| a.node.cmp(&b.node));
    Ok(all)
}
