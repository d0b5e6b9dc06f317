//! What a URL names: a page, with its filters.

use serde::Deserialize;
use url::form_urlencoded::Serializer;

use crate::base::text::could_be_a_name;
use crate::kinds::Release;
use crate::object::Key;

pub enum Place {
    List(Filter),
    Release(Target),
    History(Target, Comparison),
}

#[derive(Clone)]
pub struct Target {
    pub release: &'static Release,
    pub key: Key,
}

/// An empty field lets everything through.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words, all of which a release must have.
    pub q: String,
    pub kind: String,
    pub namespace: String,
    /// A part of the list: `attention`, `underway` or `rest`.
    pub show: String,
    pub page: String,
}

/// Each is the number of a release, or its revision.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub from: String,
    pub to: String,
}

impl Target {
    pub fn named(namespace: &str, kind: &str, name: &str) -> Option<Self> {
        let is_possible = [namespace, name].iter().all(|it| could_be_a_name(it));
        let release = Release::named(kind).filter(|_| is_possible)?;
        Some(Self { release, key: Key::new(release.kind, namespace, name) })
    }

    /// As in `canary/shop`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.release.name, self.key.name)
    }

    pub fn href(&self, base: &str) -> String {
        format!("{base}/releases/{}/{}", self.key.namespace, self.name())
    }
}

impl Filter {
    pub fn href(&self, base: &str) -> String {
        let Self { q, kind, namespace, show, page } = self;
        let pairs =
            [("q", q), ("kind", kind), ("namespace", namespace), ("show", show), ("page", page)];
        let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
        let query = Serializer::new(String::new()).extend_pairs(given).finish();
        format!("{base}/{}{query}", if query.is_empty() { "" } else { "?" })
    }
}
