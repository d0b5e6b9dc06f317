//! What a shard keeps of the objects that it neither serves nor reads: that they exist.

use std::collections::{BTreeSet, HashMap};

use super::address::Address;
use super::topic::Topic;

/// By the topic of each object.
#[derive(Default)]
pub struct Stubs {
    all: HashMap<Topic, Stub>,
    /// Each of a stub's `under`, with its own topic.
    index: BTreeSet<(Topic, Topic)>,
}

pub struct Stub {
    pub address: Address,
    /// Its place in the kind's index, and the release that it belongs to.
    pub under: [Option<Topic>; 2],
    /// The latest list during which it was seen.
    pub list: u32,
}

impl Stubs {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn has(&self, topic: Topic) -> bool {
        self.all.contains_key(&topic)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Stub> {
        self.all.values()
    }

    pub fn under(&self, topic: Topic) -> impl Iterator<Item = &Address> {
        let filed = self.index.range((topic, Topic::FIRST)..).take_while(move |it| it.0 == topic);
        filed.filter_map(|(_, own)| Some(&self.all.get(own)?.address))
    }

    pub fn insert(&mut self, topic: Topic, stub: Stub) {
        self.index.extend(stub.under.into_iter().flatten().map(|under| (under, topic)));
        self.all.insert(topic, stub);
    }

    pub fn remove(&mut self, topic: Topic) -> Option<Stub> {
        let stub = self.all.remove(&topic)?;
        stub.under.into_iter().flatten().for_each(|under| _ = self.index.remove(&(under, topic)));
        Some(stub)
    }
}
