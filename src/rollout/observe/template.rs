//! The pod template and the selector, from the Rollout or from the workload that it refers to.

use serde_json::Value;

use crate::api::argo::WorkloadRef;
use crate::model::kind::{DEPLOYMENT, POD_TEMPLATE};
use crate::model::{
    Cluster, Key, Kind, Labels, Object, Obstacle, PodTemplate, Refusal, Selector, fields,
};
use crate::rollout::spec::Spec;

static ANY_REPLICA_SET: Kind = Kind::new("apps/v1", "ReplicaSet", "replicasets").on_demand();

pub struct Source {
    pub template: PodTemplate,
    pub selector: Value,
    /// What `workloadRef` names.
    pub workload: Option<Object>,
}

impl Source {
    pub fn labels(&self) -> Labels {
        Object::from(self.template.0.clone()).labels_at("/metadata/labels")
    }
}

/// None for a kind that is not built.
pub fn workload_key(owner: &Object, reference: &WorkloadRef) -> Option<Key> {
    let mut kinds = [&DEPLOYMENT, &ANY_REPLICA_SET, &POD_TEMPLATE].into_iter();
    let kind = kinds.find(|kind| kind.name == reference.kind)?;
    Some(Key::new(kind, owner.namespace(), &reference.name))
}

pub fn source(owner: &Object, spec: &Spec, cluster: &dyn Cluster) -> Result<Source, Obstacle> {
    let (mut template, mut selector) =
        (owner.at("/spec/template").clone(), owner.at("/spec/selector").clone());
    let has_containers =
        |template: &Value| !fields::items(&template["spec"]["containers"]).is_empty();
    let mut workload = None;
    if let Some(reference) = &spec.workload {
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
