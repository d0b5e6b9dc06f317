//! What goes into a record of a revision, and what it takes to give the primary one from there.

use serde_json::{Value, json};

use super::{Reader, Workloads};
use crate::kinds::canary::state::Previous;
use crate::kinds::canary::workload::Workload;
use crate::kinds::canary::{config, template};
use crate::object::references::each_reference;
use crate::object::{Child, Key, Object, Obstacle, Revision};
use crate::release::history::Content;
use crate::release::past::Destination;

pub struct Restoration {
    /// With a Secret that keeps its present values, this is another than the one in the record.
    pub revision: Revision,
    pub content: Content,
    /// The primary's copies that are to be written, each with an object that has its values.
    pub copies: Vec<(Child, Object)>,
    /// The ConfigMaps and Secrets whose earlier values are not known.
    pub unrestored: Vec<String>,
}

impl Restoration {
    pub fn previous(&self) -> Previous {
        let primary = self.content.primary.to_string();
        Previous { revision: self.revision.clone(), primary, is_restored: true }
    }
}

impl Workloads {
    /// From the target, from a record or from the primary, whichever has that revision.
    pub fn content_of(&self, revision: &Revision) -> Option<Content> {
        if *revision == self.revision && self.has_target && self.fault.is_none() {
            return Some(self.target_content());
        }
        let recorded = self.restoration_of(revision).map(|it| it.content.clone());
        recorded.or_else(|| self.primary_content(revision))
    }

    fn primary_content(&self, revision: &Revision) -> Option<Content> {
        let is_up = |it: &&Workload| it.pods.is_some_and(|pods| pods.available > 0);
        let primary = self.primary_workload.as_ref().filter(is_up)?;
        self.primary_revision().filter(|held| held == revision)?;
        let mut content = Content { primary: primary.replaceable(), ..Content::default() };
        if !primary.kind.has_pods() {
            return Some(Content { template: primary.service_spec(), ..content });
        }
        let mut template = template::for_target(self, primary);
        each_reference(&mut template["spec"], &mut |it| {
            let key = Key::new(it.kind, primary.object.namespace(), it.name);
            let copy = self.copies.made.iter().find(|copy| copy.key == key);
            // A name that was taken has the target's in it, which only the target's own copies tell.
            let known = self.configs.iter().find(|config| config.copy.key == key);
            let source = known.map(|it| it.source.name()).or(key.name.strip_suffix("-primary"));
            if let Some((values, source)) = copy.and_then(|copy| copy.live.as_ref()).zip(source) {
                let id = config::id(&Key::new(it.kind, "", source));
                content.add(id, values, config::checksum(values), key.name.clone());
                source.clone_into(it.name);
            }
        });
        Some(Content { template, ..content })
    }

    fn target_content(&self) -> Content {
        if !self.target.kind.has_pods() {
            let spec = self.target.service_spec();
            return Content { primary: json!({"spec": spec}), ..Content::of(spec) };
        }
        let mut content = Content::of(self.target.template().0);
        content.primary = json!({"spec": {"template": template::for_primary(self)}});
        for it in &self.configs {
            content.add(
                it.id(),
                &it.source,
                config::checksum(&it.source),
                it.copy.key.name.clone(),
            );
        }
        content
    }

    pub fn restoration_of(&self, revision: &Revision) -> Option<&Restoration> {
        let mut all = [&self.way_back, &self.restored].into_iter().flatten().flatten();
        all.find(|it| it.revision == *revision)
    }
}

impl Reader<'_> {
    /// Inside is why the primary cannot be given that revision, if it cannot.
    pub(super) fn restoration(
        &self,
        to: &Destination,
        workloads: &Workloads,
    ) -> Result<Result<Restoration, String>, Obstacle> {
        let (mut content, mut copies, mut unrestored) =
            (to.content.clone(), Vec::new(), Vec::new());
        for (id, config) in &mut content.configs {
            let source = config::key(id, self.owner.namespace());
            let copy = self.cluster.child(Key { name: config.copy.clone(), ..source.clone() })?;
            if copy.live.as_ref().is_some_and(|live| !self.is_ours(live)) {
                return Ok(Err(format!("{} is someone else's now: rename that", copy.key)));
            }
            let is_saved = |backup: &Child| {
                backup.live.as_ref().is_some_and(|it| config::checksum(it) == config.checksum)
            };
            let backups = workloads.copies.backups.iter();
            let backup = backups.map(|it| &it.backup).find(|it| is_saved(it));
            let known = config.values.clone().map(Object::from);
            let known = known.or_else(|| backup?.live.clone()).or_else(|| copy.live.clone());
            let Some(values) =
                known.map_or_else(|| self.cluster.get(&source), |it| Ok(Some(it)))?
            else {
                return Ok(Err(Destination::lacks(&to.row.revision, &source)));
            };
            let checksum = config::checksum(&values);
            if std::mem::replace(&mut config.checksum, checksum) != config.checksum {
                unrestored.push(id.clone());
            }
            copies.push((copy, values));
        }
        let revision = if unrestored.is_empty() {
            Revision::stored(&to.row.revision)
        } else {
            let target: Value = json!({"spec": {"template": content.template}});
            Workload::new(workloads.target.kind, target.into()).revision(&content.checksums())
        };
        Ok(Ok(Restoration { revision, content, copies, unrestored }))
    }
}
