//! Going back from a promotion: by a command, by its guard, or because the spec went back.
//!
//! No spec is written. An [`Undo`] stands in for the template that it is about, until that changes.

mod guard;
mod undo;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::guard::{
    DEFAULT as DEFAULT_GUARD, Finding, Guard, Rounds, is_asked_for as wants_guard,
    length as guard_length, parse as parse_guard,
};
pub use self::undo::{Destination, Undo, identity};
use super::history::{History, Trigger};
use crate::base::fields;
use crate::engine::command::{self, Command, Verb};
use crate::object::{Cluster, Object};

/// A release's history, and the decisions that rest on it. A pass reads it, and stores its own copy.
#[derive(Clone, Default)]
pub struct Past {
    pub history: History,
    pub guard: Option<Guard>,
    pub undo: Option<Undo>,
    /// Where a queued undo or a failed guard would go, or why it cannot.
    pub destination: Option<Result<Destination, String>>,
    /// The record that `undo` was made from, if it is still there.
    pub origin: Option<Destination>,
}

impl Past {
    /// What the status alone has.
    pub fn of(owner: &Object) -> Self {
        Self {
            history: History::of(owner).unwrap_or_default(),
            guard: Guard::of(owner),
            undo: Undo::of(owner),
            ..Self::default()
        }
    }

    /// None while a record is being fetched.
    pub fn read(owner: &Object, cluster: &dyn Cluster) -> Option<Self> {
        let mut past = Self::of(owner);
        let queued = command::pending(owner).into_iter().find_map(|it| it.parse::<Command>().ok());
        let row = match (&past.guard, queued) {
            (Some(Guard { failure: Some(_), back_to, .. }), _) => Some(Ok(back_to)),
            (_, Some(Command { verb: Verb::Undo, to, .. })) => {
                Some(past.history.way_back(to.as_deref()))
            }
            _ => None,
        };
        let destination = match row {
            Some(Ok(row)) => Some(Destination::read(owner, row, cluster)?),
            other => other.and_then(Result::err).map(Err),
        };
        if let Some(undo) = &past.undo {
            past.origin = Destination::read(owner, &undo.to, cluster)?.ok();
        }
        Some(Self { destination, ..past })
    }

    /// Whether `revision` is one to go back to, with no steps and no analysis.
    pub fn goes_back_to(&self, revision: &str) -> bool {
        self.undo.is_some() || self.history.is_revert(revision)
    }

    /// The same for a release that has come to its end, and so may have moved the live revision.
    fn has_gone_back_to(&self, revision: &str) -> bool {
        let latest = self.history.latest.as_ref().filter(|it| it.row.revision == revision);
        self.goes_back_to(revision) || latest.is_some_and(|it| Trigger::goes_back(it.trigger))
    }

    pub fn store(&self, status: &mut Value) {
        let Some(status) = status.as_object_mut() else { return };
        for (field, value) in [("guard", json!(self.guard)), ("undo", json!(self.undo))] {
            match value {
                Value::Null => status.remove(field),
                value => status.insert(field.to_owned(), fields::without_nulls(value)),
            };
        }
    }
}

impl Guard {
    pub fn of(owner: &Object) -> Option<Self> {
        Option::deserialize(owner.at("/status/guard")).unwrap_or_default()
    }
}

impl Undo {
    pub fn of(owner: &Object) -> Option<Self> {
        Option::deserialize(owner.at("/status/undo")).unwrap_or_default()
    }
}
