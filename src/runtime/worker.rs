//! The life of one object: a pass, then sleep until there is a reason for another.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};

use super::cache::Subscription;
use super::outbox::Outbox;
use super::{Shared, now};
use crate::engine::{Driver, Effects, Plan, Served, Ticket};
use crate::model::meter::PassReport;
use crate::model::{Answer, Change, EventType, Key, Object, Time};

/// Returns when the object is gone, or has been replaced by another of the same name.
pub async fn work(machine: Arc<dyn Served>, shared: Arc<Shared>, key: Key) {
    let mut worker = Worker {
        machine,
        shared,
        key,
        uid: None,
        driver: Driver::default(),
        subscription: Subscription::default(),
        probes: JoinSet::new(),
        running: HashMap::new(),
        outbox: Outbox::default(),
    };
    while let Some(wake) = worker.pass().await {
        worker.sleep(wake).await;
    }
}

struct Worker {
    machine: Arc<dyn Served>,
    shared: Arc<Shared>,
    key: Key,
    uid: Option<String>,
    driver: Driver,
    subscription: Subscription,
    probes: JoinSet<(Ticket, Answer)>,
    running: HashMap<Ticket, AbortHandle>,
    outbox: Outbox,
}

impl Worker {
    /// Says when to wake, unless the object is gone.
    async fn pass(&mut self) -> Option<Option<Time>> {
        let (shared, started) = (self.shared.clone(), Instant::now());
        let _queued = shared.metrics.occupy("penstock_queue_depth");
        let (owner, plan) = self.plan()?;
        // Boxed, so that a sleeping worker does not hold the memory of a write.
        let effects = Box::pin(self.write(plan)).await;
        let report = PassReport {
            owner: &owner,
            status: effects.status.as_ref(),
            events: &effects.events,
            measured: &effects.measured,
            seconds: started.elapsed().as_secs_f64(),
            failed: effects.error.is_some(),
        };
        shared.metrics.pass(&*self.machine, &self.key, &report);
        Some(self.follow_up(owner, effects))
    }

    fn plan(&mut self) -> Option<(Object, Plan)> {
        self.shared.cache.read(&mut self.subscription, |cluster| {
            let owner =
                cluster.get(&self.key).ok()?.filter(|owner| self.machine.concerns(owner))?;
            let same = self.uid.get_or_insert_with(|| owner.uid().to_owned()) == owner.uid();
            same.then(|| (owner.clone(), self.machine.plan(&self.driver, &owner, cluster, now())))
        })
    }

    async fn write(&mut self, mut plan: Plan) -> Effects {
        while let Some(write) = plan.next() {
            let result = self.shared.write(write, self.machine.manager()).await;
            tracing::debug!(owner = %self.key, object = %write.key, error = ?result.as_ref().err(), "write");
            let removal = matches!(write.change, Change::Delete { .. } | Change::Evict { .. });
            let kind = write.key.kind;
            plan.report(result.map(|stored| {
                let version = stored.meta.resource_version.clone().unwrap_or_default();
                // An object that takes time to go comes back marked. It must not look well meanwhile.
                if !removal || Object::parse(&stored.json).is_being_deleted() {
                    self.shared.cache.written(kind, stored);
                }
                version
            }));
        }
        self.driver.finish(plan, now())
    }

    fn follow_up(&mut self, owner: Object, effects: Effects) -> Option<Time> {
        if let Some(error) = effects.error {
            tracing::error!(object = %self.key, "{error}");
        }
        for ticket in effects.cancel {
            self.running.remove(&ticket).inspect(|probe| probe.abort());
        }
        for (ticket, probe) in effects.start {
            let shared = self.shared.clone();
            let task = self.probes.spawn(async move { (ticket, shared.probe(&probe).await) });
            self.running.insert(ticket, task);
        }
        for event in effects.events {
            match event.kind {
                EventType::Normal => tracing::info!(object = %self.key, "{}", event.message),
                EventType::Warning => tracing::warn!(object = %self.key, "{}", event.message),
            }
            self.outbox.record(&self.shared, &*self.machine, &owner, &event);
        }
        for notice in effects.notices {
            self.outbox.send(&self.shared, &self.key, notice);
        }
        effects.wake
    }

    async fn sleep(&mut self, wake: Option<Time>) {
        let timer = OptionFuture::from(wake.map(|time| sleep(time.since(now()))));
        tokio::select! {
            // Answers first, so that a stream of changes cannot starve them.
            biased;
            Some(ended) = self.probes.join_next() => {
                if let Ok((ticket, answer)) = ended {
                    self.running.remove(&ticket);
                    self.driver.answer(ticket, answer, now());
                }
            }
            () = self.subscription.changed.notified() => {}
            Some(()) = timer => {}
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.shared.cache.read(&mut self.subscription, |_| ());
        self.shared.metrics.forget(&self.key);
    }
}
