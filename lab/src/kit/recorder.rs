//! Every version of one object, so that a test sees states that polling would miss.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use kube::api::{DynamicObject, ListParams, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::task::JoinSet;

use super::{Kind, lock};
use crate::api::{Api, raw};

pub struct Recorder {
    history: Arc<Mutex<History>>,
    _watch: JoinSet<()>,
}

struct History {
    versions: Vec<Value>,
    /// Set when the watch broke, so that a gap fails the test rather than hiding a version.
    broken: Option<anyhow::Error>,
}

impl Recorder {
    pub(super) async fn start(api: &Api, kind: Kind<'_>, name: &str) -> Result<Self> {
        let objects = api.objects(kind).await?;
        let selector = format!("metadata.name={name}");
        let list = objects.list(&ListParams::default().fields(&selector)).await?;
        let from = list.metadata.resource_version.context("the list has no version")?;
        let versions = list.items.into_iter().map(raw).collect::<Result<_>>()?;
        let history = Arc::new(Mutex::new(History { versions, broken: None }));

        let (mut watch, shared) = (JoinSet::new(), history.clone());
        watch.spawn(async move {
            let error = follow(objects, &selector, from, &shared).await.err();
            lock(&shared).broken = error;
        });
        Ok(Self { history, _watch: watch })
    }

    /// Oldest first, with `null` for a deletion. It lags the API server by a moment, so wait
    /// until it shows the last expected version before asserting on the whole.
    pub fn versions(&self) -> Vec<Value> {
        let history = lock(&self.history);
        if let Some(error) = &history.broken {
            panic!("the recorder lost its watch: {error:#}");
        }
        history.versions.clone()
    }

    /// The values that a JSON pointer such as `/status/phase` took, without direct repeats.
    /// Versions that lack the field are left out.
    pub fn values(&self, pointer: &str) -> Vec<Value> {
        let mut values: Vec<_> =
            self.versions().iter().filter_map(|it| it.pointer(pointer).cloned()).collect();
        values.dedup();
        values
    }
}

async fn follow(
    objects: kube::Api<DynamicObject>,
    selector: &str,
    mut from: String,
    history: &Mutex<History>,
) -> Result<()> {
    let params = WatchParams::default().fields(selector);
    // The server ends each watch after some minutes.
    loop {
        let mut events = pin!(objects.watch(&params, &from).await?);
        while let Some(event) = events.try_next().await? {
            let (object, deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(bookmark) => {
                    from = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => bail!("{}", status.message),
            };
            from = object.metadata.resource_version.clone().unwrap_or_default();
            let version = if deleted { Value::Null } else { raw(object)? };
            lock(history).versions.push(version);
        }
    }
}
