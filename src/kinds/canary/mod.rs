//! The state machine of Flagger's `Canary`.
//!
//! The *target* is the user's workload, and runs the canary pods. The *primary* is the generated
//! copy that serves the last promoted revision.

mod advance;
mod config;
mod deletion;
pub mod hand_back;
mod history;
mod messages;
mod notify;
mod observe;
mod overview;
mod render;
mod routes;
mod scaler;
mod series;
mod spec;
mod state;
mod status;
mod template;
mod webhook;
mod workload;

use std::time::Duration;

use serde_json::Value;

use self::advance::Next;
pub use self::notify::Notify;
use self::observe::Observed;
pub use self::observe::{QUERY_VALUES, review};
pub use self::overview::overview;
pub use self::workload::PARKED;
pub use self::workload::WorkloadKind;
use crate::base::Time;
use crate::engine::meter::Exporter;
use crate::engine::{Machine, Pass, WebhookCall};
use crate::http::Endpoint;
use crate::object::{Cluster, Event, Kind, Object, Wanted, kind};
use crate::release::history::Recorder;
use crate::release::notify::Notifications;
use crate::release::standing;
use crate::routers;

/// The machine, with the settings that all Canaries share.
#[derive(Clone, Debug)]
pub struct Canaries {
    /// The operator's own, whose templates and alert providers are there for all.
    pub namespace: String,
    /// The router of Canaries that name none.
    pub mesh_provider: String,
    pub metrics_server: Endpoint,
    /// The first of these in a target's selector tells its pods from the primary's.
    pub selector_labels: Vec<String>,
    /// How long proxies may keep following a route after it has changed.
    pub drain_delay: Duration,
    /// Whether ConfigMaps and Secrets are part of a revision.
    pub track_configs: bool,
    /// The labels that start with one of these go on the primary's objects. `*` stands for all.
    pub label_prefixes: Vec<String>,
    /// Whether a status has the conditions Ready, Reconciling and Stalled.
    pub reports_readiness: bool,
    pub notify: Notify,
    pub notifications: Notifications,
    pub routing: routers::Settings,
}

impl Machine for Canaries {
    type Observed = Observed;
    type Next = Next;

    const KIND: &'static Kind = &kind::CANARY;
    // Users' GitOps rules and event filters know Flagger by this name.
    const MANAGER: &'static str = "flagger";
    const TAKES_COMMANDS: bool = true;
    const REVISION: &'static [&'static str] = &["/lastAppliedSpec"];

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
        let standing = self.reports_readiness.then(|| status::standing(observed, next, &status));
        standing::report(
            status,
            standing,
            &observed.owner,
            status::idle_target(observed, next),
            now,
        )
    }

    fn render(&self, observed: &Observed, next: &Next) -> Vec<Wanted> {
        render::render(observed, next)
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
        next.state.as_ref().is_some_and(|state| state.is_urgent())
    }

    fn notify(
        &self,
        observed: &Observed,
        cluster: &dyn Cluster,
        status: &mut Value,
        pass: &mut Pass<'_>,
    ) -> Option<()> {
        let subject = self.notify.subject(&observed.owner, observed.target());
        self.notifications.notify(&subject, cluster, status, pass)
    }

    fn forward(
        &self,
        observed: &Observed,
        next: &Next,
        event: &Event,
        now: Time,
    ) -> Vec<WebhookCall> {
        webhook::forward(&self.notify, observed, next, event, now)
    }
}
