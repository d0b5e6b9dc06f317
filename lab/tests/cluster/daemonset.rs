//! ExtendedDaemonSets on the real scheduler.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::time::Duration;

use futures::StreamExt;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{PORT, deployment};
use penstock_lab::kit::{
    Answer, Kind, Namespace, Operator, Recorder, Webhooks, has_condition, prometheus,
};
use penstock_lab::nodes::node;
use serde_json::{Value, json};

use crate::shop::{merge, only, stays_quiet};

const PREFIX: &str = "extendeddaemonset.datadoghq.com";
/// The key of the label and of the taint that keep a test's nodes to itself.
pub const POOL: &str = "pool";

struct Fleet {
    ns: Namespace,
    operator: Operator,
}

impl Deref for Fleet {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}

/// Nodes named `<namespace>-<index>`, which go with the namespace.
pub async fn add_nodes(ns: &Namespace, indices: std::ops::Range<usize>) {
    let uid = &ns.get(NAMESPACE, ns.name()).await["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": ns.name(), "uid": uid});
    let taint = json!({"key": POOL, "value": ns.name(), "effect": "NoSchedule"});
    let ours = json!({"metadata": {"labels": {POOL: ns.name()}, "ownerReferences": [owner]}, "spec": {"taints": [taint]}});
    let add = async |index| {
        let mut node = node(&format!("{}-{index}", ns.name()));
        merge(&mut node, &ours);
        ns.apply(&node).await;
    };
    futures::stream::iter(indices).for_each_concurrent(4, add).await;
}

fn uids(pods: &[Value]) -> BTreeSet<String> {
    pods.iter().map(|pod| pod["metadata"]["uid"].to_string()).collect()
}

impl Fleet {
    async fn new(test: &str, nodes: usize) -> Self {
        Self::with(only("daemonset"), test, nodes).await
    }

    async fn with(apis: Value, test: &str, nodes: usize) -> Self {
        let ns = Namespace::new(test).await;
        add_nodes(&ns, 0..nodes).await;
        Self { operator: ns.operator(json!({"apis": apis})).await, ns }
    }

    fn template(&self) -> Value {
        let mut template = deployment("agent", "agent:v1", 0)["spec"]["template"].take();
        let placement = json!({"nodeSelector": {POOL: self.name()}, "tolerations": [{"key": POOL, "operator": "Exists"}]});
        merge(&mut template["spec"], &placement);
        template
    }

    fn manifest(&self, changes: Value) -> Value {
        let mut strategy = json!({"reconcileFrequency": "1s", "rollingUpdate": {"slowStartAdditiveIncrease": "100%"}});
        merge(&mut strategy, &changes);
        json!({"apiVersion": EDS.0, "kind": EDS.1, "metadata": {"name": "agent"}, "spec": {"template": self.template(), "strategy": strategy}})
    }

    async fn running(test: &str, nodes: usize, strategy: Value) -> Self {
        let fleet = Self::new(test, nodes).await;
        fleet.apply(&fleet.manifest(strategy)).await;
        fleet.rests_with("agent:v1", nodes).await;
        fleet
    }

    async fn until(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        self.wait_for_object(EDS, "agent", what, |it| condition(&it["status"])).await["status"]
            .take()
    }

    async fn pods(&self) -> Vec<Value> {
        self.list(POD, "app=agent").await
    }

    /// Waits for a ready pod of `image` on each node, and no other.
    async fn rests_with(&self, image: &str, nodes: usize) -> Value {
        let settled = async || {
            let object = self.get(EDS, "agent").await;
            let status = &object["status"];
            let counts = ["desired", "current", "ready", "upToDate"];
            status["observedGeneration"] == object["metadata"]["generation"]
                && status["canary"].is_null()
                && counts.iter().all(|count| status[count] == nodes)
                && self
                    .pods()
                    .await
                    .iter()
                    .all(|pod| pod["spec"]["containers"][0]["image"] == image)
        };
        self.wait_within(Duration::from_secs(240), &format!("{nodes} pods of {image}"), settled)
            .await;
        let pods = self.pods().await;
        let hosts: BTreeSet<_> =
            pods.iter().filter_map(|pod| pod["spec"]["nodeName"].as_str()).collect();
        assert_eq!((pods.len(), hosts.len()), (nodes, nodes));
        self.get(EDS, "agent").await["status"].take()
    }

