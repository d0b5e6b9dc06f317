//! The kinds that make releases, as the command line knows them.

use serde_json::{Value, json};

use crate::api::argo::WorkloadRef;
use crate::base::{Refusal, values};
use crate::kinds::{canary, daemonset, rollout};
use crate::object::kind::{CANARY, POD_TEMPLATE, ROLLOUT};
use crate::object::{Cluster, Key, Kind, Object, Unreadable};
use crate::release::overview::Overview;

#[derive(Debug)]
pub struct Release {
    pub kind: &'static Kind,
    /// What messages call it.
    pub name: &'static str,
    short_name: &'static str,
    pub overview: fn(&Object, &dyn Cluster) -> Result<Overview, Unreadable>,
    /// The fields of its status that upstream needs changed before it takes the object back.
    pub for_upstream: fn(&Object) -> Value,
    /// What in its spec upstream would get wrong, with the cure.
    pub unfit_for_upstream: fn(&Object) -> Option<String>,
    /// Where its user writes the pod template.
    pub template: fn(&Object) -> Result<TemplatePlace, Refusal>,
}

/// The object that holds a release's pod template, which may be the release itself.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplatePlace {
    pub key: Key,
    /// A JSON pointer into that object.
    pub pointer: &'static str,
}

pub static RELEASES: [Release; 3] = [
    Release {
        kind: &CANARY,
        name: "canary",
        short_name: "canary",
        overview: canary::overview,
        for_upstream: canary::hand_back::for_upstream,
        unfit_for_upstream: canary::hand_back::unfit_for_upstream,
        template: in_target,
    },
    Release {
        kind: &ROLLOUT,
        name: "rollout",
        short_name: "ro",
        overview: rollout::overview,
        for_upstream: rollout::hand_back::for_upstream,
        unfit_for_upstream: rollout::hand_back::unfit_for_upstream,
        template: in_rollout_or_workload,
    },
    Release {
        kind: &daemonset::DAEMON_SET,
        name: "eds",
        short_name: "eds",
        overview: daemonset::overview,
        for_upstream: daemonset::hand_back::for_upstream,
        unfit_for_upstream: daemonset::hand_back::unfit_for_upstream,
        template: |owner| Ok(TemplatePlace::own(&daemonset::DAEMON_SET, owner)),
    },
];

impl Release {
    /// By any name that kubectl takes for it.
    pub fn named(text: &str) -> Option<&'static Self> {
        let text = text.to_lowercase();
        let (name, group) = text.split_once('.').unwrap_or((&text, ""));
        RELEASES.iter().find(|Self { kind, short_name, .. }| {
            [&kind.name.to_lowercase(), kind.plural, short_name].contains(&name)
                && (group.is_empty() || group.ends_with(kind.group_version().0))
        })
    }

    pub fn of(object: &Object) -> Option<&'static Self> {
        RELEASES.iter().find(|Self { kind, .. }| {
            object.text("/apiVersion") == kind.api_version && object.text("/kind") == kind.name
        })
    }
}

impl TemplatePlace {
    fn of(key: Key) -> Self {
        let pointer = if *key.kind == POD_TEMPLATE { "/template" } else { "/spec/template" };
        Self { key, pointer }
    }

    fn own(kind: &'static Kind, owner: &Object) -> Self {
        Self::of(Key::new(kind, owner.namespace(), owner.name()))
    }

    /// The merge patch of the object that makes this change to the template.
    pub fn patch(&self, change: Value) -> Value {
        let names = self.pointer.rsplit('/').filter(|name| !name.is_empty());
        names.fold(change, |inner, name| json!({name: inner}))
    }
}

fn in_target(owner: &Object) -> Result<TemplatePlace, Refusal> {
    let [version, kind, name] =
        ["apiVersion", "kind", "name"].map(|it| owner.text(&format!("/spec/targetRef/{it}")));
    let kind = canary::WorkloadKind::parse(version, kind)?;
    if !kind.has_pods() {
        let (problem, cure) =
            ("is a Service, which has no pod template", "change the workload that it selects");
        return Err(Refusal::invalid("spec.targetRef", problem, cure));
    }
    elsewhere(Key::new(kind.api(), owner.namespace(), name), "spec.targetRef.name")
}

fn in_rollout_or_workload(owner: &Object) -> Result<TemplatePlace, Refusal> {
    let reference: Option<WorkloadRef> =
        values::decode(owner.at("/spec/workloadRef"), "spec.workloadRef")?;
    let Some(reference) = reference else { return Ok(TemplatePlace::own(&ROLLOUT, owner)) };
    let key = rollout::workload_key(owner, &reference).ok_or_else(|| {
        let cure = "use a Deployment, ReplicaSet or PodTemplate";
        Refusal::unsupported("spec.workloadRef.kind", format!("is {:?}", reference.kind), cure)
    })?;
    elsewhere(key, "spec.workloadRef.name")
}

/// The name becomes part of a request's path.
fn elsewhere(key: Key, field: &str) -> Result<TemplatePlace, Refusal> {
    if !is_name(&key.name) {
        return Err(Refusal::invalid(field, format!("is {:?}", key.name), "name a workload"));
    }
    Ok(TemplatePlace::of(key))
}

/// Whether an object could be called this.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(kind: &str, spec: Value) -> Result<(String, Value), String> {
        let owner = json!({"metadata": {"name": "shop", "namespace": "ns"}, "spec": spec}).into();
        let place =
            (Release::named(kind).unwrap().template)(&owner).map_err(|it| it.to_string())?;
        Ok((place.key.to_string(), place.patch(json!(1))))
    }

    #[test]
    fn a_template_is_found_where_its_user_writes_it() {
        let named =
            |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "name": name});
        let usual = |key: &str| Ok((key.to_owned(), json!({"spec": {"template": 1}})));
        assert_eq!(place("eds", json!({})), usual("ExtendedDaemonSet shop.ns"));
        assert_eq!(place("ro", json!({})), usual("Rollout shop.ns"));
        assert_eq!(
            place("ro", json!({"workloadRef": named("PodTemplate", "web")})),
            Ok(("PodTemplate web.ns".to_owned(), json!({"template": 1})))
        );
        let target = |kind, name| place("canary", json!({"targetRef": named(kind, name)}));
        assert_eq!(target("StatefulSet", "db"), usual("StatefulSet db.ns"));
        assert!(target("Service", "web").unwrap_err().contains("no pod template"));
        assert!(target("Deployment", "a/b").unwrap_err().contains("spec.targetRef.name"));
    }
}
