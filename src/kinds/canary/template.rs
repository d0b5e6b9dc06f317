//! Turning the target's pod template into the primary's, and back.

use serde_json::{Value, json};

use crate::base::{Labels, fields};
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::workload::Workload;
use crate::object::references::each_reference;
use crate::object::{Child, Order, Revision, Wanted, tracking};

/// The pod annotation that rolls the primary's pods when only configuration has changed.
pub const ROLL: &str = "flagger-id";

/// Names the revision that an object was copied from.
pub const REVISION: &str = "penstock.dev/revision";

/// On a copy, these would mislead a controller.
const NEVER_COPIED: [&str; 4] = [
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "autoscaling.keda.sh/paused",
    "penstock.dev/",
];

pub fn copyable(metadata: Labels) -> Labels {
    tracking::copyable(metadata, &NEVER_COPIED)
}

pub fn for_primary(workloads: &Workloads) -> Value {
    let (mut labels, mut annotations, mut pod) = parts(&workloads.target);
    (labels, annotations) = (copyable(labels), copyable(annotations));
    labels.extend(workloads.renamed_selector());
    labels.extend(workloads.primary_selector());
    // Pods that have started on an edited copy must roll even for the revision that they had.
    let edited =
        workloads.primary_revision().filter(Revision::is_edited).map(|it| format!("-after-{it}"));
    annotations
        .insert(ROLL.to_owned(), format!("{}{}", workloads.revision, edited.unwrap_or_default()));
    respread(&mut pod, workloads, &workloads.target.selector(), &labels);
    each_reference(&mut pod, &mut |reference| {
        let mut configs = workloads.configs.iter();
        if let Some(config) =
            configs.find(|c| c.copy.key.kind == reference.kind && c.source.name() == reference.name)
        {
            reference.name.clone_from(&config.copy.key.name);
        }
    });
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": pod})
}

/// The primary's pod template, adapted for the target. It keeps the primary's ConfigMaps and
/// Secrets, since the originals may be what failed.
pub fn for_target(workloads: &Workloads, primary: &Workload) -> Value {
    let (mut labels, mut annotations, mut pod) = parts(primary);
    labels.extend(workloads.target.selector());
    annotations.remove(ROLL);
    respread(&mut pod, workloads, &workloads.primary_selector(), &labels);
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": pod})
}

/// The target with the primary's revision.
pub fn restored_target(workloads: &Workloads) -> Option<Wanted> {
    let (target, primary) = (&workloads.target, workloads.primary_workload.as_ref()?);
    let spec = if target.kind.has_pods() {
        json!({"template": fields::exactly(&for_target(workloads, primary), target.object.at("/spec/template"))})
    } else {
        let mut spec = primary.service_spec();
        spec["selector"] = fields::exactly(&spec["selector"], target.object.at("/spec/selector"));
        spec
    };
    Some(
        Child::existing(target.kind.api(), &target.object).with(Order::Grow, json!({"spec": spec})),
    )
}

pub fn is_restored(workloads: &Workloads) -> bool {
    restored_target(workloads).is_none_or(|target| target.change().is_none())
}

fn parts(workload: &Workload) -> (Labels, Labels, Value) {
    let metadata =
        |part: &str| workload.object.labels_at(&format!("/spec/template/metadata/{part}"));
    (metadata("labels"), metadata("annotations"), workload.template().0["spec"].clone())
}

/// Rules that keep one workload's pods apart must keep the other's apart in the copy.
fn respread(pod: &mut Value, workloads: &Workloads, from: &Labels, to: &Labels) {
    let Some(label) = workloads.label.as_deref() else { return };
    let rules: [&[&str]; 3] = [
        &["affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "*"],
        &[
            "affinity",
            "podAntiAffinity",
            "preferredDuringSchedulingIgnoredDuringExecution",
            "*",
            "podAffinityTerm",
        ],
        &["topologySpreadConstraints", "*"],
    ];
    let mut rename = |value: &mut Value| {
        if value.as_str() == from.get(label).map(String::as_str) {
            *value = json!(to.get(label));
        }
    };
    for rule in rules {
        fields::each_at(pod, rule, &mut |rule| {
            fields::each_at(rule, &["labelSelector", "matchLabels", label], &mut rename);
            fields::each_at(rule, &["labelSelector", "matchExpressions", "*"], &mut |expression| {
                if expression["key"] == label {
                    fields::each_at(expression, &["values", "*"], &mut rename);
                }
            });
        });
    }
}
