//! One ExtendedDaemonSet, `agent`, in the simulator.

mod analysis;
mod bad_input;
mod canary;
mod f4_rollback;
mod fleet;
mod overrides;
mod rolling;
mod stopping;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

use crate::shop::{HOUR, with_image};

pub const EDS: &str = "ExtendedDaemonSet";
pub const ERS: &str = "ExtendedDaemonSetReplicaSet";
const CANARY_LABEL: &str = "extendeddaemonsetreplicaset.datadoghq.com/canary";

#[derive(Clone)]
pub struct Agent(pub Sim);

impl Deref for Agent {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl DerefMut for Agent {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.0
    }
}

pub fn node(index: usize) -> String {
    format!("node-{index:02}")
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn name(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

pub fn image(pod: &Value) -> String {
    text(&pod["spec"]["containers"][0]["image"])
}

pub fn is_ready(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && pod["status"]["conditions"][0]["status"] == "True"
}

pub fn condition(object: &Value, kind: &str) -> Value {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.clone().find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
}

impl Agent {
    /// With these changes to a strategy that has no slow start. No time has passed.
    pub fn applied(nodes: usize, strategy: Value) -> Self {
        let mut agent = Self(Sim::default());
        (0..nodes).for_each(|index| agent.add_node(index));
        agent.deploy("agent:1");
        agent.edit(json!({"strategy": {"rollingUpdate": {"slowStartAdditiveIncrease": 1000}}}));
        agent.edit(json!({"strategy": strategy}));
        agent
    }

    fn running(nodes: usize, strategy: Value) -> Self {
        let mut agent = Self::applied(nodes, strategy);
        agent.rests_with(&[("agent:1", nodes)]);
        agent
    }

    /// With `image` on its canary nodes for ten seconds.
    fn trying(nodes: usize, canary: Value, image: &str) -> Self {
        let mut agent = Self::running(nodes, json!({"canary": canary}));
        agent.deploy(image);
        agent.pass(10);
        agent
    }

    pub fn add_node(&mut self, index: usize) {
        self.set_node_up(index, true);
        self.label_node(index, json!({"zone": (["a", "b", "c"][index % 3])}));
    }

    pub fn set_node_up(&mut self, index: usize, up: bool) {
        let ready = json!([{"type": "Ready", "status": if up { "True" } else { "False" }}]);
        let taints = (!up)
            .then(|| json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]));
        self.patch(
            "Node",
            &node(index),
            &json!({"spec": {"taints": taints}, "status": {"conditions": ready}}),
        );
    }

    fn label_node(&mut self, index: usize, labels: Value) {
        self.patch("Node", &node(index), &json!({"metadata": {"labels": labels}}));
    }

    pub fn taint(&mut self, index: usize, key: &str, effect: &str) {
        self.patch(
            "Node",
            &node(index),
            &json!({"spec": {"taints": [{"key": key, "effect": effect}]}}),
        );
    }

    pub fn edit(&mut self, spec: Value) {
        self.patch(EDS, "agent", &json!({"spec": spec}));
    }

    pub fn deploy(&mut self, image: &str) {
        self.patch(EDS, "agent", &with_image(image));
    }

    /// Sets one of upstream's annotations, as its plugin does.
    pub fn annotate(&mut self, key: &str, value: &str) {
        let key = format!("extendeddaemonset.datadoghq.com/{key}");
        self.patch(EDS, "agent", &json!({"metadata": {"annotations": {key: value}}}));
    }

    pub fn pause(&mut self, paused: bool) {
        self.annotate("canary-paused", &paused.to_string());
        self.annotate("canary-unpaused", &(!paused).to_string());
    }

    pub fn validate(&mut self) {
        self.annotate("canary-valid", &text(&self.status()["canary"]["replicaSet"]));
    }

    /// As `kubectl eds canary fail`. Upstream's CRD would refuse a second condition of one type.
    pub fn fail(&mut self) {
        let canary = self.get(ERS, &text(&self.status()["canary"]["replicaSet"]));
        assert_eq!(condition(&canary, "Canary-Failed"), Value::Null);
        let mut conditions = canary["status"]["conditions"].as_array().cloned().unwrap_or_default();
        conditions
            .push(json!({"type": "Canary-Failed", "status": "True", "reason": "Manually failed"}));
        self.patch(ERS, &name(&canary), &json!({"status": {"conditions": conditions}}));
    }

    pub fn retry(&mut self, token: &str) {
        self.patch(
            EDS,
            "agent",
            &json!({"metadata": {"annotations": {"penstock.dev/retry": token}}}),
        );
    }

    /// The pod on a node, or null.
    pub fn pod(&self, index: usize) -> Value {
        self.list("Pod")
            .into_iter()
            .find(|pod| pod["spec"]["nodeName"] == node(index))
            .unwrap_or_default()
    }

    pub fn set_pod_status(&mut self, index: usize, status: Value) {
        let pod = name(&self.pod(index));
        self.patch("Pod", &pod, &json!({"status": status}));
    }

    pub fn break_pod(&mut self, index: usize) {
        self.set_pod_status(index, json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    }

    fn restart_container(&mut self, index: usize, count: u32) {
        let container =
            json!({"restartCount": count, "lastState": {"terminated": {"reason": "OOMKilled"}}});
        self.set_pod_status(index, json!({"initContainerStatuses": [container]}));
    }

    fn uids(&self) -> Vec<String> {
        self.list("Pod").iter().map(|pod| text(&pod["metadata"]["uid"])).collect()
    }

    pub fn status(&self) -> Value {
        self.get(EDS, "agent")["status"].clone()
    }

    pub fn state(&self) -> String {
        text(&self.status()["state"])
    }

    pub fn waiting_for(&self) -> String {
        text(&self.status()["waitingFor"]["message"])
    }

    pub fn canary_nodes(&self) -> Vec<usize> {
        let nodes = self.status()["canary"]["nodes"].as_array().cloned().unwrap_or_default();
        nodes.iter().map(|node| text(node)["node-".len()..].parse().unwrap()).collect()
    }

    fn said(&self, reason: &str) -> Vec<String> {
        self.events()
            .iter()
            .filter(|event| event.reason == reason)
            .map(|event| event.message.clone())
            .collect()
    }

    /// When each pod deletion was made, in seconds, from the write with this index on.
    fn deletions(&self, from: usize) -> Vec<u64> {
        let deleted =
            |object: &Value| object.is_null() || !object["metadata"]["deletionTimestamp"].is_null();
        self.writes()[from..]
            .iter()
            .filter(|it| it.kind == "Pod" && deleted(&it.object))
            .map(|it| it.at.as_secs())
            .collect()
    }

    #[track_caller]
    pub fn pass(&mut self, seconds: u64) {
        if let Err(violation) = self.run_for(Duration::from_secs(seconds)) {
            let last = self.writes().iter().filter(|write| write.kind == "Pod").rev().take(20);
            last.for_each(|it| {
                println!("{:?}: {} on {}", it.at, image(&it.object), it.object["spec"]["nodeName"])
            });
            panic!("{violation} at {:?}: {}", self.elapsed(), self.status());
        }
    }

    /// How many pods have each image.
    #[track_caller]
    fn has(&self, expected: &[(&str, usize)]) {
        let mut counts = BTreeMap::new();
        self.list("Pod").iter().for_each(|pod| *counts.entry(image(pod)).or_insert(0) += 1);
        let expected = expected
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(image, count)| (image.to_string(), *count));
        assert_eq!(counts, expected.collect(), "{:#}", self.status());
    }

    /// Ends with these pods, and then writes nothing, not even after a restart.
    #[track_caller]
    fn rests_with(&mut self, expected: &[(&str, usize)]) {
        self.pass(2 * HOUR);
        self.has(expected);
        let writes = self.writes().len();
        self.restart_operator();
        self.pass(24 * HOUR);
        assert_eq!(self.writes().len(), writes, "{:#?}", self.writes().last());
    }
}
