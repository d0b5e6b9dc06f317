//! The kinds of object that Penstock reads and writes.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::summary::{Node, Pod};
use super::{Object, Shape, pods};
use crate::api::argo::{HASH_LABEL, RUN_LABEL};

/// One resource at one API version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    /// A JSON pointer to the text by which [`Cluster::related`](super::Cluster::related) finds
    /// objects of this kind.
    pub index: Option<&'static str>,
    /// A JSON pointer to the part that [`Cluster::outlines`](super::Cluster::outlines) gives.
    pub outline: &'static str,
    pub caching: Caching,
    /// A label selector. Objects that do not meet it are not watched, and read as absent.
    pub selector: Option<&'static str>,
    /// A field selector, to the same effect.
    pub fields: Option<&'static str>,
    /// If false, a [`Key`](super::Key) of this kind has an empty namespace.
    pub namespaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Caching {
    Whole,
    /// Only the objects that a pass reads by name.
    OnDemand,
    /// Of an EndpointSlice, only what says which pods are behind its Service.
    Endpoints,
    /// Node and pod summaries are read only with [`Cluster::summaries`](super::Cluster::summaries).
    NodeSummaries,
    PodSummaries,
}

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            name,
            plural,
            index: None,
            outline: "/metadata/labels",
            caching: Caching::Whole,
            selector: None,
            fields: None,
            namespaced: true,
        }
    }

    pub const fn indexed_by(self, pointer: &'static str) -> Self {
        Self { index: Some(pointer), ..self }
    }

    pub const fn labelled(self, selector: &'static str) -> Self {
        Self { selector: Some(selector), ..self }
    }

    pub const fn cluster_scoped(self) -> Self {
        Self { namespaced: false, ..self }
    }

    /// Indexed by the UID of the first owner, which is the controller of all that Penstock makes.
    pub const fn owned(self) -> Self {
        self.indexed_by("/metadata/ownerReferences/0/uid")
    }

    pub const fn on_demand(self) -> Self {
        self.cached(Caching::OnDemand)
    }

    pub const fn cached(self, caching: Caching) -> Self {
        Self { caching, ..self }
    }

    /// Indexed by its namespace, so that all of one can be read.
    pub const fn listed(self) -> Self {
        self.indexed_by("/metadata/namespace")
    }

    /// Whether its index has the object under this value.
    pub fn files(&self, object: &Object, under: &str) -> bool {
        self.index.is_some_and(|pointer| object.text(pointer) == under)
    }

    /// Whether it is one of Penstock's own, whose CRD a cluster need not have.
    pub fn is_optional(&self) -> bool {
        self.api_version == OWN
    }

    pub fn is_on_demand(&self) -> bool {
        self.caching == Caching::OnDemand
    }

    pub fn is_summarised(&self) -> bool {
        matches!(self.caching, Caching::NodeSummaries | Caching::PodSummaries)
    }

    /// The parts that a pass can read.
    pub fn shape(&self) -> Shape {
        match self.caching {
            Caching::Whole | Caching::OnDemand => Shape::Whole,
            Caching::Endpoints => pods::ENDPOINTS,
            Caching::NodeSummaries => Node::SHAPE,
            Caching::PodSummaries => Pod::SHAPE,
        }
    }

    /// The API group and the version.
    pub fn group_version(&self) -> (&'static str, &'static str) {
        self.api_version.split_once('/').unwrap_or(("", self.api_version))
    }

    /// The name of the CRD that would define this kind.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group_version().0)
    }
}

/// Every read looks its kind up, and few kinds share a name.
impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api_version)
    }
}

pub static CANARY: Kind =
    Kind::new("flagger.app/v1beta1", "Canary", "canaries").indexed_by("/spec/targetRef/name");
pub static METRIC_TEMPLATE: Kind =
    Kind::new("flagger.app/v1beta1", "MetricTemplate", "metrictemplates");
