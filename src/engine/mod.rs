//! Runs one state machine for one object: observe, advance, commit, render, diff, write.
//!
//! The engine performs no I/O. The runtime and the simulator both take a [`Plan`] from an
//! object's [`Driver`], carry out its writes one by one, and hand it back.

mod clock;
pub mod command;
mod commands;
mod draft;
mod driver;
pub mod gates;
mod ledger;
pub mod meter;
mod pass;
mod plan;
mod probe;
mod rehearsal;
mod repairs;
mod scope;
mod served;
#[cfg(test)]
mod tests;
mod wait;

pub use self::pass::{Answers, Ask, Pass};
pub use self::probe::{Answer, Probe, RouteReport, WebhookCall};
pub use self::wait::{Wait, WaitReason, stored_reason};
pub use driver::{Driver, Effects};
pub use ledger::Ticket;
pub use plan::{Plan, Write, WriteError};
pub use rehearsal::{Rehearsal, Rehearsed};
pub use scope::Scope;
use serde_json::Value;
pub use served::Served;

use self::meter::Exporter;
use crate::base::Time;
use crate::object::{Cluster, Event, Key, Kind, Object, Wanted};

/// The behaviour of one kind. Every method is a pure function of its arguments.
pub trait Machine: Send + Sync + 'static {
    type Observed;
    type Next;

    /// The kind that it serves.
    const KIND: &'static Kind;
    /// The field manager of its writes, and the source of its events.
    const MANAGER: &'static str;
    /// The kind whose CRD must be Penstock's for this machine to run. With upstream's in place,
    /// upstream's controller may be at work on the whole API.
    const GATE: &'static Kind = Self::KIND;
    /// If false, the status is written to the object itself.
    const HAS_STATUS_SUBRESOURCE: bool = true;
    /// Whether it takes [commands](crate::engine::command).
    const TAKES_COMMANDS: bool = false;
    /// Where in its status a revision is named, for the log. The first that is there counts.
    const REVISION: &'static [&'static str] = &[];

    /// Whether an object of its kind is any of its business, by the metadata alone.
    fn concerns(&self, _object: &Object) -> bool {
        true
    }

    /// The release that an object's metadata says it belongs to, and whose shard looks after it.
    fn release_of(&self, _object: &Object) -> Option<Key> {
        None
    }

    /// Whether a pass would have nothing to do for as long as that release keeps its generation.
    fn rests_with(&self, _object: &Object, _release: &Object) -> bool {
        false
    }

    fn exporter(&self) -> Option<&dyn Exporter> {
        None
    }

    /// Reads all that the pass will need, or nothing while a cache is still filling.
    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Self::Observed>;

    /// Decides.
    fn advance(&self, observed: &Self::Observed, pass: &mut Pass<'_>) -> Self::Next;

    /// The whole status, which stores the decision.
    fn status(&self, observed: &Self::Observed, next: &Self::Next, now: Time) -> Value;

    /// At most one wanted value for each child. Nothing is written until the status is stored.
    fn render(&self, observed: &Self::Observed, next: &Self::Next) -> Vec<Wanted>;

    /// Whether the decision ends a bad release or repairs a route, so that its writes go first.
    fn is_urgent(&self, _: &Self::Next) -> bool {
        false
    }

    /// Tells subscribers of the pass's events, and keeps in `status` what has yet to reach them.
    /// None while a cache is still filling.
    fn notify(
        &self,
        _: &Self::Observed,
        _: &dyn Cluster,
        _status: &mut Value,
        _: &mut Pass<'_>,
    ) -> Option<()> {
        Some(())
    }

    /// Adds the pass to the history in `status`, and gives the records to write. `news` are the
    /// events that go with the decision.
    fn record(
        &self,
        _: &Self::Observed,
        _: &Self::Next,
        _: &dyn Cluster,
        _status: &mut Value,
        _: &Pass<'_>,
        _news: &[Event],
    ) -> Vec<Wanted> {
        Vec::new()
    }

    /// The webhooks that get a copy of an event. Like the event, such a call is made only once.
    fn forward(
        &self,
        _: &Self::Observed,
        _: &Self::Next,
        _: &Event,
        _now: Time,
    ) -> Vec<WebhookCall> {
        Vec::new()
    }
}
