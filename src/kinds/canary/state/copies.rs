//! The copies that were made for the primary. They cannot be listed, so their names are kept.

use serde::{Deserialize, Serialize};

use crate::object::kind::{CONFIG_MAP, HPA, SCALED_OBJECT, SECRET};
use crate::object::{Key, Kind};

static KINDS: [&Kind; 4] = [&CONFIG_MAP, &SECRET, &HPA, &SCALED_OBJECT];

/// `<kind>/<name>`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CopyName(String);

impl CopyName {
    pub fn of(key: &Key) -> Self {
        Self(format!("{}/{}", key.kind.name, key.name))
    }

    pub fn key(&self, namespace: &str) -> Option<Key> {
        let (kind, name) = self.0.split_once('/')?;
        KINDS.iter().find(|known| known.name == kind).map(|kind| Key::new(kind, namespace, name))
    }
}
