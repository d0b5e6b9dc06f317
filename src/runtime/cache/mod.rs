//! All cached kinds, and who is to be woken when something in them changes.
//!
//! A shard holds only what it serves or reads. Of the rest it keeps [stubs], so it still knows what
//! is absent, and fetches an object when a pass first reads it.

mod address;
mod backlog;
mod generations;
mod packing;
mod serving;
mod store;
mod stubs;
#[cfg(test)]
mod tests;
mod topic;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kube::runtime::watcher::Event;
use tokio::sync::{Notify, mpsc};

use self::address::Address;
use self::generations::Generations;
use self::store::{Changes, Store};
use self::topic::{Bell, Topic};
use self::view::{Reading, View};
use super::raw::Raw;
use crate::engine::Served;
use crate::object::{Cluster, Key, Kind, Object, Shape, Unreadable};

/// One list costs the API server about as much as fetching this share of its objects.
const OBJECTS_PER_FETCH: usize = 20;
const FEWEST_WORTH_A_LIST: usize = 20;

pub struct Cache {
    inner: Mutex<Inner>,
    /// Kinds that have been read for the first time, and need a watch.
    wanted: mpsc::UnboundedSender<&'static Kind>,
    /// Rung when a store may have something to fetch or to list.
    errands: Notify,
    /// Rung when an object is no longer served.
    departures: Notify,
}

/// How much of what is watched is held.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Extent {
    #[default]
    All,
    /// For an operator that serves only some of the releases that it sees.
    Share,
}

#[derive(Default)]
struct Inner {
    extent: Extent,
    stores: HashMap<&'static Kind, Store>,
    /// Told of every change to the objects of a kind.
    supervisors: HashMap<&'static Kind, mpsc::UnboundedSender<Arrival>>,
    machines: HashMap<&'static Kind, Arc<dyn Served>>,
    generations: Generations,
    /// The kinds that are to be listed again.
    to_list: Vec<&'static Kind>,
    /// By when every broken watch of a loaded kind will have been tried again.
    behind_until: Option<Instant>,
}

pub enum Arrival {
    Object(Key),
    Loaded,
}

pub enum Errand {
    Fetch(Key),
    /// So many are lacking that a list is quicker.
    List,
}

