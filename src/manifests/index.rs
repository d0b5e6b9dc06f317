//! Finding the objects of many files, in a time that does not depend on how many there are.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::Document;
use crate::object::Kind;

pub struct Index<'a> {
    documents: &'a [Document],
    /// By kind and name, under the object's file and under each folder above that.
    by_place: HashMap<(&'a str, &'a str, Written<'a>, &'a Path), Candidates<'a>>,
    /// By name.
    kinds: HashMap<&'a str, BTreeSet<&'a str>>,
    /// For each kind that has been asked about.
    related: RefCell<HashMap<&'static Kind, Filed<'a>>>,
}

/// Names, by the value of their kind's index, and all of them under none.
type Filed<'a> = HashMap<(Option<&'a str>, Written<'a>), BTreeSet<&'a str>>;

/// The namespace that a manifest gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Written<'a> {
    In(&'a str),
    Nowhere,
    Anywhere,
}

/// Of objects that are equally near: the first, and the first that differs from it.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    /// Whether they are in a folder below the place, and not in a file of the place itself.
    is_below: bool,
    pub first: &'a Document,
    pub rival: Option<&'a Document>,
}

impl Candidates<'_> {
    fn add(&mut self, new: Self) {
        if self.is_below && !new.is_below {
            *self = new;
        } else if self.is_below == new.is_below
            && self.rival.is_none()
            && self.first.object != new.first.object
        {
            self.rival = Some(new.first);
        }
    }
}

/// Its file, the folders above that, and last the place of all files.
fn places(document: &Document) -> impl Iterator<Item = &Path> {
    let named = Path::new(&document.file).ancestors().filter(|it| !it.as_os_str().is_empty());
    named.chain([Path::new("")])
}

fn namespaces(document: &Document) -> [Written<'_>; 2] {
    [document.namespace().map_or(Written::Nowhere, Written::In), Written::Anywhere]
}

impl<'a> Index<'a> {
    pub fn of(documents: &'a [Document]) -> Self {
        let (mut by_place, mut kinds) = (HashMap::new(), HashMap::<_, BTreeSet<_>>::new());
        for document in documents {
            let (kind, name) = (document.object.text("/kind"), document.object.name());
            kinds.entry(name).or_default().insert(kind);
            for (depth, place) in places(document).enumerate() {
                let new = Candidates { is_below: depth > 1, first: document, rival: None };
                for written in namespaces(document) {
                    let entry = by_place.entry((kind, name, written, place));
                    entry.and_modify(|known: &mut Candidates<'a>| known.add(new)).or_insert(new);
                }
            }
        }
        Self { documents, by_place, kinds, related: RefCell::default() }
    }

    /// Those nearest to `from`, in the first of the namespaces that has any.
    pub(super) fn find(
        &self,
        from: &Document,
        kind: &str,
        name: &str,
        among: [Written<'_>; 2],
    ) -> Option<Candidates<'a>> {
        places(from).find_map(|place| {
            let found =
                among.iter().filter_map(|it| self.by_place.get(&(kind, name, *it, place)).copied());
            found.min_by_key(|it| it.is_below)
        })
    }

    pub(super) fn kinds_named(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.kinds.get(name).into_iter().flatten().copied()
    }

    /// The names of the objects that `kind` files under `value`, or with none, of all.
    pub(super) fn related(
        &self,
        kind: &'static Kind,
        value: Option<&str>,
        among: [Written<'_>; 2],
    ) -> BTreeSet<String> {
        let mut related = self.related.borrow_mut();
        let filed: &Filed<'_> = related.entry(kind).or_insert_with(|| {
            let mut filed = Filed::new();
            for document in self.documents.iter().filter(|it| it.object.text("/kind") == kind.name)
            {
                let value = kind.index.map_or("", |pointer| document.object.text(pointer));
                for written in namespaces(document) {
                    for value in [Some(value), None] {
                        filed.entry((value, written)).or_default().insert(document.object.name());
                    }
                }
            }
            filed
        });
        among
            .iter()
            .filter_map(|it| filed.get(&(value, *it)))
            .flatten()
            .map(|it| (*it).to_owned())
            .collect()
    }
}
