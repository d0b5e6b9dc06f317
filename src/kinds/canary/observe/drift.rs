//! Edits that someone has made to the primary, or to its copies of ConfigMaps and Secrets.
//!
//! They may be an emergency's, so they are not undone. An edited primary counts as holding a
//! revision of its own, which the next promotion replaces like any other.

use serde_json::{Value, json};

use super::Workloads;
use crate::engine::Machine;
use crate::kinds::canary::state::{Imprint, State};
use crate::kinds::canary::{Canaries, config};
use crate::object::{Child, Object, Revision};

/// An object that is not as Penstock left it.
#[derive(Clone)]
pub struct Edit {
    pub object: String,
    /// Its field manager, if the edit has left a trace of that.
    pub author: Option<String>,
}

/// The field manager, other than Penstock, that last wrote any of these fields.
fn author(object: &Object, fields: &[&str]) -> Option<String> {
    let entries = object.list("/metadata/managedFields").iter();
    let has_any = |entry: &&Value| fields.iter().any(|it| entry["fieldsV1"].pointer(it).is_some());
    let others = entries.filter(|entry| entry["manager"] != Canaries::MANAGER).filter(has_any);
    others.max_by_key(|entry| entry["time"].as_str())?["manager"].as_str().map(str::to_owned)
}

fn config_author(copy: &Child) -> Option<String> {
    author(copy.live.as_ref()?, &["/f:data", "/f:binaryData"])
}

impl Workloads {
    fn copies_in_use(&self) -> impl Iterator<Item = &Child> {
        let used = self.primary.live.iter().flat_map(|it| config::used_by(it, it.namespace()));
        used.filter_map(|key| self.copies.made.iter().find(|copy| copy.key == key))
    }

    /// The primary as it is, or as it will be once its configuration has been given back.
    pub fn imprint(&self, revision: Revision, is_restoring: bool) -> Option<Imprint> {
        let primary = self.primary_workload.as_ref().filter(|it| it.kind.has_pods())?;
        let checksum = |copy: &Child| {
            let saved = self.copies.backups.iter().find(|it| it.copy.key == copy.key);
            // With no other author, a copy that differs from its backup is a promotion's doing.
            let saved = saved.filter(|_| is_restoring && config_author(copy).is_none());
            let content = saved.and_then(|it| it.backup.live.as_ref()).or(copy.live.as_ref())?;
            Some((config::id(&copy.key), config::checksum(content)))
        };
        let pod = Revision::of(&primary.template().canonical()["spec"]).to_string();
        Some(Imprint {
            revision,
            pod,
            configs: self.copies_in_use().filter_map(checksum).collect(),
        })
    }

    /// The checksum that a copy has while the primary is true to `revision`, if that is known.
    fn intended(&self, revision: &Revision, copy: &Child) -> Option<String> {
        let config = self.configs.iter().find(|config| config.copy.key == copy.key);
        config.filter(|_| *revision == self.revision).map(|it| config::checksum(&it.source))
    }

    /// Corrects the imprint's checksums, so that Penstock's repair of a copy counts as no edit, and
    /// someone's edit from before the first imprint counts as one.
    pub fn correct(&self, imprint: &mut Imprint, is_first: bool) {
        for copy in self.copies_in_use() {
            let is_due = |sum: &String| {
                copy.live.as_ref().map(config::checksum).as_ref() == Some(sum)
                    || is_first && config_author(copy).is_some()
            };
            let intended = self.intended(&imprint.revision, copy).filter(is_due);
            imprint.configs.extend(intended.map(|sum| (config::id(&copy.key), sum)));
        }
    }

    pub fn template_edit(&self) -> Edit {
        let author = self.primary.live.as_ref().and_then(|it| author(it, &["/f:spec/f:template"]));
        Edit { object: self.primary.key.to_string(), author }
    }

    /// What the primary with this `stamp` really holds, unless it is being changed on purpose.
    pub(super) fn as_edited(
        &self,
        stamp: Revision,
        prior: &State,
    ) -> Option<(Revision, Option<Edit>)> {
        if prior.stage.has_touched_primary() || prior.stage.is_copying() {
            return None;
        }
        let of_template = self.primary.live.as_ref().map(|_| self.template_edit());
        let left = prior.imprint.as_ref().filter(|it| it.revision == stamp || stamp.is_edited());
        let Some(left) = left else {
            // `kubectl rollout undo` brings back the stamp along with the template.
            return Some((stamp, of_template.filter(|edit| edit.author.is_some())));
        };
        let mut left = left.clone();
        self.correct(&mut left, false);
        let mut found = self.imprint(left.revision.clone(), prior.restoring().is_some())?;
        found.configs.retain(|id, checksum| left.configs.get(id).is_some_and(|it| it != checksum));
        let copy = self.copies_in_use().find(|it| found.configs.contains_key(&config::id(&it.key)));
        let of_copy = copy.map(|it| Edit { object: it.key.to_string(), author: config_author(it) });
        Some(match of_template.filter(|_| found.pod != left.pod).or(of_copy) {
            Some(edit) => (Revision::edited(&json!(found)), Some(edit)),
            None => (found.revision, None),
        })
    }
}
