//! The cached objects of one kind, fed by its watch and by the replies to our own writes.
//!
//! The two race, so each entry keeps the higher `resourceVersion`. That way a pass never sees an
//! object older than the operator's own last write to it.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use kube::runtime::watcher::Event;

use super::packing::{Packed, Packer};
use super::raw::Raw;
use crate::object::summary::Summary;
use crate::object::{Kind, Object, Outlines, Unreadable};

/// A namespace, and a name or an indexed value in it.
pub type Address = (String, String);

/// Something that a pass can read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Object(Address),
    Related(Address),
    /// Those of a namespace.
    Outlines(String),
}

pub struct Store {
    kind: &'static Kind,
    pub availability: Result<(), Unreadable>,
    entries: HashMap<Address, Entry>,
    packer: Packer,
    /// The names under each indexed value, with their summaries if the kind has those.
    index: HashMap<Address, BTreeMap<String, Option<Summary>>>,
    /// Only of the namespaces where a pass has asked for them.
    outlines: RefCell<HashMap<String, Outlines>>,
    /// The highest version that the watch has shown.
    horizon: u64,
    /// While a list is coming in, the objects known to exist since it began.
    listed: Option<HashSet<Address>>,
    /// For an on-demand kind: the objects that are being read.
    demanded: HashMap<Address, Demand>,
    /// The demanded objects that have changed or are new, by namespace.
    to_fetch: BTreeMap<String, VecDeque<String>>,
    /// The namespace whose object was fetched last. They take turns.
    last_served: String,
}

#[derive(Default)]
struct Demand {
    progress: Fetch,
    is_queued: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Fetch {
    #[default]
    Awaited,
    Failing,
    Done,
}

struct Entry {
    version: u64,
    indexed: Option<Box<str>>,
    /// None if only a summary is kept.
    packed: Option<Packed>,
}

fn identify(raw: &Raw) -> (Address, u64) {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let version = text(&raw.meta.resource_version).parse().unwrap_or_default();
    ((text(&raw.meta.namespace), text(&raw.meta.name)), version)
}

impl Store {
    pub fn new(kind: &'static Kind, availability: Unreadable) -> Self {
        Self {
            kind,
            availability: Err(availability),
            entries: HashMap::new(),
            packer: Packer::new(!kind.is_on_demand()),
            index: HashMap::new(),
            outlines: RefCell::default(),
            horizon: 0,
            listed: None,
            demanded: HashMap::new(),
            to_fetch: BTreeMap::new(),
            last_served: String::new(),
        }
    }

    /// Empties it, but remembers what is being read.
    pub fn close(&mut self, why: Unreadable) {
        let demanded =
            self.demanded.drain().map(|(address, _)| (address, Demand::default())).collect();
        *self = Self { demanded, ..Self::new(self.kind, why) };
    }

    /// Ok if `get` can be believed.
    pub fn knows(&self, address: &Address) -> Result<(), Unreadable> {
        match self.demanded.get(address).map(|it| it.progress) {
            _ if !self.kind.is_on_demand() => Ok(()),
            Some(Fetch::Done) => Ok(()),
            Some(Fetch::Failing) => Err(Unreadable::Unanswered(self.kind)),
            Some(Fetch::Awaited) | None => Err(Unreadable::Loading),
        }
    }

    /// Lets the passes that wait for an object go on without it.
    pub fn failing(&mut self, address: &Address) -> Vec<Topic> {
        let awaited = self.demanded.get_mut(address).filter(|it| it.progress == Fetch::Awaited);
        let Some(demand) = awaited else { return Vec::new() };
        demand.progress = Fetch::Failing;
        vec![Topic::Object(address.clone())]
    }

    pub fn demand(&mut self, address: &Address) {
        if self.kind.is_on_demand() {
            self.demanded.insert(address.clone(), Demand::default());
            self.refetch(address);
        }
    }

    pub fn release(&mut self, address: &Address) {
        if self.demanded.remove(address).is_some() {
            self.remove(address);
        }
    }

    pub fn refetch(&mut self, address: &Address) {
        if self.availability.is_ok()
            && let Some(demand) = self.demanded.get_mut(address)
            && !std::mem::replace(&mut demand.is_queued, true)
        {
            self.to_fetch.entry(address.0.clone()).or_default().push_back(address.1.clone());
        }
    }

