//! The state machine of Argo's `Rollout`.
//!
//! Each revision is a ReplicaSet, known by its hash. The *current* one has the template of the
//! spec, and the *stable* one is the last that was promoted.

mod abandoned;
mod advance;
mod observe;
mod progress;
mod render;
mod replica_set;
mod spec;
mod status;

use std::time::Duration;

use serde_json::Value;

pub use self::abandoned::AbandonedServices;
use self::advance::Next;
use self::observe::Observed;
use crate::api::argo;
use crate::engine::Machine;
use crate::model::{Cluster, Kind, Object, Pass, Time, Wanted, kind};

/// On a Service: the name of the Rollout that sets its selector.
const MANAGED_BY: &str = "argo-rollouts.argoproj.io/managed-by-rollouts";

pub struct Rollouts {
    /// How long proxies may keep following a route after it has changed.
    pub drain_delay: Duration,
}

impl Machine for Rollouts {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &kind::ROLLOUT;
    const MANAGER: &'static str = argo::MANAGER;

    fn concerns(&self, rollout: &Object) -> bool {
        rollout.at("/metadata/labels")[argo::INSTANCE_LABEL].is_null()
            && !rollout.is_being_deleted()
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(owner, cluster, self.drain_delay)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, now: Time) -> Value {
        status::status(observed, next, now)
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        match (&observed.scene, &next.decision) {
            (Ok(scene), Some(decision)) => render::render(scene, decision),
            _ => Vec::new(),
        }
    }
}
