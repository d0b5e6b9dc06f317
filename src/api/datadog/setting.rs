use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Opaque;

/// Other resources for an ExtendedDaemonSet's containers on some nodes.
#[derive(Clone, Debug, Default, CustomResource, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "datadoghq.com",
    version = "v1alpha1",
    kind = "ExtendedDaemonsetSetting",
    namespaced,
    status = "SettingStatus",
    doc = "Gives an ExtendedDaemonSet's containers other resources on some nodes.",
    printcolumn = r#"{"name":"status","type":"string","jsonPath":".status.status"}"#,
    printcolumn = r#"{"name":"node selector","type":"string","jsonPath":".spec.nodeSelector"}"#,
    printcolumn = r#"{"name":"error","type":"string","jsonPath":".status.error"}"#,
    printcolumn = r#"{"name":"age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase", default)]
pub struct SettingSpec {
    /// The ExtendedDaemonSet, of which only the name counts.
    pub reference: Option<Opaque>,
    pub node_selector: Option<Opaque>,
    pub containers: Vec<ContainerSetting>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ContainerSetting {
    pub name: String,
    pub resources: Option<Opaque>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SettingStatus {
    /// valid or error.
    pub status: String,
    pub error: Option<String>,
}
