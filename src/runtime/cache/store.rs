//! The cached objects of one kind, fed by its watch and by the replies to our own writes.
//!
//! The two race, so each entry keeps the higher `resourceVersion`. That way a pass never sees an
//! object older than the operator's own last write to it.

use std::cell::RefCell;
use std::collections::hash_map::Entry::Vacant;
use std::collections::{BTreeMap, HashMap};

use kube::runtime::watcher::Event;

use super::address::Address;
use super::backlog::Backlog;
use super::packing::{Packed, Packer};
use super::stubs::{Stub, Stubs};
use super::topic::{Readers, Topic};
use crate::object::summary::Summary;
use crate::object::{Kind, Object, Outlines, Shape, Unreadable};
use crate::runtime::raw::Raw;

pub struct Store {
    kind: &'static Kind,
    pub availability: Result<(), Unreadable>,
    pub readers: Readers,
    pub backlog: Backlog,
    /// The object on its way. Whatever the watch brings of it meanwhile is held, and outranks it.
    pub fetching: Option<Topic>,
    /// Boxed, since a list comes in order, and so leaves the tree half empty.
    entries: BTreeMap<Address, Box<Entry>>,
    stubs: Stubs,
    packer: Packer,
    /// The objects under each indexed value or release, with their summaries if the kind has those.
    index: BTreeMap<(Topic, Address), Option<Summary>>,
    /// Only of the namespaces where a pass has asked for them.
    outlines: RefCell<HashMap<String, Outlines>>,
    /// The highest version that the watch has shown.
    horizon: u64,
    /// The number of the latest list, and whether it is still coming in.
    list: u32,
    is_listing: bool,
    /// For an on-demand kind: the objects that are being read.
    demanded: HashMap<Topic, (Address, Fetch)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fetch {
    Awaited,
    Failing,
    Done,
}

struct Entry {
    version: u64,
    /// The latest list during which it was seen.
    list: u32,
    /// As a stub's.
    under: [Option<Topic>; 2],
    /// None if only a summary is kept.
    packed: Option<Packed>,
}

/// What an object is to this operator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    /// Whether it is held only while a pass reads it.
    pub is_spared: bool,
    /// The release that it belongs to.
    pub release: Option<Topic>,
}

/// What a change to the store has touched.
#[derive(Debug, Default)]
pub struct Changes {
    pub topics: Vec<Topic>,
    pub objects: Vec<Address>,
    /// The objects that have gone, held or not.
    pub gone: Vec<Topic>,
}

/// The objects that have to be fetched before a read can be answered.
pub struct Lacking(pub Vec<Address>);

impl Lacking {
    fn any_of<'a>(addresses: impl Iterator<Item = &'a Address>) -> Result<(), Self> {
        let all = Vec::from_iter(addresses.cloned());
        if all.is_empty() { Ok(()) } else { Err(Self(all)) }
    }
}

impl Store {
    pub fn new(kind: &'static Kind, availability: Unreadable) -> Self {
        Self {
            kind,
            availability: Err(availability),
            readers: Readers::default(),
            backlog: Backlog::default(),
            fetching: None,
            entries: BTreeMap::new(),
            stubs: Stubs::default(),
            packer: Packer::new(!kind.is_on_demand()),
            index: BTreeMap::new(),
            outlines: RefCell::default(),
            horizon: 0,
            list: 0,
            is_listing: false,
            demanded: HashMap::new(),
        }
    }

    /// Empties it, but remembers what is being read.
    pub fn close(&mut self, why: Unreadable) {
        let Self { readers, mut demanded, .. } = std::mem::replace(self, Self::new(self.kind, why));
        demanded.values_mut().for_each(|(_, progress)| *progress = Fetch::Awaited);
        (self.readers, self.demanded) = (readers, demanded);
    }

    pub fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// How many objects are held, and how many more are known to exist.
    pub fn sizes(&self) -> (usize, usize) {
        (self.entries.len(), self.stubs.len())
    }
}

