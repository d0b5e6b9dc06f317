//! Installing and running the operator as a platform team does.

mod alerts;
mod chart;
mod docs;
mod election;
mod fields;
mod gitops;
mod health;
mod helm;
mod scenarios;
mod schemas;
mod scope;
mod series;
mod shards;
mod uninstall;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use penstock_lab::kit::{Kind, Namespace, has_condition, prometheus};
use serde_json::{Value, json};

use crate::daemonset::POOL;
use crate::shop::{abrupt_pods, has_own_cluster, merge};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

pub fn objects(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple::<Value>(yaml)
        .unwrap()
        .into_iter()
        .filter(Value::is_object)
        .collect()
}

/// What a command line printed, or else its complaint.
pub fn run(line: &str) -> Result<String, String> {
    let mut words = line.split_whitespace();
    let output =
        Command::new(words.next().unwrap()).args(words).current_dir(repository()).output().unwrap();
    let [printed, complaint] =
        [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(printed) } else { Err(complaint + &printed) }
}

fn with_image(mut workload: Value, image: &str) -> Value {
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
    workload
}

/// One pod, with these canary steps and no router.
pub fn rollout(name: &str, steps: Value) -> Value {
    let mut rollout = abrupt_pods();
    let labels = json!({"app": name});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}, "strategy": {"canary": {"steps": steps}}});
    merge(
        &mut rollout,
        &json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": name}, "spec": spec}),
    );
    rollout
}

/// For the nodes that [`crate::daemonset::add_nodes`] has given `ns`.
pub fn agent(ns: &Namespace, canary: Value) -> Value {
    let pod = json!({"containers": [{"name": "agent", "image": "agent:v1"}], "nodeSelector": {POOL: ns.name()}, "tolerations": [{"operator": "Exists"}]});
    let mut strategy = json!({"reconcileFrequency": "1s"});
    merge(&mut strategy, &json!({"canary": canary}));
    json!({"apiVersion": "datadoghq.com/v1alpha1", "kind": "ExtendedDaemonSet", "metadata": {"name": "agent"}, "spec": {"template": {"spec": pod}, "strategy": strategy}})
}

/// An AnalysisTemplate `judge`, which passes at once.
fn judge() -> Value {
    let provider = json!({"prometheus": {"address": prometheus::url(), "query": "vector(1)"}});
    let metric = json!({"name": "one", "successCondition": "result[0] == 1", "provider": provider});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisTemplate", "metadata": {"name": "judge"}, "spec": {"metrics": [metric]}})
}

fn judged() -> Value {
    json!({"analysis": {"templates": [{"templateName": "judge"}]}})
}

/// Waits until the status is about the object's generation, and has this condition.
pub async fn stands(ns: &Namespace, kind: Kind<'_>, name: &str, condition: &str) -> Value {
    let holds = |it: &Value| {
        // A Rollout's may be a string.
        let [seen, generation] =
            [&it["status"]["observedGeneration"], &it["metadata"]["generation"]]
                .map(|it| it.to_string().replace('"', ""));
        seen == generation && has_condition(it, condition)
    };
    ns.wait_for_object(kind, name, condition, holds).await
}
