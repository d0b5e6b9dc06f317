use serde_json::{Value, json};

use super::go_json;
use crate::base::{fields, quantity};

/// A pod template, as raw JSON.
#[derive(Clone, Debug, PartialEq)]
pub struct PodTemplate(pub Value);

impl PodTemplate {
    /// The template without whatever the API server would fill in, so that two templates with one
    /// meaning are equal. This is part of the [`Revision`](super::Revision) recipe.
    pub fn canonical(&self) -> Value {
        let mut template = self.0.clone();
        drop_unset(&mut template);
        fields::each_at(&mut template, &["metadata"], &mut |metadata| {
            drop_defaults(metadata, json!({"annotations": {}, "labels": {}}));
        });
        fields::each_at(&mut template, &["spec"], &mut canonical_pod);
        template
    }

    /// A stricter [`canonical`](Self::canonical), equal for a template as it was written and as
    /// the API server returns it from a workload. It may change between versions: never store it.
    pub fn meaning(&self) -> Value {
        let typed = go_json::encode(&self.0, "PodTemplateSpec", quantity::by_amount);
        let mut template = serde_json::from_str(&typed).unwrap_or_else(|_| self.0.clone());
        fields::each_at(&mut template, &["spec"], &mut drop_rarer_defaults);
        Self(template).canonical()
    }
}

/// Those of a pod template's containers.
pub fn images_of(template: &Value) -> Vec<String> {
    let containers = fields::items(&template["spec"]["containers"]).iter();
    containers.filter_map(|it| it["image"].as_str().map(str::to_owned)).collect()
}

fn drop_rarer_defaults(pod: &mut Value) {
    if let Some(pod) = pod.as_object_mut()
        && let Some(alias) = pod.remove("serviceAccount")
    {
        pod.entry("serviceAccountName").or_insert(alias);
    }
    let on_host = pod["hostNetwork"] == true;
    for list in ["containers", "initContainers"] {
        fields::each_at(pod, &[list, "*", "ports", "*"], &mut |port| {
            if on_host {
                drop_defaults(port, json!({"hostPort": port["containerPort"]}));
            }
        });
        for hook in ["postStart", "preStop"] {
            fields::each_at(pod, &[list, "*", "lifecycle", hook, "httpGet"], &mut |request| {
                drop_defaults(request, json!({"path": "/", "scheme": "HTTP"}));
            });
        }
    }
    fields::each_at(pod, &["volumes", "*"], &mut drop_volume_defaults);
}

fn drop_volume_defaults(volume: &mut Value) {
    // A volume with no source is an empty directory.
    drop_defaults(volume, json!({"emptyDir": {}}));
    let pull_policy =
        default_pull_policy(volume["image"]["reference"].as_str().unwrap_or_default());
    let mut clean = |path: &str, defaults: Value| {
        let path: Vec<_> = path.split('.').collect();
        fields::each_at(volume, &path, &mut |value| drop_defaults(value, defaults.clone()));
    };
    clean(
        "azureDisk",
        json!({"cachingMode": "ReadWrite", "fsType": "ext4", "kind": "Shared", "readOnly": false}),
    );
    clean("downwardAPI.items.*.fieldRef", json!({"apiVersion": "v1"}));
    clean("ephemeral.volumeClaimTemplate.spec", json!({"volumeMode": "Filesystem"}));
    clean("hostPath", json!({"type": ""}));
    clean("image", json!({"pullPolicy": pull_policy}));
    clean("iscsi", json!({"iscsiInterface": "default"}));
    clean("projected.sources.*.downwardAPI.items.*.fieldRef", json!({"apiVersion": "v1"}));
    clean("projected.sources.*.serviceAccountToken", json!({"expirationSeconds": 3600}));
    clean("rbd", json!({"keyring": "/etc/ceph/keyring", "pool": "rbd", "user": "admin"}));
    clean("scaleIO", json!({"fsType": "xfs", "storageMode": "ThinProvisioned"}));
}

