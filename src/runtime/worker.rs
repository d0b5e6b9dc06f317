//! The life of one object: a pass, then sleep until there is a reason for another.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};
use tracing::field::display;

use super::cache::Subscription;
use super::outbox::Outbox;
use super::pace::{Allowance, Lane, Turn};
use super::raw::Raw;
use super::rival::Presence;
use super::{Shared, now};
use crate::base::Time;
use crate::engine::meter::PassReport;
use crate::engine::{Answer, Driver, Effects, Plan, Served, Ticket, Write, WriteError};
use crate::object::{Change, Event, EventType, Key, Object, Shape};

/// A pass over a fleet reads every node and pod, and each pod's change starts one. Spacing them by
/// this much for each summary keeps the cost of an update in proportion to the fleet.
const PAUSE_PER_SUMMARY: Duration = Duration::from_micros(25);
/// An object whose passes take longer than this gets a tenth of the time beyond it, and no more.
const LONG_PASS: Duration = Duration::from_millis(25);
const PAUSE_PER_LONG_PASS: u32 = 9;
/// Caps the pause between an object's passes, since an abort of that object waits for it too.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const AFTER_AN_OUTAGE: &str = "the API server was away, and proxies get up to a minute to catch up";

/// All that is kept of an object while it is at rest. There may be tens of thousands.
pub struct Post {
    machine: Arc<dyn Served>,
    shared: Arc<Shared>,
    key: Arc<Key>,
    rival: watch::Receiver<Presence>,
    uid: Option<Box<str>>,
    driver: Driver,
    subscription: Subscription,
    outbox: Outbox,
    passes: Allowance,
}

impl Post {
    pub fn new(
        machine: Arc<dyn Served>,
        shared: Arc<Shared>,
        key: Arc<Key>,
        rival: watch::Receiver<Presence>,
    ) -> Self {
        Self {
            machine,
            shared,
            key,
            rival,
            uid: None,
            driver: Driver::default(),
            subscription: Subscription::default(),
            outbox: Outbox::default(),
            passes: Allowance::new(),
        }
    }

    /// Begins after `pause`. Ends when the object is gone, or replaced by another of the same name.
    #[expect(clippy::manual_async_fn, reason = "an async fn would hold `self` twice")]
    pub fn work(mut self, pause: Duration) -> impl Future<Output = ()> {
        async move {
            if !pause.is_zero() {
                Box::pin(sleep(pause)).await;
            }
            while Box::pin(Worker::until_at_rest(&mut self)).await.is_some() {
                self.outbox.tidy();
                self.subscription.changed.notified().await;
            }
        }
    }

    fn record(&mut self, owner: &Object, event: Event, lent: Option<Arc<Turn>>) {
        self.outbox.record(&self.shared, &*self.machine, (&self.key, owner.uid()), event, lent);
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.shared.cache.read(&mut self.subscription, |_| ());
        self.shared.metrics.forget(&self.key);
    }
}

struct Worker<'a> {
    post: &'a mut Post,
    probes: JoinSet<(Ticket, Answer)>,
    running: HashMap<Ticket, AbortHandle>,
    /// Both clocks, as the last plan read them.
    planned: (Time, Instant),
}

impl<'a> Worker<'a> {
    /// Works until no timer and no probe is left. None if the object is gone.
    async fn until_at_rest(post: &'a mut Post) -> Option<()> {
        let planned = (now(), Instant::now());
        let mut worker = Self { post, probes: JoinSet::new(), running: HashMap::new(), planned };
        loop {
            // Boxed, so that a sleeping worker does not hold the memory of a pass.
            let wake = Box::pin(worker.pass()).await?;
            if wake.is_none() && worker.running.is_empty() {
                return Some(());
            }
            worker.sleep(wake).await;
        }
    }

    /// The time of day, less any jump that the driver has yet to be told of.
    fn now(&self) -> Time {
        self.planned.0 + self.planned.1.elapsed()
    }

