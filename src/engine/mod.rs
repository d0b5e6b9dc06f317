//! Runs one state machine for one object: observe, advance, commit, render, diff, write.
//!
//! The engine performs no I/O. The runtime and the simulator both take a [`Plan`] from an
//! object's [`Driver`], carry out its writes one by one, and hand it back.

mod driver;
mod ledger;
mod plan;
#[cfg(test)]
mod tests;

pub use driver::{Driver, Effects};
pub use ledger::Ticket;
pub use plan::{Plan, Write, WriteError};
use serde_json::Value;

use crate::model::{Cluster, Event, Kind, Object, Pass, Probe, Time, Wanted};

/// The behaviour of one kind. Every method is a pure function of its arguments.
pub trait Machine: Send + Sync + 'static {
    type Observed;
    type Next;

    /// The kind that it serves.
    const KIND: &'static Kind;
    /// The field manager of its writes, and the source of its events.
    const MANAGER: &'static str;

    /// Reads all that the pass will need, or nothing while a cache is still filling.
    fn observe(&self, owner: &Object, cluster: &dyn Cluster) -> Option<Self::Observed>;

    /// Decides.
    fn advance(&self, observed: &Self::Observed, pass: &mut Pass<'_>) -> Self::Next;

    /// The whole status, which stores the decision.
    fn status(&self, observed: &Self::Observed, next: &Self::Next, now: Time) -> Value;

    /// At most one wanted value for each child. Nothing is written until the status is stored.
    fn render(&self, observed: &Self::Observed, next: &Self::Next) -> Vec<Wanted>;

    /// The calls that tell others of an event.
    fn forward(
        &self,
        observed: &Self::Observed,
        next: &Self::Next,
        event: &Event,
        now: Time,
    ) -> Vec<Probe>;
}
