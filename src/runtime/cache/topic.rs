//! What a pass can read, and who is to be woken when it changes.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use crate::object::Kind;

/// A hash, since each release reads a dozen. Its key is secret, so nobody can make two collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Topic(NonZeroU64);

impl Topic {
    pub const FIRST: Self = Self(NonZeroU64::MIN);

    fn of(sort: u8, kind: &Kind, namespace: &str, word: &str) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = KEY.hash_one((sort, kind.name, namespace, word));
        NonZeroU64::new(hash).map_or(Self::FIRST, Self)
    }

    pub fn object(kind: &Kind, namespace: &str, name: &str) -> Self {
        Self::of(0, kind, namespace, name)
    }

    /// The objects that have this value in the kind's index.
    pub fn related(kind: &Kind, namespace: &str, value: &str) -> Self {
        Self::of(1, kind, namespace, value)
    }

    pub fn outlines(kind: &Kind, namespace: &str) -> Self {
        Self::of(2, kind, namespace, "")
    }
}

/// Those of one kind. None stands before the readers of a topic, and is never held.
#[derive(Default)]
pub struct Readers(BTreeSet<(Topic, Option<Bell>)>);

/// How one reader is woken. It equals only its own clones.
#[derive(Clone, Default)]
pub struct Bell(Arc<Notify>);

impl Readers {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn of(&self, topic: Topic) -> impl Iterator<Item = &Bell> {
        self.0.range((topic, None)..).take_while(move |it| it.0 == topic).flat_map(|it| &it.1)
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.of(topic).next().is_some()
    }

    pub fn add(&mut self, topic: Topic, reader: &Bell) {
        self.0.insert((topic, Some(reader.clone())));
    }

    pub fn remove(&mut self, topic: Topic, reader: &Bell) {
        self.0.remove(&(topic, Some(reader.clone())));
    }

    pub fn wake(&self, topic: Topic) {
        self.of(topic).for_each(|reader| reader.0.notify_one());
    }

    pub fn wake_all(&self) {
        self.0.iter().flat_map(|it| &it.1).for_each(|reader| reader.0.notify_one());
    }
}

impl Bell {
    pub fn notified(&self) -> Notified<'_> {
        self.0.notified()
    }
}

impl Ord for Bell {
    fn cmp(&self, other: &Self) -> Ordering {
        Arc::as_ptr(&self.0).cmp(&Arc::as_ptr(&other.0))
    }
}

impl PartialOrd for Bell {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Bell {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Bell {}
