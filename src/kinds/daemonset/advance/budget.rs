//! Which pods the caps and the budget allow to be created and deleted now.
//!
//! Every count comes from the pods seen in this pass, and the budget is spent in the same step that
//! names its victims. So a pod that is down can never pay for the deletion of one that is up.

use std::collections::BTreeSet;

use super::Advance;
use super::survey::Fleet;
use crate::engine::gates::Gate;
use crate::engine::{Wait, WaitReason, command};
use crate::kinds::daemonset::names;
use crate::kinds::daemonset::record::{Batch, Update};
use crate::kinds::daemonset::revision::Revision;

impl Advance<'_, '_> {
    /// Says what the fleet waits for.
    pub(super) fn spend(&mut self, fleet: &Fleet<'_>, active: &Revision) -> Option<Wait> {
        let is_updated = fleet.old_and_down.is_empty() && fleet.old_and_up.is_empty();
        self.record.fleet_paused &= !is_updated;
        let is_back = is_updated && fleet.empty.is_empty() && fleet.emptying == 0;
        // A node that is tainted now goes back when it no longer is.
        let has_more_to_undo = self.record.update == Update::Back && fleet.out_of_reach > 0;
        if self.record.update == Update::Back && is_back && !has_more_to_undo {
            self.record.update = Update::Done;
        }
        let is_going_back = self.record.update == Update::Back && !is_back;
        let switch =
            [names::FROZEN, names::UPDATE_PAUSED].into_iter().find(|key| self.snapshot.is_set(key));
        let stop = switch.or(self.record.fleet_paused.then_some(command::ANNOTATION));
        let stop = stop.filter(|_| !is_going_back);
        let rule = match self.record.update {
            Update::Onward { .. } if !is_updated => {
                self.pass.gates.pass(Gate::Spread, active.name()).err()
            }
            _ => None,
        };
        self.record.ramp_since =
            self.record.ramp_since.or(Some(self.pass.now)).filter(|_| stop.is_none());
        self.create(fleet, active.exists() && stop != Some(names::FROZEN));
        let is_free = stop.is_none() && rule.is_none();
        if active.exists() && is_free && (is_going_back || self.snapshot.refusal.is_none()) {
            self.replace(fleet);
        }
        let rule = rule.filter(|_| stop.is_none() && self.record.restoring.is_empty());
        let wait = rule.or_else(|| self.wait(fleet, active, stop));
        if wait.is_none() && !has_more_to_undo {
            self.record.update = Update::Done;
        }
        wait
    }

    /// Slow start holds back only the fleet, and never a canary or its rollback.
    fn create(&mut self, fleet: &Fleet<'_>, fleet_too: bool) {
        let (spec, now) = (&self.snapshot.spec, self.pass.now);
        let empty = if fleet_too { &fleet.empty[..] } else { &[] };
        if fleet.urgent.is_empty() && empty.is_empty() {
            return;
        }
        let births = self
            .snapshot
            .sites
            .iter()
            .flat_map(|site| &site.pods)
            .filter(|pod| !pod.of_daemon_set)
            .filter_map(|pod| pod.born);
        let recent = births
            .filter(|born| !self.pass.reached(self.pass.own_time(*born) + spec.window))
            .count();
        let ramped = self.record.ramp_since.map_or(0, |since| {
            now.since(since).as_millis() / spec.ramp_interval.as_millis().max(1)
        });
        let steps = u32::try_from(ramped + 1).unwrap_or(u32::MAX);
        let ramp = spec.ramp_step.of(fleet.size).saturating_mul(steps as usize);

        let urgent = fleet.urgent.iter().copied().take(spec.max_creations.saturating_sub(recent));
        let room = ramp.min(spec.max_creations.saturating_sub(urgent.len())).saturating_sub(recent);
        let created = urgent.chain(empty.iter().take(room).map(|site| (*site, false)));
        self.work.create.extend(created.map(|(site, is_canary)| (site.node.clone(), is_canary)));
        if let Some(since) = self.record.ramp_since.filter(|_| empty.len() > room) {
            self.pass.reached(since + spec.ramp_interval.saturating_mul(steps));
        }
    }

