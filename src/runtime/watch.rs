//! One watch for each kind that has been read.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::Shared;
use super::raw::Raw;
use crate::model::time::backoff;
use crate::model::{Kind, Unreadable};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A watch that has failed this often in a row is given up for a fresh list.
const PATIENCE: u32 = 4;

pub async fn on_demand(
    mut kinds: mpsc::UnboundedReceiver<&'static Kind>,
    client: Client,
    namespace: Option<String>,
    shared: Arc<Shared>,
) {
    while let Some(kind) = kinds.recv().await {
        let api = match &namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
            None => Api::all_with(client.clone(), kind),
        };
        tokio::spawn(keep_cached(kind, api, shared.clone()));
    }
}

async fn keep_cached(kind: &'static Kind, api: Api<Raw>, shared: Arc<Shared>) {
    let mut failures: u32 = 0;
    loop {
        let mut events = pin!(watcher::watcher(api.clone(), watcher::Config::default()));
        while let Some(event) = events.next().await {
            let error = match event {
                Ok(event) => {
                    if !matches!(event, Event::Init) {
                        failures = 0;
                    }
                    shared.cache.watched(kind, event);
                    continue;
                }
                Err(error) => error,
            };
            match status_code(&error) {
                Some(404) => {
                    shared.cache.unavailable(kind, Unreadable::NotServed(kind));
                    shared.crds.worth_retrying(kind, failures).await;
                    failures = failures.saturating_add(1);
                    break;
                }
                // An API server that is starting up forbids everything for a moment.
                Some(403) if !shared.cache.is_loaded(kind) => {
                    shared.cache.unavailable(kind, Unreadable::Forbidden(kind));
                }
                // The watch has expired, and the watcher lists again.
                Some(410) if failures == 0 => {
                    failures = 1;
                    continue;
                }
                _ => {}
            }
            tracing::warn!(%kind, %error, "cannot watch");
            sleep(backoff(FIRST_RETRY, LONGEST_RETRY, failures)).await;
            failures = failures.saturating_add(1);
            if failures >= PATIENCE {
                break;
            }
        }
    }
}

fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