pub static ALERT_PROVIDER: Kind =
    Kind::new("flagger.app/v1beta1", "AlertProvider", "alertproviders");
pub static DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment", "deployments");
pub static DAEMON_SET: Kind = Kind::new("apps/v1", "DaemonSet", "daemonsets");
pub static STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
pub static STATEFUL_POD: Kind =
    Kind::new("v1", "Pod", "pods").labelled("statefulset.kubernetes.io/pod-name").owned();
pub static SERVICE: Kind = Kind::new("v1", "Service", "services");
pub static CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps").on_demand();
pub static SECRET: Kind = Kind::new("v1", "Secret", "secrets").on_demand();
pub static POD_TEMPLATE: Kind = Kind::new("v1", "PodTemplate", "podtemplates").on_demand();
/// On a record of a release: the UID of the object that made the release.
pub const HISTORY_OF: &str = "penstock.dev/history-of";
/// Only the records of releases.
pub static CONTROLLER_REVISION: Kind =
    Kind::new("apps/v1", "ControllerRevision", "controllerrevisions")
        .labelled(HISTORY_OF)
        .on_demand();
pub static NODE: Kind =
    Kind::new("v1", "Node", "nodes").cluster_scoped().listed().cached(Caching::NodeSummaries);
pub static EVENT: Kind = Kind::new("v1", "Event", "events");
pub static ENDPOINT_SLICE: Kind =
    Kind::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
        .indexed_by("/metadata/labels/kubernetes.io~1service-name")
        .cached(Caching::Endpoints);
pub static HPA: Kind =
    Kind::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
        .indexed_by("/spec/scaleTargetRef/name");
pub static SCALED_OBJECT: Kind = Kind::new("keda.sh/v1alpha1", "ScaledObject", "scaledobjects")
    .indexed_by("/spec/scaleTargetRef/name");

pub static NAMESPACE: Kind = Kind::new("v1", "Namespace", "namespaces").cluster_scoped();

const OWN: &str = "penstock.dev/v1alpha1";
pub static RELEASE_POLICY: Kind =
    Kind::new(OWN, "ReleasePolicy", "releasepolicies").cluster_scoped().listed();
pub static RELEASE_APPROVAL: Kind =
    Kind::new(OWN, "ReleaseApproval", "releaseapprovals").indexed_by("/spec/releaseRef/name");
pub static RELEASE_GROUP: Kind =
    Kind { outline: "/spec/waves", ..Kind::new(OWN, "ReleaseGroup", "releasegroups") };

const ARGO: &str = "argoproj.io/v1alpha1";
pub static ROLLOUT: Kind = Kind::new(ARGO, "Rollout", "rollouts")
    .indexed_by("/spec/strategy/canary/trafficRouting/istio/destinationRule/name");
pub static ANALYSIS_RUN: Kind = Kind::new(ARGO, "AnalysisRun", "analysisruns").owned();
pub static ANALYSIS_TEMPLATE: Kind = Kind::new(ARGO, "AnalysisTemplate", "analysistemplates");
pub static CLUSTER_ANALYSIS_TEMPLATE: Kind =
    Kind::new(ARGO, "ClusterAnalysisTemplate", "clusteranalysistemplates").cluster_scoped();
/// Only the Jobs of AnalysisRuns.
pub static JOB: Kind = Kind::new("batch/v1", "Job", "jobs").labelled(RUN_LABEL).owned();
pub static JOB_POD: Kind = Kind::new("v1", "Pod", "pods").labelled(RUN_LABEL).owned();
pub static EXPERIMENT: Kind = Kind::new(ARGO, "Experiment", "experiments").owned();
/// Only the ReplicaSets of Rollouts and Experiments.
pub static REPLICA_SET: Kind =
    Kind::new("apps/v1", "ReplicaSet", "replicasets").labelled(HASH_LABEL).owned();
pub static POD: Kind = Kind::new("v1", "Pod", "pods").labelled(HASH_LABEL).owned();
