use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What is approved, and by whom.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "penstock.dev",
    version = "v1alpha1",
    kind = "ReleaseApproval",
    namespaced,
    doc = "Approves one revision of a release. Whoever may create one may approve.",
    printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.releaseRef.kind"}"#,
    printcolumn = r#"{"name":"Release","type":"string","jsonPath":".spec.releaseRef.name"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","jsonPath":".spec.revision"}"#,
    printcolumn = r#"{"name":"Approver","type":"string","jsonPath":".spec.approver"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct ApprovalSpec {
    /// The release, in this namespace.
    pub release_ref: ReleaseRef,
    /// The one that is under way, as the release's status.history.wanted has it.
    pub revision: String,
    /// The user who creates this object, as the API server knows them.
    pub approver: String,
    /// Whether the revision also goes through the present freezes, and outside the windows.
    pub through_freeze: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReleaseRef {
    /// Canary, Rollout or ExtendedDaemonSet.
    pub kind: String,
    /// Its name.
    pub name: String,
}
