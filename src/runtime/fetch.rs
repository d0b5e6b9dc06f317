//! Keeps the few objects that are read of a kind that is too large or too secret to cache whole.
//!
//! The watch carries metadata only, and nothing of it is kept. It just says what to fetch again.

use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::raw::Raw;
use crate::base::text::could_be_a_name;
use crate::base::time::backoff;
use crate::object::Kind;

const DEADLINE: Duration = Duration::from_secs(15);
/// With their pauses, about 15 seconds.
const SILENT_FAILURES: u32 = 6;

/// One at a time, so that an old answer can never overtake a newer one.
pub async fn keep_fetching(kind: &'static Kind, client: kube::Client, shared: Arc<Shared>) {
    let mut failures: u32 = 0;
    loop {
        let key = shared.cache.next_to_fetch(kind).await;
        // The API server may answer a path that is no name with an error, and the pause after that
        // would hold up every namespace.
        if ![&key.namespace, &key.name].into_iter().all(|it| could_be_a_name(it)) {
            shared.cache.fetched(&key, None);
            continue;
        }
        let api: Api<Raw> = Api::namespaced_with(client.clone(), &key.namespace, kind);
        let reply = timeout(DEADLINE, api.get_opt(&key.name)).await;
        shared.metrics.read(kind, "get", matches!(reply, Ok(Ok(_))));
        let error = match reply {
            Ok(Ok(found)) => {
                failures = 0;
                shared.cache.fetched(&key, found);
                continue;
            }
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(object = %key, error, "cannot fetch");
        // A release must not wait without end for what it may not even need, such as a chat's token.
        if failures >= SILENT_FAILURES {
            shared.cache.fetch_is_failing(&key);
        }
        sleep(backoff(Duration::from_millis(250), DEADLINE, failures)).await;
        failures = failures.saturating_add(1);
        shared.cache.fetch_again(&key);
    }
}