    pub fn next_to_fetch(&mut self) -> Option<Address> {
        let after = self.to_fetch.range::<String, _>((Excluded(&self.last_served), Unbounded));
        self.last_served = after.chain(&self.to_fetch).next()?.0.clone();
        let names = self.to_fetch.get_mut(&self.last_served)?;
        let address = (self.last_served.clone(), names.pop_front()?);
        if names.is_empty() {
            self.to_fetch.remove(&self.last_served);
        }
        if let Some(demand) = self.demanded.get_mut(&address) {
            demand.is_queued = false;
        }
        Some(address)
    }

    pub fn fetched(&mut self, address: &Address, found: Option<Raw>) -> Vec<Topic> {
        let Some(demand) = self.demanded.get_mut(address) else { return Vec::new() };
        demand.progress = Fetch::Done;
        match found {
            Some(raw) => self.put(raw),
            None => self.remove(address),
        };
        vec![Topic::Object(address.clone())]
    }

    /// The watch of an on-demand kind has no contents, and only says what to fetch.
    fn hinted(&mut self, event: Event<Raw>) {
        match event {
            Event::Init | Event::InitApply(_) => {}
            Event::InitDone => {
                self.availability = Ok(());
                let demanded: Vec<Address> = self.demanded.keys().cloned().collect();
                demanded.iter().for_each(|address| self.refetch(address));
            }
            Event::Apply(raw) | Event::Delete(raw) => {
                let (address, version) = identify(&raw);
                self.horizon = version;
                if self.version_of(&address) < Some(version) {
                    self.refetch(&address);
                }
            }
        }
    }

    pub fn get(&self, address: &Address) -> Option<Object> {
        self.packer.unpack(self.entries.get(address)?.packed.as_ref()?)
    }

    pub fn related(&self, address: &Address) -> Vec<Object> {
        let names = self.index.get(address).into_iter().flat_map(BTreeMap::keys);
        names.filter_map(|name| self.get(&(address.0.clone(), name.clone()))).collect()
    }

    pub fn summaries(&self, address: &Address) -> Vec<Summary> {
        self.index.get(address).into_iter().flat_map(BTreeMap::values).flatten().cloned().collect()
    }

    pub fn outlines(&self, namespace: &str) -> Outlines {
        let gather = || {
            let inside = self.addresses().filter(|address| address.0 == namespace);
            let outline = |at: &Address| Some((at.1.clone(), self.get(at)?.outline(self.kind)));
            Outlines::new(inside.filter_map(outline).collect())
        };
        self.outlines.borrow_mut().entry(namespace.to_owned()).or_insert_with(gather).clone()
    }

    /// Follows a change to an entry, and says so if that shows in its outline.
    fn update_outline(&self, address: &Address) -> Option<Topic> {
        let mut namespaces = self.outlines.borrow_mut();
        let known = namespaces.get_mut(&address.0)?;
        match self.get(address).map(|object| object.outline(self.kind)) {
            outline if known.get(&address.1) == outline.as_ref() => return None,
            Some(outline) => Outlines::make_mut(known).insert(address.1.clone(), outline),
            None => Outlines::make_mut(known).remove(&address.1),
        };
        Some(Topic::Outlines(address.0.clone()))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.entries.keys()
    }

    /// Takes an event from the watch, and returns what it changed.
    pub fn watched(&mut self, event: Event<Raw>) -> Vec<Topic> {
        if self.kind.is_on_demand() {
            self.hinted(event);
            return Vec::new();
        }
        match event {
            Event::Init => {
                // A restored etcd starts its versions over, so a list outranks all before it.
                (self.listed, self.horizon) = (Some(HashSet::new()), 0);
                Vec::new()
            }
            Event::InitApply(raw) | Event::Apply(raw) => {
                self.horizon = self.horizon.max(identify(&raw).1);
                self.put(raw)
            }
            Event::Delete(raw) => {
                let (address, version) = identify(&raw);
                self.horizon = self.horizon.max(version);
                if self.version_of(&address) > Some(version) {
                    Vec::new()
                } else {
                    self.remove(&address)
                }
            }
            Event::InitDone => {
                self.availability = Ok(());
                let listed = self.listed.take().unwrap_or_default();
                let gone: Vec<Address> =
                    self.addresses().filter(|a| !listed.contains(a)).cloned().collect();
                gone.iter().flat_map(|address| self.remove(address)).collect()
            }
        }
    }

