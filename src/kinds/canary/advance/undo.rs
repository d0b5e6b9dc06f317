//! Giving the primary an earlier revision once a promotion is over: by a command, or for the guard.

use super::Advance;
use crate::base::Labels;
use crate::engine::command::{CommandError, Verb};
use crate::kinds::canary::config;
use crate::kinds::canary::observe::Workloads;
use crate::kinds::canary::spec::Spec;
use crate::kinds::canary::state::{Stage, State};
use crate::object::kind::SECRET;
use crate::release::history::Row;
use crate::release::past::{Destination, Rounds, identity};

impl Advance<'_, '_> {
    pub(super) fn undo(&mut self) -> Result<Stage, CommandError> {
        let to = self.past.asked_for()?.row.clone();
        let refuse = |why: String| Err(CommandError::NoWayBack(why));
        let State { stage, previous, applied, promoted, .. } = &self.state;
        if matches!(stage, Stage::Adopting | Stage::Switching | Stage::Reverting { .. }) {
            return refuse("its traffic is being handed over: try again afterwards".to_owned());
        }
        let is_saved = previous.as_ref().is_some_and(|it| it.revision.to_string() == to.revision);
        let is_live = promoted.to_string() == to.revision;
        if (is_live || is_saved) && stage.situation(true).admits(Verb::Abort).is_ok() {
            return Ok(self.fail("undone by a command", ""));
        }
        let restoration = match &self.workloads.way_back {
            _ if is_live => return refuse(format!("it is at revision {promoted} already")),
            _ if applied.to_string() == to.revision => {
                return refuse(format!("revision {applied} is the target's own: retry it"));
            }
            _ if is_saved => None,
            Some(Ok(restoration)) => Some(restoration),
            Some(Err(why)) => return refuse(why.clone()),
            None => return Err(CommandError::NotReady),
        };
        let unrestored = restoration.map(|it| it.unrestored.clone()).unwrap_or_default();
        if restoration.is_some_and(|it| it.revision == *promoted) {
            return refuse(format!(
                "it differs only in {}, whose earlier values are not kept: put those back",
                unrestored.join(" and ")
            ));
        }
        if let Some(restoration) = restoration {
            self.state.previous = Some(restoration.previous());
        }
        Ok(self.go_back(&to, None, unrestored))
    }

    /// `state.previous` is the revision to go to.
    fn go_back(&mut self, to: &Row, cause: Option<&str>, unrestored: Vec<String>) -> Stage {
        let revision = self.state.previous.as_ref().map(|it| it.revision.to_string());
        let (declared, target) = (self.state.applied.to_string(), &self.workloads.target.object);
        let mut undo = self.past.new_undo(to, revision.as_deref(), declared, cause, target);
        if !unrestored.is_empty() {
            undo.message += &format!(
                ". Not restored, since earlier values are not kept: {}",
                unrestored.join(", ")
            );
        }
        undo.unrestored = unrestored;
        let stage = self.fail(&undo.message, "");
        (self.past.undo, self.past.guard, self.state.overridden) = (Some(undo), None, None);
        stage
    }

    /// Whether the target differs from the revision that was undone only in Secrets, and those are
    /// not what was undone. A certificate's renewal must not bring a bad image back.
    pub(super) fn has_only_renewed_secrets(&self) -> bool {
        let Workloads { target, checksums, .. } = self.workloads;
        let is_alike = |others: &Labels| {
            let is_public = |(id, _): &(&String, &String)| *config::key(id, "").kind != SECRET;
            others.iter().filter(is_public).eq(checksums.iter().filter(is_public))
        };
        let was_about_secrets =
            self.past.origin.as_ref().is_some_and(|Destination { content, .. }| {
                identity(&content.template) == identity(&target.template().0)
                    && is_alike(&content.checksums())
            });
        self.past.undo.is_some()
            && !was_about_secrets
            && target.revision(&self.state.configs) == self.state.applied
            && is_alike(&self.state.configs)
    }

    /// Ends the guard and the undo of any revision but the target's.
    pub(super) fn account_for_past(&mut self) {
        let applied = self.state.applied.to_string();
        self.past.keep_guard(self.owner, &applied);
        self.past.guard.take_if(|_| !matches!(self.state.stage, Stage::Succeeded));
        self.past
            .undo
            .take_if(|it| it.in_place_of != applied || self.state.stage.failure().is_none());
    }

    /// The rollback, if the guard has failed.
    pub(super) fn watch_promoted(&mut self) -> Option<Stage> {
        let guard = self.past.guard.as_ref()?;
        let Some(cause) = guard.failure.clone() else {
            let Spec { interval, threshold, .. } = *self.spec;
            let rounds = Rounds { checks: &self.workloads.guard_checks, interval, threshold };
            self.past.check_guard(self.owner, &rounds, self.pass);
            return None;
        };
        let to = guard.back_to.clone();
        if self.state.previous.as_ref().is_none_or(|it| it.revision == self.state.promoted) {
            self.past.give_up_guard("someone has edited the primary", self.pass);
            return None;
        }
        Some(self.go_back(&to, Some(&cause), Vec::new()))
    }
}
