//! The files as one of their objects would find them in a cluster.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use super::Document;
use crate::model::{Cluster, Key, Kind, Object, Unreadable};

pub struct Neighbours<'a> {
    pub(super) all: &'a [Document],
    pub(super) own: &'a Document,
}

impl<'a> Neighbours<'a> {
    pub fn of(own: &'a Document, all: &'a [Document]) -> Self {
        Self { all, own }
    }

    /// Folders often hold one name several times, as for staging and production. The nearest counts.
    fn distance(&self, other: &Document) -> (bool, Reverse<usize>, usize) {
        let [own, others] = [self.own, other].map(|it| Path::new(&it.file).components());
        let shared = own.zip(others.clone()).take_while(|(a, b)| a == b).count();
        (!std::ptr::eq(self.own, other), Reverse(shared), others.count())
    }

    fn may_be_in(&self, document: &Document, namespace: &str) -> bool {
        let is_own = namespace == self.own.object.namespace();
        document.namespace().is_none_or(|written| written == namespace)
            || namespace.is_empty()
            || is_own && self.own.namespace().is_none()
    }

    pub(super) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Document> {
        let named = self
            .all
            .iter()
            .filter(|it| it.object.name() == name && it.object.text("/kind") == kind);
        named.filter(|it| self.may_be_in(it, namespace)).min_by_key(|it| self.distance(it))
    }

    /// One for each kind and name.
    pub fn objects(&self) -> Vec<Object> {
        let mut nearest: Vec<&Document> = self.all.iter().collect();
        nearest.sort_by_key(|it| {
            Reverse((!self.may_be_in(it, self.own.object.namespace()), self.distance(it)))
        });
        let by_name: BTreeMap<_, _> = nearest
            .into_iter()
            .map(|it| ((it.object.text("/kind"), it.object.name()), &it.object))
            .collect();
        by_name.into_values().cloned().collect()
    }
}

impl Cluster for Neighbours<'_> {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(self.find(key.kind.name, &key.namespace, &key.name).map(|it| it.object.clone()))
    }

    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable> {
        let is_related = |it: &&Document| {
            it.object.text("/kind") == kind.name
                && !value.is_empty()
                && kind.files(&it.object, value)
                && self
                    .find(kind.name, namespace, it.object.name())
                    .is_some_and(|nearest| std::ptr::eq(nearest, *it))
        };
        Ok(self.all.iter().filter(is_related).map(|it| it.object.clone()).collect())
    }
}
