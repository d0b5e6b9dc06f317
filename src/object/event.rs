use std::fmt;

use crate::base::text;

/// A line for the owner's Kubernetes events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventType,
    pub reason: &'static str,
    pub message: String,
    /// What people should be told of it, if anything.
    pub alert: Option<(Severity, String)>,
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
        Self { kind, reason, message: text::excerpt(message, 1000), alert: None }
    }

    pub fn alerting(self, severity: Severity, message: &str) -> Self {
        Self { alert: Some((severity, text::excerpt(message, 1000))), ..self }
    }
}

impl fmt::Display for EventType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