fn canonical_pod(pod: &mut Value) {
    let account = pod["serviceAccountName"].clone();
    drop_defaults(
        pod,
        json!({
            "dnsPolicy": "ClusterFirst",
            "nodeSelector": {},
            "restartPolicy": "Always",
            "schedulerName": "default-scheduler",
            "securityContext": {},
            "serviceAccount": account,
            "terminationGracePeriodSeconds": 30,
        }),
    );
    for list in ["containers", "initContainers"] {
        fields::each_at(pod, &[list, "*"], &mut canonical_container);
    }
    for source in ["configMap", "secret", "projected", "downwardAPI"] {
        fields::each_at(pod, &["volumes", "*", source], &mut |volume| {
            drop_defaults(volume, json!({"defaultMode": 0o644}));
        });
    }
}

fn canonical_container(container: &mut Value) {
    let pull_policy = default_pull_policy(container["image"].as_str().unwrap_or_default());
    drop_defaults(
        container,
        json!({
            "imagePullPolicy": pull_policy,
            "resources": {},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }),
    );
    let mut clean = |path: &[&str], defaults: Value| {
        fields::each_at(container, path, &mut |value| drop_defaults(value, defaults.clone()));
    };
    clean(&["ports", "*"], json!({"protocol": "TCP"}));
    clean(&["env", "*", "valueFrom", "fieldRef"], json!({"apiVersion": "v1"}));
    for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
        clean(
            &[probe],
            json!({"failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1}),
        );
        clean(&[probe, "httpGet"], json!({"path": "/", "scheme": "HTTP"}));
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, pinned) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    match tag {
        Some("latest") => "Always",
        None if !pinned => "Always",
        _ => "IfNotPresent",
    }
}

fn drop_defaults(value: &mut Value, defaults: Value) {
    if let Some(map) = value.as_object_mut() {
        map.retain(|key, value| defaults.get(key) != Some(value));
    }
}

/// Empty maps stay: an empty selector, for one, means "everything".
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, field| !field.is_null() && !field.as_array().is_some_and(Vec::is_empty));
            map.values_mut().for_each(drop_unset);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(pod: Value) -> Value {
        PodTemplate(json!({"metadata": {"creationTimestamp": null}, "spec": pod})).canonical()
    }

    #[test]
    fn server_defaults_do_not_count() {
        let written =
            json!({"containers": [{"image": "r:5000/a:1", "ports": [{"containerPort": 80}]}]});
        let stored = json!({
            "dnsPolicy": "ClusterFirst", "securityContext": {}, "volumes": [],
            "containers": [{
                "image": "r:5000/a:1", "imagePullPolicy": "IfNotPresent", "resources": {},
                "ports": [{"containerPort": 80, "protocol": "TCP"}],
            }],
        });
        assert_eq!(canonical(written), canonical(stored));
    }

    /// The stored one is from a ReplicaSet on Kubernetes 1.34.
    #[test]
    fn a_template_keeps_its_meaning_through_the_api_server() {
        let meaning = |json: &str| PodTemplate(serde_json::from_str(json).unwrap()).meaning();
        let written = include_str!("../../tests/data/full-template.json");
        let stored = meaning(include_str!("../../tests/data/full-template-stored.json"));
        assert_eq!(meaning(written), stored);
        for (old, new) in [("1.5Gi", "1.5G"), (r#""runAsUser": 0,"#, ""), ("hostPID", "future")] {
            assert_ne!(meaning(&written.replace(old, new)), stored, "{old}");
        }
    }

    #[test]
    fn real_differences_and_unknown_fields_count() {
        let base = canonical(json!({"containers": [{"image": "a:1"}]}));
        for other in [
            json!({"containers": [{"image": "a:1", "imagePullPolicy": "Always"}]}),
            json!({"containers": [{"image": "a:1"}], "fromTheFuture": {}}),
        ] {
            assert_ne!(base, canonical(other));
        }
    }
}
