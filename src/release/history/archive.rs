//! The ControllerRevision of each release.
//!
//! One cannot be changed, so it is written once, as its release begins. It has that release's
//! revision, and the story of the release before, which is over by then.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Content, Entry, History, Row, VERSION};
use crate::base::text;
use crate::object::kind::{CONTROLLER_REVISION, HISTORY_OF};
use crate::object::{Cluster, Key, Kind, Object, Order, Unreadable, Wanted};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub content: Content,
    pub earlier: Vec<Entry>,
}

/// The revision is in the name, so that a history which starts over takes no record for another's.
pub fn key(owner: &Object, row: &Row) -> Key {
    let (name, digest) = (owner.name(), text::digest(&format!("{}{}", owner.uid(), row.revision)));
    let name = format!("{name:.200}");
    let name = format!("{}-{digest:.8}-{}", name.trim_end_matches(['.', '-']), row.number);
    Key::new(&CONTROLLER_REVISION, owner.namespace(), &name)
}

/// That of a revision that was once promoted, if its record can still be read.
pub fn template_of(
    owner: &Object,
    revision: &str,
    cluster: &dyn Cluster,
) -> Result<Option<Value>, Unreadable> {
    let history = History::of(owner).unwrap_or_default();
    let Some(row) = history.find(revision).filter(|row| row.was_promoted()) else {
        return Ok(None);
    };
    match cluster.get(&key(owner, row)) {
        Err(Unreadable::Loading) => Err(Unreadable::Loading),
        found => {
            Ok(found.ok().flatten().and_then(|it| Record::of(&it)).map(|it| it.content.template))
        }
    }
}

impl Record {
    pub fn of(stored: &Object) -> Option<Self> {
        let is_known = stored.at("/data/version").as_u64() <= Some(VERSION);
        serde_json::from_str(stored.text("/data/release")).ok().filter(|_| is_known)
    }
}

impl History {
    /// The records to write and to delete. None is waited for: a read that has yet to be answered
    /// starts another pass when it is.
    pub(super) fn archive(
        &mut self,
        kind: &'static Kind,
        owner: &Object,
        cluster: &dyn Cluster,
        content: impl FnOnce() -> Option<Content>,
    ) -> Vec<Wanted> {
        let mut wanted = Vec::new();
        self.expired.retain(|row| {
            let Ok(record) = cluster.child(key(owner, row)) else { return true };
            wanted.push(record.deleted().at(Order::Record));
            record.live.is_some()
        });
        let Some(latest) = self.latest.as_ref().filter(|_| !self.is_archived) else {
            return wanted;
        };
        let Ok(child) = cluster.child(key(owner, &latest.row)) else { return wanted };
        if child.live.is_some() {
            (self.is_archived, self.unarchived) = (true, Vec::new());
        } else if let Some(content) = content() {
            // As text, which keeps the empty maps and the nulls of a template.
            let release = json!(Record { content, earlier: self.unarchived.clone() }).to_string();
            let record = json!({
                "metadata": {"labels": {HISTORY_OF: owner.uid()}},
                "revision": latest.row.number,
                "data": {"version": VERSION, "release": release},
            });
            wanted.push(child.with(Order::Record, record).created_for(&owner.as_controller(kind)));
        }
        wanted
    }
}
