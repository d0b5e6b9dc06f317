//! What a revision is made of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::{Labels, budget};
use crate::object::kind::CONFIG_MAP;
use crate::object::references::{self, each_reference};
use crate::object::{Key, Object, images_of};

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
        images_of(&self.template)
    }

    /// By the keys of [`configs`](Self::configs).
    pub fn checksums(&self) -> Labels {
        self.configs.iter().map(|(id, config)| (id.clone(), config.checksum.clone())).collect()
    }

    /// The ConfigMaps and Secrets that its pods use and that are no part of the revision, and
    /// whether a pod needs each to start.
    pub fn other_configs(&self, namespace: &str) -> BTreeMap<Key, bool> {
        let mut used = BTreeMap::new();
        each_reference(&mut self.template["spec"].clone(), &mut |it| {
            let key = Key::new(it.kind, namespace, it.name);
            if !self.configs.contains_key(&references::id(&key)) {
                *used.entry(key).or_default() |= !it.optional;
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
        let is_public = *references::key(&id, "").kind == CONFIG_MAP;
        let values = (is_public && fits).then(|| json!({"data": parts[0], "binaryData": parts[1]}));
        self.configs.insert(id, Config { checksum, keys: keys.collect(), values, copy });
    }
}
