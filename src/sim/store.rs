//! The API server: versions, generations, preconditions, field managers and garbage collection.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::base::{Time, fields};
use crate::engine::{Write, WriteError};
use crate::object::summary::{Node, Pod, Summary};
use crate::object::{Change, Kind, Object};

pub const NAMESPACE: &str = "default";
const GRACE: Duration = Duration::from_secs(30);

/// A kind and a name.
type Address = (String, String);

fn address(kind: &str, name: &str) -> Address {
    (kind.to_owned(), name.to_owned())
}

#[derive(Clone, Default)]
pub struct Store {
    /// By kind, then by name.
    objects: BTreeMap<String, BTreeMap<String, (Object, Option<Summary>)>>,
    refused: BTreeSet<Address>,
    version: u64,
    journal: Vec<Revised>,
    /// Answers that still hold. They stand in for the index that the runtime's cache keeps.
    looked_up: RefCell<BTreeMap<(&'static Kind, String), Vec<Summary>>>,
}

/// What a watch would report.
#[derive(Clone)]
pub struct Revised {
    pub kind: String,
    pub name: String,
    pub version: u64,
    /// None if it was deleted.
    pub object: Option<Object>,
}

impl Store {
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<&Object> {
        self.objects.get(kind)?.get(name).map(|(object, _)| object)
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.entries(kind).map(|(object, _)| object)
    }

    pub fn everything(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().flat_map(BTreeMap::values).map(|(object, _)| object)
    }

    /// Keeps the object's UID and generation.
    pub fn restore(&mut self, kind: &str, name: &str, object: &Value) {
        // Far ahead, so that no new UID is one of those restored.
        self.version = self.version.max(1_000_000) + 1;
        let version = json!({"metadata": {"resourceVersion": self.version.to_string()}});
        self.revise(kind, name, Some(fields::keeping(&version, object).into()));
    }

    fn entries(&self, kind: &str) -> impl Iterator<Item = &(Object, Option<Summary>)> {
        self.objects.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn related(
        &self,
        kind: &Kind,
        value: &str,
    ) -> impl Iterator<Item = &(Object, Option<Summary>)> {
        // All objects here are given a namespace, those of kinds that have none included.
        let is_all = !kind.namespaced && value.is_empty();
        self.entries(kind.name).filter(move |(object, _)| is_all || kind.files(object, value))
    }

    pub fn summaries(&self, kind: &'static Kind, value: &str) -> Vec<Summary> {
        let find =
            || self.related(kind, value).filter_map(|(_, summary)| summary.clone()).collect();
        self.looked_up.borrow_mut().entry((kind, value.to_owned())).or_insert_with(find).clone()
    }

    /// The pods that name a node.
    pub fn placed_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.entries("Pod").filter_map(|(_, summary)| match summary {
            Some(Summary::Pod(pod)) if pod.node.is_some() => Some(pod),
            _ => None,
        })
    }

    /// Sets or removes an object as it is, with no new version.
    pub fn put(&mut self, kind: &str, name: &str, object: Option<&Object>) {
        self.looked_up.get_mut().clear();
        // From no more than the operator parses.
        let summary = |object: &Object| match kind {
            "Node" => Some(Summary::Node(Node::of(&Node::SHAPE.cut(object.json()).into()).into())),
            "Pod" => Some(Summary::Pod(Pod::of(&Pod::SHAPE.cut(object.json()).into()).into())),
            _ => None,
        };
        let objects = self.objects.entry(kind.to_owned()).or_default();
        match object {
            Some(object) => objects.insert(name.to_owned(), (object.clone(), summary(object))),
            None => objects.remove(name),
        };
    }

    fn revise(&mut self, kind: &str, name: &str, object: Option<Object>) {
        self.put(kind, name, object.as_ref());
        self.journal.push(Revised {
            kind: kind.to_owned(),
            name: name.to_owned(),
            version: self.version,
            object,
        });
    }

    /// The changes since the last call.
    pub fn take_journal(&mut self) -> Vec<Revised> {
        std::mem::take(&mut self.journal)
    }

