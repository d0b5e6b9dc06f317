//! What each of Penstock's own commands does to an ExtendedDaemonSet.

use super::Advance;
use crate::engine::command::{CommandError, Override, Verb};
use crate::kinds::daemonset::names;
use crate::kinds::daemonset::record::{Canary, Trial, Update};
use crate::release::Situation;

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        let latest = self.snapshot.latest.name();
        self.record.overridden.take_if(|(about, _)| about != latest);
        if self.snapshot.record.is_none() {
            self.pass.take_only_aborts();
        }
        // The active revision goes on rolling out during a fix's canary, so an abort may name it.
        let active = self.record.active.clone();
        let is_named = active != latest && self.pass.aborts.iter().any(|it| it.revision == active);
        if let Some(fallback) = self.fallback().filter(|it| is_named && it.name() != latest) {
            self.pass.command_for(&active);
            self.go_back_to(fallback);
            self.pass.reply = Some(Ok(()));
        } else if let Some(verb) = self.pass.command_for(latest) {
            let reply = self.past.answer_while_undone(verb);
            self.pass.reply = Some(reply.unwrap_or_else(|| self.obey(verb)));
        }
    }

    pub(super) fn abort(&mut self, cause: &str) -> Result<(), CommandError> {
        let (snapshot, latest) = (self.snapshot, self.snapshot.latest.name());
        // A retry that comes with the abort must not undo it.
        self.record.take_retry(snapshot.owner.annotation(names::RETRY));
        if self.record.failure().is_some_and(|it| it.replica_set == latest) {
            return Err(CommandError::Failed);
        }
        let is_active = self.record.active == latest;
        if self.is_reverted() || is_active && self.record.update == Update::Back {
            return Err(going_back());
        }
        match self.fallback() {
            Some(fallback) if is_active => self.go_back_to(fallback),
            _ if !is_active && snapshot.revision(&self.record.active).is_some() => {}
            _ => return Err(CommandError::NoRelease),
        }
        let nodes = self.record.trial().map(|trial| trial.nodes.clone()).unwrap_or_default();
        self.fail(Trial::new(latest, nodes, self.pass.now), cause.to_owned());
        Ok(())
    }

    fn obey(&mut self, verb: Verb) -> Result<(), CommandError> {
        let (snapshot, latest) = (self.snapshot, self.snapshot.latest.name());
        let trial = self.record.trial().filter(|trial| trial.replica_set == latest).cloned();
        let is_waiting = !snapshot.owner.at("/status/waitingFor").is_null();
        let situation = self.record.situation(latest, is_waiting);
        let is_going_back =
            matches!(situation, Situation::Promoting { .. }) && self.record.update == Update::Back;
        if let Some(refusal) = &snapshot.refusal
            && !matches!(verb, Verb::Abort | Verb::Pause | Verb::Undo)
        {
            return Err(CommandError::HeldElsewhere(refusal.to_string()));
        }
        let order = match (verb, trial) {
            (Verb::Abort, _) => return self.abort("aborted by a command"),
            (Verb::Undo, _) => return self.undo(),
            (Verb::Resume, None) if self.record.fleet_paused => self.resume(None).map(|()| None)?,
            _ if is_going_back && verb != Verb::Retry => return Err(going_back()),
            _ if let Err(why) = situation.admits(verb) => return Err(why),
            (Verb::Retry, _) => {
                self.record.canary = None;
                None
            }
            (Verb::Pause, trial) => {
                self.record.fleet_paused = self.record.update != Update::Back;
                trial.map(|_| Override::Paused)
            }
            (Verb::Resume, trial) => self.resume(trial).map(|()| None)?,
            (_, None) => return Err(CommandError::Promoted),
            _ if snapshot.is_set(names::PAUSED) => return Err(held_by(names::PAUSED)),
            (Verb::PromoteFully, Some(_)) => Some(Override::Unchecked),
            (Verb::Promote, Some(trial)) if !trial.confirmed => {
                let opened = Trial { confirmed: true, since: self.pass.now, gate: None, ..trial };
                self.record.canary = Some(Canary::Trying(opened));
                None
            }
            (Verb::Promote, Some(trial)) if self.is_up(&trial) => Some(Override::Unchecked),
            (Verb::Promote, Some(_)) => return Err(CommandError::NotReady),
        };
        self.record.overridden = order.map(|order| (latest.to_owned(), order));
        Ok(())
    }

    fn is_up(&self, trial: &Trial) -> bool {
        let ready = self.pods_on_trial(trial).iter().filter(|pod| pod.is_ready()).count();
        ready > 0 && ready == trial.nodes.len()
    }

    /// Ends a pause by command, and also an automatic pause, as upstream's unpause does.
    fn resume(&mut self, trial: Option<Trial>) -> Result<(), CommandError> {
        let switches: &[&str] =
            if trial.is_some() { &[names::PAUSED] } else { &[names::UPDATE_PAUSED, names::FROZEN] };
        if let Some(key) = switches.iter().find(|key| self.snapshot.is_set(key)) {
            return Err(held_by(key));
        }
        match trial.filter(|trial| trial.paused.is_some()) {
            Some(trial) => {
                self.record.canary = Some(Canary::Trying(Trial { resumed: true, ..trial }))
            }
            None if self.is_under(Override::Paused) || self.record.fleet_paused => {}
            None => return Err(CommandError::NotPaused),
        }
        self.record.fleet_paused = false;
        Ok(())
    }

    pub(super) fn is_under(&self, order: Override) -> bool {
        self.record.overridden.as_ref().is_some_and(|(_, given)| *given == order)
    }
}

fn held_by(annotation: &str) -> CommandError {
    CommandError::HeldElsewhere(format!("the annotation {annotation} is true: set it to false"))
}

fn going_back() -> CommandError {
    let why = "the fleet is going back to the revision before: apply another template to end that";
    CommandError::HeldElsewhere(why.to_owned())
}
