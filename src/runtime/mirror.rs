//! The operator's cache with no operator behind it, for clients that follow releases.

use std::num::NonZeroU32;
use std::sync::Arc;

use kube::Client;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::cache::{Arrival, Extent, Subscription};
use super::{Error, Shared};
use crate::http::egress::Egress;
use crate::object::{Cluster, Key, Kind, Object, Unreadable};

/// However many read it, each kind has one watch.
#[derive(Clone)]
pub struct Mirror(Arc<Shared>);

pub struct Reader {
    mirror: Mirror,
    subscription: Subscription,
}

impl Mirror {
    /// Of one namespace, or of all.
    pub fn start(client: &Client, namespace: Option<String>) -> Result<Self, Error> {
        let shared = Shared::start(
            client,
            namespace,
            Extent::All,
            Egress::new(&[], &[]),
            NonZeroU32::MIN,
            &[],
        )?;
        shared.writer.stop_at(Instant::now());
        Ok(Self(shared))
    }

    pub fn reader(&self) -> Reader {
        Reader { mirror: self.clone(), subscription: Subscription::default() }
    }

    /// Every change to the objects of a kind. Only the last to ask is told.
    pub fn arrivals(&self, kind: &'static Kind) -> mpsc::UnboundedReceiver<Arrival> {
        self.0.cache.arrivals(kind)
    }

    pub fn peek(&self, key: &Key) -> Option<Object> {
        self.0.cache.peek(key)
    }

    pub fn availability(&self, kind: &'static Kind) -> Result<(), Unreadable> {
        self.0.cache.availability(kind)
    }

    /// Whether a watch keeps failing, so that what was loaded may be out of date.
    pub fn is_behind(&self) -> bool {
        self.0.cache.is_behind()
    }
}

impl Reader {
    pub fn read<T>(&mut self, look: impl FnOnce(&dyn Cluster) -> T) -> T {
        self.mirror.0.cache.read(&mut self.subscription, look)
    }

    /// Returns when something that was last read changes, or else at `end`.
    pub async fn wait(&self, end: Instant) {
        let _ = timeout_at(end, self.subscription.changed.notified()).await;
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Reading nothing ends its subscriptions.
        self.read(|_| ());
    }
}
