//! The one wanted value of each child, from the stored decision.

use serde_json::{Value, json};

use super::advance::Decision;
use super::observe::Snapshot;
use super::overrides::{self, Overrides};
use super::record::Blueprint;
use super::revision::Revision;
use super::{fit, names, status};
use crate::base::{fields, text};
use crate::object::summary::{Node, Pod};
use crate::object::tracking::copyable;
use crate::object::{Child, Key, Order, Wanted};

/// These are commands, or records of the ExtendedDaemonSet itself.
const NEVER_COPIED: [&str; 2] = ["extendeddaemonset.datadoghq.com/", "penstock.dev/"];
/// In bytes of memory, for one pass.
const ROOM_FOR_PODS: usize = 3 << 19;

pub fn render(snapshot: &Snapshot, decision: &Decision) -> Vec<Wanted> {
    let (record, work) = (&decision.record, &decision.work);
    let active = snapshot.revision(&record.active).unwrap_or(&snapshot.latest);
    let mut wanted: Vec<Wanted> =
        snapshot.revisions().map(|revision| replica_set(snapshot, decision, revision)).collect();
    wanted.extend(pod_template(snapshot, active));
    if record.stale_annotations {
        let gone: Value = names::PAUSE_ANNOTATIONS.iter().map(|key| (*key, Value::Null)).collect();
        wanted.push(
            Child::existing(&names::DAEMON_SET, &snapshot.owner)
                .with(Order::Grow, json!({"metadata": {"annotations": gone}})),
        );
    }
    let pods = work.create.iter().filter_map(|(node, is_canary)| {
        pod(snapshot, node, if *is_canary { &snapshot.latest } else { active }, *is_canary)
    });
    // Each pod starts the pass that makes more.
    let mut size = 0;
    wanted.extend(pods.take_while(|pod| {
        let had_room = size < ROOM_FOR_PODS;
        size += pod.size();
        had_room
    }));
    wanted.extend(work.relabel.iter().map(|(pod, is_canary)| {
        child(pod).with(
            Order::Grow,
            json!({"metadata": {"labels": {names::CANARY: is_canary.then_some("true")}}}),
        )
    }));
    wanted.extend(work.delete.iter().map(|pod| child(pod).deleted()));
    wanted.extend(work.delete_if_down.iter().map(|pod| child(pod).deleted_as_seen()));
    wanted
}

fn child(pod: &Pod) -> Child {
    pod.child(if pod.label(names::NAME).is_some() { &names::POD } else { &names::OLD_POD })
}

fn replica_set(snapshot: &Snapshot, decision: &Decision, revision: &Revision) -> Wanted {
    if decision.spent.iter().any(|name| name == revision.name()) {
        return revision.child.deleted();
    }
    let owner = json!({"metadata": {"ownerReferences": [snapshot.owner.as_controller(&names::DAEMON_SET)]}});
    match &revision.child.live {
        Some(live) if live.controller().is_none() => revision.child.with(Order::Grow, owner),
        // Keep the selector current: a replica set must know its nodes once it is no longer the
        // latest.
        Some(live)
            if revision.name() == snapshot.latest.name()
                && let Some(selector) = fields::patch(
                    &fields::exactly(&snapshot.spec.selector, live.at("/spec/selector")),
                    live.at("/spec/selector"),
                ) =>
        {
            revision.child.with(Order::Grow, json!({"spec": {"selector": selector}}))
        }
        Some(_) => {
            revision.child.with_status(&status::of_replica_set(snapshot, decision, revision))
        }
        None => {
            let Blueprint { selector, template, hash } = &revision.blueprint;
            let copied = |part: &str| {
                copyable(snapshot.owner.labels_at(&format!("/metadata/{part}")), &NEVER_COPIED)
            };
            let marks = json!({"labels": {names::NAME: snapshot.owner.name()}, "annotations": {names::TEMPLATE_HASH: hash}});
            let metadata = fields::keeping(
                &marks,
                &json!({"labels": copied("labels"), "annotations": copied("annotations")}),
            );
            let spec =
                json!({"selector": selector, "template": template, "templateGeneration": hash});
            revision
                .child
                .with(Order::Grow, json!({"metadata": metadata, "spec": spec}))
                .also(&owner)
        }
    }
}

