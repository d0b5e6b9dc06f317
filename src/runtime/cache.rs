//! All cached kinds, and who is to be woken when something in them changes.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kube::runtime::watcher::Event;
use tokio::sync::{Notify, mpsc};

use super::raw::Raw;
use super::store::{Address, Store, Topic};
use crate::object::summary::Summary;
use crate::object::{Cluster, Key, Kind, Object, Outlines, Unreadable};

type Subject = (&'static Kind, Topic);

pub struct Cache {
    inner: Mutex<Inner>,
    /// Kinds that have been read for the first time, and need a watch.
    wanted: mpsc::UnboundedSender<&'static Kind>,
    /// Rung when a store may have something to fetch.
    fetchable: Notify,
}

#[derive(Default)]
struct Inner {
    stores: HashMap<&'static Kind, Store>,
    /// Each key is shared with the subscriptions of its readers.
    readers: HashMap<Arc<Subject>, Vec<Arc<Notify>>>,
    /// Told of every change to the objects of a kind.
    supervisors: HashMap<&'static Kind, mpsc::UnboundedSender<Arrival>>,
    /// By when every broken watch of a loaded kind will have been tried again.
    behind_until: Option<Instant>,
}

pub enum Arrival {
    Object(Key),
    Loaded,
}

/// What one task last read.
#[derive(Default)]
pub struct Subscription {
    pub changed: Arc<Notify>,
    subjects: Vec<Arc<Subject>>,
    /// How many node and pod summaries the task read.
    pub summaries: usize,
}

impl Cache {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<&'static Kind>) {
        let (wanted, receiver) = mpsc::unbounded_channel();
        (Self { inner: Mutex::default(), wanted, fetchable: Notify::new() }, receiver)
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
        let Subscription { changed, subjects, summaries } = subscription;
        *summaries = view.summaries.get();
        let mut unknown = view.read.into_inner();
        for subject in subjects.extract_if(.., |subject| !unknown.remove(&**subject)) {
            inner.unsubscribe(&subject, changed);
        }
        subjects.extend(unknown.into_iter().map(|it| self.subscribe(&mut inner, it, changed)));
        result
    }

    fn subscribe(&self, inner: &mut Inner, subject: Subject, reader: &Arc<Notify>) -> Arc<Subject> {
        self.want(inner, subject.0);
        if let (false, Some(store), Topic::Object(address)) =
            (inner.readers.contains_key(&subject), inner.stores.get_mut(subject.0), &subject.1)
        {
            store.demand(address);
            self.ring(subject.0);
        }
        let entry = inner.readers.entry(Arc::new(subject));
        let subject = entry.key().clone();
        entry.or_insert_with(|| Vec::with_capacity(1)).push(reader.clone());
        subject
    }

    /// The same view, with no subscription.
    pub fn inspect(&self, look: impl FnOnce(&dyn Cluster)) {
        look(&View::of(&self.lock().stores));
    }

    fn want(&self, inner: &mut Inner, kind: &'static Kind) {
        inner.stores.entry(kind).or_insert_with(|| {
            let _ = self.wanted.send(kind);
            Store::new(kind, Unreadable::Loading)
        });
    }

    /// Every object of a kind, those to come included. One may arrive more than once.
    pub fn arrivals(&self, kind: &'static Kind) -> mpsc::UnboundedReceiver<Arrival> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut inner = self.lock();
        self.want(&mut inner, kind);
        inner.supervisors.insert(kind, sender);
        inner.announce(kind);
        receiver
    }

    pub fn peek(&self, key: &Key) -> Option<Object> {
        self.lock().stores.get(key.kind)?.get(&address(key))
    }

    pub fn availability(&self, kind: &'static Kind) -> Result<(), Unreadable> {
        self.lock().stores.get(kind).map_or(Err(Unreadable::Loading), |it| it.availability.clone())
    }

    pub fn is_loaded(&self, kind: &'static Kind) -> bool {
        self.availability(kind).is_ok()
    }

    pub fn falls_behind(&self, span: Duration) {
        let mut inner = self.lock();
        inner.behind_until = inner.behind_until.max(Some(Instant::now() + span));
    }

    pub fn is_behind(&self) -> bool {
        self.lock().behind_until > Some(Instant::now())
    }

    pub fn watched(&self, kind: &'static Kind, event: Event<Raw>) {
        self.lock().update(kind, |store| store.watched(event));
        self.ring(kind);
    }

    pub fn written(&self, kind: &'static Kind, raw: Raw) {
        self.lock().update(kind, |store| store.written(raw));
    }

    fn ring(&self, kind: &Kind) {
        if kind.is_on_demand() {
            self.fetchable.notify_waiters();
        }
    }

    pub async fn next_to_fetch(&self, kind: &'static Kind) -> Key {
        loop {
            let rung = self.fetchable.notified();
            let next = self.lock().stores.get_mut(kind).and_then(Store::next_to_fetch);
            match next {
                Some((namespace, name)) => return Key { kind, namespace, name },
                None => rung.await,
            }
        }
    }

    pub fn fetched(&self, key: &Key, found: Option<Raw>) {
        self.lock().update(key.kind, |store| store.fetched(&address(key), found));
    }

    pub fn fetch_is_failing(&self, key: &Key) {
        self.lock().update(key.kind, |store| store.failing(&address(key)));
    }

    pub fn fetch_again(&self, key: &Key) {
        if let Some(store) = self.lock().stores.get_mut(key.kind) {
            store.refetch(&address(key));
        }
    }

    pub fn unavailable(&self, kind: &'static Kind, why: Unreadable) {
        self.lock().update(kind, |store| {
            store.close(why);
            Vec::new()
        });
    }
}

