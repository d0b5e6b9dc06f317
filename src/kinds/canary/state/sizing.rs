//! What is known of the replica counts, which users, GitOps tools and Penstock all write.

use serde::{Deserialize, Serialize};

use crate::base::Time;
use crate::kinds::canary::scaler::Bounds;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sizing {
    /// The last count above 0 that someone else gave the target.
    pub declared: Option<u32>,
    /// The target's count when it was last accounted for.
    pub seen: u32,
    /// The count that Penstock is giving the target. It is stored before it is written, so that
    /// the write is known as ours when it shows.
    pub request: Option<Request>,
    /// A declared count on its way to the primary. It is written once, so scaling the primary by
    /// hand stands until the next one.
    pub resize: Option<Resize>,
    pub parking: Parking,
    /// Whether the target's pods started on configuration that has since changed. Nothing restarts
    /// them, so they must be replaced before they can stand for the new revision.
    pub stale_pods: bool,
    /// The autoscaler's bounds as the primary has them, overrides aside.
    pub bounds: Option<Bounds>,
    pub demand: Option<Demand>,
    /// Whether the target had an autoscaler when it was last accounted for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub autoscaled: bool,
}

/// What the load needs while a release moves it between autoscaled workloads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Demand {
    /// The primary's minimum: enough pods for the whole load.
    pub pods: u32,
    /// The canary's minimum.
    pub canary: u32,
    /// How many of each must be ready. Pods that were added later, and have never started, cannot
    /// fail a release.
    pub proven: u32,
    pub share: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request {
    pub count: u32,
    /// The target's generation at the time.
    pub generation: i64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Resize {
    Now(u32),
    /// A decrease that came with a new template may be right for that template only.
    AtPromotion(u32),
}

/// Whether to scale an idle target to zero.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Parking {
    Due {
        undone: u32,
    },
    /// Someone woke a revision that has failed or is held, which can do harm even without traffic.
    Deferred {
        undone: u32,
        until: Time,
    },
    /// Someone woke the target and would do so again, so it is left running.
    Tolerated,
}

impl Sizing {
    pub fn new(count: u32) -> Self {
        Self {
            declared: (count > 0).then_some(count),
            seen: count,
            request: None,
            resize: None,
            parking: Parking::Due { undone: 0 },
            stale_pods: false,
            bounds: None,
            demand: None,
            autoscaled: false,
        }
    }

    /// The count that a primary is created with.
    pub fn first_size(&self) -> u32 {
        self.declared.unwrap_or(1)
    }

    /// The count to write to the primary, if any.
    pub fn primary(&self) -> Option<u32> {
        match self.resize {
            Some(Resize::Now(count)) => Some(count),
            Some(Resize::AtPromotion(_)) | None => None,
        }
    }
}