/// Reading.
impl Store {
    /// Ok if `get` can be believed of the object that has this topic.
    pub fn knows(&self, topic: Topic) -> Result<(), Unreadable> {
        if !self.kind.is_on_demand() {
            return if self.stubs.has(topic) { Err(Unreadable::Loading) } else { Ok(()) };
        }
        match self.demanded.get(&topic).map(|it| it.1) {
            Some(Fetch::Done) => Ok(()),
            Some(Fetch::Failing) => Err(Unreadable::Unanswered(self.kind)),
            Some(Fetch::Awaited) | None => Err(Unreadable::Loading),
        }
    }

    pub fn get(&self, address: &Address) -> Option<Object> {
        self.packer.unpack(self.entries.get(address)?.packed.as_ref()?)
    }

    fn filed(&self, topic: Topic) -> impl Iterator<Item = (&Address, &Option<Summary>)> {
        let from = self.index.range((topic, Address::new("", ""))..);
        from.take_while(move |(at, _)| at.0 == topic).map(|(at, summary)| (&at.1, summary))
    }

    pub fn related(&self, topic: Topic) -> Result<Vec<Object>, Lacking> {
        Lacking::any_of(self.stubs.under(topic))?;
        Ok(self.filed(topic).filter_map(|(address, _)| self.get(address)).collect())
    }

    pub fn summaries(&self, topic: Topic) -> Result<Vec<Summary>, Lacking> {
        Lacking::any_of(self.stubs.under(topic))?;
        Ok(self.filed(topic).filter_map(|(_, summary)| summary.clone()).collect())
    }

    pub fn outlines(&self, namespace: &str) -> Result<Outlines, Lacking> {
        if let Some(known) = self.outlines.borrow().get(namespace) {
            return Ok(known.clone());
        }
        let is_inside = |address: &&Address| address.parts().0 == namespace;
        Lacking::any_of(self.stubs.iter().map(|stub| &stub.address).filter(is_inside))?;
        let inside = self.entries.range(Address::new(namespace, "")..).map(|(address, _)| address);
        let outline = |at: &Address| Some((at.parts().1.into(), self.get(at)?.outline(self.kind)));
        let all = Outlines::new(inside.take_while(is_inside).filter_map(outline).collect());
        self.outlines.borrow_mut().insert(namespace.to_owned(), all.clone());
        Ok(all)
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.entries.keys()
    }
}

/// Fetching.
impl Store {
    /// Has an object fetched that a pass could not read.
    pub fn demand(&mut self, address: &Address) {
        let topic = address.topic(self.kind);
        if !self.kind.is_on_demand() {
            self.backlog.push(address);
        } else if let Vacant(place) = self.demanded.entry(topic) {
            place.insert((address.clone(), Fetch::Awaited));
            self.refetch(address);
        }
    }

    /// Gives the held objects that belong to a release, and has the others fetched.
    pub fn recall(&mut self, release: Topic) -> Changes {
        self.stubs.under(release).for_each(|address| self.backlog.push(address));
        let objects = self.filed(release).map(|(address, _)| address.clone()).collect();
        Changes { objects, ..Changes::default() }
    }

    /// For a topic that has lost a reader.
    pub fn release(&mut self, topic: Topic) {
        if !self.readers.has(topic)
            && let Some((address, _)) = self.demanded.remove(&topic)
        {
            self.remove(&address, &mut Changes::default());
        }
    }

    pub fn refetch(&mut self, address: &Address) {
        let topic = address.topic(self.kind);
        if self.availability.is_ok()
            && (self.demanded.contains_key(&topic) || self.stubs.has(topic))
        {
            self.backlog.push(address);
        }
    }

    /// Lets the passes that wait for an object go on without it.
    pub fn failing(&mut self, address: &Address) -> Changes {
        let topic = address.topic(self.kind);
        let awaited = self.demanded.get_mut(&topic).filter(|it| it.1 == Fetch::Awaited);
        let Some((_, progress)) = awaited else { return Changes::default() };
        *progress = Fetch::Failing;
        Changes { topics: vec![topic], ..Changes::default() }
    }

    pub fn fetched(&mut self, address: &Address, found: Option<Raw>, claim: Claim) -> Changes {
        self.fetching = None;
        let (topic, mut changes) = (address.topic(self.kind), Changes::default());
        match self.demanded.get_mut(&topic) {
            Some((_, progress)) => *progress = Fetch::Done,
            None if self.stubs.has(topic) => {}
            // It is not wanted any more, or the watch was quicker.
            None => return changes,
        }
        match found {
            Some(raw) => self.put(raw, Claim { is_spared: false, ..claim }, &mut changes),
            None => self.remove(address, &mut changes),
        }
        changes.topics.push(topic);
        changes
    }

