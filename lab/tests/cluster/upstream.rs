//! The upstream projects' own manifests, from the folder that `PENSTOCK_UPSTREAM` names. They are not part of
//! this project, so without it the project's examples stand in.

use std::path::{Path, PathBuf};
use std::{env, fs};

use penstock_lab::kit::Namespace;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::deployment;
use serde_json::{Value, json};

use crate::daemonset::{POOL, add_nodes};
use crate::install::repository;
use crate::shop::{condition, kubectl, only};

fn folder(project: &str, stand_in: &str) -> PathBuf {
    let upstream = env::var_os("PENSTOCK_UPSTREAM")
        .map(|root| Path::new(&root).join("manifests").join(project));
    upstream.unwrap_or_else(|| repository().join("examples").join(stand_in))
}

/// Strict, so that a field which a CRD would drop is an error.
fn apply(ns: &Namespace, objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    kubectl(ns, &["apply", "--validate=strict", "-f", "-"], &list.to_string());
}

fn documents(folder: &Path) -> Vec<(PathBuf, Value)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(documents(&path));
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            let objects: Vec<Value> =
                serde_saphyr::from_multiple(&fs::read_to_string(&path).unwrap()).unwrap();
            for mut object in objects.into_iter().filter(Value::is_object) {
                object["metadata"].as_object_mut().unwrap().remove("namespace");
                found.push((path.clone(), object));
            }
        }
    }
    found
}

/// What a Canary refers to, apart from Flagger's own kinds.
fn companions(spec: &Value) -> Vec<Value> {
    let name = spec["targetRef"]["name"].as_str().unwrap();
    let referred = |field: &str, body: Value| {
        let to = spec.get(field)?;
        Some(
            json!({"apiVersion": to["apiVersion"], "kind": to["kind"], "metadata": {"name": to["name"]}, "spec": body}),
        )
    };
    let scaler = match spec["autoscalerRef"]["kind"].as_str() {
        Some("ScaledObject") => {
            json!({"scaleTargetRef": {"name": name}, "triggers": [{"type": "cpu", "metadata": {}}]})
        }
        _ => json!({"scaleTargetRef": spec["targetRef"], "maxReplicas": 2}),
    };
    let backend = json!({"service": {"name": name, "port": {"number": spec["service"]["port"]}}});
    let ingress = json!({"rules": [{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]});
    [
        Some(deployment(name, "app:v1", 1)),
        referred("autoscalerRef", scaler),
        referred("ingressRef", ingress),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Upstream's tutorials leave the router to the operator's flag, and are named after it.
fn provider(file: &Path) -> &'static str {
    let name = file.file_name().unwrap().to_string_lossy();
    let known = [("gatewayapi", "gatewayapi:v1"), ("contour", "contour")];
    known
        .iter()
        .find(|(prefix, _)| name.starts_with(prefix))
        .map_or("istio", |(_, provider)| provider)
}

#[tokio::test]
async fn flaggers_manifests_are_accepted_and_every_canary_initializes() {
    let folder = folder("flagger", "traefik");
    let mut documents = documents(&folder);
    documents.retain(|(_, object)| object["apiVersion"] == "flagger.app/v1beta1");
    let (canaries, others): (Vec<_>, Vec<_>) =
        documents.into_iter().partition(|(_, object)| object["kind"] == "Canary");
    assert!(!canaries.is_empty(), "no Canary in {folder:?}");

    for (file, mut canary) in canaries {
        let ns = Namespace::new("upstream").await;
        let _operator =
            ns.operator(json!({"meshProvider": provider(&file), "drainDelay": "0s", "apis": only("canary")})).await;
        // Each operator here sees one namespace, so the templates move into it.
        for metric in canary
            .pointer_mut("/spec/analysis/metrics")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            metric
                .get_mut("templateRef")
                .and_then(Value::as_object_mut)
                .and_then(|to| to.remove("namespace"));
        }
        let mut objects = companions(&canary["spec"]);
        objects.extend(others.iter().map(|(_, object)| object.clone()));
        objects.push(canary.clone());
        apply(&ns, &objects);
        let name = canary["metadata"]["name"].as_str().unwrap();
        let initialized = |canary: &Value| canary["status"]["phase"] == "Initialized";
        let stored =
            ns.wait_for_object(CANARY, name, &format!("{file:?} to initialize"), initialized).await;
        assert_eq!(condition(&stored["status"], "Accepted")["status"], "True", "{file:?}");
    }
}

#[tokio::test]
async fn argos_manifests_are_accepted_and_every_rollout_becomes_healthy() {
    let mut documents = documents(&folder("argo-rollouts", "rollouts"));
    // The lab has no Istio Gateways, and Contour's CRD comes and goes in another test.
    documents
        .retain(|(file, object)| object["kind"] != "Gateway" && !file.ends_with("contour.yaml"));
    let is_shared = |object: &Value| object["kind"].as_str().unwrap().ends_with("AnalysisTemplate");
    let mut files: Vec<&PathBuf> = documents.iter().map(|(file, _)| file).collect();
    files.dedup();
    assert!(files.len() > 3);

    for file in files {
        let ns = Namespace::new("argo").await;
        let _operator = ns.operator(json!({"drainDelay": "0s", "apis": only("rollout")})).await;
        let objects = documents.iter().filter(|(from, object)| from == file || is_shared(object));
        apply(&ns, &objects.map(|(_, object)| object.clone()).collect::<Vec<_>>());
        for (kind, phases) in
            [(ROLLOUT, &["Healthy"][..]), (EXPERIMENT, &["Running", "Successful"])]
        {
            for object in ns.list(kind, "").await {
                let name = object["metadata"]["name"].as_str().unwrap();
                let going =
                    |object: &Value| phases.iter().any(|phase| object["status"]["phase"] == *phase);
                ns.wait_for_object(kind, name, &format!("{file:?} to run"), going).await;
                ns.delete(kind, name).await;
            }
        }
    }
}

#[tokio::test]
async fn datadogs_manifests_are_accepted_and_each_gets_its_pod() {
    let documents = documents(&folder("extendeddaemonset", "daemonsets"));
    assert!(documents.iter().any(|(_, object)| object["kind"] == EDS.1));
    let ns = Namespace::new("datadog").await;
    add_nodes(&ns, 0..1).await;
    let _operator = ns.operator(json!({})).await;
    let (sets, others): (Vec<_>, Vec<_>) =
        documents.into_iter().partition(|(_, object)| object["kind"] == EDS.1);
    for (index, (file, mut object)) in sets.into_iter().enumerate() {
        // They share one name, and would run on the nodes of other tests.
        let name = format!("set-{index}");
        object["metadata"]["name"] = json!(name);
        object["spec"]["selector"] = json!({"matchLabels": {POOL: ns.name()}});
        apply(
            &ns,
            &others.iter().map(|(_, other)| other.clone()).chain([object]).collect::<Vec<_>>(),
        );
        let runs = |it: &Value| it["status"]["state"] == "Running" && it["status"]["upToDate"] == 1;
        let stored = ns.wait_for_object(EDS, &name, &format!("{file:?} to run"), runs).await;
        assert_eq!(*condition(&stored["status"], "ReconcileError"), Value::Null, "{file:?}");
    }
}
