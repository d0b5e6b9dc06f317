//! When a simulated container ends and starts again, and what its kubelet says of that.

use std::time::Duration;

use serde_json::{Value, json};

use super::POD_START;
use crate::base::Time;

const RESTART_PAUSE: Duration = Duration::from_secs(10);
/// How long an `oom` container runs, unless its image gives the seconds.
const USUAL_RUN: u64 = 20;
/// A container then stays down, so that a simulation can come to rest.
const MOST_RESTARTS: u32 = 20;

/// A container that keeps ending, at one moment.
pub struct Relapse {
    born: Time,
    period: Duration,
    restarts: u32,
    is_for_memory: bool,
}

impl Relapse {
    /// None for an image that does not end by itself.
    pub fn of(image: &str, born: Time, now: Time) -> Option<Self> {
        let run = image.split([':', '-']).find_map(|word| match word.strip_prefix("oom")? {
            "" => Some(USUAL_RUN),
            seconds => seconds.parse::<u16>().ok().filter(|it| *it > 0).map(u64::from),
        });
        let period =
            if image.contains("crash") { RESTART_PAUSE } else { Duration::from_secs(run?) };
        let restarts = (now.since(born).div_duration_f64(period) as u32).min(MOST_RESTARTS);
        Some(Self { born, period, restarts, is_for_memory: !image.contains("crash") })
    }

    fn started(&self) -> Time {
        self.born + self.period * self.restarts
    }

    fn runs(&self) -> bool {
        self.is_for_memory && self.restarts < MOST_RESTARTS
    }

    pub fn is_ready(&self, now: Time) -> bool {
        self.runs() && self.started() + POD_START <= now
    }

    pub fn next_change(&self, now: Time) -> Option<Time> {
        let ready = Some(self.started() + POD_START).filter(|it| self.runs() && *it > now);
        let restart = (self.restarts < MOST_RESTARTS).then(|| self.started() + self.period);
        ready.into_iter().chain(restart).min()
    }

    /// Its entry in `containerStatuses`, less its name and its readiness.
    pub fn status(&self) -> Value {
        let run = if self.is_for_memory { self.period } else { Duration::ZERO };
        let (at, restarts) = (self.started(), self.restarts);
        let mut status = restarted(restarts, at.before(run), at, self.is_for_memory);
        if !self.runs() {
            status["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        } else if restarts == 0 {
            status["lastState"] = json!({});
        }
        status
    }
}

/// The status of a container whose last run was between these times, and which runs again.
pub fn restarted(count: u32, started: Time, ended: Time, is_for_memory: bool) -> Value {
    let (reason, code) = if is_for_memory { ("OOMKilled", 137) } else { ("Error", 1) };
    let [started, ended] = [started, ended].map(Time::whole_seconds);
    let run =
        json!({"reason": reason, "exitCode": code, "startedAt": started, "finishedAt": ended});
    json!({
        "restartCount": count,
        "state": {"running": {"startedAt": ended}},
        "lastState": {"terminated": run},
    })
}
