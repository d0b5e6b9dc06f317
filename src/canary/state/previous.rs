//! What the primary held before a promotion, so that the promotion can be taken back.

use serde::{Deserialize, Serialize};

use crate::model::{Object, Revision};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Previous {
    pub revision: Revision,
    /// The part of the primary that a promotion replaces. It is kept as text, because a status is
    /// written as a merge patch, which would lose its nulls.
    pub primary: String,
    /// Whether the primary should have it again. This outlasts the rollback, since a copy whose
    /// reply was lost may show only later.
    pub is_restored: bool,
}

impl Previous {
    pub fn object(&self) -> Object {
        Object::parse(&self.primary)
    }
}
