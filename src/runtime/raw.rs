//! An object as it came from the API server, barely parsed.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::{DynamicResourceScope, PartialObjectMeta};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::Kind;

/// Nothing in an object's body can make this fail to decode, so one bad object cannot spoil the
/// list that it is in. Text is also several times smaller than a parsed tree.
#[derive(Clone, Debug)]
pub struct Raw {
    /// Name, namespace and version only.
    pub meta: ObjectMeta,
    pub json: Box<str>,
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { metadata: Identity { name, namespace, resource_version } } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self {
            meta: ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() },
            json: json.into(),
        })
    }
}

impl From<PartialObjectMeta<Raw>> for Raw {
    fn from(partial: PartialObjectMeta<Raw>) -> Self {
        Self { meta: partial.metadata, json: Box::default() }
    }
}

impl kube::Resource for Raw {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name.into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.group_version().0.into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.group_version().1.into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
