//! What a pass can read, and who is to be woken when it changes.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};

use tokio::sync::Notify;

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

/// Those of one kind.
#[derive(Default)]
pub struct Readers(HashMap<Topic, Vec<Arc<Notify>>>);

impl Readers {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.0.contains_key(&topic)
    }

    pub fn add(&mut self, topic: Topic, reader: &Arc<Notify>) {
        self.0.entry(topic).or_insert_with(|| Vec::with_capacity(1)).push(reader.clone());
    }

    pub fn remove(&mut self, topic: Topic, leaving: &Arc<Notify>) {
        let Some(readers) = self.0.get_mut(&topic) else { return };
        readers.retain(|reader| !Arc::ptr_eq(reader, leaving));
        if readers.is_empty() {
            self.0.remove(&topic);
        }
    }

    pub fn wake(&self, topic: Topic) {
        self.0.get(&topic).into_iter().flatten().for_each(|reader| reader.notify_one());
    }

    pub fn wake_all(&self) {
        self.0.values().flatten().for_each(|reader| reader.notify_one());
    }
}
