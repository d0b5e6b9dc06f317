//! The kinds that make releases, as the command line and the dashboard know them.

use serde_json::{Value, json};

use crate::api::Api;
use crate::api::argo::WorkloadRef;
use crate::base::{Refusal, values};
use crate::kinds::group::MemberKind;
use crate::kinds::{canary, daemonset, group, rollout};
use crate::object::kind::{CANARY, EVENT, POD_TEMPLATE, RELEASE_GROUP, ROLLOUT};
use crate::object::{Cluster, Key, Kind, Object, Unread, Unreadable};
use crate::release::overview::{Overview, Placement, Whole};

type Reading<T> = fn(&Object, &dyn Cluster) -> Result<T, Unreadable>;

#[derive(Debug)]
pub struct Release {
    pub kind: &'static Kind,
    /// None for a group, which goes with any.
    pub api: Option<Api>,
    /// What messages call it.
    pub name: &'static str,
    short_name: &'static str,
    pub overview: Reading<Overview>,
    /// Empty for a kind whose pods are not tied to nodes.
    pub placements: Reading<Vec<Placement>>,
    /// The events about objects of this kind.
    pub events: Kind,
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
        api: Some(Api::Canary),
        name: "canary",
        short_name: "canary",
        overview: canary::overview,
        placements: |_, _| Ok(Vec::new()),
        events: events("involvedObject.kind=Canary"),
        for_upstream: canary::hand_back::for_upstream,
        unfit_for_upstream: canary::hand_back::unfit_for_upstream,
        template: in_target,
    },
    Release {
        kind: &ROLLOUT,
        api: Some(Api::Rollout),
        name: "rollout",
        short_name: "ro",
        overview: rollout::overview,
        placements: |_, _| Ok(Vec::new()),
        events: events("involvedObject.kind=Rollout"),
        for_upstream: rollout::hand_back::for_upstream,
        unfit_for_upstream: rollout::hand_back::unfit_for_upstream,
        template: in_rollout_or_workload,
    },
    Release {
        kind: &daemonset::DAEMON_SET,
        api: Some(Api::DaemonSet),
        name: "eds",
        short_name: "eds",
        overview: daemonset::overview,
        placements: daemonset::placements,
        events: events("involvedObject.kind=ExtendedDaemonSet"),
        for_upstream: daemonset::hand_back::for_upstream,
        unfit_for_upstream: daemonset::hand_back::unfit_for_upstream,
        template: |owner| Ok(TemplatePlace::own(&daemonset::DAEMON_SET, owner)),
    },
];

/// A group is looked at and steered like a release. It has no pods and no history.
pub static GROUP: Release = Release {
    kind: &RELEASE_GROUP,
    api: None,
    name: "releasegroup",
    short_name: "rg",
    overview: |owner, cluster| group::overview(owner, cluster, &member_kinds()),
    placements: |_, _| Ok(Vec::new()),
    events: events("involvedObject.kind=ReleaseGroup"),
    for_upstream: |_| Value::Null,
    unfit_for_upstream: |_| None,
    template: |_| {
        Err(Refusal::invalid("kind", "is ReleaseGroup, which has no pod template", "name a member"))
    },
};

pub fn member_kinds() -> Vec<MemberKind> {
    RELEASES
        .iter()
        .map(|&Release { kind, name, overview, .. }| MemberKind { kind, name, overview })
        .collect()
}

const fn events(fields: &'static str) -> Kind {
    Kind { fields: Some(fields), ..EVENT }.indexed_by("/involvedObject/uid")
}

impl Release {
    /// The kinds of release, and the group.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        RELEASES.iter().chain([&GROUP])
    }

    pub fn is_group(&self) -> bool {
        *self.kind == RELEASE_GROUP
    }

    /// What the release alone tells, as a list shows it.
    pub fn stored_overview(&self, owner: &Object) -> Option<Overview> {
        let mut view = (self.overview)(owner, &Unread).ok()?;
        view.share.take_if(|share| share.of == Whole::Pods);
        if view.images.is_empty() {
            let stored = owner.list("/status/history/latest/images").iter();
            view.images = stored.filter_map(|it| it.as_str().map(str::to_owned)).collect();
        }
        Some(view)
    }

    /// By any name that kubectl takes for it.
    pub fn named(text: &str) -> Option<&'static Self> {
        let text = text.to_lowercase();
        let (name, group) = text.split_once('.').unwrap_or((&text, ""));
        Self::all().find(|Self { kind, short_name, .. }| {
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
