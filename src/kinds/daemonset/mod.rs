//! The state machine of Datadog's `ExtendedDaemonSet`.
//!
//! Each revision is a replica set. The *active* one is on the fleet, and the *latest* has the
//! template of the spec. One machine decides for all of them, so no two can disagree on a node.

mod advance;
mod fit;
pub mod hand_back;
mod history;
mod names;
mod observe;
mod overrides;
mod overview;
mod record;
mod render;
mod revision;
mod series;
mod setting;
mod spec;
mod stand_in;
mod status;

use serde_json::Value;

use self::advance::Next;
pub use self::names::DAEMON_SET;
use self::observe::Observed;
pub use self::observe::{QUERY_VALUES, review};
pub use self::overview::{overview, placements};
use self::record::Update;
pub use self::setting::{Settings, review as review_setting};
use crate::base::Time;
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass};
use crate::http::Endpoint;
use crate::object::{Cluster, Event, Kind, Object, Wanted};
use crate::release::history::Recorder;
use crate::release::notify::{Notifications, Subject};
use crate::release::standing;

pub struct DaemonSets {
    /// The operator's own, whose templates are there for all.
    pub namespace: String,
    /// For a metric's inline query.
    pub metrics_server: Endpoint,
    /// Whether a status has the conditions Ready, Reconciling and Stalled.
    pub reports_readiness: bool,
    /// Whether a canary that names no validation mode waits to be validated by hand.
    pub validates_by_hand: bool,
    pub notifications: Notifications,
}

pub fn subject(owner: &Object) -> Subject<'_> {
    Subject { owner, kind: "eds", overview, workload: None, alerts: Vec::new(), fallback: None }
}

impl Machine for DaemonSets {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &names::DAEMON_SET;
    const MANAGER: &'static str = names::MANAGER;
    const TAKES_COMMANDS: bool = true;
    const REVISION: &'static [&'static str] = &["/canary/replicaSet", "/activeReplicaSet"];

    fn concerns(&self, daemon_set: &Object) -> bool {
        !daemon_set.is_being_deleted()
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        Some(self)
    }

    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Observed> {
        observe::observe(self, owner, cluster)
    }

    fn advance(&self, observed: &Observed, pass: &mut Pass<'_>) -> Next {
        advance::advance(observed, pass)
    }

    fn status(&self, observed: &Observed, next: &Next, now: Time) -> Value {
        let mut status = status::status(observed, next, now);
        next.past.store(&mut status);
        let standing = self.reports_readiness.then(|| status::standing(next, &status));
        standing::report(status, standing, &observed.owner, None, now)
    }

    fn notify(
        &self,
        observed: &Observed,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &mut Pass<'_>,
    ) -> Option<()> {
        self.notifications.notify(&subject(&observed.owner), cluster, status, pass)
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
        let record = next.decision.as_ref().map(|decision| &decision.record);
        record.is_some_and(|record| record.failure().is_some() || record.update == Update::Back)
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        match (&observed.snapshot, &next.decision) {
            (Ok(snapshot), Some(decision)) => render::render(snapshot, decision),
            _ => Vec::new(),
        }
    }
}
