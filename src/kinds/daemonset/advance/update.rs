//! Which revision is the active one: going on to a new one, and back to the one before.

use super::Advance;
use crate::kinds::daemonset::fit::Fit;
use crate::kinds::daemonset::observe::Site;
use crate::kinds::daemonset::record::Update;
use crate::kinds::daemonset::revision::Revision;
use crate::object::EventType::Normal;
use crate::object::Milestone;

impl<'a> Advance<'a, '_> {
    /// Whether the spec has the template of a revision before the active one.
    pub(super) fn is_reverted(&self) -> bool {
        let latest = &self.snapshot.latest;
        self.record.active != latest.name()
            && (self.snapshot.is_undone
                || self.record.earlier.contains(&latest.digest())
                || self.past.history.is_revert(latest.name()))
    }

    /// Makes the latest revision the active one.
    pub(super) fn activate(&mut self) {
        let (snapshot, latest) = (self.snapshot, self.snapshot.latest.name());
        if self.record.active == latest {
            return;
        }
        if self.is_reverted() {
            return self.go_back_to(&snapshot.latest);
        }
        self.say(Normal, "Promoted", &format!("Replica set {latest} is now the active one"));
        self.pass.mark(Milestone::Promoted, None);
        let (outgoing, before) = (snapshot.revision(&self.record.active), self.fallback());
        // A revision that never had the whole fleet is no safe place to go back to.
        let is_unproven = |outgoing: &Revision| {
            before.is_some_and(|before| self.sites_of(before).next().is_some())
                || !self.sites_of(outgoing).any(|site| site.pods.iter().any(|pod| pod.is_ready()))
        };
        let fallback = outgoing.filter(|it| !is_unproven(it)).or(before).or(outgoing);
        self.record.earlier = outgoing.into_iter().chain(fallback).map(Revision::digest).collect();
        self.record.restoring.clear();
        self.switch_to(latest, fallback.map_or(Update::Done, onward_from));
    }

    pub(super) fn go_back_to(&mut self, revision: &Revision) {
        let (name, active) = (revision.name(), &self.record.active);
        self.say(Normal, "RolledBack", &format!("The fleet goes back from {active} to {name}"));
        self.record.earlier.clear();
        self.switch_to(name, Update::Back);
    }

    fn switch_to(&mut self, active: &str, update: Update) {
        self.pass.has_new_revision = true;
        let record = &mut self.record;
        (record.active, record.update, record.ramp_since) = (active.to_owned(), update, None);
        (record.overridden, record.fleet_paused) = (None, false);
        record.were_down.clear();
    }

    /// Where an abort of the rolling update would take the fleet.
    pub(super) fn fallback(&self) -> Option<&'a Revision> {
        let Update::Onward { fallback } = &self.record.update else { return None };
        self.snapshot.revision(fallback).filter(|it| it.fits_any(&self.snapshot.sites))
    }

    /// For an update that began with no record of the revision before: that is the older one with
    /// the most nodes.
    pub(super) fn find_update(&mut self) {
        let created = |it: &'a Revision| it.child.at("/metadata/creationTimestamp").as_str();
        let Some(active) = self.snapshot.revision(&self.record.active) else { return };
        let nodes = |revision: &Revision| {
            let sites = self.sites_of(revision);
            sites.filter(|site| !self.record.restoring.contains(&site.node.name)).count()
        };
        let older = self
            .snapshot
            .revisions()
            .filter(|it| created(it) < created(active) && it.condition("Canary-Failed").is_none());
        if let Some(before) = older.filter(|it| nodes(it) > 0).max_by_key(|it| nodes(it)) {
            (self.record.earlier, self.record.update) =
                ([before.digest()].into(), onward_from(before));
        }
    }

    /// Stores what each revision in play is made from.
    pub(super) fn keep_blueprints(&mut self) {
        let record = &self.record;
        let in_play = [Some(record.active.as_str()), record.update.fallback(), record.candidate()];
        let revisions = in_play.into_iter().filter_map(|name| self.snapshot.revision(name?));
        self.record.blueprints =
            revisions.map(|it| (it.name().to_owned(), it.blueprint.clone())).collect();
    }

    /// The nodes that run `revision`, less those where a taint would keep any revision in place.
    fn sites_of<'s>(&'s self, revision: &'s Revision) -> impl Iterator<Item = &'s Site> {
        let sites = self.snapshot.sites.iter();
        sites.filter(|site| site.runs(revision) && revision.demands.fit(&site.node) == Fit::Yes)
    }
}

fn onward_from(revision: &Revision) -> Update {
    Update::Onward { fallback: revision.name().to_owned() }
}