    /// Takes the reply to a write, unless the watch is already past it: the object may have been
    /// deleted since.
    pub fn written(&mut self, raw: Raw) -> Vec<Topic> {
        let (address, version) = identify(&raw);
        if self.knows(&address).is_ok() && (version > self.horizon || self.listed.is_some()) {
            self.put(raw)
        } else {
            Vec::new()
        }
    }

    fn version_of(&self, address: &Address) -> Option<u64> {
        self.entries.get(address).map(|entry| entry.version)
    }

    fn put(&mut self, raw: Raw) -> Vec<Topic> {
        let (address, version) = identify(&raw);
        let first_of_list =
            self.listed.as_mut().is_some_and(|listed| listed.insert(address.clone()));
        match self.version_of(&address) {
            Some(known) if known == version || known > version && !first_of_list => {
                return Vec::new();
            }
            _ => {}
        }
        let json = raw.trimmed(self.kind);
        let parsed = self.kind.index.map(|_| Object::parse(&json));
        let indexed: Option<Box<str>> =
            parsed.as_ref().zip(self.kind.index).map(|(object, at)| object.text(at).into());
        let summary = parsed.as_ref().and_then(|object| Summary::of(self.kind, object));
        let related = indexed.clone().map(|value| (address.0.clone(), value.into()));
        let known = related.as_ref().and_then(|at| self.index.get(at)?.get(&address.1)?.as_ref());
        let is_news =
            known.zip(summary.as_ref()).is_none_or(|(old, new)| !old.says_the_same_as(new));

        let mut changed = self.evict(&address);
        let packed = summary.is_none().then(|| self.packer.pack(&json, parsed));
        if let Some(related) = related {
            self.index.entry(related.clone()).or_default().insert(address.1.clone(), summary);
            changed.push(Topic::Related(related));
        }
        self.entries.insert(address.clone(), Entry { version, indexed, packed });
        changed.extend(self.update_outline(&address));
        changed.push(Topic::Object(address));
        if is_news { changed } else { Vec::new() }
    }

    fn remove(&mut self, address: &Address) -> Vec<Topic> {
        let mut changed = self.evict(address);
        changed.extend(self.update_outline(address));
        changed
    }

