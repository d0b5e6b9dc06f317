use std::sync::Arc;

use super::topic::Topic;
use crate::object::{Key, Kind};
use crate::runtime::raw::Raw;

/// `namespace/name` in one allocation. Those of a namespace sort together.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address(Arc<str>);

impl Address {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "/", name].concat().into())
    }

    /// With the object's `resourceVersion`.
    pub fn of(Raw { meta, .. }: &Raw) -> (Self, u64) {
        let [namespace, name, version] = [&meta.namespace, &meta.name, &meta.resource_version]
            .map(|it| it.as_deref().unwrap_or_default());
        (Self::new(namespace, name), version.parse().unwrap_or_default())
    }

    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }

    pub fn key(&self, kind: &'static Kind) -> Key {
        let (namespace, name) = self.parts();
        Key::new(kind, namespace, name)
    }

    pub fn topic(&self, kind: &Kind) -> Topic {
        let (namespace, name) = self.parts();
        Topic::object(kind, namespace, name)
    }
}

impl From<&Key> for Address {
    fn from(key: &Key) -> Self {
        Self::new(&key.namespace, &key.name)
    }
}
