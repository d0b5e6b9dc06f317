//! `status.duration`: how long the latest attempt at an update took, and how it ended.
//!
//! It is a report. No decision reads it, so one that is missing or damaged costs nothing else.

use serde::{Deserialize, Serialize};

use crate::base::Time;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    rollout_started_at: Time,
    manual_pause_started_at: Option<Time>,
    total_manual_pause_duration_seconds: Option<u64>,
    finished_at: Option<Time>,
    /// Can be known before the attempt has finished.
    completion_status: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Promoted,
    FastPromoted,
    Aborted,
    RolledBack,
    FastRolledBack,
}

impl Timing {
    pub fn start(now: Time) -> Self {
        Self {
            rollout_started_at: now.whole_seconds(),
            manual_pause_started_at: None,
            total_manual_pause_duration_seconds: None,
            finished_at: None,
            completion_status: None,
        }
    }

    pub fn is_running(&self) -> bool {
        self.finished_at.is_none()
    }

    pub fn will_end(&mut self, outcome: Outcome) {
        self.completion_status = Some(outcome);
    }

    /// As [`will_end`](Self::will_end), unless the outcome is known already.
    pub fn may_end(&mut self, outcome: Outcome) {
        self.completion_status.get_or_insert(outcome);
    }

    pub fn finish(&mut self, now: Time) {
        self.set_paused(false, now);
        self.finished_at = Some(now.whole_seconds());
    }

    pub fn set_paused(&mut self, paused: bool, now: Time) {
        if paused {
            self.manual_pause_started_at.get_or_insert(now.whole_seconds());
        } else if let Some(since) = self.manual_pause_started_at.take() {
            let total = self.total_manual_pause_duration_seconds.get_or_insert(0);
            // Clients read it as a signed number.
            *total = total.saturating_add(now.since(since).as_secs()).min(i64::MAX.unsigned_abs());
        }
    }
}
