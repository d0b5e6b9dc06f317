//! One release in the history.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::analysis::metric_log::MetricLog;
use crate::base::{Time, text};
use crate::engine::command::Command;

const MOST_MOMENTS: usize = 30;
/// A long timeline keeps how it began, and loses what came next.
const FIRST_MOMENTS: usize = 5;
const MOST_COMMANDS: usize = 20;

/// What the operator decides by. It stays in the status, and overrides the row in a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// Counted from 1. A revision that is released twice has two.
    pub number: u32,
    pub revision: String,
    pub result: Outcome,
    /// The release that was live when this one began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Outcome {
    Underway,
    Succeeded,
    /// Before its promotion, or in its guard.
    Failed,
    /// Another revision was applied before it ended.
    Superseded,
    /// It was promoted, and someone went back from it.
    Undone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Trigger {
    /// The revision that the history began with.
    First,
    Change,
    Retry,
    /// The revision before was applied again.
    Revert,
    Undo,
    Guard,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub row: Row,
    pub trigger: Trigger,
    #[serde(default)]
    pub images: Vec<String>,
    pub started: Time,
    /// Where it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Given>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<Moment>,
    /// Empty for as long as the overview still has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<MetricLog>,
}

/// A command that was carried out, or an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub at: Time,
    pub command: String,
    /// The user that its client named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl fmt::Display for Given {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.command)?;
        self.by.iter().try_for_each(|name| write!(f, " by {name}"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    pub at: Time,
    pub message: String,
}

impl Row {
    pub fn was_promoted(&self) -> bool {
        matches!(self.result, Outcome::Succeeded | Outcome::Undone)
    }
}

impl Trigger {
    pub fn goes_back(self) -> bool {
        self == Self::Revert || self.stands_in()
    }

    /// Whether the release is of another revision than the spec's.
    pub fn stands_in(self) -> bool {
        matches!(self, Self::Undo | Self::Guard)
    }
}

impl Entry {
    pub(super) fn is_open(&self) -> bool {
        self.row.ended.is_none()
    }

    /// For good, and not only for as long as its pods are late.
    pub(super) fn has_failed(&self) -> bool {
        self.row.result == Outcome::Failed && !self.is_open()
    }

    pub(super) fn note(&mut self, message: &str, at: Time) {
        let message = text::one_line(message, 200);
        if self.timeline.last().is_none_or(|last| last.message != message) {
            self.timeline.push(Moment { at, message });
        }
        if self.timeline.len() > MOST_MOMENTS {
            self.timeline.remove(FIRST_MOMENTS);
        }
    }

    pub(super) fn note_command(&mut self, command: &Command, at: Time) {
        self.note_given(Given { at, command: command.verb.to_string(), by: command.by.clone() });
    }

    pub(super) fn note_given(&mut self, given: Given) {
        self.commands.push(given);
        self.commands.drain(..self.commands.len().saturating_sub(MOST_COMMANDS));
    }
}
