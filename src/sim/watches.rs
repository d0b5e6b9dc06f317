//! The operator's caches, where they lag. As in the runtime, each kind keeps its order, and the
//! reply to one of the operator's own writes is seen at once.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::store::{Revised, Store};
use crate::model::summary::Summary;
use crate::model::{Cluster, Key, Kind, Object, Time, Unreadable};

#[derive(Default)]
pub struct Watches {
    /// By kind. Any other is read from the API server itself.
    lagging: BTreeMap<String, Watch>,
    cached: Store,
    deliveries: u64,
}

struct Watch {
    lag: Duration,
    /// Each with the time at which it arrives.
    on_the_way: VecDeque<(Time, Revised)>,
}

impl Watches {
    pub fn lag(&mut self, kind: &str, lag: Duration, store: &Store) {
        self.lagging.insert(kind.to_owned(), Watch { lag, on_the_way: VecDeque::new() });
        self.list_again(store);
    }

    pub fn longest_lag(&self) -> Duration {
        self.lagging.values().map(|watch| watch.lag).max().unwrap_or_default()
    }

    pub fn list_again(&mut self, store: &Store) {
        self.cached = Store::default();
        for (kind, watch) in &mut self.lagging {
            watch.on_the_way.clear();
            store.all(kind).for_each(|object| self.cached.put(kind, object.name(), Some(object)));
        }
    }

    /// It grows with every change that the operator has been shown.
    pub fn deliveries(&self) -> u64 {
        self.deliveries
    }

    pub fn next_delivery(&self) -> Option<Time> {
        self.lagging.values().filter_map(|watch| Some(watch.on_the_way.front()?.0)).min()
    }

    pub fn deliver(&mut self, store: &mut Store, now: Time) {
        for change in store.take_journal() {
            match self.lagging.get_mut(&change.kind) {
                Some(watch) => watch.on_the_way.push_back((now + watch.lag, change)),
                None => self.deliveries += 1,
            }
        }
        for watch in self.lagging.values_mut() {
            while let Some((_, change)) = watch.on_the_way.pop_front_if(|(time, _)| *time <= now) {
                let known = self.cached.find(&change.kind, &change.name);
                if known.and_then(|known| known.resource_version().parse().ok())
                    < Some(change.version)
                {
                    self.cached.put(&change.kind, &change.name, change.object.as_ref());
                    self.deliveries += 1;
                }
            }
        }
    }

    pub fn written(&mut self, kind: &str, reply: &Object) {
        if self.lagging.contains_key(kind) && !reply.json().is_null() {
            self.cached.put(kind, reply.name(), Some(reply));
            self.deliveries += 1;
        }
    }

    pub fn view<'a>(&'a self, store: &'a Store) -> View<'a> {
        View { watches: self, store }
    }
}

pub struct View<'a> {
    watches: &'a Watches,
    store: &'a Store,
}

impl<'a> View<'a> {
    pub fn of(&self, kind: &Kind) -> &'a Store {
        if self.watches.lagging.contains_key(kind.name) { &self.watches.cached } else { self.store }
    }
}

impl Cluster for View<'_> {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(self.of(key.kind).find(key.kind.name, &key.name).cloned())
    }

    fn related(
        &self,
        kind: &'static Kind,
        _: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        Ok(self.of(kind).related(kind, value).map(|(object, _)| object.clone()).collect())
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        _: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        Ok(self.of(kind).summaries(kind, value))
    }
}
