//! The pod template and the selector, from the Rollout or from the workload that it refers to.

use serde_json::{Value, json};

use crate::api::argo::{HASH_LABEL, WorkloadRef};
use crate::base::{Labels, Refusal, fields, values};
use crate::kinds::rollout::replica_set::ReplicaSet;
use crate::kinds::rollout::spec::Spec;
use crate::object::kind::{DEPLOYMENT, POD_TEMPLATE, REPLICA_SET, ROLLOUT};
use crate::object::{Cluster, Key, Kind, Object, Obstacle, PodTemplate, Selector, Unreadable};

/// On a Deployment: the name of the Rollout that scaled it down.
pub const SCALED_DOWN_BY: &str = "penstock.dev/scaled-down-by";

static ANY_REPLICA_SET: Kind = Kind::new("apps/v1", "ReplicaSet", "replicasets").on_demand();

pub struct Source {
    pub template: PodTemplate,
    pub selector: Value,
    /// What `workloadRef` names.
    pub workload: Option<Object>,
}

impl Source {
    /// Stands in for a template and selector that cannot be read.
    pub const UNKNOWN: Self =
        Self { template: PodTemplate(Value::Null), selector: Value::Null, workload: None };

    pub fn is_unknown(&self) -> bool {
        self.template.0.is_null()
    }

    pub fn labels(&self) -> Labels {
        Object::from(self.template.0["metadata"]["labels"].clone()).labels_at("")
    }
}

/// None for a kind that is not built.
pub fn workload_key(owner: &Object, reference: &WorkloadRef) -> Option<Key> {
    let mut kinds = [&DEPLOYMENT, &ANY_REPLICA_SET, &POD_TEMPLATE].into_iter();
    let kind = kinds.find(|kind| kind.name == reference.kind)?;
    Some(Key::new(kind, owner.namespace(), &reference.name))
}

/// Whether the Rollout's pods stand in for a Deployment's, and no other Rollout's do.
pub fn replaces_workload(
    owner: &Object,
    spec: &Spec,
    source: &Source,
    cluster: &dyn Cluster,
) -> Result<bool, Unreadable> {
    let reference = spec.workload.as_ref().filter(|it| it.kind == DEPLOYMENT.name);
    let is_free = |it: &&Object| !it.is_being_deleted() && it.release().is_none();
    let Some((reference, workload)) = reference.zip(source.workload.as_ref().filter(is_free))
    else {
        return Ok(false);
    };
    let is_asked = matches!(reference.scale_down.as_deref(), Some("onsuccess" | "progressively"));
    match workload.annotation(SCALED_DOWN_BY) {
        Some(name) if name == owner.name() => Ok(true),
        Some(name) if is_asked => {
            let other = cluster.get(&Key::new(&ROLLOUT, owner.namespace(), name))?;
            Ok(other.is_none_or(|other| other.is_being_deleted()))
        }
        _ => Ok(is_asked),
    }
}

/// The template source of the first spec that gives one, so that a template which is put back
/// counts even in a refused spec. Failing both, the source of the revision that was current.
pub fn any_source(owners: [&Object; 2], cluster: &dyn Cluster) -> Result<Source, Obstacle> {
    let [owner, accepted] = owners;
    let refusal = match Obstacle::once_loaded(source(owner, cluster))? {
        Ok(source) => return Ok(source),
        Err(refusal) => refusal,
    };
    // A stray template beside `workloadRef` must not hide the workload.
    let stray = json!({"spec": {"template": null}});
    let by_reference = Object::from(fields::keeping(&stray, accepted.json()));
    for owner in [accepted, &by_reference] {
        if let Ok(source) = Obstacle::once_loaded(source(owner, cluster))? {
            return Ok(source);
        }
    }
    let sets = cluster.related(&REPLICA_SET, owner.namespace(), owner.uid())?;
    let named = |field| sets.iter().map(ReplicaSet::of).find(|set| set.hash == owner.text(field));
    let set = match named("/status/currentPodHash").or_else(|| named("/status/stableRS")) {
        Some(set) => set,
        // Its routes have yet to be put back, and that needs no template.
        None if owner.is_being_deleted() => ReplicaSet::of(&Value::Null.into()),
        None => return Err(refusal.into()),
    };
    let widened = json!({"matchLabels": {HASH_LABEL: null}});
    let selector = fields::without_nulls(fields::keeping(&widened, set.child.at("/spec/selector")));
    Ok(Source { template: set.template(), selector, workload: None })
}

pub fn source(owner: &Object, cluster: &dyn Cluster) -> Result<Source, Obstacle> {
    let reference: Option<WorkloadRef> =
        values::decode(owner.at("/spec/workloadRef"), "spec.workloadRef")?;
    let (mut template, mut selector) =
        (owner.at("/spec/template").clone(), owner.at("/spec/selector").clone());
    let has_containers =
        |template: &Value| !fields::items(&template["spec"]["containers"]).is_empty();
    let mut workload = None;
    if let Some(reference) = &reference {
        // Typed clients write an empty template, which is no conflict.
        let has =
            |part: &str| template["metadata"][part].as_object().is_some_and(|it| !it.is_empty());
        if has_containers(&template) || has("labels") || has("annotations") {
            return Err(Refusal::invalid(
                "spec.template",
                "is set beside spec.workloadRef",
                "template must be empty for workload reference rollout",
            )
            .into());
        }
        let cure = "use a Deployment, ReplicaSet or PodTemplate";
        let key = workload_key(owner, reference).ok_or_else(|| {
            Refusal::unsupported("spec.workloadRef.kind", format!("is {:?}", reference.kind), cure)
        })?;
        if let Some(mode) = reference
            .scale_down
            .as_deref()
            .filter(|mode| !["", "never", "onsuccess", "progressively"].contains(mode))
        {
            let cure = "use never, onsuccess or progressively";
            return Err(Refusal::invalid(
                "spec.workloadRef.scaleDown",
                format!("is {mode:?}"),
                cure,
            )
            .into());
        }
        if !selector.is_null() {
            Selector::parse(&selector, "spec.selector")?;
        }
        let found =
            cluster.get(&key)?.ok_or_else(|| Refusal::absent("spec.workloadRef.name", &key))?;
        template = found
            .at(if *key.kind == POD_TEMPLATE { "/template" } else { "/spec/template" })
            .clone();
        if selector.is_null() {
            selector = found.at("/spec/selector").clone();
        }
        workload = Some(found);
    }
    if !has_containers(&template) {
        return Err(Refusal::invalid(
            "spec.template.spec.containers",
            "is missing",
            "give a pod template, or set spec.workloadRef",
        )
        .into());
    }
    let source = Source { template: PodTemplate(template), selector, workload };
    Selector::parse(&source.selector, "spec.selector")?
        .check_covers(&source.labels(), "spec.selector")?;
    Ok(source)
}
