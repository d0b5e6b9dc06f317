//! The writes of one pass, and the rules for what a failed write holds back.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::draft::Draft;
use super::meter::Measured;
use super::{Ask, WebhookCall};
use crate::base::Time;
use crate::object::{Change, Event, Key, Order, Wanted};

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub key: Key,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteError {
    /// The precondition failed. The cache is behind, and catching up starts another pass.
    Stale,
    /// The write was refused, or its fate is unknown.
    Failed(String),
}

/// Work for the caller: take each write from [`next`](Self::next), [`report`](Self::report) how
/// it went, then give the plan to [`Driver::finish`](super::Driver::finish).
#[derive(Default)]
pub struct Plan {
    /// The status first, which has no order, then the children.
    pub(super) queue: VecDeque<(Option<Order>, Write)>,
    pub(super) is_urgent: bool,
    /// What goes out only if the status is stored. Boxed, since each queued worker has room for plans.
    pub(super) decided: Option<Box<Decided>>,
    pub(super) failure: Option<PassError>,
    /// Patches that the API server took, with the version that each led to.
    pub(super) accepted: Vec<(Key, Value, String)>,
}

pub(super) struct Decided {
    pub asks: Vec<Ask>,
    pub events: Vec<Event>,
    pub complaints: Vec<String>,
    pub forwarded: Vec<WebhookCall>,
    pub measured: Vec<Measured>,
    /// The status, if this pass changed it.
    pub status: Option<Value>,
    /// In place of that, if it is kept back.
    pub draft: Option<Draft>,
    pub children: BTreeSet<Key>,
    /// Why a write has been put off, if one has.
    pub deferral: Option<String>,
    pub wake: Option<Time>,
}

pub(super) enum PassError {
    Stale,
    /// A name is in use. That is the cache being behind, unless it lasts.
    Taken(Key),
    /// The status, or a record of the release, could not be stored.
    Commit(Key, String),
    Child(Key, String),
    Panic(String),
}

impl Plan {
    pub fn next(&self) -> Option<&Write> {
        self.queue.front().map(|(_, write)| write)
    }

    /// Whether it ends a bad release or repairs a route.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// Whether the next write is safe only if proxies and controllers soon hear of what it does: it
    /// takes pods away, replaces them, or moves traffic that could stay where it is.
    pub fn next_needs_followers(&self) -> bool {
        match self.queue.front() {
            Some((Some(Order::Shrink), _)) => true,
            Some((Some(Order::Route), _)) => !self.is_urgent,
            Some((Some(Order::Grow), Write { change: Change::Patch(patch), .. })) => {
                !patch["spec"]["template"].is_null()
            }
            _ => false,
        }
    }

    /// Takes the `resourceVersion` that the write led to.
    pub fn report(&mut self, result: Result<String, WriteError>) {
        let Some((order, write)) = self.queue.pop_front() else { return };
        match (result, write.change) {
            (Ok(version), Change::Patch(patch)) if order.is_some() => {
                self.accepted.push((write.key, patch, version))
            }
            (Ok(_), _) => {}
            // No release depends on it.
            (Err(WriteError::Failed(_)), Change::Disclaim { .. }) => {}
            (Err(error), change) => self.fail(order, Write { key: write.key, change }, error),
        }
    }

    /// A route that looks right in a lagging cache may still lead to the pods that are about to go.
    pub(super) fn confirm_routes(&mut self, children: &[Wanted]) {
        let shrinks = |(order, _): &(Option<Order>, Write)| *order == Some(Order::Shrink);
        let Some(first_shrink) = self.queue.iter().position(shrinks) else { return };
        for Wanted { child, .. } in children.iter().filter(|it| it.order == Order::Route) {
            if let Some(live) = &child.live
                && self.queue.iter().all(|(_, write)| write.key != child.key)
            {
                let write = Write { key: child.key.clone(), change: Change::confirming(live) };
                self.queue.insert(first_shrink, (Some(Order::Route), write));
            }
        }
    }

    pub(super) fn fail(&mut self, order: Option<Order>, write: Write, error: WriteError) {
        match order {
            // Children follow only from a stored decision.
            None => {
                self.queue.clear();
                self.decided = None;
            }
            // Traffic may still reach the pods that were about to go.
            Some(Order::Route) => self.queue.retain(|(order, _)| *order != Some(Order::Shrink)),
            // A failed grow must not hold back an abort's route change.
            Some(Order::Grow | Order::Shrink | Order::Record) => {}
        }
        let is_needed = order.is_some_and(|order| order != Order::Record);
        let failure = match error {
            WriteError::Stale if is_needed && matches!(write.change, Change::Create(_)) => {
                PassError::Taken(write.key)
            }
            WriteError::Stale => PassError::Stale,
            WriteError::Failed(cause) => {
                let is_read = matches!(write.change, Change::Confirm { .. });
                let verb = if is_read { "read" } else { "write" };
                let message = format!("cannot {verb} {}: {cause}", write.key);
                if is_needed {
                    PassError::Child(write.key, message)
                } else {
                    PassError::Commit(write.key, message)
                }
            }
        };
        if matches!(self.failure, None | Some(PassError::Stale | PassError::Taken(_))) {
            self.failure = Some(failure);
        }
    }
}
