use super::Time;

/// What an object is waiting for, as its status shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub reason: WaitReason,
    pub message: String,
    /// When the wait ends by itself. Without it, the message names what ends it.
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitReason {
    CanaryPods,
    PrimaryPods,
    Route,
    Drain,
    Interval,
    Pause,
    Restart,
    Checks,
    Approval,
    Backoff,
    Write,
    Resume,
    Correction,
}

impl Wait {
    pub fn new(reason: WaitReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), until: None }
    }

    pub fn for_resume() -> Self {
        Self::new(WaitReason::Resume, "a resume, since a command has paused it")
    }

    /// Of several ends, the first counts.
    pub fn until(self, time: Time) -> Self {
        Self { until: Some(self.until.map_or(time, |other| other.min(time))), ..self }
    }
}
