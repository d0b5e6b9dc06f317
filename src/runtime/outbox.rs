//! One object's events, and their copies for webhooks. They go out in order for each destination,
//! and no pass waits for them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::pace::{Lane, Turn};
use super::{Shared, now};
use crate::base::Time;
use crate::engine::{Answer, Probe, Served, WebhookCall, Write};
use crate::object::kind::EVENT;
use crate::object::{Change, Event, Key};

/// Beyond this backlog a destination is taken to be down, and further messages are dropped.
const LONGEST_QUEUE: usize = 64;
const API_SERVER: &str = "the API server";

#[derive(Default)]
pub struct Outbox {
    queues: HashMap<String, Queue>,
    room: Option<Arc<Semaphore>>,
}

#[derive(Default)]
struct Queue {
    last: Option<JoinHandle<()>>,
    /// Each queued message holds a clone.
    backlog: Arc<()>,
}

/// Thousands may wait for the write rate, so the Event object is made only when it is sent.
struct Notice {
    owner: Arc<Key>,
    uid: Box<str>,
    manager: &'static str,
    event: Event,
    serial: i64,
    time: Time,
}

impl Notice {
    async fn write(&self, shared: &Shared, turn: &Turn) {
        let Self { owner, event, manager, .. } = self;
        let prefix: String = owner.name.chars().take(200).collect();
        let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), self.serial);
        let time = self.time.whole_seconds();
        // The core API, because that is where `source` and `kubectl describe` look.
        let body = json!({
            "apiVersion": EVENT.api_version,
            "kind": EVENT.name,
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": owner.kind.api_version,
                "kind": owner.kind.name,
                "namespace": owner.namespace,
                "name": owner.name,
                "uid": self.uid,
            },
            "type": event.kind.to_string(),
            "reason": event.reason,
            "message": event.message,
            "source": {"component": manager},
            "reportingComponent": manager,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        let key = Key::new(&EVENT, &owner.namespace, &name);
        let write = Write { key, change: Change::Create(body) };
        if let Err(error) = shared.write(&write, manager, turn).await {
            tracing::warn!(event = %write.key, ?error, "cannot record an event");
        }
    }
}

impl Outbox {
    /// The turn in which a pass's events can follow its writes. Were they to queue again, those of
    /// thousands of objects would pile up.
    pub fn lend(&mut self, turn: Turn) -> Option<Arc<Turn>> {
        self.tidy();
        // An earlier event may be waiting for this very turn.
        (turn.lane == Lane::Ordinary && !self.queues.contains_key(API_SERVER)).then(|| turn.into())
    }

    pub fn record(
        &mut self,
        shared: &Arc<Shared>,
        machine: &dyn Served,
        (owner, uid): (&Arc<Key>, &str),
        event: Event,
        lent: Option<Arc<Turn>>,
    ) {
        let (owner, uid, manager) = (owner.clone(), uid.into(), machine.manager());
        let notice = Notice { owner, uid, manager, event, serial: next_serial(), time: now() };
        let shared = shared.clone();
        self.push(API_SERVER.to_owned(), async move {
            let turn = match lent {
                Some(turn) => turn,
                None => shared.pace.turn(Lane::Ordinary, &notice.owner.namespace).await.into(),
            };
            Box::pin(notice.write(&shared, &turn)).await;
        });
    }

    pub fn send(&mut self, shared: &Arc<Shared>, owner: &Key, call: WebhookCall) {
        let room = self
            .room
            .get_or_insert_with(|| Semaphore::new(WebhookCall::ROOM_FOR_EVENTS).into())
            .clone();
        let Ok(place) = room.try_acquire_many_owned(call.size().try_into().unwrap_or(u32::MAX))
        else {
            return tracing::warn!(object = %owner, "dropping a message: too much is waiting");
        };
        let (shared, owner, to) = (shared.clone(), owner.clone(), call.endpoint.to_string());
        self.push(to.clone(), async move {
            let (_place, probe) = (place, Probe::Webhook(call));
            if let Answer::Delivery(Err(error)) =
                Box::pin(shared.probe(&owner.namespace, &probe)).await
            {
                tracing::warn!(object = %owner, to, error, "cannot forward an event");
            }
        });
    }

    /// Lets go of the queues that are empty.
    pub fn tidy(&mut self) {
        self.queues.retain(|_, queue| Arc::strong_count(&queue.backlog) > 1);
        self.queues.shrink_to_fit();
    }

    fn push(&mut self, destination: String, delivery: impl Future<Output = ()> + Send + 'static) {
        self.tidy();
        let queue = self.queues.entry(destination.clone()).or_default();
        if Arc::strong_count(&queue.backlog) > LONGEST_QUEUE {
            return tracing::warn!(destination, "dropping a message: too many are waiting");
        }
        let (earlier, place) = (queue.last.take(), queue.backlog.clone());
        // Boxed, since the handle keeps the task's own memory until the next message.
        let delivery = Box::pin(delivery);
        queue.last = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            delivery.await;
            drop(place);
        }));
    }
}

/// Rises with time, so that events of one second still sort in order by name.
fn next_serial() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(now().unix_millis().saturating_mul(1_000_000), Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::runtime::pace::Pace;

    #[tokio::test]
    async fn events_get_no_urgent_turn_and_none_that_an_earlier_event_may_need() {
        let (pace, mut outbox) = (Pace::new(NonZeroU32::MIN), Outbox::default());
        assert!(outbox.lend(pace.turn(Lane::Urgent, "shop").await).is_none());
        assert!(outbox.lend(pace.turn(Lane::Ordinary, "shop").await).is_some());
        outbox.push(API_SERVER.to_owned(), std::future::pending());
        assert!(outbox.lend(pace.turn(Lane::Ordinary, "shop").await).is_none());
    }
}