    /// Pods that are down go first. They cost no availability, but still count as in flight, or an
    /// outage would send a new version everywhere at once.
    fn replace(&mut self, fleet: &Fleet<'_>) {
        let spec = &self.snapshot.spec;
        let (limit, forgiven) =
            (spec.max_unavailable.of(fleet.size), spec.max_forgiven.of(fleet.size));
        let in_flight = fleet.empty.len() + fleet.changing + fleet.lost.len()
            - (fleet.excusable + fleet.lost.len()).min(forgiven);
        let down = fleet.old_and_down.iter().take(limit.saturating_sub(in_flight));
        let up = fleet
            .old_and_up
            .iter()
            .take(limit.saturating_sub(in_flight + fleet.old_and_down.len()));

        let is_done = fleet.old_and_down.is_empty() && fleet.old_and_up.is_empty();
        let open = self
            .record
            .batch
            .take()
            .filter(|batch| !is_done && !self.pass.reached(batch.since + spec.window));
        let mut batch = open.unwrap_or(Batch { since: self.pass.now, nodes: BTreeSet::new() });
        for (site, pod) in down.chain(up) {
            let name = &site.node.name;
            // A node that is picked again after a failed write has been counted already.
            if batch.nodes.len() < limit || batch.nodes.contains(name) {
                batch.nodes.insert(name.clone());
                if pod.is_ready() {
                    self.work.delete.push((*pod).clone());
                } else {
                    self.work.delete_if_down.push((*pod).clone());
                    let is_excused = self.record.were_down.len() < forgiven;
                    self.record.were_down.extend(is_excused.then(|| name.clone()));
                }
            }
        }
        self.record.batch = Some(batch).filter(|batch| !batch.nodes.is_empty());
    }

    fn wait(&self, fleet: &Fleet<'_>, active: &Revision, stop: Option<&str>) -> Option<Wait> {
        let outdated = fleet.old_and_down.len() + fleet.old_and_up.len();
        let unavailable = fleet.empty.len() + fleet.changing + fleet.old_and_down.len();
        let is_held = |key: &&str| outdated > 0 || *key == names::FROZEN && !fleet.empty.is_empty();
        let mut message = if !self.record.restoring.is_empty() {
            format!("{} canary nodes to get {} back", self.record.restoring.len(), active.name())
        } else if stop.filter(is_held) == Some(command::ANNOTATION) {
            return Some(Wait::for_resume());
        } else if let Some(key) = stop.filter(is_held) {
            return Some(Wait::new(
                WaitReason::Resume,
                format!("the annotation {key} to be set to false"),
            ));
        } else if outdated > 0 {
            let limit = self.snapshot.spec.max_unavailable.of(fleet.size);
            format!(
                "{outdated} of {} nodes to be updated, with {unavailable} unavailable and {limit} allowed",
                fleet.size
            )
        } else if unavailable > 0 {
            format!("pods on {unavailable} of {} nodes to be ready", fleet.size)
        } else if fleet.contested > 0 {
            let old = self.snapshot.owner.annotation(names::OLD_DAEMON_SET).unwrap_or_default();
            let message = format!(
                "DaemonSet {old} to give up {} nodes, where it would put its pods back: set its updateStrategy to OnDelete, and leave a NoSchedule taint that only the ExtendedDaemonSet tolerates",
                fleet.contested
            );
            return Some(Wait::new(WaitReason::Correction, message));
        } else if fleet.size > 0 || self.record.trial().is_some() {
            return None;
        } else if active.fits_any(&self.snapshot.sites) {
            "a node that fits it to be ready and schedulable".to_owned()
        } else {
            let message =
                "a node that fits spec.selector, its nodeSelector, affinity and tolerations";
            return Some(Wait::new(WaitReason::Nodes, message));
        };
        if let [first, ..] = &self.work.unresponsive[..] {
            let count = self.work.unresponsive.len();
            message += &format!(
                ". On {count} nodes, such as {first}, a pod cannot be scheduled or will not go: mend or delete them, or raise maxPodSchedulerFailure"
            );
        }
        if let [first, ..] = &fleet.lost[..] {
            let (count, first) = (fleet.lost.len(), &first.node.name);
            message += &format!(
                ". {count} nodes, such as {first}, went down on this revision: mend or delete them, or raise maxPodSchedulerFailure"
            );
        }
        Some(Wait::new(WaitReason::PrimaryPods, message))
    }
}
