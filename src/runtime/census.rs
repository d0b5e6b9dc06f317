//! Lists and watches the pods of one release, for their restarts. Only the tally is kept.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::raw::Raw;
use crate::base::time::backoff;
use crate::object::kind::POD;
use crate::object::restarts::{Basis, Census, Tally};
use crate::object::summary::Pod;

const LIST_DEADLINE: Duration = Duration::from_secs(15);
const PAGE: u32 = 100;
/// The API server ends a watch before this, so one that lasts longer has lost its connection.
const WATCH_DEADLINE: Duration = Duration::from_secs(300);
/// A watch that ends sooner than this, with no news, has not worked.
const SHORTEST_WATCH: Duration = Duration::from_secs(5);
const BURST: Duration = Duration::from_millis(200);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub async fn take(client: &Client, census: &Census) -> Result<Tally, String> {
    let api = Api::<Raw>::namespaced_with(client.clone(), &census.namespace, &POD);
    let mut tally = match &census.basis {
        Basis::ChangeOf(seen) => seen.clone(),
        Basis::Since(_) | Basis::After(_) => return list(&api, census).await,
    };
    let mut failures: u32 = 0;
    loop {
        let began = Instant::now();
        let ended = timeout(WATCH_DEADLINE, watch(&api, census, &mut tally)).await;
        if census.is_answered_by(&tally) {
            return Ok(tally);
        }
        if matches!(ended, Ok(Ok(()))) && began.elapsed() >= SHORTEST_WATCH {
            failures = 0;
            continue;
        }
        // The version has expired, or watching is not allowed. Either way a list still tells.
        sleep(backoff(FIRST_RETRY, LONGEST_RETRY, failures)).await;
        failures = failures.saturating_add(1);
        tally = list(&api, census).await?;
        if census.is_answered_by(&tally) {
            return Ok(tally);
        }
    }
}

async fn list(api: &Api<Raw>, census: &Census) -> Result<Tally, String> {
    let pages = async {
        let mut params = ListParams::default().labels(&census.selector()).limit(PAGE);
        let mut tally = census.blank();
        loop {
            let page = api.list(&params).await.map_err(|error| error.to_string())?;
            for pod in &page.items {
                census.note(&pod.parts(Pod::SHAPE), &mut tally);
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                let version = page.metadata.resource_version.unwrap_or_default();
                return Ok(Tally { version, ..tally });
            }
        }
    };
    timeout(LIST_DEADLINE, pages).await.map_err(|elapsed| elapsed.to_string())?
}

/// Returns when the tally changes, or the API server ends the watch.
async fn watch(api: &Api<Raw>, census: &Census, tally: &mut Tally) -> kube::Result<()> {
    let (params, from) = (WatchParams::default().labels(&census.selector()), tally.version.clone());
    let mut events = pin!(api.watch(&params, &from).await?);
    let mut end = None;
    loop {
        // What is already on its way goes into the same answer, or a burst would cost a watch each.
        let next = match end {
            Some(end) => timeout_at(end, events.try_next()).await.unwrap_or(Ok(None)),
            None => events.try_next().await,
        };
        let (pod, is_gone) = match next? {
            None => return Ok(()),
            Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod)) => (pod, false),
            Some(WatchEvent::Deleted(pod)) => (pod, true),
            Some(WatchEvent::Bookmark(mark)) => {
                tally.version = mark.metadata.resource_version;
                continue;
            }
            Some(WatchEvent::Error(status)) => return Err(kube::Error::Api(status)),
        };
        let pod = pod.parts(Pod::SHAPE);
        let has_changed = if is_gone { tally.forget(&pod) } else { census.note(&pod, tally) };
        end = end.or(has_changed.then(|| Instant::now() + BURST));
        pod.resource_version().clone_into(&mut tally.version);
    }
}
