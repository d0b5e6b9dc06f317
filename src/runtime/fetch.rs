//! Gets the objects that a pass reads and the cache lacks: those of a kind that is too large or too
//! secret to cache whole, and those that a shard has had no use for so far.

use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::cache::{Cache, Errand};
use super::raw::Raw;
use crate::base::text::could_be_a_name;
use crate::base::time::backoff;
use crate::object::Kind;

const DEADLINE: Duration = Duration::from_secs(15);
/// With their pauses, about 15 seconds.
const SILENT_FAILURES: u32 = 6;
const LULL: Duration = Duration::from_millis(50);
/// With `LULL`, five seconds.
const MOST_LULLS: u32 = 100;
/// Releases often move together, and one sweep then serves them all.
const BEFORE_A_SWEEP: Duration = Duration::from_secs(5);

/// One at a time, so that an old answer can never overtake a newer one.
pub async fn keep_fetching(kind: &'static Kind, client: kube::Client, shared: Arc<Shared>) {
    let (cache, mut failures) = (&shared.cache, 0_u32);
    loop {
        let Errand::Fetch(key) = cache.next_errand(kind).await else {
            until_all_have_asked(cache, kind).await;
            cache.list_again(kind);
            continue;
        };
        // The API server may answer a path that is no name with an error, and the pause after that
        // would hold up every namespace.
        if ![&key.namespace, &key.name].into_iter().all(|it| could_be_a_name(it)) {
            cache.fetched(&key, None);
            continue;
        }
        let api: Api<Raw> = Api::namespaced_with(client.clone(), &key.namespace, kind);
        let reply = timeout(DEADLINE, api.get_opt(&key.name)).await;
        shared.metrics.read(kind, "get", matches!(reply, Ok(Ok(_))));
        let error = match reply {
            Ok(Ok(found)) => {
                failures = 0;
                cache.fetched(&key, found);
                continue;
            }
            // The right to watch a kind comes with that to list it, but not with that to get.
            Ok(Err(kube::Error::Api(status))) if status.code == 403 && cache.spares(kind) => {
                cache.list_again(kind);
                continue;
            }
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(object = %key, error, "cannot fetch");
        // A release must not wait without end for what it may not even need, such as a chat's token.
        if failures >= SILENT_FAILURES {
            cache.fetch_is_failing(&key);
        }
        sleep(backoff(Duration::from_millis(250), DEADLINE, failures)).await;
        failures = failures.saturating_add(1);
        cache.fetch_again(&key);
    }
}

/// A shard keeps of a list what passes have asked for by then, so it lets the queued ones run first.
pub async fn until_all_have_asked(cache: &Cache, kind: &'static Kind) {
    for _ in 0..MOST_LULLS {
        let before = cache.interest_in(kind);
        sleep(LULL).await;
        if cache.interest_in(kind) == before {
            return;
        }
    }
}

pub async fn keep_sweeping(shared: Arc<Shared>) {
    loop {
        shared.cache.until_a_departure().await;
        sleep(BEFORE_A_SWEEP).await;
        shared.cache.sweep();
    }
}
