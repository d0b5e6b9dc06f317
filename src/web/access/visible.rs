//! The shared cache, as far as one viewer may list it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Viewer;
use crate::object::kind::{CONFIG_MAP, SECRET};
use crate::object::summary::Summary;
use crate::object::{Cluster, Key, Kind, Object, Outlines, Unreadable};
use crate::runtime::Right;

pub struct Visible<'a> {
    pub cluster: &'a dyn Cluster,
    pub viewer: &'a Viewer,
    /// Gets each right that a read depends on. One with no verdict reads as still loading.
    pub rights: RefCell<&'a mut BTreeSet<Right>>,
    /// If not, what the cache is still loading reads as forbidden, and so is left out.
    pub waits: bool,
}

impl Visible<'_> {
    fn settle<T>(&self, kind: &'static Kind, read: Result<T, Unreadable>) -> Result<T, Unreadable> {
        read.map_err(|why| match why {
            Unreadable::Unanswered(_) => Unreadable::Forbidden(kind),
            Unreadable::Loading if !self.waits => Unreadable::Forbidden(kind),
            _ => why,
        })
    }

    fn admit(&self, kind: &'static Kind, namespace: &str) -> Result<(), Unreadable> {
        let right = Right::List(kind, kind.namespaced.then(|| namespace.to_owned()));
        let verdict = self.viewer.verdict(&right);
        self.rights.borrow_mut().insert(right);
        match verdict {
            Some(true) => Ok(()),
            Some(false) => Err(Unreadable::Forbidden(kind)),
            None => Err(Unreadable::Loading),
        }
    }
}

impl Cluster for Visible<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        self.admit(kind, namespace)?;
        self.settle(kind, self.cluster.outlines(kind, namespace))
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        // These would show a change only a moment before the status does, which is not worth the right.
        if [&CONFIG_MAP, &SECRET].contains(&key.kind) {
            return Ok(None);
        }
        self.admit(key.kind, &key.namespace)?;
        self.settle(key.kind, self.cluster.get(key))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        self.admit(kind, namespace)?;
        self.settle(kind, self.cluster.related(kind, namespace, value))
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        self.admit(kind, namespace)?;
        self.settle(kind, self.cluster.summaries(kind, namespace, value))
    }
}