    async fn annotate(&self, key: &str, value: &Value) {
        self.patch(
            EDS,
            "agent",
            json!({"metadata": {"annotations": {format!("{PREFIX}/{key}"): value}}}),
        )
        .await;
    }

    /// As `kubectl eds canary fail`.
    async fn fail(&self, replica_set: &str) {
        let mut conditions = self.get(ERS, replica_set).await["status"]["conditions"].take();
        let failed =
            json!({"type": "Canary-Failed", "status": "True", "reason": "Manually failed"});
        conditions.as_array_mut().unwrap().push(failed);
        self.patch_status(ERS, replica_set, json!({"status": {"conditions": conditions}})).await;
    }
}

#[tokio::test]
async fn f4_twelve_dead_canary_pods_are_replaced_together_across_a_restart() {
    let strategy = json!({"rollingUpdate": {"maxUnavailable": "1%"}, "canary": {"replicas": 12}});
    let mut fleet = Fleet::running("f4", 15, strategy).await;
    // One at a time would now take twelve hours.
    fleet.patch(EDS, "agent", json!({"spec": {"strategy": {"reconcileFrequency": "1h"}}})).await;
    let applied = fleet.set_image(EDS, "agent", "agent:missing").await;
    let stuck = |status: &Value| status["state"] == "Canary Paused" && status["upToDate"] == 12;
    let status = fleet.until("twelve pods that cannot be pulled", stuck).await;
    let mut healthy = fleet.pods().await;
    healthy.retain(|pod| has_condition(pod, "Ready"));
    assert_eq!(healthy.len(), 3);

    fleet.fail(status["canary"]["replicaSet"].as_str().unwrap()).await;
    fleet.until("the failure", |status| status["state"] == "Canary Failed").await;
    fleet.operator.restart().await;
    let status = fleet.rests_with("agent:v1", 15).await;
    assert_eq!(status["state"], "Canary Failed");
    assert!(uids(&fleet.pods().await).is_superset(&uids(&healthy)));
    assert_eq!(
        fleet.get(EDS, "agent").await["metadata"]["generation"],
        applied["metadata"]["generation"]
    );
}

#[tokio::test]
async fn five_hundred_nodes_are_updated_within_the_budget() {
    let fleet =
        Fleet::running("fleet", 500, json!({"rollingUpdate": {"maxUnavailable": "10%"}})).await;
    let (history, audit) = (fleet.record(EDS, "agent").await, fleet.audit_log());
    fleet.set_image(EDS, "agent", "agent:v2").await;
    fleet.rests_with("agent:v2", 500).await;
    let fewest = history.versions().iter().filter_map(|it| it["status"]["ready"].as_u64()).min();
    assert_eq!(fewest, Some(450));
    let requests = audit.by(fleet.operator.user());
    let count =
        |verb: &str| requests.iter().filter(|it| it.resource == "pods" && it.verb == verb).count();
    assert_eq!([count("delete"), count("create")], [500, 500]);
}

