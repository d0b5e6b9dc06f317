//! What the primary held before a release, so that a promotion can be taken back and a deleted
//! primary made again.

use serde::{Deserialize, Serialize};

use crate::object::{Object, Revision};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Previous {
    pub revision: Revision,
    /// The part of the primary that a promotion replaces. It is kept as text, because a status is
    /// written as a merge patch, which would lose its nulls.
    pub primary: String,
    /// Whether the primary should hold this revision: always, except in a promotion. The flag
    /// outlasts a rollback, since a copy whose reply was lost may show only later.
    pub is_restored: bool,
}

impl Previous {
    pub fn object(&self) -> Object {
        Object::parse(&self.primary)
    }
}