/// The cluster autoscaler reads it to learn what a new node will have to run.
fn pod_template(snapshot: &Snapshot, active: &Revision) -> Option<Wanted> {
    let child = &snapshot.pod_template;
    let is_ours = child.live.as_ref().is_none_or(|live| {
        live.controller().is_some_and(|owner| owner["uid"] == snapshot.owner.uid())
    });
    if !is_ours || child.at("/metadata/annotations")[names::TEMPLATE_HASH] == active.blueprint.hash
    {
        return None;
    }
    let metadata = json!({"labels": {names::AUTOSCALER: "true"}, "annotations": {names::TEMPLATE_HASH: active.blueprint.hash}});
    let wanted = json!({"metadata": metadata, "template": fields::exactly(&active.blueprint.template, child.at("/template"))});
    Some(
        child
            .with(Order::Grow, wanted)
            .created_for(&snapshot.owner.as_controller(&names::DAEMON_SET)),
    )
}

/// Its name depends on the node and not on the revision. So the API server itself refuses a second
/// pod for a node, whatever a lagging cache or a second operator believes.
fn pod(snapshot: &Snapshot, node: &Node, revision: &Revision, is_canary: bool) -> Option<Wanted> {
    let (owner, template) = (&snapshot.owner, &revision.blueprint.template);
    let overrides = Overrides::on(
        node,
        &overrides::prefix(owner.namespace(), owner.name()),
        &snapshot.settings,
    );
    let marks = json!({
        "labels": {
            names::NAME: owner.name(),
            names::REPLICA_SET_NAME: revision.name(),
            names::CANARY: is_canary.then_some("true"),
            names::SETTING_NAME: overrides.setting.map(|setting| &setting.name),
            names::SETTING_NAMESPACE: overrides.setting.map(|_| owner.namespace()),
        },
        "annotations": {
            names::AUTOSCALER: "true",
            names::TEMPLATE_HASH: revision.blueprint.hash,
            names::NODE_HASH: overrides.node_hash,
            names::SETTING_HASH: overrides.setting.map(|setting| &setting.hash),
        },
    });
    let own = json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    let mut spec = fields::keeping(&placement(&template["spec"], &node.name), &template["spec"]);
    fields::each_at(&mut spec, &["containers", "*"], &mut |container| {
        let resources =
            container["name"].as_str().and_then(|name| overrides.resources(name)).cloned();
        if let Some((container, resources)) = container.as_object_mut().zip(resources) {
            container.insert("resources".to_owned(), resources);
        }
    });
    let name = format!("{}-{}", owner.name(), &text::digest(&node.name)[..12]);
    let child = Child { key: Key::new(&names::POD, owner.namespace(), &name), live: None };
    let controller = revision.child.live.as_ref()?.as_controller(&names::REPLICA_SET);
    Some(
        child
            .with(Order::Grow, json!({"metadata": fields::keeping(&marks, &own), "spec": spec}))
            .created_for(&controller),
    )
}

/// The node's name joins each of the user's terms, so that the real scheduler places the pod.
fn placement(pod: &Value, node: &str) -> Value {
    let pin = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    let pinned = |term: &Value| {
        let pins: Value =
            fields::items(&term["matchFields"]).iter().chain([&pin]).cloned().collect();
        fields::keeping(&json!({"matchFields": pins}), term)
    };
    let terms: Vec<Value> = match fit::required_terms(pod) {
        [] => vec![pinned(&Value::Null)],
        terms => terms.iter().map(pinned).collect(),
    };
    let required = json!({"nodeSelectorTerms": terms});
    json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}, "tolerations": fit::tolerations(pod), "nodeName": null})
}