    /// Says when to wake, unless the object is gone.
    async fn pass(&mut self) -> Option<Option<Time>> {
        self.until_upstream_has_left().await;
        let (shared, started) = (self.post.shared.clone(), Instant::now());
        let _queued = shared.metrics.occupy("penstock_queue_depth");
        let (owner, mut plan, turn) = self.plan_in_turn(&shared).await?;
        let mut held_until = None;
        if let Some(turn) = &turn {
            held_until = Box::pin(self.write(&mut plan, turn)).await;
        }
        let mut effects = self.post.driver.finish(plan, self.now());
        effects.wake = effects.wake.into_iter().chain(held_until).min();
        let report = PassReport {
            owner: &owner,
            status: effects.status.as_ref(),
            events: &effects.events,
            measured: &effects.measured,
            seconds: started.elapsed().as_secs_f64(),
            failed: effects.error.is_some(),
        };
        shared.metrics.pass(&*self.post.machine, &self.post.key, &report);
        Some(self.follow_up(owner, effects, turn))
    }

    /// The status is upstream's meanwhile, so an event says why nothing is done.
    async fn until_upstream_has_left(&mut self) {
        let Some(why) = self.post.rival.borrow().holding(&self.post.key.namespace).cloned() else {
            return;
        };
        if let Some(owner) = self.post.shared.cache.peek(&self.post.key) {
            let event = Event::new(EventType::Warning, "UpstreamAtWork", &why);
            tracing::warn!(object = %self.post.key, reason = event.reason, "{why}");
            self.post.record(&owner, event, None);
        }
        _ = self.post.rival.wait_for(|it| it.holding(&self.post.key.namespace).is_none()).await;
    }

    /// No plan waits in the queue, where it would grow stale and keep its object's abort waiting.
    /// The worker keeps its place there, and plans again.
    async fn plan_in_turn(&mut self, shared: &Shared) -> Option<(Object, Plan, Option<Turn>)> {
        let namespace = self.post.key.namespace.clone();
        let (mut queued, mut turn) = (pin!(shared.pace.turn(Lane::Ordinary, &namespace)), None);
        loop {
            {
                let (owner, plan) = self.plan().await?;
                if plan.next().is_none() {
                    return Some((owner, plan, None));
                }
                if plan.is_urgent() {
                    return Some((
                        owner,
                        plan,
                        Some(shared.pace.turn(Lane::Urgent, &namespace).await),
                    ));
                }
                if let Some(turn) = turn.or_else(|| queued.as_mut().now_or_never()) {
                    return Some((owner, plan, Some(turn)));
                }
            }
            turn = tokio::select! {
                biased;
                turn = &mut queued => Some(turn),
                () = self.sleep(None) => None,
            };
        }
    }

    async fn plan(&mut self) -> Option<(Object, Plan)> {
        self.post.passes.recovered().await;
        let _planning = self.post.shared.planner.take(&self.post.key.namespace).await;
        // Watches and replies come first. This pass covers all that they bring.
        tokio::task::yield_now().await;
        self.post.subscription.changed.notified().now_or_never();
        while let Some(ended) = self.probes.try_join_next() {
            self.take_answer(ended.ok());
        }
        let began = Instant::now();
        self.post.shared.cache.needs_a_worker(&self.post.key).then_some(())?;
        let planned = self.post.shared.cache.read(&mut self.post.subscription, |cluster| {
            let owner = cluster.get(&self.post.key).ok()??;
            let same =
                self.post.uid.get_or_insert_with(|| owner.uid().into()).as_ref() == owner.uid();
            same.then(|| {
                let (now, instant) = (now(), Instant::now());
                self.planned = (now, instant);
                self.post.driver.set_clock(&owner, now, instant - self.post.shared.began);
                (owner.clone(), self.post.machine.plan(&self.post.driver, &owner, cluster, now))
            })
        });
        let for_length =
            (began.elapsed().saturating_sub(LONG_PASS) * PAUSE_PER_LONG_PASS).min(LONGEST_PAUSE);
        self.post.passes.spend(
            PAUSE_PER_SUMMARY.mul_f64(self.post.subscription.summaries as f64).max(for_length),
        );
        // The pass that follows the fetch decides, on all the facts.
        planned.map(|(owner, plan)| {
            (owner, if self.post.subscription.is_partial { Plan::default() } else { plan })
        })
    }

