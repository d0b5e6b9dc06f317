use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text;

const EDITED: &str = "-edited";

/// Names one version of a workload.
///
/// Revisions are stored in clusters. A change to the recipe needs a new prefix and a migration,
/// or every upgrade of the operator would start a release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Revision(String);

impl Revision {
    /// `content` must already be in canonical form.
    pub fn of(content: &Value) -> Self {
        // Another crate could switch on serde_json's `preserve_order`.
        let mut sorted = content.clone();
        sorted.sort_all_objects();
        Self(format!("v1-{}", text::digest(&sorted.to_string())))
    }

    /// For a workload that someone has changed into what no manifest describes.
    pub fn edited(content: &Value) -> Self {
        Self(format!("{}{EDITED}", Self::of(content)))
    }

    pub fn is_edited(&self) -> bool {
        self.0.ends_with(EDITED)
    }

    pub fn is_ours(text: &str) -> bool {
        text.starts_with("v1-")
    }

    pub fn stored(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
