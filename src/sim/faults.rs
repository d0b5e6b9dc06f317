//! What can go wrong with the operator itself, and between it and the API server.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Sim;
use super::operator::Operator;
use crate::base::Time;

/// What becomes of one write.
#[derive(Clone, Copy, Debug)]
pub enum WriteFault {
    Conflict,
    /// As with a 429 or a 500.
    Refused,
    /// It is made, and reported as an error.
    LostReply,
    /// It is made, and the operator is killed and started again.
    Crash,
}

#[derive(Clone, Default)]
pub struct Faults {
    /// With the number of writes that it lets pass first.
    planned: Vec<(usize, WriteFault)>,
    clock_ahead_millis: i64,
    /// By UID: how far each object's own clock was ahead in its last pass.
    own_clocks: BTreeMap<String, i64>,
    /// No operator runs before this.
    pub away_until: Option<Time>,
}

impl Faults {
    /// What the operator takes the time to be.
    pub fn clock(&self, now: Time) -> Time {
        Time::from_unix_millis(now.unix_millis() + self.clock_ahead_millis)
    }

    /// Says by how many milliseconds that clock has jumped since the object's last pass.
    pub fn note_own_time(&mut self, uid: &str, own_time: Time, now: Time) -> i64 {
        let ahead = own_time.unix_millis() - now.unix_millis();
        ahead - self.own_clocks.insert(uid.to_owned(), ahead).unwrap_or(ahead)
    }

    pub fn own_time(&self, uid: &str, now: Time) -> Time {
        now.shifted(self.own_clocks.get(uid).copied().unwrap_or_default())
    }

    pub fn for_next_write(&mut self) -> Option<WriteFault> {
        let due = self
            .planned
            .iter()
            .position(|(spared, _)| *spared == 0)
            .map(|at| self.planned.remove(at).1);
        self.planned.iter_mut().for_each(|(spared, _)| *spared = spared.saturating_sub(1));
        due
    }
}

impl Sim {
    /// Has the API server refuse the operator's writes to one object, or take them again.
    pub fn refuse_writes(&mut self, kind: &str, name: &str, refuse: bool) {
        self.store.refuse(kind, name, refuse);
    }

    /// Lets `spared` writes pass, and spoils the next.
    pub fn spoil_write(&mut self, spared: usize, fault: WriteFault) {
        self.faults.planned.push((spared, fault));
    }

    /// Whether a planned fault has yet to meet its write.
    pub fn has_fault_planned(&self) -> bool {
        !self.faults.planned.is_empty()
    }

    /// Has the operator hear of changes to a kind this much later.
    pub fn lag(&mut self, kind: &str, lag: Duration) {
        self.spread_changes();
        self.operators.iter_mut().for_each(|operator| operator.watches.lag(kind, lag, &self.store));
    }

    /// Has it hear nothing of a kind for a while, and then only the outcome, as when a watch expires.
    pub fn drop_events(&mut self, kind: &str, duration: Duration) {
        self.spread_changes();
        self.operators
            .iter_mut()
            .for_each(|operator| operator.watches.silence(kind, self.now + duration, &self.store));
    }

    /// Kills the operator and starts it again, with nothing but what the cluster holds.
    pub fn restart_operator(&mut self) {
        self.replace_leader(Duration::ZERO);
        self.operators.drain(..self.operators.len() - 1);
    }

    /// The same, but only after this long.
    pub fn stop_operator_for(&mut self, duration: Duration) {
        self.restart_operator();
        self.faults.away_until = self.faults.away_until.max(Some(self.now + duration));
    }

    /// Restarts it straight after this many more writes, in the middle of a pass if need be.
    pub fn restart_operator_after(&mut self, writes: usize) {
        self.spoil_write(writes.saturating_sub(1), WriteFault::Crash);
    }

    /// Starts another operator, while the one before goes on working for `overlap`.
    pub fn replace_leader(&mut self, overlap: Duration) {
        self.spread_changes();
        let watches = self.operators.last().map(|last| last.watches.renewed(&self.store));
        self.operators.iter_mut().for_each(|old| _ = old.retires.get_or_insert(self.now + overlap));
        self.operators.push(Operator::with(watches.unwrap_or_default()));
    }

    pub fn has_two_leaders(&self) -> bool {
        self.operators.iter().any(|operator| operator.retires.is_some_and(|time| self.now < time))
    }

    /// Sets the operator's clock forward, or back.
    pub fn jump_clock(&mut self, seconds: i64) {
        self.faults.clock_ahead_millis += seconds * 1000;
    }

    /// Ends every lag and absence, and calls off the faults planned for writes. The clock stays as it is.
    pub fn end_faults(&mut self) {
        self.faults.planned.clear();
        self.faults.away_until = None;
        self.operators.iter_mut().for_each(|operator| operator.watches.catch_up());
    }
}
