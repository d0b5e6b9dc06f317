//! Which objects are this operator's, and which of those need a worker.

use std::sync::Arc;

use super::store::{Claim, Store};
use super::topic::Topic;
use super::{Cache, Extent, Inner, topic_of};
use crate::engine::Served;
use crate::object::{Key, Kind, Object};

impl Cache {
    /// From now on, the objects that this machine serves are held.
    pub fn serve(&self, machine: Arc<dyn Served>) {
        let kind = machine.kind();
        let mut inner = self.lock();
        inner.machines.insert(kind, machine);
        let held = inner.stores.get(kind).into_iter().flat_map(Store::addresses);
        for address in Vec::from_iter(held.cloned()) {
            let claim = inner.claim(kind, || inner.stores.get(kind)?.get(&address));
            if let Some((store, release)) = inner.stores.get_mut(kind).zip(claim.release) {
                store.file_under(&address, release);
            }
        }
        let has_stubs = inner.stores.get(kind).is_some_and(|store| store.sizes().1 > 0);
        drop(inner);
        if has_stubs {
            self.list_again(kind);
        }
    }

    /// An object that needs none arrives again when it may.
    pub fn needs_a_worker(&self, key: &Key) -> bool {
        let inner = self.lock();
        inner
            .get(key)
            .is_some_and(|it| inner.is_served(key.kind, &it) && !inner.rests(key.kind, &it))
    }

    /// Whether it has stubs of this kind, or may come to.
    pub fn spares(&self, kind: &Kind) -> bool {
        self.lock().spares(kind)
    }

    pub fn note_departure(&self) {
        self.departures.notify_one();
    }

    pub async fn until_a_departure(&self) {
        self.departures.notified().await;
    }

    /// Lets go of what is neither served nor read any more.
    pub fn sweep(&self) {
        let mut inner = self.lock();
        for kind in Vec::from_iter(inner.stores.keys().copied().filter(|it| inner.spares(it))) {
            for address in inner.stores.get(kind).map(Store::unread).unwrap_or_default() {
                if inner.claim(kind, || inner.stores.get(kind)?.get(&address)).is_spared {
                    inner.stores.entry(kind).and_modify(|store| store.spare(&address));
                }
            }
        }
    }
}

impl Inner {
    /// Every shard needs all nodes, and the other cluster-scoped kinds are small.
    pub(super) fn spares(&self, kind: &Kind) -> bool {
        self.extent == Extent::Share && kind.namespaced && !kind.is_on_demand()
    }

    fn is_served(&self, kind: &Kind, object: &Object) -> bool {
        let Some(machine) = self.machines.get(kind).filter(|it| it.concerns(object)) else {
            return false;
        };
        let is_anothers = |release: Key| match (self.get(&release), self.stores.get(release.kind)) {
            (Some(found), _) => !self.is_served(release.kind, &found),
            (None, store) => store.is_some_and(|it| it.knows(topic_of(&release)).is_err()),
        };
        !(self.spares(kind) && machine.release_of(object).is_some_and(is_anothers))
    }

    fn rests(&self, kind: &Kind, object: &Object) -> bool {
        self.machines.get(kind).is_some_and(|machine| {
            let release = machine.release_of(object).and_then(|key| self.get(&key));
            release.is_some_and(|release| machine.rests_with(object, &release))
        })
    }

    pub(super) fn claim(&self, kind: &Kind, object: impl FnOnce() -> Option<Object>) -> Claim {
        let machine = self.machines.get(kind).filter(|it| self.spares(kind) || it.gate() != kind);
        let Some((machine, object)) = machine.and_then(|it| Some((it, object()?))) else {
            return Claim { is_spared: self.spares(kind), release: None };
        };
        let release = machine.release_of(&object).as_ref().map(topic_of);
        Claim { is_spared: self.spares(kind) && !self.is_served(kind, &object), release }
    }

    /// The kinds whose objects may belong to releases of this one.
    pub(super) fn dependents(&self, gate: &'static Kind) -> impl Iterator<Item = &'static Kind> {
        let machines = self.machines.values().filter(move |it| it.gate() == gate);
        machines.map(|it| it.kind()).filter(move |kind| *kind != gate)
    }

    /// Has the objects that belong to a release looked at again.
    pub(super) fn recall(&mut self, kind: &'static Kind, release: Topic) {
        for kind in Vec::from_iter(self.dependents(kind)) {
            self.update(kind, |store| store.recall(release));
        }
    }
}
