//! The primary: a copy of the target that holds the promoted revision.

use serde_json::{Value, json};

use crate::canary::observe::Subjects;
use crate::canary::state::{Promotion, Stage, State};
use crate::model::{Labels, Order, Wanted, fields};

/// The annotation that names the revision in the primary's template.
pub const REVISION: &str = "penstock.dev/revision";

/// These restart no pod, so they follow the target at once, with no analysis.
const FOLLOWED: [&str; 4] =
    ["minReadySeconds", "progressDeadlineSeconds", "revisionHistoryLimit", "strategy"];

/// On a copy, these would make a GitOps tool prune it, or mislead the workload's controller.
const NEVER_COPIED: [&str; 5] = [
    "toolkit.fluxcd.io/",
    "argocd.argoproj.io/",
    "meta.helm.sh/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/",
];

pub fn primary(subjects: &Subjects, state: &State) -> Option<Wanted> {
    let (target, primary) = (&subjects.target.0, &subjects.primary);
    let mut wanted = json!({"metadata": {}, "spec": {}});
    for field in FOLLOWED {
        let pointer = format!("/spec/{field}");
        wanted["spec"][field] = fields::exactly(target.at(&pointer), primary.at(&pointer));
    }
    if primary.live.is_none() {
        let selector = subjects.primary_selector();
        wanted["metadata"]["labels"] = json!({&subjects.label: selector.get(&subjects.label)});
        wanted["metadata"]["annotations"] =
            json!(copyable(target.labels_at("/metadata/annotations")));
        wanted["spec"]["selector"] = json!({"matchLabels": selector});
        wanted["spec"]["replicas"] = json!(state.sizing.declared.unwrap_or(1));
    }
    if may_copy(subjects, state) {
        wanted["metadata"]["annotations"][REVISION] = json!(subjects.revision);
        wanted["spec"]["template"] =
            fields::exactly(&template(subjects), primary.at("/spec/template"));
    } else if primary.live.is_none() {
        return None;
    }
    let mut order = Order::Grow;
    if let Some(count) = state.sizing.primary() {
        wanted["spec"]["replicas"] = json!(count);
        if subjects.primary().is_some_and(|live| count < live.size()) {
            order = Order::Shrink;
        }
    }
    Some(primary.with(order, wanted))
}

/// The target is copied only while it has the very revision that was approved, so an edit that
/// lands after the verdict cannot slip into the primary.
fn may_copy(subjects: &Subjects, state: &State) -> bool {
    let missing = subjects.primary.live.is_none();
    let approved = match state.stage {
        Stage::Promoting { step: Promotion::Clearing, .. } if !missing => return false,
        Stage::Adopting | Stage::Promoting { .. } => &state.applied,
        Stage::Stranded { .. } if missing => &state.applied,
        _ if missing => &state.promoted,
        _ => return false,
    };
    *approved == subjects.revision && subjects.primary_revision().as_ref() != Some(approved)
}

fn template(subjects: &Subjects) -> Value {
    let target = &subjects.target.0;
    let mut labels = copyable(target.labels_at("/spec/template/metadata/labels"));
    labels.extend(subjects.primary_selector());
    let mut annotations = copyable(target.labels_at("/spec/template/metadata/annotations"));
    annotations.insert("flagger-id".to_owned(), subjects.revision.to_string());
    let mut pod = target.at("/spec/template/spec").clone();
    spread_among_primaries(&mut pod, subjects);
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": pod})
}

fn copyable(mut metadata: Labels) -> Labels {
    metadata.retain(|key, _| !NEVER_COPIED.iter().any(|part| key.contains(part)));
    metadata
}

/// Rules that keep the target's pods apart must keep the primary's pods apart in the copy.
fn spread_among_primaries(pod: &mut Value, subjects: &Subjects) {
    const ANTI: [&str; 2] = ["affinity", "podAntiAffinity"];
    let required = [&ANTI[..], &["requiredDuringSchedulingIgnoredDuringExecution", "*"]].concat();
    let preferred =
        [&ANTI[..], &["preferredDuringSchedulingIgnoredDuringExecution", "*", "podAffinityTerm"]]
            .concat();
    let label = subjects.label.as_str();
    let (own, primary) = (subjects.target.selector(), subjects.primary_selector());
    let mut rename = |value: &mut Value| {
        if value.as_str() == own.get(label).map(String::as_str) {
            *value = json!(primary.get(label));
        }
    };
    for rule in [required, preferred, vec!["topologySpreadConstraints", "*"]] {
        fields::each_at(pod, &rule, &mut |rule| {
            fields::each_at(rule, &["labelSelector", "matchLabels", label], &mut rename);
            fields::each_at(rule, &["labelSelector", "matchExpressions", "*"], &mut |expression| {
                if expression["key"] == label {
                    fields::each_at(expression, &["values", "*"], &mut rename);
                }
            });
        });
    }
}
