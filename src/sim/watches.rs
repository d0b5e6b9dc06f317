//! One operator's caches. As in the runtime, each kind keeps its order, the reply to one of its own
//! writes is seen at once, and only a change to what a pass read starts another.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::store::{Revised, Store};
use crate::base::Time;
use crate::kinds::USUAL_NAMESPACE;
use crate::object::summary::Summary;
use crate::object::{Cluster, Key, Kind, Object, Outlines, Unreadable};

#[derive(Clone, Default)]
pub struct Watches {
    /// By kind. Any other is read from the API server itself.
    lagging: BTreeMap<String, Watch>,
    cached: Store,
}

#[derive(Clone, Default)]
struct Watch {
    lag: Duration,
    silent_until: Option<Time>,
    /// Each with the time at which it happened.
    on_the_way: VecDeque<(Time, Revised)>,
}

/// A kind, and a name unless the pass looked through the whole kind.
pub type Read = (&'static str, Option<String>);

impl Watch {
    fn next_delivery(&self) -> Option<Time> {
        Some(self.on_the_way.front()?.0 + self.lag).max(self.silent_until)
    }
}

impl Watches {
    fn watch(&mut self, kind: &str, store: &Store) -> &mut Watch {
        self.lagging.entry(kind.to_owned()).or_insert_with(|| {
            store.all(kind).for_each(|object| self.cached.put(kind, object.name(), Some(object)));
            Watch::default()
        })
    }

    pub fn lag(&mut self, kind: &str, lag: Duration, store: &Store) {
        self.watch(kind, store).lag = lag;
    }

    /// What happens until then arrives all at once, so no pass sees the states in between.
    pub fn silence(&mut self, kind: &str, until: Time, store: &Store) {
        self.watch(kind, store).silent_until = Some(until);
    }

    /// Those of a new process: as slow as these, and freshly listed.
    pub fn renewed(&self, store: &Store) -> Self {
        let mut fresh = Self::default();
        self.lagging.iter().for_each(|(kind, watch)| fresh.lag(kind, watch.lag, store));
        fresh
    }

    pub fn catch_up(&mut self) {
        self.lagging
            .values_mut()
            .for_each(|watch| (watch.lag, watch.silent_until) = (Duration::ZERO, None));
    }

    /// When the oldest change happened that it has not heard of.
    pub fn blind_since(&self) -> Option<Time> {
        self.lagging.values().filter_map(|watch| Some(watch.on_the_way.front()?.0)).min()
    }

    pub fn next_delivery(&self) -> Option<Time> {
        self.lagging.values().filter_map(Watch::next_delivery).min()
    }

    /// Takes in what has just happened, and tells `wake` of the kind and name of all that arrives.
    pub fn deliver(&mut self, changes: &[Revised], now: Time, mut wake: impl FnMut(&str, &str)) {
        for change in changes {
            match self.lagging.get_mut(&change.kind) {
                Some(watch) => watch.on_the_way.push_back((now, change.clone())),
                None => wake(&change.kind, &change.name),
            }
        }
        for watch in self.lagging.values_mut() {
            while watch.next_delivery().is_some_and(|time| time <= now)
                && let Some((_, change)) = watch.on_the_way.pop_front()
            {
                let known = self.cached.find(&change.kind, &change.name);
                if known.and_then(|known| known.resource_version().parse().ok())
                    < Some(change.version)
                {
                    self.cached.put(&change.kind, &change.name, change.object.as_ref());
                    wake(&change.kind, &change.name);
                }
            }
        }
    }

    /// Says whether the reply is news that the watch would only bring later.
    pub fn written(&mut self, kind: &str, reply: &Object) -> bool {
        let is_news = self.lagging.contains_key(kind)
            && !reply.json().is_null()
            && self
                .cached
                .find(kind, reply.name())
                .is_none_or(|known| known.resource_version() != reply.resource_version());
        if is_news {
            self.cached.put(kind, reply.name(), Some(reply));
        }
        is_news
    }

    pub fn view<'a>(&'a self, store: &'a Store) -> View<'a> {
        View { watches: self, store, read: RefCell::default() }
    }
}

pub struct View<'a> {
    watches: &'a Watches,
    store: &'a Store,
    pub read: RefCell<Vec<Read>>,
}

impl<'a> View<'a> {
    pub fn of(&self, kind: &Kind) -> &'a Store {
        if self.watches.lagging.contains_key(kind.name) { &self.watches.cached } else { self.store }
    }

    fn reading(&self, kind: &'static Kind, name: Option<&str>) -> &'a Store {
        self.read.borrow_mut().push((kind.name, name.map(str::to_owned)));
        self.of(kind)
    }
}

impl Cluster for View<'_> {
    fn outlines(&self, kind: &'static Kind, _: &str) -> Result<Outlines, Unreadable> {
        let all = self.reading(kind, None).all(kind.name);
        Ok(Outlines::new(all.map(|it| (it.name().to_owned(), it.outline(kind))).collect()))
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        // The one namespace stands for all. But notification settings are looked for in two, so the
        // operator's own are kept as `NAME.penstock`.
        let is_central =
            key.namespace == USUAL_NAMESPACE && key.name.starts_with("argo-rollouts-notification-");
        let name: &str =
            if is_central { &format!("{}.{USUAL_NAMESPACE}", key.name) } else { &key.name };
        Ok(self.reading(key.kind, Some(name)).find(key.kind.name, name).cloned())
    }

    fn related(
        &self,
        kind: &'static Kind,
        _: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        Ok(self
            .reading(kind, None)
            .related(kind, value)
            .map(|(object, _)| object.clone())
            .collect())
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        _: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        Ok(self.reading(kind, None).summaries(kind, value))
    }
}
