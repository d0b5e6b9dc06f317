use std::fmt;

use crate::base::text;

/// A line for the owner's Kubernetes events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventType,
    pub reason: &'static str,
    pub message: String,
    /// The milestone that it marks, if any, and how people are told of that.
    pub milestone: Option<(Milestone, String)>,
}

/// A point in a release that people want to hear of, in the same terms for every kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// The first revision runs.
    Initialized,
    Started,
    /// At a gate or a pause.
    Held,
    Promoted,
    Failed,
}

impl Milestone {
    pub fn severity(self) -> Severity {
        match self {
            Self::Initialized | Self::Started | Self::Promoted => Severity::Info,
            Self::Held => Severity::Warn,
            Self::Failed => Severity::Error,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    Normal,
    Warning,
}

impl Event {
    pub fn new(kind: EventType, reason: &'static str, message: &str) -> Self {
        Self { kind, reason, message: text::excerpt(message, 1000), milestone: None }
    }
}

impl fmt::Display for EventType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
