use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};

use super::address::Address;

/// The objects of one kind that have to be fetched, each once. Namespaces take turns.
#[derive(Default)]
pub struct Backlog {
    lines: BTreeMap<String, VecDeque<Address>>,
    queued: HashSet<Address>,
    last_served: String,
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.queued.len()
    }

    pub fn has(&self, address: &Address) -> bool {
        self.queued.contains(address)
    }

    pub fn push(&mut self, address: &Address) {
        if self.queued.insert(address.clone()) {
            let line = self.lines.entry(address.parts().0.to_owned()).or_default();
            line.push_back(address.clone());
        }
    }

    pub fn pop(&mut self) -> Option<Address> {
        let after = self.lines.range::<String, _>((Excluded(&self.last_served), Unbounded));
        self.last_served = after.chain(&self.lines).next()?.0.clone();
        let line = self.lines.get_mut(&self.last_served)?;
        let address = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&self.last_served);
        }
        self.queued.remove(&address);
        Some(address)
    }
}
