use std::fmt;

pub use crate::api::WaitReason;
use crate::base::{Refusal, Time};
use crate::object::Object;

/// What an object is waiting for, as its status shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub reason: WaitReason,
    /// It follows the words "Waiting for".
    pub message: String,
    /// What is wrong with the pods that it is about.
    pub cause: Option<String>,
    /// When it began, if it does not go on from a stored wait with the same reason.
    pub since: Option<Time>,
    /// When the wait ends by itself. Without it, the message names what ends it.
    pub until: Option<Time>,
}

/// What the last pass over an object was waiting for.
pub fn stored_reason(owner: &Object) -> Option<WaitReason> {
    owner.text("/status/waitingFor/reason").parse().ok()
}

impl Wait {
    pub fn new(reason: WaitReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), cause: None, since: None, until: None }
    }

    pub fn for_resume() -> Self {
        Self::new(WaitReason::Resume, "a resume, since a command has paused it")
    }

    pub fn for_correction(refusal: &Refusal) -> Self {
        Self::new(WaitReason::Correction, format!("a correction, since {refusal}"))
    }

    pub fn for_write(failure: &str) -> Self {
        Self::new(WaitReason::Write, format!("a write to succeed: {failure}"))
    }

    /// When it began, which is in an earlier pass if it goes on from the stored wait.
    pub fn began(&self, owner: &Object, now: Time) -> Time {
        let goes_on = stored_reason(owner) == Some(self.reason);
        let stored = Time::parse(owner.text("/status/waitingFor/since")).filter(|_| goes_on);
        self.since.or(stored).unwrap_or(now)
    }

    /// Sets when the wait ends, unless it already ends earlier.
    pub fn until(self, time: Time) -> Self {
        Self { until: Some(self.until.map_or(time, |other| other.min(time))), ..self }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.cause.iter().try_for_each(|cause| write!(f, ". {cause}"))
    }
}
