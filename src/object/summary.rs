//! Nodes and their pods, boiled down to what decides where a pod runs and whether it is well.
//!
//! A pass reads thousands of these, so they are parsed once, when they change. A change that leaves
//! the summary as it was, such as a heartbeat, starts no pass.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Shape::{self, Only, Whole};
use super::kind::Caching;
use super::pod_problem::PodProblem;
use super::restarts::Restarted;
use super::{Child, Kind, Object};
use crate::base::fields::items;
use crate::base::{Labels, Time};

pub const REQUIRED_AFFINITY: &str =
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Debug)]
pub enum Summary {
    Node(Arc<Node>),
    Pod(Arc<Pod>),
}

#[derive(Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub taints: Vec<Taint>,
    pub ready: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    namespace: String,
    version: String,
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub of_daemon_set: bool,
    /// Where it runs, or else where it is pinned to.
    pub node: Option<String>,
    pub life: Life,
    pub born: Option<Time>,
    pub started: Option<Time>,
    /// The restart count of the container that has restarted most, and why it last ended.
    pub restarts: u32,
    pub last_ending: Option<String>,
    pub restarted: Box<[Restarted]>,
    /// Why containers are not running.
    pub waiting: Vec<String>,
    /// What is wrong with the pod, but only if that will not pass by itself.
    pub problem: Option<Box<PodProblem>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Life {
    Ready,
    Unready,
    Unscheduled,
    /// Its containers will not start again.
    Ended,
    /// It is being deleted, and is late by a whole grace period at this time.
    Leaving {
        overdue: Time,
    },
}

impl Summary {
    /// Nothing for a kind that is cached whole.
    pub fn of(kind: &'static Kind, object: &Object) -> Option<Self> {
        match kind.caching {
            Caching::NodeSummaries => Some(Self::Node(Node::of(object).into())),
            Caching::PodSummaries => Some(Self::Pod(Pod::of(object).into())),
            Caching::Whole | Caching::OnDemand | Caching::Endpoints => None,
        }
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Node(one), Self::Node(other)) => one == other,
            (Self::Pod(one), Self::Pod(other)) => {
                **one == Pod { version: one.version.clone(), ..Pod::clone(other) }
            }
            _ => false,
        }
    }
}

/// The labels or annotations that Penstock acts on. Other controllers rewrite theirs all the time.
fn marks(object: &Object, part: &str) -> Labels {
    let mut marks = object.labels_at(part);
    marks.retain(|key, _| key.contains("extendeddaemonset") || key.starts_with("penstock.dev/"));
    marks
}

fn is_ready(object: &Object) -> bool {
    object.list("/status/conditions").iter().any(|c| c["type"] == "Ready" && c["status"] == "True")
}

impl Node {
    /// What a summary is made from.
    pub const SHAPE: Shape = Only(&[
        ("metadata", Shape::IDENTITY),
        ("spec", Only(&[("taints", Whole)])),
        ("status", Only(&[("conditions", Only(&[("status", Whole), ("type", Whole)]))])),
    ]);

    pub fn of(node: &Object) -> Self {
        Self {
            name: node.name().to_owned(),
            labels: node.labels_at("/metadata/labels"),
            annotations: marks(node, "/metadata/annotations"),
            taints: Vec::deserialize(node.at("/spec/taints")).unwrap_or_default(),
            ready: is_ready(node),
        }
    }
}

impl Pod {
    /// What a summary is made from, with the pod's restarts and its problem.
    pub const SHAPE: Shape = {
        const CONTAINERS: Shape = Only(&[("image", Whole), ("name", Whole)]);
        const CONDITIONS: Shape =
            Only(&[("message", Whole), ("reason", Whole), ("status", Whole), ("type", Whole)]);
        const STATUSES: Shape = Only(&[
            ("image", Whole),
            ("lastState", Whole),
            ("name", Whole),
            ("ready", Whole),
            ("restartCount", Whole),
            ("state", Whole),
        ]);
        const SPEC: Shape = Only(&[
            ("affinity", Only(&[("nodeAffinity", Whole)])),
            ("containers", CONTAINERS),
            ("initContainers", CONTAINERS),
            ("nodeName", Whole),
        ]);
        const STATUS: Shape = Only(&[
            ("conditions", CONDITIONS),
            ("containerStatuses", STATUSES),
            ("ephemeralContainerStatuses", STATUSES),
            ("initContainerStatuses", STATUSES),
            ("phase", Whole),
            ("startTime", Whole),
        ]);
        Only(&[("metadata", Shape::IDENTITY), ("spec", SPEC), ("status", STATUS)])
    };

    pub fn of(pod: &Object) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let lists = [
            "/status/initContainerStatuses",
            "/status/containerStatuses",
            "/status/ephemeralContainerStatuses",
        ];
        let containers = || lists.iter().flat_map(|list| pod.list(list));
        let restarts = |container: &&Value| container["restartCount"].as_u64().unwrap_or_default();
        let worst = containers().max_by_key(restarts).unwrap_or(&Value::Null);
        let pins = items(
            &pod.at(&format!("/spec{REQUIRED_AFFINITY}"))["nodeSelectorTerms"][0]["matchFields"],
        );
        let pin = pins
            .iter()
            .rfind(|pin| pin["operator"] == "In")
            .and_then(|pin| text(&pin["values"][0]));
        Self {
            namespace: pod.namespace().to_owned(),
            version: pod.resource_version().to_owned(),
            name: pod.name().to_owned(),
            uid: pod.uid().to_owned(),
            labels: marks(pod, "/metadata/labels"),
            annotations: marks(pod, "/metadata/annotations"),
            of_daemon_set: pod.controller().is_some_and(|owner| owner["kind"] == "DaemonSet"),
            node: text(pod.at("/spec/nodeName")).or(pin),
            life: Life::of(pod),
            born: Time::parse(pod.text("/metadata/creationTimestamp")),
            started: Time::parse(pod.text("/status/startTime")),
            restarts: restarts(&worst).try_into().unwrap_or(u32::MAX),
            last_ending: text(&worst["lastState"]["terminated"]["reason"]),
            restarted: Restarted::in_pod(pod).into(),
            problem: PodProblem::of_pod(pod)
                .filter(|it| matches!(it, PodProblem::Stuck { .. }))
                .map(|it| it.steady().into()),
            waiting: containers()
                .filter_map(|it| text(&it["state"]["waiting"]["reason"]))
                .collect(),
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn is_ready(&self) -> bool {
        self.life == Life::Ready
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.life, Life::Leaving { .. })
    }

    /// Whether it runs or is on its way to.
    pub fn is_live(&self) -> bool {
        self.life < Life::Ended
    }

    /// Enough of it to delete it, or to change one of the labels that are kept.
    pub fn child(&self, kind: &'static Kind) -> Child {
        let metadata = json!({
            "name": self.name, "namespace": self.namespace, "uid": self.uid,
            "resourceVersion": self.version, "labels": self.labels,
        });
        Child::existing(kind, &json!({"metadata": metadata}).into())
    }
}

impl Life {
    fn of(pod: &Object) -> Self {
        if let Some(due) = Time::parse(pod.text("/metadata/deletionTimestamp")) {
            let grace =
                Duration::from_secs(pod.count("/metadata/deletionGracePeriodSeconds").into());
            Self::Leaving { overdue: due + grace }
        } else if ["Failed", "Succeeded"].contains(&pod.text("/status/phase")) {
            Self::Ended
        } else if pod.text("/spec/nodeName").is_empty() {
            Self::Unscheduled
        } else if is_ready(pod) {
            Self::Ready
        } else {
            Self::Unready
        }
    }
}
