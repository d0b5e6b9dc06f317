//! What a revision is made of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{budget, fields};
use crate::object::kind::CONFIG_MAP;
use crate::object::references::each_reference;
use crate::object::{Key, Object};

/// In bytes, for all of a revision's ConfigMaps. The API server takes objects of about 1.5 MB.
const ROOM_FOR_VALUES: usize = 512 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    /// The pod template as its author wrote it, or the spec of a Service that is released.
    pub template: Value,
    /// The ConfigMaps and Secrets that are part of the revision, as `configmap/NAME` or `secret/NAME`.
    pub configs: BTreeMap<String, Config>,
    /// The part of a Canary's primary that a promotion of this revision replaces.
    pub primary: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    pub checksum: String,
    pub keys: Vec<String>,
    /// Its `data` and `binaryData`. Never a Secret's, and none past a limit of size.
    pub values: Option<Value>,
    /// The name of the primary's copy.
    pub copy: String,
}

impl Content {
    pub fn of(template: Value) -> Self {
        Self { template, ..Self::default() }
    }

    pub fn images(&self) -> Vec<String> {
        let containers = fields::items(&self.template["spec"]["containers"]).iter();
        containers.filter_map(|it| it["image"].as_str().map(str::to_owned)).collect()
    }

    /// The ConfigMaps and Secrets that its pods use and that are no part of the revision, and
    /// whether a pod needs each to start.
    pub fn other_configs(&self, namespace: &str) -> BTreeMap<Key, bool> {
        let mut used = BTreeMap::new();
        each_reference(&mut self.template["spec"].clone(), &mut |it| {
            if !self.configs.contains_key(&format!("{}/{}", it.kind.name.to_lowercase(), it.name)) {
                *used.entry(Key::new(it.kind, namespace, it.name)).or_default() |= !it.optional;
            }
        });
        used
    }

    /// `id` is its key in [`configs`](Self::configs), which tells a ConfigMap from a Secret.
    pub fn add(&mut self, id: String, source: &Object, checksum: String, copy: String) {
        let parts = [source.at("/data"), source.at("/binaryData")];
        let keys = parts.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys().cloned());
        let kept = self.configs.values().filter_map(|it| it.values.as_ref());
        let fits = kept.chain(parts).map(budget::size).sum::<usize>() <= ROOM_FOR_VALUES;
        let is_public = id.starts_with(&format!("{}/", CONFIG_MAP.name.to_lowercase()));
        let values = (is_public && fits).then(|| json!({"data": parts[0], "binaryData": parts[1]}));
        self.configs.insert(id, Config { checksum, keys: keys.collect(), values, copy });
    }
}
