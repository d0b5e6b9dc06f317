//! The mistakes that the API server refuses at apply time.
//!
//! On upstream's kinds, each is one that its CRD refuses too, so no manifest that works there fails
//! here. The wire types stay lenient, because objects stored before a rule was added must still decode.

use serde_json::{Value, json};

enum Rule {
    Needs(&'static [&'static str]),
    OneOf(&'static [&'static str]),
    /// It starts with a number and a unit.
    Duration,
    AtLeast(u32),
    PodTemplate,
}

use Rule::{AtLeast, Duration, Needs, OneOf, PodTemplate};

const HOOKS: &[&str] = &[
    "",
    "confirm-rollout",
    "pre-rollout",
    "rollout",
    "confirm-traffic-increase",
    "confirm-promotion",
    "post-rollout",
    "rollback",
    "event",
];
const OPERATORS: &[&str] = &["In", "NotIn", "Exists", "DoesNotExist"];
const TEMPLATES: [&str; 3] = ["AnalysisTemplate", "ClusterAnalysisTemplate", "AnalysisRun"];

/// The kinds, a path in their spec where `*` is each item of a list, and the rule.
const RULES: &[(&[&str], &str, Rule)] = &[
    (&["Canary"], "targetRef.kind", OneOf(&["Deployment", "DaemonSet", "StatefulSet", "Service"])),
    (&["Canary"], "autoscalerRef.kind", OneOf(&["HorizontalPodAutoscaler", "ScaledObject"])),
    (&["Canary"], "autoscalerRef.primaryScalerReplicas.minReplicas", AtLeast(0)),
    (&["Canary"], "autoscalerRef.primaryScalerReplicas.maxReplicas", AtLeast(1)),
    (&["Canary"], "ingressRef.kind", OneOf(&["Ingress"])),
    (&["Canary"], "analysis.interval", Duration),
    (&["Canary"], "analysis.metrics.*.interval", Duration),
    (&["Canary"], "analysis.webhooks.*.timeout", Duration),
    (&["Canary"], "analysis.webhooks.*.type", OneOf(HOOKS)),
    (&["Canary"], "analysis.alerts.*.severity", OneOf(&["", "info", "warn", "error"])),
    (&["Canary"], "analysis.sessionAffinity.sameSite", OneOf(&["Strict", "Lax", "None"])),
    (&["AlertProvider"], "", Needs(&[])),
    (&["AlertProvider"], "type", OneOf(&["slack", "msteams", "discord", "rocket", "gchat"])),
    (&["Rollout"], "template", PodTemplate),
    (&["Rollout"], "strategy.blueGreen", Needs(&["activeService"])),
    (&["Rollout"], "strategy.canary.pingPong", Needs(&["pingService", "pongService"])),
    (&["Rollout"], "strategy.canary.steps.*.experiment", Needs(&["templates"])),
    (&["Rollout"], "strategy.canary.steps.*.experiment.templates.*", Needs(&["name", "specRef"])),
    (&["Rollout"], "strategy.canary.steps.*.plugin", Needs(&["name"])),
    (&TEMPLATES, "args.*", Needs(&["name"])),
    (&TEMPLATES, "metrics.*", Needs(&["name", "provider"])),
    (&["AnalysisRun"], "", Needs(&["metrics"])),
    (&["Experiment"], "", Needs(&["templates"])),
    (&["Experiment"], "templates.*", Needs(&["name", "selector", "template"])),
    (&["Experiment"], "templates.*.template", PodTemplate),
    (&["Experiment"], "analyses.*", Needs(&["name", "templateName"])),
    (&["ExtendedDaemonSet"], "", Needs(&["template"])),
    (&["ExtendedDaemonSet"], "template", PodTemplate),
    (&["ExtendedDaemonSet"], "strategy.canary.validationMode", OneOf(&["auto", "manual"])),
    (&["ExtendedDaemonsetSetting"], "", Needs(&["nodeSelector", "reference"])),
    (&["ExtendedDaemonsetSetting"], "containers.*", Needs(&["name", "resources"])),
    (&["ReleasePolicy"], "selector.matchExpressions.*", Needs(&["key", "operator"])),
    (&["ReleasePolicy"], "selector.matchExpressions.*.operator", OneOf(OPERATORS)),
    (&["ReleasePolicy"], "namespaceSelector.matchExpressions.*", Needs(&["key", "operator"])),
    (&["ReleasePolicy"], "namespaceSelector.matchExpressions.*.operator", OneOf(OPERATORS)),
    (&["ReleasePolicy"], "windows.*", Needs(&["timeZone"])),
    (&["ReleasePolicy"], "freeze", Needs(&["reason"])),
    (&["ReleasePolicy"], "approval", Needs(&["before"])),
    (&["ReleasePolicy"], "approval.before", OneOf(&["Traffic", "Promotion"])),
    (&["ReleasePolicy"], "defaults.guard", Duration),
    (&["ReleasePolicy"], "defaults.subscriptions.*", Needs(&["destinations"])),
    (&["ReleasePolicy"], "defaults.subscriptions.*.destinations.*", Needs(&["service"])),
    (&["ReleaseApproval"], "", Needs(&["releaseRef", "revision", "approver"])),
    (&["ReleaseApproval"], "releaseRef", Needs(&["kind", "name"])),
    (&["ReleaseApproval"], "releaseRef.kind", OneOf(&["Canary", "Rollout", "ExtendedDaemonSet"])),
    (&["ReleaseGroup"], "", Needs(&["waves"])),
    (&["ReleaseGroup"], "waves.*", Needs(&["selector"])),
    (&["ReleaseGroup"], "waves.*.selector.matchExpressions.*", Needs(&["key", "operator"])),
    (&["ReleaseGroup"], "waves.*.selector.matchExpressions.*.operator", OneOf(OPERATORS)),
    (&["ReleaseGroup"], "rollback", OneOf(&["Underway", "All"])),
    (&["ReleaseGroup"], "settleTime", Duration),
];

pub fn add(kind: &str, spec: &mut Value) {
    for (_, path, rule) in RULES.iter().filter(|(kinds, ..)| kinds.contains(&kind)) {
        let steps = path.split('.').filter(|step| !step.is_empty());
        let schema = steps.fold(&mut *spec, |at, step| {
            if step == "*" { &mut at["items"] } else { &mut at["properties"][step] }
        });
        match rule {
            Needs([]) => _ = schema.as_object_mut().map(|schema| schema.remove("required")),
            Needs(fields) => schema["required"] = json!(fields),
            OneOf(values) => schema["enum"] = json!(values),
            Duration => schema["pattern"] = json!("^[0-9.]+(m|s|h)"),
            AtLeast(least) => schema["minimum"] = json!(least),
            PodTemplate => schema["properties"] = json!({"spec": pod()}),
        }
    }
}

/// Only its outline. The rest is kept as it is, so that fields newer than this build survive.
fn pod() -> Value {
    let open = |required: &str, properties: Value| json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "required": [required], "properties": properties});
    let container = open("name", json!({"name": {"type": "string"}, "image": {"type": "string"}}));
    open("containers", json!({"containers": {"type": "array", "items": container}}))
}
