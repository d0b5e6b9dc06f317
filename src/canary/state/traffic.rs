//! The wanted split, and how long the route has shown it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::routing::Split;

/// A rival that keeps undoing the route can stretch a drain to this many delays, and no further.
const LONGEST_DRAIN: u32 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub split: Split,
    pub placement: Placement,
    /// Since when traffic has waited for the primary to be able to take it back.
    pub retreating_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all_fields = "camelCase")]
pub enum Placement {
    /// The route has yet to show this split.
    Moving,
    Placed {
        since: Time,
        undisturbed_since: Time,
    },
    /// Someone changed the route after it was placed.
    Disturbed {
        since: Time,
    },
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

    /// Notes whether the route shows the wanted split.
    pub fn track(&mut self, in_place: bool, drain_delay: Duration, now: Time) {
        let settled = self.settles_at(drain_delay).is_some_and(|time| time <= now);
        self.placement = match (self.placement, in_place) {
            (Placement::Moving, true) => Placement::Placed { since: now, undisturbed_since: now },
            (Placement::Disturbed { since }, true) => {
                Placement::Placed { since, undisturbed_since: now }
            }
            (Placement::Placed { since, .. }, false) => {
                Placement::Disturbed { since: if settled { now } else { since } }
            }
            (unchanged, _) => unchanged,
        };
    }

    /// When no proxy follows an earlier route any more. None while the route is not in place.
    pub fn settles_at(&self, drain_delay: Duration) -> Option<Time> {
        let Placement::Placed { since, undisturbed_since } = self.placement else { return None };
        Some((undisturbed_since + drain_delay).min(since + drain_delay * LONGEST_DRAIN))
    }
}
