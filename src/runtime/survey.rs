//! Reads the cluster once, and rehearses a take-over of each object. Nothing is written.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::cache::{Arrival, Extent, Subscription};
use super::{Error, Options, Shared, now};
use crate::engine::{Rehearsal, Served};
use crate::object::{Cluster, Key, Unreadable};

/// For each kind that is listed. A large cluster has many Secrets.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn survey(options: Options, machines: &[Arc<dyn Served>]) -> Result<Vec<Rehearsal>, Error> {
    let runtime = tokio::runtime::Runtime::new().map_err(Error::StartRuntime)?;
    let result = runtime.block_on(async {
        let client = options.connection.client().await?;
        let version = timeout(Duration::from_secs(15), client.apiserver_version()).await;
        version
            .map_err(|elapsed| elapsed.to_string())
            .and_then(|reply| reply.map_err(|error| error.to_string()))
            .map_err(|cause| Error::Read(format!("anything ({cause})")))?;
        let shared = Shared::start(
            &client,
            options.namespace,
            Extent::All,
            options.egress,
            options.writes_a_second,
            machines,
        )?;
        shared.writer.stop_at(Instant::now());
        let mut rehearsals = Vec::new();
        for machine in machines.iter().filter(|it| !it.kind().is_optional()) {
            rehearsals.extend(rehearse_all(&**machine, &shared).await?);
        }
        Ok(rehearsals)
    });
    runtime.shutdown_background();
    result
}

async fn rehearse_all(machine: &dyn Served, shared: &Shared) -> Result<Vec<Rehearsal>, Error> {
    let (kind, mut subscription) = (machine.kind(), Subscription::default());
    for kind in [machine.gate(), kind] {
        let listed = |cluster: &dyn Cluster| {
            Some(cluster.get(&Key::new(kind, "", "")))
                .filter(|found| *found != Err(Unreadable::Loading))
        };
        match once_loaded(shared, &mut subscription, listed).await {
            Some(Ok(_)) => {}
            Some(Err(Unreadable::NotServed(_))) => return Ok(Vec::new()),
            _ => return Err(Error::Read(kind.plural.to_owned())),
        }
    }
    let (mut arrivals, mut keys) = (shared.cache.arrivals(kind), Vec::new());
    while let Ok(Arrival::Object(key)) = arrivals.try_recv() {
        keys.push(key);
    }
    keys.sort();
    let mut rehearsals = Vec::new();
    for key in keys {
        let Some(owner) = shared.cache.peek(&key).filter(|owner| machine.concerns(owner)) else {
            continue;
        };
        let rehearsal = once_loaded(shared, &mut subscription, |cluster| {
            Rehearsal::of(machine, &owner, cluster, now())
        })
        .await;
        rehearsals.push(rehearsal.ok_or_else(|| Error::Read(format!("what {key} refers to")))?);
    }
    Ok(rehearsals)
}

async fn once_loaded<T>(
    shared: &Shared,
    subscription: &mut Subscription,
    look: impl Fn(&dyn Cluster) -> Option<T>,
) -> Option<T> {
    let looking = async {
        loop {
            match shared.cache.read(subscription, &look) {
                Some(found) => return found,
                None => subscription.changed.notified().await,
            }
        }
    };
    timeout(PATIENCE, looking).await.ok()
}
