//! How fast writes go out, and which go first.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::turns::{self, Turns};

/// In all, and for one namespace. Each holds a plan and a connection, which is most of a burst's memory.
const ORDINARY_IN_FLIGHT: (usize, usize) = (32, 8);
const URGENT_IN_FLIGHT: (usize, usize) = (64, 32);
/// How far ahead of its rate an allowance may be spent.
const CREDIT: Duration = Duration::from_secs(1);

/// A token bucket, kept as the time by which all that has been spent is earned.
pub struct Allowance(Instant);

impl Allowance {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn spend(&mut self, cost: Duration) {
        self.0 = self.0.max(Instant::now()) + cost;
    }

    /// Completes when it is no longer overspent.
    pub fn recovered(&self) -> impl Future<Output = ()> + use<> {
        let due = self.0.checked_sub(CREDIT).filter(|due| *due > Instant::now());
        async move {
            if let Some(due) = due {
                sleep_until(due).await;
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Ordinary,
    /// An urgent write never waits for the rate. Its namespace's other writes make up for it.
    Urgent,
}

pub struct Pace {
    cost_of_a_write: Duration,
    allowances: Mutex<Allowances>,
    ordinary: Turns,
    urgent: Turns,
}

struct Allowances {
    /// For ordinary writes.
    of_all: Allowance,
    /// The allowance of each namespace that has spent some, shared by both lanes.
    of_each: HashMap<String, Allowance>,
}

/// The right to have one write in flight.
pub struct Turn {
    pub lane: Lane,
    namespace: String,
    _held: turns::Turn,
}

impl Pace {
    pub fn new(writes_a_second: NonZeroU32) -> Self {
        Self {
            cost_of_a_write: Duration::from_secs(1) / writes_a_second.get(),
            allowances: Mutex::new(Allowances {
                of_all: Allowance::new(),
                of_each: HashMap::new(),
            }),
            ordinary: Turns::new(ORDINARY_IN_FLIGHT.0, ORDINARY_IN_FLIGHT.1),
            urgent: Turns::new(URGENT_IN_FLIGHT.0, URGENT_IN_FLIGHT.1),
        }
    }

    pub async fn turn(&self, lane: Lane, namespace: &str) -> Turn {
        let turns = if lane == Lane::Urgent { &self.urgent } else { &self.ordinary };
        Turn { lane, namespace: namespace.to_owned(), _held: turns.take(namespace).await }
    }

    pub async fn until_next_write(&self, turn: &Turn) {
        let lock = || self.allowances.lock().unwrap_or_else(PoisonError::into_inner);
        let spend = |allowance: &mut Allowance| {
            allowance.spend(self.cost_of_a_write);
            allowance.recovered()
        };
        let own = {
            let (of_each, now) = (&mut lock().of_each, Instant::now());
            of_each.retain(|_, allowance| allowance.0 > now);
            spend(of_each.entry(turn.namespace.clone()).or_insert_with(Allowance::new))
        };
        if turn.lane == Lane::Ordinary {
            let shared = spend(&mut lock().of_all);
            own.await;
            shared.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// The virtual milliseconds after which each of so many writes may go.
    async fn waits(pace: &Pace, lane: Lane, count: usize) -> Vec<u128> {
        waits_in(pace, lane, "shop", count).await
    }

    async fn waits_in(pace: &Pace, lane: Lane, namespace: &str, count: usize) -> Vec<u128> {
        let began = Instant::now();
        let write = async |_| {
            pace.until_next_write(&pace.turn(lane, namespace).await).await;
            began.elapsed().as_millis()
        };
        join_all((0..count).map(write)).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_gets_a_seconds_writes_at_once_and_then_the_rate() {
        let waits = waits(&Pace::new(10.try_into().unwrap()), Lane::Ordinary, 100).await;
        assert_eq!([waits[9], waits[10], waits[99]], [0, 100, 9000]);
    }

    #[tokio::test(start_paused = true)]
    async fn urgent_writes_pass_the_queue_and_the_others_pay_for_them() {
        let pace = Pace::new(10.try_into().unwrap());
        let (ordinary, urgent) =
            tokio::join!(waits(&pace, Lane::Ordinary, 100), waits(&pace, Lane::Urgent, 50));
        assert_eq!((urgent[49], ordinary[99]), (0, 14_000));
    }

    #[tokio::test(start_paused = true)]
    async fn another_namespace_neither_queues_behind_them_nor_pays() {
        let pace = Pace::new(100.try_into().unwrap());
        let (.., other) = tokio::join!(
            waits(&pace, Lane::Ordinary, 10_000),
            waits(&pace, Lane::Urgent, 10_000),
            waits_in(&pace, Lane::Ordinary, "other", 10),
        );
        assert!(other[9] <= 500, "{other:?}");
    }
}
