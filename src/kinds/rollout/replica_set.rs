//! One revision.

use serde_json::{Value, json};

use crate::api::argo::{HASH_LABEL, Metadata};
use crate::base::{Time, fields};
use crate::object::kind::REPLICA_SET;
use crate::object::{Child, Object, PodTemplate};

pub const REVISION: &str = "rollout.argoproj.io/revision";
pub const EPHEMERAL: &str = "rollout.argoproj.io/ephemeral-metadata";
/// On a ReplicaSet with another hash of its own: the hash of the template that it stands for.
pub const STANDS_FOR: &str = "penstock.dev/template-hash";
pub const DEADLINE: &str = "scale-down-deadline";
/// On a ReplicaSet that has one pod more than its size, so that a restart can take another away.
pub const SURGE: &str = "penstock.dev/restart-surge";

/// The two lists in which a pod's anti-affinity terms can be.
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// One revision's ReplicaSet. The current revision's may not exist yet, and then counts as empty.
#[derive(Clone, Debug)]
pub struct ReplicaSet {
    pub hash: String,
    pub child: Child,
}

impl ReplicaSet {
    pub fn of(live: &Object) -> Self {
        Self { hash: hash_of(live).to_owned(), child: Child::existing(&REPLICA_SET, live) }
    }

    pub fn name(&self) -> &str {
        &self.child.key.name
    }

    pub fn count(&self, pointer: &str) -> u32 {
        self.child.live.as_ref().map_or(0, |live| live.count(pointer))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.child.live.as_ref()?.annotation(key)
    }

    /// The ReplicaSet's `spec.replicas`, less the extra pod of a restart.
    pub fn size(&self) -> u32 {
        self.count("/spec/replicas").saturating_sub(self.annotation(SURGE).is_some().into())
    }

    /// Its status may lag, so pods that it has been told to remove do not count.
    pub fn available(&self) -> u32 {
        self.count("/status/availableReplicas").min(self.size())
    }

    /// The pods that it has or is about to have.
    pub fn footprint(&self) -> u32 {
        self.count("/status/replicas").max(self.count("/spec/replicas"))
    }

    /// Whether its pods go on serving while proxies learn that they are stopping.
    pub fn stops_gracefully(&self) -> bool {
        let containers = fields::items(self.child.at("/spec/template/spec/containers"));
        containers.iter().any(|container| !container["lifecycle"]["preStop"].is_null())
    }

    pub fn revision(&self) -> u64 {
        self.annotation(REVISION).and_then(|number| number.parse().ok()).unwrap_or_default()
    }

    pub fn deadline(&self) -> Option<Time> {
        Time::parse(self.annotation(DEADLINE)?)
    }

    /// The role metadata that its template was last given.
    pub fn injected(&self) -> Metadata {
        self.annotation(EPHEMERAL)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    }

    /// Its template without what was added for the revision's role.
    pub fn template(&self) -> PodTemplate {
        without_additions(self.child.at("/spec/template"), &self.injected())
    }
}

pub fn without_additions(template: &Value, injected: &Metadata) -> PodTemplate {
    let gone =
        |keys: Vec<&str>| -> Value { keys.into_iter().map(|key| (key, Value::Null)).collect() };
    let labels = injected.labels.keys().map(String::as_str).chain([HASH_LABEL]).collect();
    let annotations = injected.annotations.keys().map(String::as_str).collect();
    let removals = json!({"metadata": {"labels": gone(labels), "annotations": gone(annotations)}});
    let mut template = fields::without_nulls(fields::keeping(&removals, template));
    let is_ours = |term: &Value| {
        let term = term.get("podAffinityTerm").unwrap_or(term);
        fields::items(&term["labelSelector"]["matchExpressions"])
            .iter()
            .any(|test| test["key"] == HASH_LABEL)
    };
    for list in [REQUIRED, PREFERRED] {
        fields::each_at(
            &mut template,
            &["spec", "affinity", "podAntiAffinity", list],
            &mut |terms| {
                *terms =
                    fields::items(terms).iter().filter(|term| !is_ours(term)).cloned().collect();
            },
        );
    }
    // Whatever held only our term goes with it.
    for path in [&["spec", "affinity", "podAntiAffinity"][..], &["spec", "affinity"], &["spec"]] {
        fields::each_at(&mut template, path, &mut |parent| {
            let is_spent = |name: &str, value: &Value| {
                [REQUIRED, PREFERRED, "podAntiAffinity", "affinity"].contains(&name)
                    && (*value == json!([]) || *value == json!({}))
            };
            parent
                .as_object_mut()
                .into_iter()
                .for_each(|parent| parent.retain(|name, value| !is_spent(name, value)));
        });
    }
    PodTemplate(template)
}

pub fn hash_of(object: &Object) -> &str {
    object.at("/metadata/labels")[HASH_LABEL].as_str().unwrap_or_default()
}
