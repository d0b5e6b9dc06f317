//! The state machine of Argo Rollouts' `Experiment`.
//!
//! Its state is upstream's status: the phase, `availableAt`, and the name and verdict of each run.
//! So it carries on from upstream's controller, and removing the status starts it afresh.

mod advance;
mod arguments;
mod observe;
mod render;
mod series;
mod spec;
mod status;

use std::time::Duration;

use serde_json::Value;

use self::advance::Next;
use self::observe::Observed;
use crate::api::argo;
use crate::base::{Refusal, Time};
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass};
use crate::object::{Cluster, Kind, Object, Wanted, kind};

/// What would be refused in an Experiment's manifest.
pub fn review(owner: &Object) -> Option<Refusal> {
    spec::Spec::read(owner).err()
}

/// The machine, with the settings that all Experiments share.
#[derive(Clone, Debug)]
pub struct Experiments {
    /// How long proxies may keep following a route after it has changed.
    pub drain_delay: Duration,
}

impl Machine for Experiments {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &kind::EXPERIMENT;
    const MANAGER: &'static str = argo::MANAGER;
    const GATE: &'static Kind = &kind::ROLLOUT;
    const HAS_STATUS_SUBRESOURCE: bool = false;

    fn exporter(&self) -> Option<&dyn Exporter> {
        Some(self)
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(owner, cluster)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, self.drain_delay, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, now: Time) -> Value {
        status::status(observed, next, now)
    }

    fn is_urgent(&self, next: &Next) -> bool {
        next.phase.aborts()
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        render::render(observed, next)
    }
}
