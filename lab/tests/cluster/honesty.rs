//! The same manifests go through the same phases, and end as the same objects, in the simulator and
//! on the real cluster.

use std::time::Duration;

use penstock::sim::Sim;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::ingress_route;
use penstock_lab::kit::{Kind, Recorder};
use serde_json::{Value, json};

use crate::daemonset::add_nodes;
use crate::install::agent;
use crate::rollout::example;
use crate::shop::{Shop, canary, graceful_pods, measured, merge};

/// These depend on timing or on how many writes there were, or are left out of a list.
const INCIDENTAL: [&str; 12] = [
    "uid",
    "resourceVersion",
    "generation",
    "managedFields",
    "observedGeneration",
    "observedTargetGeneration",
    "measurements",
    "recent",
    "seconds",
    "timeline",
    "apiVersion",
    "kind",
];

struct Both {
    lab: Shop,
    sim: Sim,
    owner: (Kind<'static>, &'static str),
    versions: Recorder,
}

impl Both {
    async fn new(lab: Shop, owner: (Kind<'static>, &'static str), manifests: &[Value]) -> Self {
        let (mut sim, versions) = (Sim::default(), lab.record(owner.0, owner.1).await);
        for manifest in manifests {
            sim.apply(&manifest.to_string()).unwrap();
            lab.apply(manifest).await;
        }
        Self { lab, sim, owner, versions }
    }

    async fn deploy(&mut self, kind: Kind<'_>, image: &str) {
        let mut containers =
            self.sim.get(kind.1, self.owner.1)["spec"]["template"]["spec"]["containers"].take();
        containers[0]["image"] = json!(image);
        self.sim.patch(
            kind.1,
            self.owner.1,
            &json!({"spec": {"template": {"spec": {"containers": containers}}}}),
        );
        self.lab.set_image(kind, self.owner.1, image).await;
    }

    /// Waits until the lab has what the simulator ends with, in every object of these kinds.
    async fn end_alike(&mut self, children: &[Kind<'_>], phase: &str) {
        self.sim.run_for(Duration::from_secs(100)).unwrap();
        let mut found = Vec::new();
        // A hold's digest covers the workload's UID.
        let digest = regex::Regex::new("Template[0-9a-f]{8}").unwrap();
        for _ in 0..600 {
            found.clear();
            for kind in children.iter().chain([&self.owner.0]) {
                let real = json!(self.lab.list(*kind, "").await)
                    .to_string()
                    .replace(self.lab.name(), "default");
                let simulated =
                    json!(self.sim.list(kind.1)).to_string().replace(self.lab.name(), "default");
                let [simulated, real] = [simulated, real].map(|text| {
                    serde_json::from_str(&digest.replace_all(&text, "Template")).unwrap()
                });
                differences(&simulated, &real, kind.1, kind.1 == self.owner.0.1, &mut found);
            }
            if found.is_empty() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(150)).await;
        }
        assert!(found.is_empty(), "{found:#?}");
        let writes = self.sim.writes().iter().filter(|write| write.kind == self.owner.0.1);
        let mut phases: Vec<Value> =
            writes.filter_map(|write| write.object.pointer(phase).cloned()).collect();
        phases.dedup();
        self.lab
            .wait_for("the last version", async || {
                self.versions.values(phase).last() == phases.last()
            })
            .await;
        // The CRD gives a new object an empty phase.
        assert_eq!(
            Vec::from_iter(self.versions.values(phase).into_iter().filter(|it| it != "")),
            phases
        );
    }
}