    /// Says until when a write is held back, if one is.
    async fn write(&mut self, plan: &mut Plan, turn: &Turn) -> Option<Time> {
        let mut held_until = None;
        while let Some(write) = plan.next() {
            if let Some(lag) =
                self.post.shared.outages.lag().filter(|_| plan.next_needs_followers())
            {
                held_until = Some(self.now() + lag);
                plan.report(Err(WriteError::Failed(AFTER_AN_OUTAGE.to_owned())));
                continue;
            }
            let result = self.post.shared.write(write, self.post.machine.manager(), turn).await;
            tracing::debug!(owner = %self.post.key, object = %write.key, error = ?result.as_ref().err(), "write");
            let version = result.map(|stored| {
                let version = stored.version().to_owned();
                if shows_the_object(write, &stored) {
                    self.post.shared.cache.written(write.key.kind, stored);
                }
                version
            });
            plan.report(version);
        }
        held_until
    }

    fn follow_up(&mut self, owner: Object, effects: Effects, turn: Option<Turn>) -> Option<Time> {
        let status = effects.status.as_ref().unwrap_or(owner.at("/status"));
        let (key, machine) = (self.post.key.clone(), self.post.machine.clone());
        let (object, revision) = (display(&key), machine.revision(status));
        let (phase, waiting_for) =
            (status["phase"].as_str(), status["waitingFor"]["reason"].as_str());
        if let Some(error) = effects.error {
            tracing::error!(object, revision, reason = "PassFailed", "{error}");
        }
        for ticket in effects.cancel {
            self.running.remove(&ticket).inspect(|probe| probe.abort());
        }
        for (ticket, probe) in effects.start {
            let (shared, namespace) = (self.post.shared.clone(), self.post.key.namespace.clone());
            let task =
                self.probes.spawn(async move { (ticket, shared.probe(&namespace, &probe).await) });
            self.running.insert(ticket, task);
        }
        let lent = turn.and_then(|turn| self.post.outbox.lend(turn));
        for event in effects.events {
            let Event { reason, message, .. } = &event;
            match event.kind {
                EventType::Normal => {
                    tracing::info!(object, revision, reason, phase, waiting_for, "{message}")
                }
                EventType::Warning => {
                    tracing::warn!(object, revision, reason, phase, waiting_for, "{message}")
                }
            }
            self.post.record(&owner, event, lent.clone());
        }
        for call in effects.forwarded {
            self.post.outbox.send(&self.post.shared, &self.post.key, call);
        }
        effects.wake
    }

    /// None from a probe that was cancelled.
    fn take_answer(&mut self, ended: Option<(Ticket, Answer)>) {
        if let Some((ticket, answer)) = ended {
            self.running.remove(&ticket);
            self.post.driver.answer(ticket, answer, self.now());
        }
    }

    async fn sleep(&mut self, wake: Option<Time>) {
        let timer = OptionFuture::from(wake.map(|time| sleep(time.since(self.now()))));
        tokio::select! {
            // Answers first, so that a stream of changes cannot starve them.
            biased;
            Some(ended) = self.probes.join_next() => self.take_answer(ended.ok()),
            () = self.post.subscription.changed.notified() => {}
            Some(()) = timer => {}
        }
    }
}

/// Whether the reply to a write belongs in the cache.
fn shows_the_object(write: &Write, reply: &Raw) -> bool {
    match write.change {
        // An object that takes time to go comes back marked. It must not look well meanwhile.
        Change::Delete { .. } | Change::Evict { .. } => {
            reply.parts(Shape::Along("/metadata/deletionTimestamp")).is_being_deleted()
        }
        Change::Confirm { .. } => false,
        Change::Create(_) | Change::Patch(_) | Change::PatchStatus(_) | Change::Disclaim { .. } => {
            true
        }
    }
}