impl Inner {
    fn unsubscribe(&mut self, subject: &Subject, leaving: &Arc<Notify>) {
        let Some(readers) = self.readers.get_mut(subject) else { return };
        readers.retain(|reader| !Arc::ptr_eq(reader, leaving));
        if readers.is_empty() {
            self.readers.remove(subject);
            if let (Some(store), Topic::Object(address)) =
                (self.stores.get_mut(subject.0), &subject.1)
            {
                store.release(address);
            }
        }
    }

    fn update(&mut self, kind: &'static Kind, change: impl FnOnce(&mut Store) -> Vec<Topic>) {
        let Some(store) = self.stores.get_mut(kind) else { return };
        let before = store.availability.clone();
        let topics = change(store);
        if store.availability != before {
            let of_kind = self.readers.iter().filter(|(subject, _)| subject.0 == kind);
            of_kind.flat_map(|(_, readers)| readers).for_each(|reader| reader.notify_one());
            return self.announce(kind);
        }
        for topic in topics.into_iter().filter(|_| before.is_ok()) {
            if let (Topic::Object((namespace, name)), Some(supervisor)) =
                (&topic, self.supervisors.get(kind))
            {
                let _ = supervisor.send(Arrival::Object(Key::new(kind, namespace, name)));
            }
            self.readers
                .get(&(kind, topic))
                .into_iter()
                .flatten()
                .for_each(|reader| reader.notify_one());
        }
    }

    fn announce(&self, kind: &'static Kind) {
        let loaded = self.stores.get(kind).filter(|store| store.availability.is_ok());
        let (Some(store), Some(supervisor)) = (loaded, self.supervisors.get(kind)) else { return };
        for (namespace, name) in store.addresses() {
            let _ = supervisor.send(Arrival::Object(Key::new(kind, namespace, name)));
        }
        let _ = supervisor.send(Arrival::Loaded);
    }
}

fn address(key: &Key) -> Address {
    (key.namespace.clone(), key.name.clone())
}

struct View<'a> {
    stores: &'a HashMap<&'static Kind, Store>,
    read: RefCell<HashSet<Subject>>,
    summaries: Cell<usize>,
}

impl<'a> View<'a> {
    fn of(stores: &'a HashMap<&'static Kind, Store>) -> Self {
        Self { stores, read: RefCell::default(), summaries: Cell::default() }
    }

    fn store(&self, kind: &'static Kind, topic: Topic) -> Result<&Store, Unreadable> {
        self.read.borrow_mut().insert((kind, topic));
        let store = self.stores.get(kind).ok_or(Unreadable::Loading)?;
        store.availability.clone().map(|()| store)
    }
}

impl Cluster for View<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        Ok(self.store(kind, Topic::Outlines(namespace.to_owned()))?.outlines(namespace))
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        let address = address(key);
        let store = self.store(key.kind, Topic::Object(address.clone()))?;
        store.knows(&address).map(|()| store.get(&address))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        let address = (namespace.to_owned(), value.to_owned());
        Ok(self.store(kind, Topic::Related(address.clone()))?.related(&address))
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        let address = (namespace.to_owned(), value.to_owned());
        let summaries = self.store(kind, Topic::Related(address.clone()))?.summaries(&address);
        self.summaries.update(|count| count + summaries.len());
        Ok(summaries)
    }
}
