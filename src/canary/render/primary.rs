//! The primary: a copy of the target that holds the promoted revision.

use serde_json::{Value, json};

use super::{REVISION, copyable, template, with_labels_of};
use crate::canary::observe::Subjects;
use crate::canary::state::State;
use crate::model::{Child, Order, Revision, Wanted, fields};

pub fn workload(subjects: &Subjects, state: &State, may_copy: bool) -> Option<Wanted> {
    let (kind, target, primary) =
        (subjects.target.kind, &subjects.target.object, &subjects.primary);
    let is_new = primary.live.is_none();
    let mut wanted = json!({"metadata": {}, "spec": {}});
    let fixed = kind.fixed_fields().iter().filter(|_| is_new);
    for field in kind.followed_fields().iter().chain(fixed) {
        let pointer = format!("/spec/{field}");
        wanted["spec"][field] = fields::exactly(target.at(&pointer), primary.at(&pointer));
    }
    if is_new {
        wanted["spec"]["selector"] = json!({"matchLabels": subjects.primary_selector()});
        let labels = subjects.primary_label();
        wanted["metadata"] = json!({"labels": labels, "annotations": copyable(target.labels_at("/metadata/annotations"))});
    }
    let copies = may_copy && subjects.primary_revision().as_ref() != Some(&subjects.revision);
    if copies {
        wanted["metadata"]["annotations"][REVISION] = json!(subjects.revision);
    } else if is_new {
        return None;
    }
    let first_size = is_new.then(|| state.sizing.first_size());
    let size = state.sizing.primary().or(first_size).filter(|_| kind.has_replicas());
    if let Some(size) = size {
        wanted["spec"]["replicas"] = json!(size);
    }
    let shrinks = size.is_some() && size < subjects.primary_size();
    let wanted = primary.with(if shrinks { Order::Shrink } else { Order::Grow }, wanted);
    let wanted = if may_copy { with_labels_of(target, subjects, wanted) } else { wanted };
    Some(if copies { wanted.with_template(&template::for_primary(subjects)) } else { wanted })
}

pub fn stamped(subjects: &Subjects, held: &Revision, controller: &Value) -> Wanted {
    let mut metadata = json!({"annotations": {REVISION: held}});
    if !subjects.target.kind.has_pods() {
        // A Service's endpoints tell their revision by its labels.
        metadata["labels"] = json!({REVISION: held});
    }
    if subjects.primary.at("/metadata/ownerReferences").is_null() {
        metadata["ownerReferences"] = json!([controller]);
    }
    subjects.primary.with(Order::Grow, json!({"metadata": metadata}))
}

/// A copy of a target that is itself a Service.
pub fn service(copy: &Child, subjects: &Subjects) -> Wanted {
    let revision = json!({REVISION: subjects.revision});
    let mut spec = subjects.target.service_spec();
    for field in ["selector", "ports"] {
        spec[field] = fields::exactly(&spec[field], &copy.at("/spec")[field]);
    }
    if copy.live.is_none() && subjects.target.object.text("/spec/clusterIP") == "None" {
        spec["clusterIP"] = json!("None");
    }
    copy.with(
        Order::Grow,
        json!({"metadata": {"labels": revision, "annotations": revision}, "spec": spec}),
    )
}
