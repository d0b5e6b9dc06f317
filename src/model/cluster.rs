use super::{Child, Key, Kind, Object};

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
}
