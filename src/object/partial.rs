//! Views of a cluster that leave something out, for the overview of a release.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::summary::Summary;
use super::{Cluster, Key, Kind, Object, Outlines, Unreadable};

/// For an overview that costs no request, and so shows only what the release itself stores.
pub struct Unread;

impl Cluster for Unread {
    fn get(&self, _: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(None)
    }

    fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
        Ok(Vec::new())
    }
}

/// For an overview that reads what a release names, and none of its replica sets or runs.
pub struct ByName<'a>(pub &'a dyn Cluster);

impl Cluster for ByName<'_> {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        self.0.get(key)
    }

    fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
        Ok(Vec::new())
    }
}

/// Takes a kind that may not be read, or is not served, for empty.
pub struct Lenient<'a> {
    cluster: &'a dyn Cluster,
    forbidden: RefCell<&'a mut BTreeSet<&'static Kind>>,
}

impl<'a> Lenient<'a> {
    /// The kinds that may not be read are added to `forbidden`.
    pub fn new(cluster: &'a dyn Cluster, forbidden: &'a mut BTreeSet<&'static Kind>) -> Self {
        Self { cluster, forbidden: RefCell::new(forbidden) }
    }

    fn or_nothing<T: Default>(&self, read: Result<T, Unreadable>) -> Result<T, Unreadable> {
        match read {
            Err(Unreadable::Forbidden(kind)) => {
                self.forbidden.borrow_mut().insert(kind);
                Ok(T::default())
            }
            Err(Unreadable::NotServed(_)) => Ok(T::default()),
            read => read,
        }
    }
}

impl Cluster for Lenient<'_> {
    fn outlines(&self, kind: &'static Kind, namespace: &str) -> Result<Outlines, Unreadable> {
        self.or_nothing(self.cluster.outlines(kind, namespace))
    }

    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        self.or_nothing(self.cluster.get(key))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        self.or_nothing(self.cluster.related(kind, namespace, value))
    }

    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        self.or_nothing(self.cluster.summaries(kind, namespace, value))
    }
}
