//! The pod template and the selector, from the Rollout or from the workload that it refers to.

use serde_json::Value;

use crate::model::kind::DEPLOYMENT;
use crate::model::{Cluster, Key, Kind, Labels, Object, Obstacle, PodTemplate, Refusal, fields};
use crate::rollout::spec::Spec;

static ANY_REPLICA_SET: Kind = Kind::new("apps/v1", "ReplicaSet", "replicasets").on_demand();
static POD_TEMPLATE: Kind = Kind::new("v1", "PodTemplate", "podtemplates").on_demand();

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

pub fn source(owner: &Object, spec: &Spec, cluster: &dyn Cluster) -> Result<Source, Obstacle> {
    let (mut template, mut selector) =
        (owner.at("/spec/template").clone(), owner.at("/spec/selector").clone());
    let has_containers =
        |template: &Value| !fields::items(&template["spec"]["containers"]).is_empty();
    let mut workload = None;
    if let Some(reference) = &spec.workload {
        if has_containers(&template) {
            return Err(Refusal::invalid(
                "spec.template",
                "is set beside spec.workloadRef",
                "remove one",
            )
            .into());
        }
        let kind = [&DEPLOYMENT, &ANY_REPLICA_SET, &POD_TEMPLATE]
            .into_iter()
            .find(|kind| kind.name == reference.kind);
        let cure = "use a Deployment, ReplicaSet or PodTemplate";
        let kind = kind.ok_or_else(|| {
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
        let key = Key::new(kind, owner.namespace(), &reference.name);
        let found =
            cluster.get(&key)?.ok_or_else(|| Refusal::absent("spec.workloadRef.name", &key))?;
        template =
            found.at(if *kind == POD_TEMPLATE { "/template" } else { "/spec/template" }).clone();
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
    check_selector(&source.selector, &source.labels())?;
    Ok(source)
}

fn check_selector(selector: &Value, labels: &Labels) -> Result<(), Refusal> {
    let equal = selector["matchLabels"].as_object().into_iter().flatten();
    let mut tests: Vec<bool> =
        equal.map(|(key, value)| labels.get(key).is_some_and(|label| value == label)).collect();
    tests.extend(fields::items(&selector["matchExpressions"]).iter().map(|test| {
        let label = test["key"].as_str().and_then(|key| labels.get(key));
        let listed = label
            .is_some_and(|label| fields::items(&test["values"]).iter().any(|value| value == label));
        match test["operator"].as_str() {
            Some("In") => listed,
            Some("NotIn") => !listed,
            Some("Exists") => label.is_some(),
            Some("DoesNotExist") => label.is_none(),
            _ => false,
        }
    }));
    match tests.as_slice() {
        [] => Err(Refusal::invalid(
            "spec.selector",
            "is missing or empty",
            "select the labels of the pod template",
        )),
        tests if tests.contains(&false) => Err(Refusal::invalid(
            "spec.selector",
            "does not match the labels of the pod template",
            "correct one of them",
        )),
        _ => Ok(()),
    }
}
