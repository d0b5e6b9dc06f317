//! Serves an API while it may, with one worker for each object.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::{Id, JoinSet};
use tokio::time::sleep;

use super::Shared;
use super::cache::Arrival;
use super::crds::Unfit;
use super::rival::Presence;
use super::worker::Post;
use crate::engine::Served;
use crate::object::{Key, Kind};

const RETRY: Duration = Duration::from_secs(2);

/// Runs the machines of one API for as long as the CRD of their `gate` is fit, and upstream's
/// controller is away.
pub async fn serve(
    gate: &'static Kind,
    machines: Vec<Arc<dyn Served>>,
    mut rival: watch::Receiver<Presence>,
    shared: Arc<Shared>,
) {
    // No other controller has these, and their watch waits for their CRD.
    if gate.is_optional() {
        let all = machines.into_iter().map(|it| supervise(it, shared.clone(), rival.clone()));
        JoinSet::from_iter(all).join_all().await;
        return;
    }
    let mut workers = JoinSet::new();
    loop {
        let changed = shared.crds.changed(gate);
        let presence = rival
            .wait_for(|presence| presence.is_known)
            .await
            .map(|it| it.everywhere.clone())
            .ok()
            .flatten();
        let verdict = match presence.clone() {
            Some(why) => Err(Unfit::InUse(why)),
            _ => shared.crds.check(gate).await,
        };
        match verdict {
            Ok(()) if workers.is_empty() => {
                tracing::info!(kind = %gate, "serving");
                for machine in &machines {
                    workers.spawn(supervise(machine.clone(), shared.clone(), rival.clone()));
                }
            }
            Ok(()) => {}
            Err(error @ Unfit::Unreadable(..)) => {
                tracing::warn!(%error);
                sleep(RETRY).await;
                continue;
            }
            Err(unfit) => {
                workers.shutdown().await;
                let reason = format!("not serving {gate}: {unfit}");
                tracing::warn!("{reason}");
                shared.readiness.set(gate, Err(reason));
            }
        }
        tokio::select! {
            () = changed => {}
            Ok(_) = rival.wait_for(|it| it.everywhere != presence) => {}
        }
    }
}

async fn supervise(
    machine: Arc<dyn Served>,
    shared: Arc<Shared>,
    rival: watch::Receiver<Presence>,
) {
    let kind = machine.kind();
    // Which of these need a worker, or are another shard's, follows from their releases.
    if kind != machine.gate() {
        shared.cache.until_loaded(machine.gate()).await;
    }
    shared.cache.serve(machine.clone());
    let mut arrivals = shared.cache.arrivals(kind);
    let mut workers = JoinSet::new();
    let mut keys: HashMap<Id, Arc<Key>> = HashMap::new();
    let mut busy: HashSet<Arc<Key>> = HashSet::new();
    loop {
        let (key, pause) = tokio::select! {
            arrival = arrivals.recv() => match arrival {
                Some(Arrival::Object(key)) => (Arc::new(key), Duration::ZERO),
                Some(Arrival::Loaded) => {
                    if kind == machine.gate() && !kind.is_optional() {
                        shared.readiness.set(kind, Ok(()));
                    }
                    continue;
                }
                None => return,
            },
            // An object may have come back just as its worker was leaving.
            Some(ended) = workers.join_next_with_id() => {
                let (id, pause) = ended.map_or_else(|panic| (panic.id(), RETRY), |(id, ())| (id, Duration::ZERO));
                let Some(key) = keys.remove(&id) else { continue };
                busy.remove(&key);
                shared.cache.note_departure();
                (key, pause)
            }
        };
        if !busy.contains(&key) && shared.cache.needs_a_worker(&key) {
            let post = Post::new(machine.clone(), shared.clone(), key.clone(), rival.clone());
            let task = workers.spawn(post.work(pause));
            keys.insert(task.id(), key.clone());
            busy.insert(key);
        }
    }
}
