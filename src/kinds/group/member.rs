//! A release as its group sees it: by its overview and its history, whatever its kind.

use crate::engine::gates::{Cause, Gate};
use crate::engine::{WaitReason, stored_reason};
use crate::object::{Cluster, Kind, Object, Unreadable};
use crate::release::history::{self, Entry, History, Row, Trigger};
use crate::release::overview::{Outcome, Overview, is_answered};
use crate::release::past::Undo;
use crate::release::rules::Record;

#[derive(Clone, Copy)]
pub struct MemberKind {
    pub kind: &'static Kind,
    /// What the command line calls it.
    pub name: &'static str,
    pub overview: fn(&Object, &dyn Cluster) -> Result<Overview, Unreadable>,
}

pub struct Member {
    /// As in `rollout/shop`.
    pub id: String,
    pub kind: &'static Kind,
    pub object: Object,
    pub wave: usize,
    /// Why its place is not clear, to follow its name.
    pub ambiguity: Option<String>,
    pub view: Overview,
    pub history: History,
}

impl Member {
    /// Its release of a new revision, if one is under way.
    pub fn release(&self) -> Option<&Entry> {
        let live = &self.history.live;
        self.history.underway().filter(|it| match it.trigger {
            Trigger::Change | Trigger::Retry => true,
            // The fix for a first revision that never came up.
            Trigger::First => !live.is_empty() && it.row.revision != *live,
            Trigger::Revert | Trigger::Undo | Trigger::Guard => false,
        })
    }

    /// Whether its pods are late. That counts as a failure, though they may still come.
    pub fn is_overdue(&self) -> bool {
        self.release().is_some_and(|it| it.row.result == history::Outcome::Failed)
    }

    pub fn latest_number(&self) -> u32 {
        self.history.latest.as_ref().map_or(0, |latest| latest.row.number)
    }

    pub fn row(&self, number: u32) -> Option<&Row> {
        self.history.rows().find(|row| row.number == number)
    }

    pub fn is_undone(&self) -> bool {
        !self.object.at("/status/undo").is_null()
    }

    /// Whether the revision in its spec is not live, and will not be unless someone acts.
    pub fn has_failed(&self) -> bool {
        let History { wanted, live, .. } = &self.history;
        let is_lost = |it: &Entry| it.row.revision == *wanted && it.row.ended.is_some();
        self.is_undone() || wanted != live && self.history.latest.as_ref().is_some_and(is_lost)
    }

    /// Whether only its group keeps it from being promoted.
    pub fn is_ready(&self) -> bool {
        Record::of(&self.object).hold.is_some_and(|stop| {
            (stop.gate, stop.holder.cause) == (Gate::Promotion, Cause::Order)
                && stop.revision == self.history.wanted
        })
    }

    /// Whether its traffic and its pods have stopped moving.
    pub fn is_still(&self) -> bool {
        use WaitReason::{Correction, Drift, Group, Nodes, Policy, Resume};
        let waits_for_others = stored_reason(&self.object)
            .is_none_or(|it| matches!(it, Resume | Correction | Nodes | Drift | Policy | Group));
        // An undo is stored one pass before the history shows it.
        let is_unshown = |undo: Undo| {
            self.latest_number() <= undo.after && self.history.wanted != undo.to.revision
        };
        let goes_back = self.history.underway().is_some_and(|it| it.trigger.goes_back())
            || Undo::of(&self.object).is_some_and(is_unshown);
        waits_for_others && !goes_back && is_answered(&self.object)
    }

    pub fn is_unseen(&self) -> bool {
        self.view.outcome == Outcome::Unseen
    }

    pub fn refusal(&self) -> Option<&str> {
        if let Outcome::Refused(cause) = &self.view.outcome { Some(cause) } else { None }
    }
}