    /// The watch of an on-demand kind has no contents, and only says what to fetch.
    fn hinted(&mut self, event: Event<Raw>) {
        match event {
            Event::Init | Event::InitApply(_) => {}
            Event::InitDone => {
                self.availability = Ok(());
                self.demanded.values().for_each(|(address, _)| self.backlog.push(address));
            }
            Event::Apply(raw) | Event::Delete(raw) => {
                let (address, version) = Address::of(&raw);
                self.horizon = version;
                if self.version_of(&address) < Some(version) {
                    self.refetch(&address);
                }
            }
        }
    }
}

/// Changing.
impl Store {
    pub fn watched(&mut self, event: Event<Raw>, claim: Claim) -> Changes {
        let mut changes = Changes::default();
        match event {
            _ if self.kind.is_on_demand() => self.hinted(event),
            // A restored etcd starts its versions over, so a list outranks all before it.
            Event::Init => {
                (self.list, self.is_listing, self.horizon) = (self.list.wrapping_add(1), true, 0)
            }
            Event::InitApply(raw) | Event::Apply(raw) => {
                self.horizon = self.horizon.max(Address::of(&raw).1);
                self.put(raw, claim, &mut changes);
            }
            Event::Delete(raw) => {
                let (address, version) = Address::of(&raw);
                self.horizon = self.horizon.max(version);
                if self.version_of(&address) <= Some(version) {
                    self.remove(&address, &mut changes);
                }
            }
            Event::InitDone => {
                (self.availability, self.is_listing) = (Ok(()), false);
                let entries = self.entries.iter().map(|(address, entry)| (address, entry.list));
                let all = entries.chain(self.stubs.iter().map(|stub| (&stub.address, stub.list)));
                let gone = all.filter(|(_, list)| *list != self.list);
                for address in Vec::from_iter(gone.map(|(address, _)| address.clone())) {
                    self.remove(&address, &mut changes);
                }
                let mut asked = std::mem::take(&mut self.backlog);
                let lacking = std::iter::from_fn(|| asked.pop());
                let lacking = lacking.filter(|address| self.stubs.has(address.topic(self.kind)));
                lacking.for_each(|address| self.backlog.push(&address));
            }
        }
        changes
    }

    /// Takes the reply to a write, unless the watch is already past it: the object may have been
    /// deleted since.
    pub fn written(&mut self, raw: Raw, claim: Claim) -> Changes {
        let ((address, version), mut changes) = (Address::of(&raw), Changes::default());
        let (topic, is_on_demand) = (address.topic(self.kind), self.kind.is_on_demand());
        let is_held = !is_on_demand || self.knows(topic).is_ok();
        // A watch with no contents has only had it fetched. That fetch corrects the reply.
        let is_on_its_way =
            is_on_demand && (self.fetching == Some(topic) || self.backlog.has(&address));
        if is_held && (version > self.horizon || self.is_listing || is_on_its_way) {
            self.put(raw, Claim { is_spared: false, ..claim }, &mut changes);
        }
        changes
    }

    /// Those that no pass reads. A write of ours stays until the watch has shown it.
    pub fn unread(&self) -> Vec<Address> {
        let shown = self.entries.iter().filter(|(_, entry)| entry.version <= self.horizon);
        let unread = shown.filter(|(address, entry)| !self.is_read(address, entry.under[0]));
        unread.map(|(address, _)| address.clone()).collect()
    }

    /// For an object that came before anyone asked whose it is.
    pub fn file_under(&mut self, address: &Address, release: Topic) {
        if let Some(Entry { under: [_, place @ None], .. }) =
            self.entries.get_mut(address).map(Box::as_mut)
        {
            *place = Some(release);
            self.index.insert((release, address.clone()), None);
        }
    }

    /// Keeps only a stub of an object.
    pub fn spare(&mut self, address: &Address) {
        let Some(&Entry { under, list, .. }) = self.entries.get(address).map(Box::as_ref) else {
            return;
        };
        self.evict(address, &mut Changes::default());
        self.stub(Stub { address: address.clone(), under, list });
    }

