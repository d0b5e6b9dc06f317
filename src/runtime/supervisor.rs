//! Serves one kind while its CRD is fit, with one worker for each object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio::time::sleep;

use super::cache::Arrival;
use super::crds::Unfit;
use super::{Shared, worker};
use crate::engine::Machine;
use crate::model::Key;

const RETRY: Duration = Duration::from_secs(2);

pub async fn serve<M: Machine>(machine: Arc<M>, shared: Arc<Shared>) {
    let mut workers = JoinSet::new();
    loop {
        let changed = shared.crds.changed(M::KIND);
        match shared.crds.check(M::KIND).await {
            Ok(()) if workers.is_empty() => {
                tracing::info!(kind = %M::KIND, "serving");
                workers.spawn(supervise(machine.clone(), shared.clone()));
            }
            Ok(()) => {}
            Err(error @ Unfit::Unreadable(..)) => {
                tracing::warn!(%error);
                sleep(RETRY).await;
                continue;
            }
            Err(unfit) => {
                workers.shutdown().await;
                let reason = format!("not serving {}: {unfit}", M::KIND);
                tracing::error!("{reason}");
                shared.readiness.set(Err(reason));
            }
        }
        changed.await;
    }
}

async fn supervise<M: Machine>(machine: Arc<M>, shared: Arc<Shared>) {
    let mut arrivals = shared.cache.arrivals(M::KIND);
    let mut workers = JoinSet::new();
    let mut keys: HashMap<Id, Key> = HashMap::new();
    let mut busy: HashSet<Key> = HashSet::new();
    loop {
        let (key, pause) = tokio::select! {
            arrival = arrivals.recv() => match arrival {
                Some(Arrival::Object(key)) => (key, Duration::ZERO),
                Some(Arrival::Loaded) => {
                    shared.readiness.set(Ok(()));
                    continue;
                }
                None => return,
            },
            // An object may have come back just as its worker was leaving.
            Some(ended) = workers.join_next_with_id() => {
                let (id, pause) = ended.map_or_else(|panic| (panic.id(), RETRY), |(id, ())| (id, Duration::ZERO));
                let Some(key) = keys.remove(&id) else { continue };
                busy.remove(&key);
                (key, pause)
            }
        };
        if !busy.contains(&key) && shared.cache.holds(&key) {
            let work = worker::work(machine.clone(), shared.clone(), key.clone());
            let task = workers.spawn(async move {
                sleep(pause).await;
                work.await;
            });
            keys.insert(task.id(), key.clone());
            busy.insert(key);
        }
        shared.metrics.objects(M::KIND, busy.len());
    }
}
