//! How fast writes go out, and which go first.

use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

/// For each lane.
const MOST_IN_FLIGHT: usize = 32;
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
    /// It never waits for the rate. The other lane makes up for what it takes.
    Urgent,
}

pub struct Pace {
    cost_of_a_write: Duration,
    allowance: Mutex<Allowance>,
    ordinary: Semaphore,
    urgent: Semaphore,
}

/// The right to have one write in flight.
pub struct Turn<'a> {
    pace: &'a Pace,
    lane: Lane,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pace {
    pub fn new(writes_a_second: NonZeroU32) -> Self {
        Self {
            cost_of_a_write: Duration::from_secs(1) / writes_a_second.get(),
            allowance: Mutex::new(Allowance::new()),
            ordinary: Semaphore::new(MOST_IN_FLIGHT),
            urgent: Semaphore::new(MOST_IN_FLIGHT),
        }
    }

    /// First come, first served within a lane.
    pub async fn turn(&self, lane: Lane) -> Turn<'_> {
        let permits = if lane == Lane::Urgent { &self.urgent } else { &self.ordinary };
        Turn { pace: self, lane, _permit: permits.acquire().await.ok() }
    }
}

impl Turn<'_> {
    pub async fn until_next_write(&self) {
        let recovered = {
            let mut allowance = self.pace.allowance.lock().unwrap_or_else(PoisonError::into_inner);
            allowance.spend(self.pace.cost_of_a_write);
            allowance.recovered()
        };
        if self.lane == Lane::Ordinary {
            recovered.await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// The virtual milliseconds after which each of so many writes may go.
    async fn waits(pace: &Pace, lane: Lane, count: usize) -> Vec<u128> {
        let began = Instant::now();
        let write = async |_| {
            pace.turn(lane).await.until_next_write().await;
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
}
