//! The shared cache, as far as one viewer may list it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Viewer;
use crate::object::kind::{CONFIG_MAP, SECRET};
use crate::object::summary::Summary;
use crate::object::{Cluster, Key, Kind, Object, Unreadable};
use crate::runtime::Right;

pub struct Visible<'a> {
    pub cluster: &'a dyn Cluster,
    pub viewer: &'a Viewer,
    /// Gets each right that a read depends on. One with no verdict reads as still loading.
    pub rights: RefCell<&'a mut BTreeSet<Right>>,
}

impl Visible<'_> {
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
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        // These would show a change only a moment before the status does, which is not worth the right.
        if [&CONFIG_MAP, &SECRET].contains(&key.kind) {
            return Ok(None);
        }
        self.admit(key.kind, &key.namespace)?;
        match self.cluster.get(key) {
            Err(Unreadable::Unanswered(kind)) => Err(Unreadable::Forbidden(kind)),
            found => found,
        }
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        self.admit(kind, namespace)?;
        self.cluster.related(kind, namespace, value)
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        self.admit(kind, namespace)?;
        self.cluster.summaries(kind, namespace, value)
    }
}