    /// Everything that runs pods.
    pub fn workloads(&self) -> impl Iterator<Item = &Object> {
        ["Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"]
            .into_iter()
            .flat_map(|kind| self.all(kind))
    }

    pub fn workload(&self, name: &str) -> Option<&Object> {
        self.workloads().find(|workload| workload.name() == name)
    }

    pub fn refuse(&mut self, kind: &str, name: &str, refuse: bool) {
        if refuse {
            self.refused.insert(address(kind, name));
        } else {
            self.refused.remove(&address(kind, name));
        }
    }

    /// A write by the operator, under its precondition.
    pub fn write(&mut self, write: &Write, manager: &str, now: Time) -> Result<Object, WriteError> {
        let (kind, name) = (write.key.kind.name, write.key.name.as_str());
        if let Change::Confirm { version } = &write.change {
            let live = self.find(kind, name).filter(|live| live.resource_version() == version);
            return live.cloned().ok_or(WriteError::Stale);
        }
        if self.refused.contains(&address(kind, name)) {
            return Err(WriteError::Failed(format!(
                "denied by an admission webhook (request {})",
                self.version
            )));
        }
        let body = match (&write.change, self.find(kind, name)) {
            (Change::Create(object), None) => object,
            (Change::Delete { version: Some(seen), .. }, Some(live))
                if seen != live.resource_version() =>
            {
                return Err(WriteError::Stale);
            }
            // A pod on a node is there until its kubelet has stopped it.
            (Change::Delete { uid, .. }, Some(live))
                if live.uid() == uid && live.at("/spec/nodeName").is_string() =>
            {
                let due =
                    Time::parse(live.text("/metadata/deletionTimestamp")).unwrap_or(now + GRACE);
                &json!({"metadata": {"deletionTimestamp": due, "deletionGracePeriodSeconds": GRACE.as_secs()}})
            }
            (Change::Delete { uid, .. } | Change::Evict { uid }, Some(live))
                if live.uid() == uid =>
            {
                self.delete(kind, name, now);
                return Ok(Value::Null.into());
            }
            (Change::Patch(patch) | Change::PatchStatus(patch), Some(live))
                if patch["metadata"]["resourceVersion"] == live.resource_version() =>
            {
                patch
            }
            (Change::Disclaim { entry, version }, Some(live))
                if version == live.resource_version() =>
            {
                let mut object = live.without_claim_on_spec(*entry);
                &json!({"metadata": {"managedFields": object["metadata"]["managedFields"].take()}})
            }
            _ => return Err(WriteError::Stale),
        };
        Ok(self.merge(kind, name, body, manager, now))
    }

    /// Applies a merge patch, creating the object if need be.
    pub fn merge(
        &mut self,
        kind: &str,
        name: &str,
        patch: &Value,
        manager: &str,
        now: Time,
    ) -> Object {
        let before = self.find(kind, name).cloned();
        if let Some(unchanged) = before.as_ref().filter(|live| is_idle(patch, live.json())) {
            return unchanged.clone();
        }
        let mut object =
            before.as_ref().map_or_else(|| self.blank(kind, name, now), |live| live.json().clone());
        fields::merge(&mut object, patch);
        fields::overlay(&mut object, json!({"metadata": {"namespace": NAMESPACE}}));
        let old = before.as_ref().map_or(&Value::Null, Object::json);
        if let Some(unchanged) = before.as_ref().filter(|_| object == *old) {
            return unchanged.clone();
        }
        self.version += 1;
        let generation = old["metadata"]["generation"].as_i64().unwrap_or(0)
            + i64::from(object["spec"] != old["spec"]);
        if MANAGED.iter().any(|path| part(old, path) != part(&object, path)) {
            object["metadata"]["managedFields"] = managed_fields(old, &object, manager, now).into();
        }
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        object["metadata"]["generation"] = generation.into();
        let object = Object::from(object);
        self.revise(kind, name, Some(object.clone()));
        let has_grace = object.count("/metadata/deletionGracePeriodSeconds") > 0;
        if object.is_being_deleted() && !has_grace && object.list("/metadata/finalizers").is_empty()
        {
            self.delete(kind, name, now);
        }
        object
    }

