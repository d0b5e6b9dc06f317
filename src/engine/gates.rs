//! What others put in a release's way, in the same terms for every kind.
//!
//! A machine asks before each move forward, and knows nothing of who answers. It never asks on the
//! way back, to scale or to repair.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

use super::Wait;
use crate::base::Time;

/// A move forward. What bars one bars those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gate {
    /// A promoted revision reaches more nodes.
    Spread,
    /// A revision gets its first pod, or its next step.
    Step,
    /// It gets all the traffic or every node, with steps still to come.
    AllTraffic,
    Promotion,
}

#[derive(Clone, Debug)]
pub struct Barrier {
    pub from: Gate,
    /// The revisions that it lets through.
    pub open_for: Vec<String>,
    pub holder: Holder,
    pub wait: Wait,
    /// When to look at it again, if time alone can change it.
    pub changes: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub kind: String,
    pub name: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Freeze,
    Window,
    Approval,
    /// Other members of a group come first.
    Order,
    /// The rule has a mistake, or cannot be read.
    Mistake,
}

/// Where a revision has been stopped. It lives in users' clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub gate: Gate,
    pub revision: String,
    /// Since when it has been stopped, at any gate.
    pub since: Time,
    #[serde(flatten)]
    pub holder: Holder,
}

#[derive(Default)]
pub struct Gates {
    /// The first that is closed is the one to show.
    barriers: Vec<Barrier>,
    /// As the last pass left it.
    earlier: Option<Stop>,
    /// The first gate that this pass was stopped at, the revision, and the barrier's index.
    met: OnceCell<(Gate, String, usize)>,
}

impl Gates {
    pub fn new(barriers: Vec<Barrier>, earlier: Option<Stop>) -> Self {
        Self { barriers, earlier, met: OnceCell::new() }
    }

    fn position(&self, gate: Gate, revision: &str) -> Option<usize> {
        let bars =
            |it: &Barrier| it.from <= gate && it.open_for.iter().all(|open| open != revision);
        self.barriers.iter().position(bars)
    }

    /// What would stop the revision, if it came to this gate.
    pub fn barrier(&self, gate: Gate, revision: &str) -> Option<&Barrier> {
        self.barriers.get(self.position(gate, revision)?)
    }

    /// For a revision that has come to the gate, and waits there unless this is Ok.
    pub fn pass(&self, gate: Gate, revision: &str) -> Result<(), Wait> {
        let Some(index) = self.position(gate, revision) else { return Ok(()) };
        self.met.get_or_init(|| (gate, revision.to_owned(), index));
        self.barriers.get(index).map_or(Ok(()), |barrier| Err(barrier.wait.clone()))
    }

    /// Where the last pass left this revision, if it was stopped.
    pub fn earlier_stop(&self, revision: &str) -> Option<&Stop> {
        self.earlier.as_ref().filter(|stop| stop.revision == revision)
    }

    /// Whether this pass or the last has stopped the revision at this very gate.
    pub fn has_stopped_at(&self, gate: Gate, revision: &str) -> bool {
        self.met.get().is_some_and(|met| (met.0, met.1.as_str()) == (gate, revision))
            || self.earlier_stop(revision).is_some_and(|stop| stop.gate == gate)
    }

    /// Where this pass has been stopped so far, and by what.
    pub fn stop(&self, now: Time) -> Option<(Stop, &Barrier)> {
        let (gate, revision, index) = self.met.get()?.clone();
        let barrier = self.barriers.get(index)?;
        let since = self.earlier_stop(&revision).map_or(now, |stop| stop.since);
        Some((Stop { gate, revision, since, holder: barrier.holder.clone() }, barrier))
    }

    pub fn next_change(&self) -> Option<Time> {
        self.barriers.iter().filter_map(|barrier| barrier.changes).min()
    }
}
