use std::collections::BTreeMap;
use std::sync::Arc;

use super::kind::NODE;
use super::summary::{Node, Pod, Summary};
use super::{Child, Key, Kind, Object};

/// By name.
pub type Outlines = Arc<BTreeMap<String, Object>>;

/// The cached view of the cluster that one pass reads.
///
/// Reading is subscribing: a later change to anything that a pass read, an absent object included,
/// starts another pass. A kind is watched from the first time that it is read.
pub trait Cluster {
    fn get(&self, key: &Key) -> Result<Option<Object>, Unreadable>;

    /// The objects in a namespace whose [`Kind::index`] field equals `value`.
    fn related(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Object>, Unreadable>;

    /// The same, in order of name, for a kind that is cached as summaries.
    fn summaries(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Summary>, Unreadable> {
        let objects = self.related(kind, namespace, value)?;
        Ok(objects.iter().filter_map(|object| Summary::of(kind, object)).collect())
    }

    /// The [`Kind::outline`] of every object in a namespace. No other change to them starts a pass.
    fn outlines(&self, kind: &'static Kind, _namespace: &str) -> Result<Outlines, Unreadable> {
        Err(Unreadable::NotServed(kind))
    }

    fn nodes(&self) -> Result<Vec<Arc<Node>>, Unreadable> {
        let node = |summary| if let Summary::Node(node) = summary { Some(node) } else { None };
        Ok(self.summaries(&NODE, "", "")?.into_iter().filter_map(node).collect())
    }

    fn pods(
        &self,
        kind: &'static Kind,
        namespace: &str,
        value: &str,
    ) -> Result<Vec<Arc<Pod>>, Unreadable> {
        let pod = |summary| if let Summary::Pod(pod) = summary { Some(pod) } else { None };
        Ok(self.summaries(kind, namespace, value)?.into_iter().filter_map(pod).collect())
    }

    fn child(&self, key: Key) -> Result<Child, Unreadable> {
        Ok(Child { live: self.get(&key)?, key })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// The cache is still filling. An empty cache must never be taken for an empty cluster.
    Loading,
    NotServed(&'static Kind),
    Forbidden(&'static Kind),
    /// Asking for one object has failed several times. It is still being asked for.
    Unanswered(&'static Kind),
    /// It is in another namespace than the object that names it, which a flag forbids.
    Confined {
        what: String,
        flag: &'static str,
    },
}