    fn stub(&mut self, stub: Stub) {
        self.outlines.get_mut().remove(stub.address.parts().0);
        self.stubs.insert(stub.address.topic(self.kind), stub);
    }

    fn is_read(&self, address: &Address, related: Option<Topic>) -> bool {
        let topics = [address.topic(self.kind), Topic::outlines(self.kind, address.parts().0)];
        topics
            .into_iter()
            .chain(related)
            .any(|topic| self.readers.has(topic) || self.fetching == Some(topic))
    }

    fn version_of(&self, address: &Address) -> Option<u64> {
        self.entries.get(address).map(|entry| entry.version)
    }

    fn put(&mut self, raw: Raw, claim: Claim, changes: &mut Changes) {
        let ((address, version), list) = (Address::of(&raw), self.list);
        if let Some(known) = self.entries.get_mut(&address) {
            let first_of_list = std::mem::replace(&mut known.list, list) != list;
            if known.version == version || known.version > version && !first_of_list {
                return;
            }
        }
        let parsed = match self.kind.shape() {
            Shape::Whole => self.kind.index.map(|pointer| raw.parts(Shape::Along(pointer))),
            shape => Some(raw.parts(shape)),
        };
        let summary = parsed.as_ref().and_then(|object| Summary::of(self.kind, object));
        let value = parsed.as_ref().zip(self.kind.index).map(|(object, at)| object.text(at));
        let related = value.map(|value| Topic::related(self.kind, address.parts().0, value));
        let known = related.and_then(|topic| self.index.get(&(topic, address.clone()))?.as_ref());
        let is_news =
            known.zip(summary.as_ref()).is_none_or(|(old, new)| !old.says_the_same_as(new));
        let changes = if is_news { changes } else { &mut Changes::default() };

        let (was_held, under) = (self.evict(&address, changes), [related, claim.release]);
        if claim.is_spared && !was_held && !self.is_read(&address, related) {
            return self.stub(Stub { address, under, list });
        }
        let packed = summary.is_none().then(|| match (self.kind.shape(), parsed) {
            (Shape::Whole, _) | (_, None) => self.packer.pack(&raw.trimmed()),
            (_, Some(parts)) => self.packer.pack(&parts.json().to_string()),
        });
        let filed = under.into_iter().flatten();
        self.index.extend(filed.map(|topic| ((topic, address.clone()), summary.clone())));
        self.entries.insert(address.clone(), Entry { version, list, under, packed }.into());
        changes.topics.extend(related.into_iter().chain([address.topic(self.kind)]));
        changes.topics.extend(self.update_outline(&address));
        changes.objects.push(address);
    }

    fn remove(&mut self, address: &Address, changes: &mut Changes) {
        if self.evict(address, changes) {
            changes.objects.push(address.clone());
        }
        changes.gone.push(address.topic(self.kind));
        changes.topics.extend(self.update_outline(address));
    }

    /// Says whether more than a stub was there.
    fn evict(&mut self, address: &Address, changes: &mut Changes) -> bool {
        let topic = address.topic(self.kind);
        if let Some(Stub { under: [related, _], .. }) = self.stubs.remove(topic) {
            let outlines = Topic::outlines(self.kind, address.parts().0);
            changes.topics.extend(related.into_iter().chain([topic, outlines]));
        }
        let Some(Entry { under, packed, .. }) = self.entries.remove(address).map(|it| *it) else {
            return false;
        };
        packed.into_iter().for_each(|packed| self.packer.discard(packed));
        under.into_iter().flatten().for_each(|it| _ = self.index.remove(&(it, address.clone())));
        changes.topics.extend(under[0].into_iter().chain([topic]));
        true
    }

    /// Follows a change to an entry, and says so if that shows in its outline.
    fn update_outline(&self, address: &Address) -> Option<Topic> {
        let ((namespace, name), mut namespaces) = (address.parts(), self.outlines.borrow_mut());
        let known = namespaces.get_mut(namespace)?;
        match self.get(address).map(|object| object.outline(self.kind)) {
            outline if known.get(name) == outline.as_ref() => return None,
            Some(outline) => Outlines::make_mut(known).insert(name.to_owned(), outline),
            None => Outlines::make_mut(known).remove(name),
        };
        Some(Topic::outlines(self.kind, namespace))
    }
}
