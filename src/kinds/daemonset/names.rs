//! Kinds, labels and annotations. All but those under `penstock.dev/` are upstream's.

use crate::object::Kind;
use crate::object::kind::Caching;

pub const MANAGER: &str = "extendeddaemonset";

const API: &str = "datadoghq.com/v1alpha1";
pub static DAEMON_SET: Kind = Kind::new(API, "ExtendedDaemonSet", "extendeddaemonsets");
pub static REPLICA_SET: Kind =
    Kind::new(API, "ExtendedDaemonSetReplicaSet", "extendeddaemonsetreplicasets").owned();
pub static SETTING: Kind =
    Kind::new(API, "ExtendedDaemonsetSetting", "extendeddaemonsetsettings").listed();

const ANY_POD: Kind = Kind::new("v1", "Pod", "pods").cached(Caching::PodSummaries);
pub static POD: Kind =
    ANY_POD.labelled(NAME).indexed_by("/metadata/labels/extendeddaemonset.datadoghq.com~1name");
/// The pods of a DaemonSet that is being replaced, by its name.
pub static OLD_POD: Kind =
    ANY_POD.labelled("controller-revision-hash").indexed_by("/metadata/ownerReferences/0/name");
pub static OLD_OWNER: Kind = Kind::new("apps/v1", "DaemonSet", "daemonsets").on_demand();

pub const NAME: &str = "extendeddaemonset.datadoghq.com/name";
pub const REPLICA_SET_NAME: &str = "extendeddaemonsetreplicaset.datadoghq.com/name";
pub const CANARY: &str = "extendeddaemonsetreplicaset.datadoghq.com/canary";
pub const SETTING_NAME: &str = "extendeddaemonsetsetting.datadoghq.com/name";
pub const SETTING_NAMESPACE: &str = "extendeddaemonsetsetting.datadoghq.com/namespace";
pub const TEMPLATE_HASH: &str = "extendeddaemonset.datadoghq.com/templatehash";
pub const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
/// On a pod: digests of the resources that its node's annotations and its Setting gave it.
pub const NODE_HASH: &str = "extendeddaemonset.datadoghq.com/nodehash";
pub const SETTING_HASH: &str = "penstock.dev/setting-hash";

pub const VALID: &str = "extendeddaemonset.datadoghq.com/canary-valid";
pub const PAUSED: &str = "extendeddaemonset.datadoghq.com/canary-paused";
pub const PAUSED_REASON: &str = "extendeddaemonset.datadoghq.com/canary-paused-reason";
pub const UNPAUSED: &str = "extendeddaemonset.datadoghq.com/canary-unpaused";
pub const UPDATE_PAUSED: &str = "extendeddaemonset.datadoghq.com/rolling-update-paused";
pub const FROZEN: &str = "extendeddaemonset.datadoghq.com/rollout-frozen";
pub const OLD_DAEMON_SET: &str = "extendeddaemonset.datadoghq.com/old-daemonset";
/// Any new value tries a failed canary again.
pub const RETRY: &str = "penstock.dev/retry";
/// These are about one canary, and are removed when it is over.
pub const PAUSE_ANNOTATIONS: [&str; 3] = [PAUSED, PAUSED_REASON, UNPAUSED];

/// The condition of a replica set that is about to be promoted.
pub const PASSED: &str = "Canary-Passed";
/// The reason of the condition by which a client fails a canary.
pub const MANUALLY_FAILED: &str = "Manually failed";

/// The condition that reports a refusal.
pub const ERROR: &str = "ReconcileError";