/// What one task last read.
#[derive(Default)]
pub struct Subscription {
    pub changed: Bell,
    /// In order.
    subjects: Box<[(Topic, &'static Kind)]>,
    /// How many node and pod summaries the task read.
    pub summaries: usize,
    /// Whether it came upon a stub.
    pub is_partial: bool,
}

impl Cache {
    pub fn new(extent: Extent) -> (Self, mpsc::UnboundedReceiver<&'static Kind>) {
        let (wanted, receiver) = mpsc::unbounded_channel();
        let inner = Mutex::new(Inner { extent, ..Inner::default() });
        (Self { inner, wanted, errands: Notify::new(), departures: Notify::new() }, receiver)
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends one consistent view, and subscribes to exactly what is read from it.
    pub fn read<T>(
        &self,
        subscription: &mut Subscription,
        pass: impl FnOnce(&dyn Cluster) -> T,
    ) -> T {
        let mut inner = self.lock();
        let view = View::of(&inner.stores);
        let result = pass(&view);
        let Reading { mut subjects, lacking, summaries } = view.into_reading();
        subjects.sort_unstable();
        subjects.dedup();
        let before = std::mem::take(&mut subscription.subjects);
        for (topic, kind) in subjects.iter().filter(|it| before.binary_search(it).is_err()) {
            self.want(&mut inner, kind).readers.add(*topic, &subscription.changed);
        }
        for (topic, kind) in before.iter().filter(|it| subjects.binary_search(it).is_err()) {
            let store = self.want(&mut inner, kind);
            store.readers.remove(*topic, &subscription.changed);
            store.release(*topic);
        }
        subscription.is_partial = lacking.iter().any(|(kind, _)| !kind.is_on_demand());
        for (kind, address) in lacking {
            self.want(&mut inner, kind).demand(&address);
            self.errands.notify_waiters();
        }
        (subscription.subjects, subscription.summaries) = (subjects.as_slice().into(), summaries);
        result
    }

    /// The same view, with no subscription.
    pub fn inspect(&self, look: impl FnOnce(&dyn Cluster)) {
        look(&View::of(&self.lock().stores));
    }

    fn want<'a>(&self, inner: &'a mut Inner, kind: &'static Kind) -> &'a mut Store {
        inner.stores.entry(kind).or_insert_with(|| {
            let _ = self.wanted.send(kind);
            Store::new(kind, Unreadable::Loading)
        })
    }

    /// Every object of a kind that is held, those to come included. One may arrive more than once.
    pub fn arrivals(&self, kind: &'static Kind) -> mpsc::UnboundedReceiver<Arrival> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut inner = self.lock();
        self.want(&mut inner, kind);
        inner.supervisors.insert(kind, sender);
        inner.announce(kind);
        receiver
    }

    pub fn peek(&self, key: &Key) -> Option<Object> {
        self.lock().get(key)
    }

    pub fn availability(&self, kind: &'static Kind) -> Result<(), Unreadable> {
        self.lock().stores.get(kind).map_or(Err(Unreadable::Loading), |it| it.availability.clone())
    }

    pub fn is_loaded(&self, kind: &'static Kind) -> bool {
        self.availability(kind).is_ok()
    }

    pub async fn until_loaded(&self, kind: &'static Kind) {
        let (mut subscription, any) = (Subscription::default(), Key::new(kind, "", ""));
        while self.read(&mut subscription, |cluster| cluster.get(&any)).is_err() {
            subscription.changed.notified().await;
        }
        self.read(&mut subscription, |_| ());
    }

    /// For each kind, how many objects are held, and of how many there is only a stub.
    pub fn sizes(&self) -> Vec<(&'static Kind, (usize, usize))> {
        self.lock().stores.iter().map(|(kind, store)| (*kind, store.sizes())).collect()
    }

    pub fn falls_behind(&self, span: Duration) {
        let mut inner = self.lock();
        inner.behind_until = inner.behind_until.max(Some(Instant::now() + span));
    }

    pub fn is_behind(&self) -> bool {
        self.lock().behind_until > Some(Instant::now())
    }

    pub fn watched(&self, kind: &'static Kind, event: Event<Raw>) {
        let mut inner = self.lock();
        let raw =
            if let Event::Apply(it) | Event::InitApply(it) = &event { Some(it) } else { None };
        let claim = inner.claim(kind, || parsed(raw));
        let has_dependents = inner.dependents(kind).next().is_some();
        let news = has_dependents.then(|| inner.generations.note(kind, &event, claim)).flatten();
        let gone = inner.update(kind, |store| store.watched(event, claim));
        gone.iter().for_each(|release| inner.generations.forget(*release));
        // What belongs to a release comes with it, and is every shard's business once it is gone.
        news.into_iter().chain(gone).for_each(|release| inner.recall(kind, release));
        if inner.stores.values().any(|store| store.backlog.len() > 0) {
            self.errands.notify_waiters();
        }
    }

    pub fn written(&self, kind: &'static Kind, raw: Raw) {
        let mut inner = self.lock();
        let claim = inner.claim(kind, || parsed(Some(&raw)));
        inner.update(kind, |store| store.written(raw, claim));
    }

    pub fn unavailable(&self, kind: &'static Kind, why: Unreadable) {
        self.lock().update(kind, |store| {
            store.close(why);
            Changes::default()
        });
    }
}

/// Getting what a pass lacks.
impl Cache {
    async fn once<T>(&self, mut look: impl FnMut(&mut Inner) -> Option<T>) -> T {
        loop {
            let rung = self.errands.notified();
            if let Some(found) = look(&mut self.lock()) {
                return found;
            }
            rung.await;
        }
    }

    pub async fn next_errand(&self, kind: &'static Kind) -> Errand {
        self.once(|inner| {
            let store = inner.stores.get_mut(kind).filter(|store| !store.is_listing())?;
            let (held, stubs) = store.sizes();
            let most = FEWEST_WORTH_A_LIST.max((held + stubs) / OBJECTS_PER_FETCH);
            if stubs > 0 && store.backlog.len() > most {
                return Some(Errand::List);
            }
            let next = store.backlog.pop();
            store.fetching = next.as_ref().map(|address| address.topic(kind));
            next.map(|address| Errand::Fetch(address.key(kind)))
        })
        .await
    }

    /// A number that grows while more and more passes read the kind.
    pub fn interest_in(&self, kind: &'static Kind) -> usize {
        self.lock().stores.get(kind).map_or(0, |store| store.readers.len() + store.backlog.len())
    }

    /// The list brings all that is lacking by now.
    pub fn list_again(&self, kind: &'static Kind) {
        let mut inner = self.lock();
        inner.stores.entry(kind).and_modify(|store| store.backlog = Default::default());
        inner.to_list.push(kind);
        self.errands.notify_waiters();
    }

    pub async fn until_a_list_is_wanted(&self, kind: &'static Kind) {
        self.once(|inner| inner.to_list.extract_if(.., |it| *it == kind).last().map(drop)).await
    }

    pub fn fetched(&self, key: &Key, found: Option<Raw>) {
        let mut inner = self.lock();
        let claim = inner.claim(key.kind, || parsed(found.as_ref()));
        inner.update(key.kind, |store| store.fetched(&key.into(), found, claim));
    }

    pub fn fetch_is_failing(&self, key: &Key) {
        self.lock().update(key.kind, |store| store.failing(&key.into()));
    }

    pub fn fetch_again(&self, key: &Key) {
        self.lock().stores.entry(key.kind).and_modify(|store| store.refetch(&key.into()));
    }
}

impl Inner {
    fn get(&self, key: &Key) -> Option<Object> {
        self.stores.get(key.kind)?.get(&key.into())
    }

    /// Gives the objects that have gone.
    fn update(
        &mut self,
        kind: &'static Kind,
        change: impl FnOnce(&mut Store) -> Changes,
    ) -> Vec<Topic> {
        let Some(store) = self.stores.get_mut(kind) else { return Vec::new() };
        let before = store.availability.clone();
        let Changes { topics, objects, gone } = change(store);
        if store.availability != before {
            store.readers.wake_all();
            // A store that was closed has not said which of its releases have gone.
            self.dependents(kind).chain([kind]).for_each(|kind| self.announce(kind));
        } else if before.is_ok() {
            topics.into_iter().for_each(|topic| store.readers.wake(topic));
            self.tell(kind, objects.iter());
        }
        gone
    }

    fn tell<'a>(&self, kind: &'static Kind, objects: impl Iterator<Item = &'a Address>) {
        if let Some(supervisor) = self.supervisors.get(kind) {
            objects.for_each(|address| _ = supervisor.send(Arrival::Object(address.key(kind))));
        }
    }

    fn announce(&self, kind: &'static Kind) {
        if let Some(store) = self.stores.get(kind).filter(|store| store.availability.is_ok()) {
            self.tell(kind, store.addresses());
            self.supervisors.get(kind).map(|supervisor| supervisor.send(Arrival::Loaded));
        }
    }
}

fn topic_of(key: &Key) -> Topic {
    Topic::object(key.kind, &key.namespace, &key.name)
}

fn parsed(raw: Option<&Raw>) -> Option<Object> {
    raw.map(|raw| raw.parts(Shape::METADATA))
}
