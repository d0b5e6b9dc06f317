//! An object's own clock, which does not jump while the object waits for anything.
//!
//! Drains, pauses and deadlines are stored as times. So when the time of day jumps, this clock goes
//! on at the pace of the host's monotonic one, and joins the time of day again once it is at rest.

use serde_json::Value;

use crate::base::Time;
use crate::object::Object;

/// The two clocks are not read at the same instant.
const SMALLEST_JUMP_MILLIS: i64 = 100;

#[derive(Clone, Default)]
pub struct Clock {
    /// The time of day less the monotonic time, as of the last jump.
    gap_millis: Option<i64>,
    /// How far this clock is behind the time of day.
    lag_millis: i64,
    /// Whether the last pass left no timer and no probe.
    pub is_idle: bool,
}

impl Clock {
    pub fn set(&mut self, owner: &Object, time_of_day: Time, monotonic_millis: i64) {
        let gap = time_of_day.unix_millis() - monotonic_millis;
        let wait = owner.at("/status/waitingFor");
        let is_at_rest = std::mem::take(&mut self.is_idle) && wait.is_null();
        self.lag_millis = match self.gap_millis {
            None => wait["clockLagMillis"].as_i64().unwrap_or_default().max(0),
            Some(_) if is_at_rest => 0,
            Some(before) if (gap - before).abs() < SMALLEST_JUMP_MILLIS => return,
            Some(before) => self.lag_millis.saturating_add(gap - before),
        };
        self.gap_millis = Some(gap);
    }

    pub fn lag_millis(&self) -> i64 {
        self.lag_millis
    }

    pub fn at(&self, time_of_day: Time) -> Time {
        time_of_day.shifted(self.lag_millis.saturating_neg())
    }

    /// Stores the lag for the next leader. A lead is not stored: if that leader's clock has not
    /// jumped, a lag only makes a wait longer, but a lead would cut it short.
    pub fn store(&self, status: &mut Value) {
        if let Some(Value::Object(wait)) = status.get_mut("waitingFor") {
            wait.remove("clockLagMillis");
            let lag = Some(self.lag_millis).filter(|lag| *lag > 0);
            wait.extend(lag.map(|lag| ("clockLagMillis".to_owned(), lag.into())));
        }
    }
}
