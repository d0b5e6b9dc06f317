//! One watch for each kind that has been read.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::core::{DynamicResourceScope, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::raw::Raw;
use super::{Shared, fetch, outage};
use crate::base::time::backoff;
use crate::object::{Kind, Unreadable};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A watch that has failed this often in a row is given up for a fresh list.
const PATIENCE: u32 = 4;
/// A page is held in memory whole, even if nothing of it is kept.
const PAGE: u32 = 50;

pub async fn as_wanted(
    mut kinds: mpsc::UnboundedReceiver<&'static Kind>,
    client: Client,
    namespace: Option<String>,
    shared: Arc<Shared>,
) {
    while let Some(kind) = kinds.recv().await {
        let (client, namespace, shared) = (client.clone(), namespace.clone(), shared.clone());
        if kind.is_on_demand() || shared.cache.spares(kind) {
            tokio::spawn(fetch::keep_fetching(kind, client.clone(), shared.clone()));
        }
        if kind.is_on_demand() {
            // It only says what to fetch again, and nothing of it is kept.
            tokio::spawn(keep_cached::<PartialObjectMeta<Raw>>(kind, client, namespace, shared));
        } else {
            tokio::spawn(keep_cached::<Raw>(kind, client, namespace, shared));
        }
    }
}

async fn keep_cached<K>(
    kind: &'static Kind,
    client: Client,
    namespace: Option<String>,
    shared: Arc<Shared>,
) where
    K: Resource<DynamicType = Kind, Scope = DynamicResourceScope>
        + Into<Raw>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + 'static,
{
    let api: Api<K> = match namespace.as_ref().filter(|_| kind.namespaced) {
        Some(namespace) => Api::namespaced_with(client, namespace, kind),
        None => Api::all_with(client, kind),
    };
    let config = watcher::Config {
        label_selector: kind.selector.map(str::to_owned),
        field_selector: kind.fields.map(str::to_owned),
        ..watcher::Config::default().page_size(PAGE)
    };
    if shared.cache.spares(kind) {
        fetch::until_all_have_asked(&shared.cache, kind).await;
    }
    let mut failures: u32 = 0;
    loop {
        let events = watcher::watcher(api.clone(), config.clone());
        let mut events = pin!(events.take_until(shared.cache.until_a_list_is_wanted(kind)));
        while let Some(event) = events.next().await {
            let error = match event {
                Ok(event) => {
                    if !matches!(event, Event::Init) {
                        failures = 0;
                    }
                    if matches!(event, Event::InitDone) {
                        shared.metrics.read(kind, "list", true);
                    }
                    shared.cache.watched(kind, into_raw(event));
                    continue;
                }
                Err(error) => error,
            };
            shared.metrics.read(kind, "watch", false);
            match status_code(&error) {
                // Rights are checked first, and nobody needs any to a kind that is not there.
                Some(code)
                    if code == 404
                        || code == 403 && kind.is_optional() && shared.crds.lacks(kind) =>
                {
                    shared.cache.unavailable(kind, Unreadable::NotServed(kind));
                    shared.crds.worth_retrying(kind, failures).await;
                    failures = failures.saturating_add(1);
                    break;
                }
                // The list of CRDs may be about to tell that.
                Some(403) if kind.is_optional() && failures < 3 && !shared.crds.is_listed() => {}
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
            let pause = backoff(FIRST_RETRY, LONGEST_RETRY, failures);
            if outage::is_sign_of_one(&error) {
                shared.outages.note(Duration::ZERO, pause);
            }
            if failures > 0 && shared.cache.is_loaded(kind) {
                shared.cache.falls_behind(pause + FIRST_RETRY);
            }
            sleep(pause).await;
            failures = failures.saturating_add(1);
            if failures >= PATIENCE {
                break;
            }
        }
    }
}

fn into_raw(event: Event<impl Into<Raw>>) -> Event<Raw> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.into()),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.into()),
        Event::Delete(object) => Event::Delete(object.into()),
    }
}

pub fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status)
        | InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}
