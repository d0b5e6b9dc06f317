//! The kinds of target, and all that differs between them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{Labels, Refusal, Time, fields};
use crate::object::{Key, Kind, Object, PodTemplate, Pods, Revision, kind};

/// A DaemonSet has no count, so it is parked by a node selector that no node meets.
pub const PARKED: &str = "flagger.app/scale-to-zero";
const ALLOW_EMPTY_VOLUMES: &str = "penstock.dev/allow-empty-volumes";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkloadKind {
    Deployment,
    DaemonSet,
    StatefulSet,
    /// The revision is which pods it selects. Those are the user's to run.
    Service,
}

impl WorkloadKind {
    pub fn parse(api_version: &str, name: &str) -> Result<Self, Refusal> {
        let all = [Self::Deployment, Self::DaemonSet, Self::StatefulSet, Self::Service];
        // Knative's Service, and other projects' StatefulSets, only share the name.
        let builtin = !api_version.contains('.');
        all.into_iter().find(|kind| builtin && kind.api().name == name).ok_or_else(|| {
            let problem = format!("is {name:?} ({api_version}), a target that is not built");
            Refusal::unsupported(
                "spec.targetRef.kind",
                problem,
                "use a Deployment, DaemonSet, StatefulSet or Service",
            )
        })
    }