    fn evict(&mut self, address: &Address) -> Vec<Topic> {
        let Some(entry) = self.entries.remove(address) else { return Vec::new() };
        entry.packed.into_iter().for_each(|packed| self.packer.discard(packed));
        let related = entry.indexed.map(|value| (address.0.clone(), value.into()));
        if let Some(related) = &related
            && let Some(names) = self.index.get_mut(related)
        {
            names.remove(&address.1);
            if names.is_empty() {
                self.index.remove(related);
            }
        }
        related.map(Topic::Related).into_iter().chain([Topic::Object(address.clone())]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::kind::CANARY;

    fn canary(name: &str, version: u64, target: &str) -> Raw {
        let metadata =
            format!(r#"{{"name":"{name}","namespace":"n","resourceVersion":"{version}"}}"#);
        serde_json::from_str(&format!(
            r#"{{"metadata":{metadata},"spec":{{"targetRef":{{"name":"{target}"}}}}}}"#
        ))
        .unwrap()
    }

    fn at(name: &str) -> Address {
        ("n".to_owned(), name.to_owned())
    }

    fn loaded() -> Store {
        let mut store = Store::new(&CANARY, Unreadable::Loading);
        for event in [Event::Init, Event::InitApply(canary("a", 1, "x")), Event::InitDone] {
            store.watched(event);
        }
        store
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let mut store = loaded();
        store.written(canary("a", 5, "x"));
        assert_eq!(store.watched(Event::Apply(canary("a", 4, "x"))), []);
        assert_eq!(store.version_of(&at("a")), Some(5));
    }

    #[test]
    fn a_late_reply_does_not_revive_a_deleted_object() {
        let mut store = loaded();
        store.watched(Event::Delete(canary("a", 6, "x")));
        store.written(canary("a", 5, "x"));
        assert_eq!(store.get(&at("a")), None);
    }

    #[test]
    fn a_new_list_drops_what_it_lacks_but_not_what_was_written_meanwhile() {
        let mut store = loaded();
        store.watched(Event::Init);
        store.written(canary("b", 9, "y"));
        store.watched(Event::InitApply(canary("b", 8, "y")));
        assert!(store.watched(Event::InitDone).contains(&Topic::Object(at("a"))));
        assert_eq!((store.version_of(&at("a")), store.version_of(&at("b"))), (None, Some(9)));
    }

    #[test]
    fn an_on_demand_kind_holds_only_what_is_read() {
        let mut store = Store::new(&crate::object::kind::SECRET, Unreadable::Loading);
        store.demand(&at("a"));
        for event in [
            Event::Init,
            Event::InitApply(canary("b", 1, "")),
            Event::InitDone,
            Event::Apply(canary("c", 2, "")),
        ] {
            store.watched(event);
        }
        assert_eq!(
            (store.next_to_fetch(), store.to_fetch.len(), store.knows(&at("a")).is_ok()),
            (Some(at("a")), 0, false)
        );
        store.fetched(&at("a"), Some(canary("a", 1, "")));
        assert_eq!(store.addresses().collect::<Vec<_>>(), [&at("a")]);
        store.watched(Event::Apply(canary("a", 3, "")));
        store.watched(Event::Apply(canary("a", 4, "")));
        assert_eq!(store.to_fetch["n"], ["a"]);
        store.release(&at("a"));
        assert_eq!(store.addresses().count(), 0);
    }

    #[test]
    fn namespaces_take_turns_at_being_fetched() {
        let mut store = Store::new(&crate::object::kind::SECRET, Unreadable::Loading);
        store.watched(Event::InitDone);
        for (namespace, name) in [("a", "1"), ("a", "2"), ("a", "3"), ("b", "1")] {
            store.demand(&(namespace.to_owned(), name.to_owned()));
        }
        let order: String = std::iter::from_fn(|| store.next_to_fetch()).map(|it| it.0).collect();
        assert_eq!(order, "abaa");
    }

    #[test]
    fn a_heartbeat_changes_nothing_and_a_taint_does() {
        let mut store = Store::new(&crate::object::kind::NODE, Unreadable::Loading);
        let mut topics = |version: u64, taints: &str| {
            let node = format!(
                r#"{{"metadata":{{"name":"a","resourceVersion":"{version}","annotations":{{"seen":"{version}"}}}},
                "spec":{{"taints":[{taints}]}},
                "status":{{"conditions":[{{"type":"Ready","status":"True","lastHeartbeatTime":"{version}"}}]}}}}"#
            );
            store.watched(Event::Apply(serde_json::from_str(&node).unwrap())).len()
        };
        assert!(topics(1, "") > 0);
        assert_eq!(topics(2, ""), 0);
        assert!(topics(3, r#"{"key":"k","effect":"NoSchedule"}"#) > 0);
    }

    #[test]
    fn the_index_follows_an_object_and_tells_both_sides() {
        let mut store = loaded();
        let changed = store.watched(Event::Apply(canary("a", 2, "y")));
        assert!(
            changed.contains(&Topic::Related(at("x")))
                && changed.contains(&Topic::Related(at("y")))
        );
        assert_eq!((store.related(&at("x")).len(), store.related(&at("y")).len()), (0, 1));
    }

    #[test]
    fn an_object_that_cannot_be_fetched_is_not_waited_for_nor_taken_for_absent() {
        let mut store = Store::new(&crate::object::kind::CONFIG_MAP, Unreadable::Loading);
        store.demand(&at("a"));
        assert_eq!(store.knows(&at("a")), Err(Unreadable::Loading));
        assert_eq!(store.failing(&at("a")).len(), 1);
        assert!(matches!(store.knows(&at("a")), Err(Unreadable::Unanswered(_))));
        store.fetched(&at("a"), None);
        assert_eq!((store.failing(&at("a")).len(), store.knows(&at("a"))), (0, Ok(())));
    }
}