#[tokio::test]
async fn at_rest_it_makes_no_request_and_heartbeats_start_no_pass() {
    let fleet = Fleet::running("quiet", 3, json!({"canary": {}})).await;
    add_nodes(&fleet, 3..4).await;
    let status = fleet.rests_with("agent:v1", 4).await;
    let active = status["activeReplicaSet"].as_str().unwrap();
    fleet.wait_for_object(ERS, active, "its counts", |it| it["status"]["ready"] == 4).await;
    fleet.get(Kind("v1", "PodTemplate"), "agent").await;

    let passes = async || {
        let metrics = fleet.operator.metrics().await;
        let is_ours = |line: &&str| {
            line.starts_with("penstock_passes") && line.contains(r#""ExtendedDaemonSet""#)
        };
        metrics.lines().find(is_ours).unwrap().rsplit(' ').next().unwrap().parse::<u64>().unwrap()
    };
    // Other tests' nodes come and go, so one round without a pass is the proof.
    let beat = async || {
        let before = passes().await;
        for index in (0..4).cycle().take(12) {
            let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": format!("{:.0}", jiff::Timestamp::now()), "message": jiff::Timestamp::now().to_string()});
            fleet
                .patch_status(
                    NODE,
                    &format!("{}-{index}", fleet.name()),
                    json!({"status": {"conditions": [ready]}}),
                )
                .await;
        }
        passes().await == before
    };
    fleet.wait_for("heartbeats that start no pass", beat).await;
    stays_quiet(&fleet, &fleet.operator, 12).await;
}

#[tokio::test]
async fn a_canary_is_judged_on_real_metrics_and_held_by_a_gate() {
    let hooks = Webhooks::start().await;
    hooks.answer("/promote", Answer::status(403));
    let analysis = json!({
        "interval": "1s",
        "threshold": 2,
        "metrics": [{"name": "errors", "templateRef": {"name": "pods"}, "interval": "1s", "thresholdRange": {"max": 0}}],
        "webhooks": [{"name": "promote", "type": "confirm-promotion", "url": hooks.url("/promote")}],
    });
    let fleet = Fleet::with(json!({"rollout": false}), "judged", 4).await;
    let query = r#"sum(http_request_duration_seconds_count{kubernetes_pod_name=~"{{ pods }}",kubernetes_namespace="{{ namespace }}",status="500"}) or vector(0)"#;
    let spec =
        json!({"provider": {"type": "prometheus", "address": prometheus::url()}, "query": query});
    fleet.apply(&json!({"apiVersion": CANARY.0, "kind": "MetricTemplate", "metadata": {"name": "pods"}, "spec": spec})).await;
    fleet
        .apply(
            &fleet.manifest(
                json!({"canary": {"replicas": 2, "duration": "2s", "analysis": analysis}}),
            ),
        )
        .await;
    fleet.rests_with("agent:v1", 4).await;

    fleet.set_image(EDS, "agent", "agent:v2").await;
    let status = fleet
        .until("the gate", |status| {
            status["waitingFor"]["message"].as_str().is_some_and(|it| it.contains("403"))
        })
        .await;
    assert_eq!((&status["state"], &status["upToDate"]), (&json!("Canary"), &json!(2)));
    hooks.answer("/promote", Answer::status(200));
    fleet.rests_with("agent:v2", 4).await;

    hooks.answer("/promote", Answer::status(403));
    fleet.set_image(EDS, "agent", "agent:v3-fail").await;
    fleet.until("the gate", |status| status["waitingFor"]["reason"] == "Approval").await;
    let pod = &fleet.list(POD, "extendeddaemonsetreplicaset.datadoghq.com/canary=true").await[0];
    reqwest::get(format!("http://{}:{PORT}", pod["status"]["podIP"].as_str().unwrap()))
        .await
        .unwrap();
    let status = fleet.until("the failure", |status| status["state"] == "Canary Failed").await;
    assert!(status["conditions"].to_string().contains("errors 1.00 > 0"), "{status}");
    fleet.rests_with("agent:v2", 4).await;
}

#[tokio::test]
async fn it_takes_over_from_a_daemon_set_and_applies_settings() {
    let fleet = Fleet::new("migrate", 3).await;
    let spec = json!({"selector": {"matchLabels": {"app": "agent"}}, "template": fleet.template(), "updateStrategy": {"type": "OnDelete"}});
    fleet.apply(&json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "old"}, "spec": spec})).await;
    fleet.wait_for_object(DAEMON_SET, "old", "ready", |it| it["status"]["numberReady"] == 3).await;
    let containers = json!([{"name": "app", "resources": {"limits": {"cpu": "0.5"}}}]);
    let spec = json!({"reference": {"name": "agent"}, "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": format!("{}-1", fleet.name())}}, "containers": containers});
    let setting = Kind(EDS.0, "ExtendedDaemonsetSetting");
    fleet.apply(&json!({"apiVersion": setting.0, "kind": setting.1, "metadata": {"name": "small"}, "spec": spec})).await;
    fleet.wait_for_object(setting, "small", "valid", |it| it["status"]["status"] == "valid").await;

    let mut agent = fleet.manifest(json!({"canary": {"validationMode": "manual"}}));
    agent["metadata"]["annotations"] = json!({format!("{PREFIX}/old-daemonset"): "old"});
    fleet.apply(&agent).await;
    fleet.until("the DaemonSet", |status| status["waitingFor"]["reason"] == "Correction").await;
    fleet
        .patch(DAEMON_SET, "old", json!({"spec": {"template": {"spec": {"tolerations": null}}}}))
        .await;
    fleet.rests_with("agent:v1", 3).await;
    let limits: Vec<Value> = fleet
        .pods()
        .await
        .iter()
        .filter_map(|pod| pod.pointer("/spec/containers/0/resources/limits").cloned())
        .collect();
    assert_eq!(limits, [json!({"cpu": "500m"})]);

    fleet.set_image(EDS, "agent", "agent:v2").await;
    let status =
        fleet.until("a validation", |status| status["waitingFor"]["reason"] == "Approval").await;
    fleet.annotate("canary-valid", &status["canary"]["replicaSet"]).await;
    fleet.rests_with("agent:v2", 3).await;
}

