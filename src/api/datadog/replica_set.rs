use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Counts;
use crate::api::{Condition, Opaque};

/// One revision of an ExtendedDaemonSet.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "datadoghq.com",
    version = "v1alpha1",
    kind = "ExtendedDaemonSetReplicaSet",
    shortname = "ers",
    namespaced,
    status = "ReplicaSetStatus",
    doc = "One revision of an ExtendedDaemonSet.",
    printcolumn = r#"{"name":"status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"desired","type":"integer","jsonPath":".status.desired"}"#,
    printcolumn = r#"{"name":"current","type":"integer","jsonPath":".status.current"}"#,
    printcolumn = r#"{"name":"ready","type":"integer","jsonPath":".status.ready"}"#,
    printcolumn = r#"{"name":"available","type":"integer","jsonPath":".status.available"}"#,
    printcolumn = r#"{"name":"ignored unresponsive nodes","type":"integer","jsonPath":".status.ignoredUnresponsiveNodes"}"#,
    printcolumn = r#"{"name":"age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct ReplicaSetSpec {
    pub selector: Option<Opaque>,
    pub template: Option<Opaque>,
    /// The hash of the template.
    pub template_generation: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReplicaSetStatus {
    /// active, canary, canary-failed or unknown.
    pub status: String,
    #[serde(flatten)]
    pub counts: Counts,
    /// A client fails a canary by adding Canary-Failed here.
    pub conditions: Vec<Condition>,
}
