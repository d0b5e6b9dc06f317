//! The cache as one pass reads it.

use std::cell::RefCell;
use std::collections::HashMap;

use super::address::Address;
use super::store::{Lacking, Store};
use super::topic::Topic;
use crate::object::summary::Summary;
use crate::object::{Cluster, Key, Kind, Object, Outlines, Unreadable};

pub struct View<'a> {
    stores: &'a HashMap<&'static Kind, Store>,
    reading: RefCell<Reading>,
}

#[derive(Default)]
pub struct Reading {
    pub subjects: Vec<(Topic, &'static Kind)>,
    /// What has to be fetched.
    pub lacking: Vec<(&'static Kind, Address)>,
    pub summaries: usize,
}

impl<'a> View<'a> {
    pub fn of(stores: &'a HashMap<&'static Kind, Store>) -> Self {
        Self { stores, reading: RefCell::default() }
    }

    pub fn into_reading(self) -> Reading {
        self.reading.into_inner()
    }

    fn store(&self, kind: &'static Kind, topic: Topic) -> Result<&Store, Unreadable> {
        self.reading.borrow_mut().subjects.push((topic, kind));
        let store = self.stores.get(kind).ok_or(Unreadable::Loading)?;
        store.availability.clone().map(|()| store)
    }

    fn lacks(&self, kind: &'static Kind, Lacking(addresses): Lacking) -> Unreadable {
        self.reading.borrow_mut().lacking.extend(addresses.into_iter().map(|it| (kind, it)));
        Unreadable::Loading
    }
}

impl Cluster for View<'_> {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        let (kind, topic) = (key.kind, super::topic_of(key));
        let lacks = |_: &Unreadable| _ = self.lacks(kind, Lacking(vec![key.into()]));
        // An on-demand kind's list brings nothing, so the object is asked for meanwhile.
        let store = self.store(kind, topic).inspect_err(|why| {
            if kind.is_on_demand() {
                lacks(why);
            }
        })?;
        store.knows(topic).inspect_err(lacks)?;
        Ok(store.get(&key.into()))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        let topic = Topic::related(kind, namespace, value);
        self.store(kind, topic)?.related(topic).map_err(|lacking| self.lacks(kind, lacking))
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        let topic = Topic::related(kind, namespace, value);
        let found = self.store(kind, topic)?.summaries(topic).map_err(|it| self.lacks(kind, it))?;
        self.reading.borrow_mut().summaries += found.len();
        Ok(found)
    }

    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        let store = self.store(kind, Topic::outlines(kind, namespace))?;
        store.outlines(namespace).map_err(|lacking| self.lacks(kind, lacking))
    }
}