#[tokio::test]
async fn a_bad_revision_past_its_canary_is_stopped_by_going_back_and_by_an_abort() {
    let strategy = json!({"rollingUpdate": {"slowStartAdditiveIncrease": 100}, "canary": {"validationMode": "manual"}});
    let fleet = Fleet::running("going-back", 4, strategy).await;
    let pace = async |window: &str| {
        let strategy = json!({"reconcileFrequency": window});
        let edited = fleet.patch(EDS, "agent", json!({"spec": {"strategy": strategy}})).await;
        let generation = &edited["metadata"]["generation"];
        fleet.until("the new pace", |it| it["observedGeneration"] == *generation).await;
    };
    let spread = async |image: &str| {
        // One node a window, so that the update stays where it is once it has a second.
        pace("1h").await;
        fleet.set_image(EDS, "agent", image).await;
        let trial = fleet
            .until("a canary", |it| {
                it["state"] == "Canary" && it["waitingFor"]["reason"] == "Approval"
            })
            .await;
        let bad = trial["canary"]["replicaSet"].clone();
        fleet.annotate("canary-valid", &bad).await;
        let is_on_two =
            |it: &Value| it["activeReplicaSet"] == bad && it["upToDate"] == 2 && it["ready"] == 4;
        fleet.until("two nodes", is_on_two).await;
        fleet.annotate("rolling-update-paused", &json!("true")).await;
        pace("1s").await;
        (bad, fleet.record(EDS, "agent").await)
    };
    let is_back = async |history: Recorder| {
        fleet.rests_with("agent:v1", 4).await;
        assert!(history.values("/status/canary").is_empty());
        assert!(history.values("/status/ready").iter().all(|ready| ready.as_u64() >= Some(3)));
        fleet.annotate("rolling-update-paused", &Value::Null).await;
    };

    let (_, history) = spread("agent:v2").await;
    fleet.set_image(EDS, "agent", "agent:v1").await;
    is_back(history).await;

    let (bad, history) = spread("agent:v3").await;
    let typo = json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": "0%"}}}});
    fleet.patch(EDS, "agent", typo).await;
    fleet
        .wait_for_object(EDS, "agent", "a refusal", |it| has_condition(it, "ReconcileError"))
        .await;
    let abort = json!({"penstock.dev/command": format!("abort {} 1", bad.as_str().unwrap())});
    fleet.patch(EDS, "agent", json!({"metadata": {"annotations": abort}})).await;
    is_back(history).await;
}
