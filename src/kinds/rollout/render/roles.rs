//! Ephemeral metadata: labels and annotations that say what role a pod has now.

use serde_json::{Value, json};

use crate::api::argo::Metadata;
use crate::base::Labels;
use crate::kinds::rollout::advance::Decision;
use crate::kinds::rollout::observe::Snapshot;
use crate::kinds::rollout::replica_set::{EPHEMERAL, ReplicaSet, hash_of};
use crate::object::kind::POD;
use crate::object::{Child, Order, Wanted};

fn role(snapshot: &Snapshot, decision: &Decision, set: &ReplicaSet) -> Metadata {
    let [stable, new] = &snapshot.spec.common.metadata;
    let progress = &decision.progress;
    // In blue-green, "active" is whichever the Service selects. A first revision is no preview.
    let selected = progress.state.traffic.routing.stable.as_ref();
    let in_service = (selected.filter(|_| snapshot.spec.canary().is_none()))
        .or(progress.stable.as_ref())
        .unwrap_or(&snapshot.current.hash);
    let role = match set.hash == *in_service {
        true => stable.as_ref(),
        false => new.as_ref().filter(|_| set.hash == snapshot.current.hash),
    };
    role.cloned().unwrap_or_default()
}

/// The role's keys, with those of every other role removed or put back to the template's value.
fn metadata(snapshot: &Snapshot, decision: &Decision, set: &ReplicaSet) -> Value {
    let (wanted, injected) = (role(snapshot, decision, set), set.injected());
    let part = |name: &str, of: fn(&Metadata) -> &Labels| -> Value {
        let keys = snapshot
            .spec
            .common
            .metadata
            .iter()
            .flatten()
            .chain([&injected])
            .flat_map(|role| of(role).keys());
        let original = &snapshot.source.template.0["metadata"][name];
        keys.map(|key| {
            (key, of(&wanted).get(key).map_or_else(|| original[key].clone(), |value| json!(value)))
        })
        .collect()
    };
    json!({"labels": part("labels", |role| &role.labels), "annotations": part("annotations", |role| &role.annotations)})
}

pub fn replica_set(snapshot: &Snapshot, decision: &Decision, set: &ReplicaSet) -> Value {
    let role = role(snapshot, decision, set);
    if role == Metadata::default() && set.annotation(EPHEMERAL).is_none() {
        return json!({});
    }
    let record = (role != Metadata::default()).then(|| json!(role).to_string());
    json!({"metadata": {"annotations": {EPHEMERAL: record}}, "spec": {"template": {"metadata": metadata(snapshot, decision, set)}}})
}

/// Running pods are patched in place, which restarts nothing.
pub fn pods(snapshot: &Snapshot, decision: &Decision) -> Vec<Wanted> {
    let staying = snapshot
        .pods
        .iter()
        .filter(|pod| !pod.is_being_deleted() && !decision.evictions.contains(pod));
    staying
        .filter_map(|pod| {
            let metadata = metadata(snapshot, decision, snapshot.set(Some(hash_of(pod)))?);
            Some(Child::existing(&POD, pod).with(Order::Grow, json!({"metadata": metadata})))
        })
        .collect()
}