    pub fn api(self) -> &'static Kind {
        match self {
            Self::Deployment => &kind::DEPLOYMENT,
            Self::DaemonSet => &kind::DAEMON_SET,
            Self::StatefulSet => &kind::STATEFUL_SET,
            Self::Service => &kind::SERVICE,
        }
    }

    pub fn has_pods(self) -> bool {
        self != Self::Service
    }

    pub fn has_replicas(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet)
    }

    /// Fields of the spec that restart no pod, so the primary follows them with no analysis.
    pub fn followed_fields(self) -> &'static [&'static str] {
        match self {
            Self::Deployment => {
                &["minReadySeconds", "progressDeadlineSeconds", "revisionHistoryLimit", "strategy"]
            }
            Self::DaemonSet => &["minReadySeconds", "revisionHistoryLimit", "updateStrategy"],
            Self::StatefulSet => &[
                "minReadySeconds",
                "ordinals",
                "persistentVolumeClaimRetentionPolicy",
                "updateStrategy",
            ],
            Self::Service => &[],
        }
    }

    /// Fields of the spec that can be set only at creation.
    pub fn fixed_fields(self) -> &'static [&'static str] {
        match self {
            Self::StatefulSet => &[
                "podManagementPolicy",
                "revisionHistoryLimit",
                "serviceName",
                "volumeClaimTemplates",
            ],
            _ => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub object: Object,
    /// None while its controller's report is about an older spec.
    pub pods: Option<Pods>,
}

impl Workload {
    pub fn new(kind: WorkloadKind, object: Object) -> Self {
        Self { pods: reported_pods(kind, &object), kind, object }
    }

    pub fn key(&self) -> Key {
        Key::new(self.kind.api(), self.object.namespace(), self.object.name())
    }

    /// The pod template as its author wrote it, whether or not it is parked.
    pub fn template(&self) -> PodTemplate {
        let mut template = self.object.at("/spec/template").clone();
        if let Some(Value::Object(selector)) = template.pointer_mut("/spec/nodeSelector") {
            selector.remove(PARKED);
        }
        PodTemplate(template)
    }

    /// What a Service does with requests, without the addresses that belong to this one object.
    pub fn service_spec(&self) -> Value {
        let mut ports = self.object.at("/spec/ports").clone();
        fields::each_at(&mut ports, &["*"], &mut |port| {
            port.as_object_mut().and_then(|port| port.remove("nodePort"));
        });
        let spec = self.object.at("/spec");
        json!({"selector": spec["selector"], "ports": ports, "sessionAffinity": spec["sessionAffinity"]})
    }

    /// What a revision is a hash of.
    pub fn content(&self) -> Value {
        match self.kind {
            WorkloadKind::Service => json!({"service": self.service_spec()}),
            _ => json!({"template": self.template().canonical()}),
        }
    }

    /// The workload's revision, given the checksums of its ConfigMaps and Secrets.
    pub fn revision(&self, checksums: &Labels) -> Revision {
        let mut content = self.content();
        if !checksums.is_empty() {
            content["configs"] = json!(checksums);
        }
        Revision::of(&content)
    }

    fn ports(&self) -> impl Iterator<Item = &Value> {
        let containers = self.object.list("/spec/template/spec/containers").iter();
        containers.flat_map(|container| fields::items(&container["ports"]))
    }

    /// The port on which this workload serves what `newer` serves on `port`, if the two differ.
    pub fn own_port(&self, port: &Value, newer: &Self) -> Option<&Value> {
        let is_it = |it: &&Value| [&it["containerPort"], &it["name"]].contains(&port);
        let moved = newer.ports().find(is_it).filter(|_| self.ports().find(is_it).is_none())?;
        let is_gone =
            |own: &&Value| newer.ports().all(|it| it["containerPort"] != own["containerPort"]);
        let namesake =
            self.ports().find(|it| it["name"].is_string() && it["name"] == moved["name"]);
        Some(&namesake.or(self.ports().find(is_gone))?["containerPort"])
    }

    pub fn selector(&self) -> Labels {
        self.object.labels_at(if self.kind.has_pods() {
            "/spec/selector/matchLabels"
        } else {
            "/spec/selector"
        })
    }

    /// Its replica count. A kind that has none counts as 1, or as 0 while it is parked.
    pub fn size(&self) -> u32 {
        match self.kind {
            WorkloadKind::Deployment | WorkloadKind::StatefulSet => {
                self.object.count("/spec/replicas")
            }
            _ => self.object.at("/spec/template/spec/nodeSelector")[PARKED].is_null().into(),
        }
    }

    /// The wanted fields that give it a size.
    pub fn sized(&self, size: u32) -> Value {
        match self.kind {
            WorkloadKind::Deployment | WorkloadKind::StatefulSet => {
                json!({"spec": {"replicas": size}})
            }
            WorkloadKind::DaemonSet => {
                json!({"spec": {"template": {"spec": {"nodeSelector": {PARKED: (size == 0).then_some("true")}}}}})
            }
            WorkloadKind::Service => json!({}),
        }
    }

    /// The part of the workload that a promotion replaces.
    pub fn replaceable(&self) -> Value {
        if self.kind.has_pods() {
            json!({"spec": {"template": self.object.at("/spec/template")}})
        } else {
            json!({"spec": self.service_spec()})
        }
    }

    /// The pods that it asks for.
    pub fn count(&self) -> u32 {
        self.pods.map_or(self.size(), |pods| pods.desired)
    }

    /// Whether an update of `count` such pods can leave none at all.
    pub fn updates_with_a_gap(&self, count: u32) -> bool {
        count > 0 && self.most_unavailable(count) >= count
    }

    /// How many of `count` such pods its own strategy lets an update take away at once.
    pub fn most_unavailable(&self, count: u32) -> u32 {
        let strategy = self.strategy();
        let at_once = match (self.kind, &strategy["rollingUpdate"]["maxUnavailable"]) {
            _ if strategy["type"] == "Recreate" => return count,
            (WorkloadKind::StatefulSet, Value::Null) => 1,
            (_, Value::Number(number)) => number.as_u64().unwrap_or_default(),
            (kind, percent) => {
                let percent =
                    percent.as_str().and_then(|text| text.strip_suffix('%')?.parse::<u32>().ok());
                let hundredths = u64::from(percent.unwrap_or_default()) * u64::from(count);
                if kind == WorkloadKind::Deployment {
                    hundredths / 100
                } else {
                    hundredths.div_ceil(100)
                }
            }
        };
        u32::try_from(at_once).unwrap_or(u32::MAX)
    }

    fn strategy(&self) -> &Value {
        self.object.at(if self.kind == WorkloadKind::Deployment {
            "/spec/strategy"
        } else {
            "/spec/updateStrategy"
        })
    }

    /// Refuses a target whose copy would not be the same application, or would never update.
    pub fn check(&self, canary: &Object) -> Result<(), Refusal> {
        let refuse = |problem: &str, cure: &str| {
            Err(Refusal::unsupported(
                "spec.targetRef",
                format!("names {}, {problem}", self.key()),
                cure,
            ))
        };
        if self.strategy()["type"] == "OnDelete"
            || self.strategy()["rollingUpdate"]["partition"].as_u64() > Some(0)
        {
            return refuse(
                "which does not update all its pods by itself",
                "use RollingUpdate with no partition",
            );
        }
        if !self.object.list("/spec/volumeClaimTemplates").is_empty()
            && canary.annotation(ALLOW_EMPTY_VOLUMES) != Some("true")
        {
            return refuse(
                "which has volumeClaimTemplates, so its primary would serve from new, empty volumes",
                &format!(
                    "if their data can be lost, annotate the Canary with {ALLOW_EMPTY_VOLUMES}: \"true\""
                ),
            );
        }
        if !self.kind.has_pods() && self.selector().is_empty() {
            return refuse(
                "which selects no pods, so nothing tells whether it is ready",
                "give it a selector",
            );
        }
        Ok(())
    }
}

fn reported_pods(kind: WorkloadKind, object: &Object) -> Option<Pods> {
    let [desired, total, updated, available] = match kind {
        WorkloadKind::DaemonSet => [
            "/status/desiredNumberScheduled",
            "/status/currentNumberScheduled",
            "/status/updatedNumberScheduled",
            "/status/numberAvailable",
        ],
        _ => [
            "/spec/replicas",
            "/status/replicas",
            "/status/updatedReplicas",
            "/status/availableReplicas",
        ],
    }
    .map(|pointer| object.count(pointer));
    let gave_up = object
        .list("/status/conditions")
        .iter()
        .find(|condition| condition["reason"] == "ProgressDeadlineExceeded")
        .and_then(|condition| Time::parse(condition["lastUpdateTime"].as_str()?));
    let current = object.at("/status/observedGeneration").as_i64()? >= object.generation();
    current.then_some(Pods { desired, total, updated, available, gave_up })
}
