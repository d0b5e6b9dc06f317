//! What each of Penstock's own commands does to an ExtendedDaemonSet.

use super::Advance;
use crate::daemonset::names;
use crate::daemonset::record::{Canary, Trial};
use crate::model::command::{Override, Rebuff, Verb};

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        let latest = self.scene.latest.name();
        self.record.overridden.take_if(|(about, _)| about != latest);
        if self.scene.record.is_none() {
            self.pass.take_only_aborts();
        }
        if let Some(verb) = self.pass.command_for(latest) {
            self.pass.reply = Some(self.obey(verb));
        }
    }

    fn obey(&mut self, verb: Verb) -> Result<(), Rebuff> {
        let (scene, latest) = (self.scene, self.scene.latest.name());
        let has_failed = self.record.failure().is_some_and(|it| it.replica_set == latest);
        let trial = self.record.trial().filter(|trial| trial.replica_set == latest).cloned();
        let is_rolling =
            self.record.active == latest && !scene.owner.at("/status/waitingFor").is_null();
        let order = match (verb, trial) {
            (Verb::Retry, _) if has_failed => {
                self.record.canary = None;
                None
            }
            (Verb::Retry, _) => return Err(Rebuff::NotFailed),
            (Verb::Resume, None) if self.record.fleet_paused => self.resume(None).map(|()| None)?,
            _ if has_failed => return Err(Rebuff::Failed),
            (Verb::Abort, None) if self.record.active != latest && !scene.others.is_empty() => {
                let nodes = self.record.trial().map(|it| it.nodes.clone()).unwrap_or_default();
                self.fail(Trial::new(latest, nodes, self.pass.now), "aborted by a command".into());
                None
            }
            (_, None) if !is_rolling => return Err(Rebuff::NoRelease),
            (Verb::Pause, trial) => {
                self.record.fleet_paused = true;
                trial.map(|_| Override::Paused)
            }
            (Verb::Resume, trial) => self.resume(trial).map(|()| None)?,
            (_, None) => return Err(Rebuff::Promoted),
            (Verb::Abort, Some(trial)) => {
                self.fail(trial, "aborted by a command".to_owned());
                None
            }
            _ if scene.is_set(names::PAUSED) => return Err(held_by(names::PAUSED)),
            (Verb::PromoteFully, Some(_)) => Some(Override::Unchecked),
            (Verb::Promote, Some(trial)) if !trial.confirmed => {
                let opened = Trial { confirmed: true, since: self.pass.now, gate: None, ..trial };
                self.record.canary = Some(Canary::Trying(opened));
                None
            }
            (Verb::Promote, Some(trial)) if self.is_up(&trial) => Some(Override::Unchecked),
            (Verb::Promote, Some(_)) => return Err(Rebuff::NotReady),
        };
        self.record.overridden = order.map(|order| (latest.to_owned(), order));
        Ok(())
    }

    fn is_up(&self, trial: &Trial) -> bool {
        let ready = self.pods_on_trial(trial).iter().filter(|pod| pod.is_ready()).count();
        ready > 0 && ready == trial.nodes.len()
    }

    /// It also ends an automatic pause, as upstream's unpause does.
    fn resume(&mut self, trial: Option<Trial>) -> Result<(), Rebuff> {
        let switches: &[&str] =
            if trial.is_some() { &[names::PAUSED] } else { &[names::UPDATE_PAUSED, names::FROZEN] };
        if let Some(key) = switches.iter().find(|key| self.scene.is_set(key)) {
            return Err(held_by(key));
        }
        match trial.filter(|trial| trial.paused.is_some()) {
            Some(trial) => {
                self.record.canary = Some(Canary::Trying(Trial { resumed: true, ..trial }))
            }
            None if self.is_under(Override::Paused) || self.record.fleet_paused => {}
            None => return Err(Rebuff::NotPaused),
        }
        self.record.fleet_paused = false;
        Ok(())
    }

    pub(super) fn is_under(&self, order: Override) -> bool {
        self.record.overridden.as_ref().is_some_and(|(_, given)| *given == order)
    }
}

fn held_by(annotation: &str) -> Rebuff {
    Rebuff::HeldElsewhere(format!("the annotation {annotation} is true: set it to false"))
}
