//! Resources for single nodes. A node's annotation outranks a Setting, which outranks the template.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use serde::Deserialize;
use serde_json::Value;

use super::names;
use super::setting::Setting;
use crate::base::{quantity, text};
use crate::object::summary::{Node, Pod};

#[derive(Default)]
pub struct Overrides<'a> {
    pub setting: Option<&'a Setting>,
    /// The resources from the node's annotations, by container name.
    annotated: BTreeMap<&'a str, Value>,
    pub node_hash: Option<String>,
    /// The key of an annotation that holds no resources.
    pub unreadable: Option<&'a str>,
}

/// What the annotations of one ExtendedDaemonSet start with.
pub fn prefix(namespace: &str, name: &str) -> String {
    format!("resources.extendeddaemonset.datadoghq.com/{namespace}.{name}.")
}

impl<'a> Overrides<'a> {
    pub fn on(node: &'a Node, prefix: &str, settings: &'a [Setting]) -> Self {
        let mut overrides = Self {
            setting: settings.iter().find(|setting| setting.selects(node)),
            ..Self::default()
        };
        let mut hashed = String::new();
        for (key, text) in &node.annotations {
            // With a dot in what remains, it is for another ExtendedDaemonSet, whose name has one.
            let Some(container) = key.strip_prefix(prefix).filter(|rest| !rest.contains('.'))
            else {
                continue;
            };
            match serde_json::from_str::<Value>(text).ok().filter(is_resources) {
                Some(resources) => {
                    hashed += &format!("{key}={text}");
                    overrides.annotated.insert(container, resources);
                }
                None => overrides.unreadable = Some(key),
            }
        }
        // Upstream's recipe, so that its pods are recognised.
        overrides.node_hash = (!hashed.is_empty()).then(|| text::hex(&Md5::digest(hashed)));
        overrides
    }

    pub fn resources(&self, container: &str) -> Option<&Value> {
        self.annotated.get(container).or_else(|| self.setting?.resources.get(container))
    }

    /// Whether a pod has them. It is judged by digests, since admission may rewrite resources. A
    /// mistake in an annotation replaces no pod, and neither does the removal of a Setting.
    pub fn are_on(&self, pod: &Pod) -> bool {
        let has_setting = |setting: &Setting| match pod.annotation(names::SETTING_HASH) {
            Some(hash) => hash == setting.hash,
            None => pod.label(names::SETTING_NAME) == Some(&setting.name),
        };
        self.unreadable.is_some()
            || pod.annotation(names::NODE_HASH) == self.node_hash.as_deref()
                && self.setting.is_none_or(has_setting)
    }
}

/// What the API server would refuse must be caught here, before the old pod is deleted.
pub fn is_resources(value: &Value) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Resources {
        limits: BTreeMap<String, Value>,
        requests: BTreeMap<String, Value>,
        #[serde(rename = "claims")]
        _claims: Vec<Value>,
    }
    let amount = |value: &Value| {
        quantity::billionths(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let is_usual = |name: &str| ["cpu", "memory", "ephemeral-storage"].contains(&name);
    let is_known =
        |name: &str| is_usual(name) || name.starts_with("hugepages-") || name.contains('/');
    let Ok(Resources { limits, requests, .. }) = Resources::deserialize(value) else {
        return false;
    };
    // Only the usual ones can be overcommitted.
    let is_covered = |(name, asked): (&String, &Value)| match limits.get(name) {
        most if is_usual(name) => most.is_none_or(|most| amount(asked) <= amount(most)),
        most => most.is_some_and(|most| amount(asked) == amount(most)),
    };
    value.is_object()
        && limits
            .iter()
            .chain(&requests)
            .all(|(name, value)| is_known(name) && amount(value).is_some())
        && requests.iter().all(is_covered)
}
