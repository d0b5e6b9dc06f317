//! The state machine of Argo's `Rollout`.
//!
//! Each revision is a ReplicaSet, known by its hash. The *current* one has the template of the
//! spec, and the *stable* one is the last that was promoted.

mod abandoned;
mod advance;
pub mod hand_back;
mod history;
mod observe;
mod overview;
mod progress;
mod render;
mod replica_set;
mod routes;
mod series;
mod spec;
mod stage;
mod status;
mod timing;

use std::time::Duration;

use serde_json::Value;

pub use self::abandoned::{AbandonedRules, AbandonedServices};
use self::advance::Next;
use self::observe::Observed;
pub use self::observe::{review, workload_key};
pub use self::overview::overview;
use crate::api::argo::{self, MANAGED_BY};
use crate::base::Time;
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass};
use crate::object::{Cluster, Event, Kind, Object, Wanted, kind};
use crate::release::history::Recorder;
use crate::release::notify::{Notifications, Subject};
use crate::release::standing;
use crate::routers::Verification;

/// A Rollout has it only while its deletion would leave a route shifted, or a Deployment without
/// its pods.
pub const FINALIZER: &str = "penstock.dev/hand-back";

fn has_finalizer(rollout: &Object) -> bool {
    rollout.list("/metadata/finalizers").iter().any(|name| name == FINALIZER)
}

pub struct Rollouts {
    /// How long proxies may keep following a route after it has changed.
    pub drain_delay: Duration,
    /// Set if a route through an ALB counts as in place only once AWS shows it.
    pub verification: Option<Verification>,
    /// Whether a status has the conditions Ready, Reconciling and Stalled.
    pub reports_readiness: bool,
    /// Whether `observedGeneration` is the integer that kstatus needs, or upstream's string.
    pub integer_generation: bool,
    pub notifications: Notifications,
}

/// `workload` is the one that `workloadRef` names.
pub fn subject<'a>(owner: &'a Object, workload: Option<&'a Object>) -> Subject<'a> {
    Subject { owner, kind: "rollout", overview, workload, alerts: Vec::new(), fallback: None }
}

impl Machine for Rollouts {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &kind::ROLLOUT;
    const MANAGER: &'static str = argo::MANAGER;
    const TAKES_COMMANDS: bool = true;
    const REVISION: &'static [&'static str] = &["/currentPodHash"];

    fn concerns(&self, rollout: &Object) -> bool {
        !rollout.is_being_deleted() || has_finalizer(rollout)
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        Some(self)
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(owner, cluster, self)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, now: Time) -> Value {
        let mut status = status::status(observed, next, self.integer_generation, now);
        next.past.store(&mut status);
        let standing = self.reports_readiness.then(|| status::standing(&status));
        standing::report(status, standing, &observed.owner, observed.idle_deployment(), now)
    }

    fn notify(
        &self,
        observed: &Observed,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &mut Pass<'_>,
    ) -> Option<()> {
        let workload = observed.snapshot.as_ref().ok().and_then(|it| it.source.workload.as_ref());
        self.notifications.notify(&subject(&observed.owner, workload), cluster, status, pass)
    }

    fn record(
        &self,
        observed: &Observed,
        next: &Next,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &Pass<'_>,
        news: &[Event],
    ) -> Vec<Wanted> {
        let (kind, owner, past) = (Self::KIND, &observed.owner, &next.past);
        let recorder = Recorder { kind, overview, owner, cluster, past };
        recorder.record(history::facts(observed, next), status, pass, news)
    }

    fn is_urgent(&self, next: &Next) -> bool {
        next.decision.as_ref().map(|decision| &decision.progress).is_some_and(|progress| {
            progress.is_aborted()
                || progress.state.leaving_since.is_some()
                || progress.state.traffic.placement.is_disturbed()
        })
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        match (&observed.snapshot, &next.decision) {
            (Ok(snapshot), Some(decision)) => {
                render::render(observed, snapshot, decision, &next.past)
            }
            _ => render::refused(observed),
        }
    }
}
