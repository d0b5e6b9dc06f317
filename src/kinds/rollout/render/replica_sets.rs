use serde_json::{Value, json};

use super::roles;
use crate::api::argo::HASH_LABEL;
use crate::base::{Labels, fields};
use crate::engine::command;
use crate::kinds::rollout::advance::{Decision, Size};
use crate::kinds::rollout::observe::{Basis, Snapshot};
use crate::kinds::rollout::replica_set::{
    DEADLINE, PREFERRED, REQUIRED, REVISION, ReplicaSet, STANDS_FOR, SURGE, without_additions,
};
use crate::object::kind::ROLLOUT;
use crate::object::tracking::copyable;
use crate::object::{Object, Order, Wanted};
use crate::release::notify;

const DESIRED: &str = "rollout.argoproj.io/desired-replicas";
const HISTORY: &str = "rollout.argoproj.io/revision-history";
/// Earlier numbers of a revision that keeps coming back must not outgrow an annotation.
const LONGEST_HISTORY: usize = 50;

/// On a ReplicaSet, these would be wrong.
const NEVER_COPIED: [&str; 4] = [
    "notified.notifications.argoproj.io",
    "rollout.argoproj.io/",
    command::ANNOTATION,
    notify::TEST,
];

pub fn all(snapshot: &Snapshot, decision: &Decision) -> Vec<Wanted> {
    let routing = &decision.progress.state.traffic.routing;
    let in_use = [&decision.progress.stable, &routing.stable, &routing.canary];
    let mut spent: Vec<&ReplicaSet> =
        snapshot.others.iter().filter(|set| !in_use.contains(&&Some(set.hash.clone()))).collect();
    spent.sort_by_key(|set| set.revision());
    spent.truncate(spent.len().saturating_sub(snapshot.spec.history_limit));
    let wanted = |set: &ReplicaSet| match spent.iter().any(|old| old.hash == set.hash)
        && set.footprint() == 0
    {
        true => Some(set.child.deleted()),
        false => Some(one(snapshot, decision, set, *decision.sizes.get(&set.hash)?)),
    };
    let is_ours = |set: &&ReplicaSet| match (&snapshot.basis, &set.child.live) {
        // The garbage collector may have deleted or orphaned it already.
        (Basis::Deleted, live) => live
            .as_ref()
            .and_then(Object::controller)
            .is_some_and(|it| it["uid"] == snapshot.owner.uid()),
        (Basis::Refused(_), None) => decision.progress.stable.as_ref() == Some(&set.hash),
        _ => true,
    };
    snapshot.sets().filter(is_ours).filter_map(wanted).collect()
}

fn one(snapshot: &Snapshot, decision: &Decision, set: &ReplicaSet, size: Size) -> Wanted {
    let is_current = set.hash == snapshot.current.hash;
    let annotations = json!({DEADLINE: size.deadline, SURGE: size.surges.then_some("1")});
    let mut wanted =
        json!({"metadata": {"annotations": annotations}, "spec": {"replicas": size.count()}});
    if set.child.live.as_ref().is_none_or(|live| live.controller().is_none()) {
        wanted["metadata"]["ownerReferences"] = json!([snapshot.owner.as_controller(&ROLLOUT)]);
    }
    if is_current || size.pods > 0 {
        wanted["metadata"]["annotations"][DESIRED] = json!(snapshot.spec.replicas.to_string());
    }
    if is_current {
        wanted = fields::keeping(&wanted, &current(snapshot, decision));
    }
    let order =
        if size.count() < set.count("/spec/replicas") { Order::Shrink } else { Order::Grow };
    set.child.with(order, fields::keeping(&roles::replica_set(snapshot, decision, set), &wanted))
}

/// What only the current revision is given.
fn current(snapshot: &Snapshot, decision: &Decision) -> Value {
    let (set, revision) = (&snapshot.current, snapshot.revision);
    let mut annotations: Labels =
        copyable(snapshot.owner.labels_at("/metadata/annotations"), &NEVER_COPIED);
    annotations.insert(REVISION.to_owned(), revision.to_string());
    let hash = snapshot.naming.hash.clone();
    // Under another spec, the template may be the ReplicaSet's own.
    let stands_for = hash != set.hash && matches!(snapshot.basis, Basis::Live);
    annotations.extend(stands_for.then(|| (STANDS_FOR.to_owned(), hash)));
    if let Some(before) = set.annotation(REVISION).filter(|_| set.revision() != revision) {
        let earlier: Vec<&str> = set
            .annotation(HISTORY)
            .into_iter()
            .flat_map(|all| all.split(','))
            .chain([before])
            .collect();
        annotations.insert(
            HISTORY.to_owned(),
            earlier[earlier.len().saturating_sub(LONGEST_HISTORY)..].join(","),
        );
    }
    let min_ready = Some(snapshot.spec.min_ready_seconds).filter(|seconds| *seconds > 0);
    let mut wanted =
        json!({"metadata": {"annotations": annotations}, "spec": {"minReadySeconds": min_ready}});
    if set.child.live.is_none() {
        let mut labels = snapshot.source.labels();
        labels.insert(HASH_LABEL.to_owned(), set.hash.clone());
        wanted["metadata"]["labels"] = json!(labels);
        wanted["spec"]["selector"] = fields::keeping(
            &json!({"matchLabels": {HASH_LABEL: set.hash}}),
            &snapshot.source.selector,
        );
        wanted["spec"]["template"] =
            fields::keeping(&json!({"metadata": {"labels": labels}}), &snapshot.source.template.0);
    }
    match affinity(snapshot, decision) {
        Some(affinity) => {
            let affinity = fields::exactly(&affinity, set.child.at("/spec/template/spec/affinity"));
            fields::keeping(
                &json!({"spec": {"template": {"spec": {"affinity": affinity}}}}),
                &wanted,
            )
        }
        None => wanted,
    }
}

/// The template's affinity, with a term that keeps its pods off the nodes of stable ones.
fn affinity(snapshot: &Snapshot, decision: &Decision) -> Option<Value> {
    let rule = snapshot.spec.common.anti_affinity.as_ref()?;
    let stable =
        decision.progress.stable.as_ref().filter(|stable| **stable != snapshot.current.hash)?;
    let term = json!({
        "labelSelector": {"matchExpressions": [{"key": HASH_LABEL, "operator": "In", "values": [stable]}]},
        "namespaces": [snapshot.owner.namespace()],
        "topologyKey": "kubernetes.io/hostname",
    });
    let (list, term) = match &rule.preferred {
        Some(preferred) => {
            (PREFERRED, json!({"weight": preferred.weight, "podAffinityTerm": term}))
        }
        None => (REQUIRED, term),
    };
    let own =
        without_additions(&snapshot.source.template.0, &Default::default()).0["spec"]["affinity"]
            .clone();
    let terms: Value =
        fields::items(&own["podAntiAffinity"][list]).iter().cloned().chain([term]).collect();
    Some(fields::keeping(&json!({"podAntiAffinity": {list: terms}}), &own))
}