    fn blank(&self, kind: &str, name: &str, now: Time) -> Value {
        let uid = format!("uid-{}", self.version);
        let metadata = json!({"name": name, "uid": uid, "creationTimestamp": now.whole_seconds()});
        let spec = if matches!(kind, "Deployment" | "StatefulSet" | "Rollout") {
            json!({"replicas": 1})
        } else {
            json!({})
        };
        json!({"kind": kind, "metadata": metadata, "spec": spec})
    }

    pub fn delete(&mut self, kind: &str, name: &str, now: Time) {
        if self.find(kind, name).is_some_and(|live| !live.list("/metadata/finalizers").is_empty()) {
            self.merge(kind, name, &json!({"metadata": {"deletionTimestamp": now}}), "user", now);
            return;
        }
        let Some(gone) = self.find(kind, name).cloned() else { return };
        self.version += 1;
        self.revise(kind, name, None);
        self.collect(&gone, now);
    }

    /// As `--cascade=foreground`: the children go first, whatever finalizers the owner has.
    pub fn delete_in_foreground(&mut self, kind: &str, name: &str, now: Time) {
        let Some(owner) = self.find(kind, name).cloned() else { return };
        self.delete(kind, name, now);
        self.collect(&owner, now);
    }

    /// The garbage collector. A child that has another owner only loses its reference to this one.
    fn collect(&mut self, owner: &Object, now: Time) {
        const OWNERS: &str = "/metadata/ownerReferences";
        let is_owner = |reference: &Value| reference["uid"] == owner.uid();
        let children = self.everything().filter(|it| it.list(OWNERS).iter().any(is_owner));
        for child in children.cloned().collect::<Vec<Object>>() {
            let exists = |reference: &&Value| {
                let [kind, name] =
                    ["kind", "name"].map(|part| reference[part].as_str().unwrap_or_default());
                self.find(kind, name).is_some_and(|live| reference["uid"] == live.uid())
            };
            let others: Vec<&Value> =
                child.list(OWNERS).iter().filter(|it| !is_owner(it)).filter(exists).collect();
            let (kind, name) = (child.text("/kind"), child.name());
            if others.is_empty() {
                self.delete(kind, name, now);
            } else if self.find(kind, name).is_some() {
                let patch = json!({"metadata": {"ownerReferences": others}});
                self.merge(kind, name, &patch, "kube-controller-manager", now);
            }
        }
    }
}

/// Who last changed each entry of these is tracked.
const MANAGED: [&[&str]; 4] =
    [&["spec"], &["data"], &["metadata", "labels"], &["metadata", "annotations"]];

fn part<'a>(object: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(object, |inner, name| &inner[name])
}

/// Helm 4 applies on the server. The other managers here update.
pub const HELM: &str = "helm";

fn managed_fields(old: &Value, new: &Value, manager: &str, now: Time) -> Vec<Value> {
    let mut entries = Vec::new();
    for path in MANAGED {
        let [was, is] = [old, new].map(|object| part(object, path));
        for (field, value) in is.as_object().into_iter().flatten() {
            let names = path.iter().copied().chain([field.as_str()]);
            let set = names
                .rev()
                .fold(json!({}), |inner, name| fields::under(&format!("f:{name}"), inner));
            let earlier = fields::items(&old["metadata"]["managedFields"]);
            if was[field] == *value && !earlier.is_empty() {
                entries.extend(earlier.iter().find(|entry| entry["fieldsV1"] == set).cloned());
                continue;
            }
            let mut entry =
                json!({"manager": manager, "time": now.whole_seconds(), "fieldsV1": set});
            if manager == HELM {
                entry["operation"] = json!("Apply");
            }
            entries.push(entry);
        }
    }
    entries
}

/// Whether a merge patch plainly changes nothing.
fn is_idle(patch: &Value, live: &Value) -> bool {
    match patch {
        Value::Object(changes) if live.is_object() => {
            changes.iter().all(|(name, change)| is_idle(change, &live[name]))
        }
        _ => patch == live,
    }
}
