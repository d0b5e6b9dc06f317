//! What it takes to go back when a proxy rejects a route.

use serde::{Deserialize, Serialize};

use crate::base::Refusal;
use crate::release::AcceptedSpec;
use crate::routers::Split;

/// The last route that the proxy took, kept until it has taken the present one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fallback {
    /// The split to go back to, which never gives the canary more than it has now.
    pub split: Split,
    /// The spec before an edit.
    pub accepted: Option<AcceptedSpec>,
    /// The spec of a route that has just been taken over, as JSON text.
    pub foreign: Option<String>,
}

/// A spec that is refused because the proxy rejected its route.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    /// The digest of the rejected spec.
    pub spec: String,
    pub report: String,
    /// The step that was taken back, if one was.
    pub split: Option<Split>,
    /// What the route is held at, if it has never had a spec of ours that the proxy took.
    pub foreign: Option<String>,
}

impl Rejected {
    pub fn refusal(&self) -> Refusal {
        let problem = format!("leads to a route that was taken back, because {}", self.report);
        Refusal::invalid("spec", problem, "correct it, and any edit is tried at once")
    }
}
