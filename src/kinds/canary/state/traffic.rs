//! The wanted split, and how long the route has shown it.

use serde::{Deserialize, Serialize};

use crate::base::Time;
use crate::release::clocks::Placement;
use crate::routers::Split;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub split: Split,
    pub placement: Placement,
    /// Since when traffic has waited for the primary to be able to take it back.
    pub retreating_since: Option<Time>,
}

impl Traffic {
    pub fn idle() -> Self {
        Self { split: Split::IDLE, placement: Placement::Moving, retreating_since: None }
    }

    pub fn is_idle(&self) -> bool {
        self.split == Split::IDLE
    }

    /// Whether the canary has lost its traffic, and the route has yet to show that.
    pub fn is_withdrawing(&self) -> bool {
        self.is_idle() && self.placement == Placement::Moving
    }
}