/// The real cluster adds defaults everywhere but in the owner's status, which must be the same whole.
fn differences(
    simulated: &Value,
    real: &Value,
    path: &str,
    is_owner: bool,
    found: &mut Vec<String>,
) {
    let is_time =
        |value: &Value| value.as_str().is_some_and(|text| text.parse::<jiff::Timestamp>().is_ok());
    match (simulated, real) {
        // The simulator keeps of these only what the operator reads, which the owner's status shows.
        _ if ["Pod.status", "ReplicaSet.status"].contains(&path) => {}
        // A template, as text, with whatever defaults it had.
        (Value::String(ours), Value::String(theirs)) if path.ends_with(".previous.primary") => {
            let [ours, theirs] = [ours, theirs].map(|it| serde_json::from_str(it).unwrap());
            differences(&ours, &theirs, path, false, found);
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            let added = theirs
                .keys()
                .filter(|name| is_owner && path.contains(".status") && !ours.contains_key(*name));
            for name in ours.keys().chain(added).filter(|name| !INCIDENTAL.contains(&name.as_str()))
            {
                differences(
                    &simulated[name],
                    &real[name],
                    &format!("{path}.{name}"),
                    is_owner,
                    found,
                );
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter()
                .zip(theirs)
                .for_each(|(ours, theirs)| differences(ours, theirs, path, is_owner, found));
        }
        // Kubernetes leaves out what is zero or empty.
        (_, Value::Null) if [json!(0), json!({}), json!([])].contains(simulated) => {}
        _ if path.ends_with(".metrics.query")
            && without_windows(simulated) == without_windows(real) => {}
        _ if up_to_pod(simulated).is_some_and(|it| Some(it) == up_to_pod(real)) => {}
        _ if simulated == real || is_time(simulated) && is_time(real) => {}
        _ => found.push(format!(
            "{path}: {:.300} is simulated, {:.300} is real",
            simulated.to_string(),
            real.to_string()
        )),
    }
}

/// Which pod is named, and how its last run ended, is a matter of timing.
fn up_to_pod(message: &Value) -> Option<&str> {
    let (before, pod) = message.as_str()?.split_once(". Pod ")?;
    pod.contains("is in CrashLoopBackOff").then_some(before)
}

/// A query's window is the time since the last change of weight. Its length moves the cut at the end.
fn without_windows(query: &Value) -> Vec<&str> {
    query.as_str().unwrap().split(['[', ']']).step_by(2).filter(|it| !it.ends_with('…')).collect()
}

#[tokio::test]
async fn a_canary_is_adopted_promoted_and_rolled_back_alike() {
    let lab = Shop::new("honest-canary").await;
    let manifests =
        [graceful_pods(), ingress_route("shop", &lab.host()), canary("shop", &[measured()])];
    let (mut both, children) = (
        Both::new(lab, (CANARY, "shop"), &manifests).await,
        [DEPLOYMENT, SERVICE, TRAEFIK_SERVICE],
    );
    both.end_alike(&children, "/status/phase").await;
    let _load = both.lab.load().await;
    for image in ["shop:v2", "shop:v3-fail"] {
        both.deploy(DEPLOYMENT, image).await;
        both.end_alike(&children, "/status/phase").await;
    }
}

#[tokio::test]
async fn a_rollout_is_promoted_and_aborted_alike() {
    let each = [("traefik", "canary"), ("blue-green", "blueGreen")].map(async |(name, strategy)| {
        let lab = Shop::serving("rollout", "honest-rollout").await;
        let mut manifests = example(&lab, name);
        let mut changes = match strategy {
            "canary" => json!({"steps": [{"setWeight": 25}, {"pause": {"duration": 3}}]}),
            _ => json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 3}),
        };
        merge(&mut changes, &json!({"scaleDownDelaySeconds": 0, "abortScaleDownDelaySeconds": 1}));
        changes["postPromotionAnalysis"] = Value::Null;
        merge(&mut manifests[0]["spec"], &json!({"progressDeadlineSeconds": 12, "progressDeadlineAbort": true, "strategy": {strategy: changes}}));
        // The lab's pods restart faster than the simulator's, and would fail before the deadline.
        manifests[0]["metadata"]["annotations"]["penstock.dev/ignore-restarts"] = json!("true");
        manifests.rotate_left(1);
        let (mut both, children) = (Both::new(lab, (ROLLOUT, "shop"), &manifests).await, [REPLICA_SET, SERVICE, TRAEFIK_SERVICE]);
        both.end_alike(&children, "/status/phase").await;
        for image in ["shop:v2", "shop:v3-crash"] {
            both.deploy(ROLLOUT, image).await;
            both.end_alike(&children, "/status/phase").await;
        }
    });
    futures::future::join_all(each).await;
}

#[tokio::test]
async fn a_daemon_set_is_promoted_and_failed_alike() {
    let lab = Shop::serving("daemonset", "honest-agent").await;
    add_nodes(&lab, 0..3).await;
    let mut nodes = lab.list(NODE, &format!("pool={}", lab.name())).await;
    nodes.iter_mut().for_each(|node| node["kind"] = json!("Node"));
    let mut manifest = agent(
        &lab,
        json!({"replicas": 1, "duration": "2s", "noRestartsDuration": "1s", "autoPause": {"enabled": false}, "autoFail": {"maxRestarts": 2}}),
    );
    manifest["spec"]["strategy"]["rollingUpdate"] = json!({"slowStartAdditiveIncrease": 3});
    let (mut both, children) = (Both::new(lab, (EDS, "agent"), &[manifest]).await, [POD, ERS]);
    nodes.iter().for_each(|node| both.sim.apply(&node.to_string()).unwrap());
    both.end_alike(&children, "/status/state").await;
    for image in ["agent:v2", "agent:v3-crash"] {
        both.deploy(EDS, image).await;
        both.end_alike(&children, "/status/state").await;
    }
}
