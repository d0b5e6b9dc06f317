//! The primary as Penstock left it, by which an edit of it is noticed.

use serde::{Deserialize, Serialize};

use crate::base::Labels;
use crate::object::Revision;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imprint {
    pub revision: Revision,
    /// A digest of its pod spec as the API server stored it, since admission webhooks rewrite that.
    pub pod: String,
    /// The checksum of each copy of a ConfigMap or Secret that it uses.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub configs: Labels,
}
