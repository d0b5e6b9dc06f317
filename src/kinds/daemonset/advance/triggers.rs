//! What pauses or fails a canary by itself: restarts, pods that cannot start, and time.

use super::Advance;
use super::canary::Halt;
use crate::base::Time;
use crate::engine::command::Override;
use crate::kinds::daemonset::names;
use crate::kinds::daemonset::record::{Restarts, Trial};
use crate::kinds::daemonset::spec::{AutoFail, AutoPause, Canary};
use crate::object::restarts::{Containers, Family, Tally};
use crate::object::summary::Pod;
use crate::object::{EventType, Milestone};
use crate::release::restarts::{self, Evidence, Side, Verdict};

pub const CANNOT_START: [&str; 11] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImageInspectError",
    "ImagePullBackOff",
    "InvalidImageName",
    "PostStartHookError",
    "PreCreateHookError",
    "PreStartHookError",
    "RegistryUnavailable",
];

impl Advance<'_, '_> {
    pub(super) fn watch_over(
        &mut self,
        strategy: &Canary,
        trial: &mut Trial,
        pods: &[&Pod],
    ) -> Result<(), Halt> {
        let (now, seen) =
            (self.pass.now, pods.iter().fold(0_u32, |sum, pod| sum.saturating_add(pod.restarts)));
        trial.restarts = match trial.restarts {
            Some(before) => Some(Restarts {
                latest: if seen > before.seen { now } else { before.latest },
                seen,
                ..before
            }),
            None => (seen > 0).then_some(Restarts { first: now, latest: now, seen }),
        };
        if let Some(reason) =
            strategy.auto_fail.as_ref().and_then(|rules| self.failure(rules, trial, pods))
        {
            return Err(Halt::Failed(reason));
        }
        let is_set = |key: &str| !self.record.stale_annotations && self.snapshot.is_set(key);
        let (paused, unpaused) = (is_set(names::PAUSED), is_set(names::UNPAUSED));
        if unpaused || trial.resumed {
            trial.paused = None;
        } else if let (None, Some(rules)) = (&trial.paused, &strategy.auto_pause) {
            trial.paused = pods.iter().find_map(|pod| self.pause(rules, pod));
            if let Some(reason) = &trial.paused {
                self.say(
                    EventType::Warning,
                    "CanaryPaused",
                    &format!("Canary {} is paused: {reason}", trial.replica_set),
                );
                self.pass.mark(Milestone::Held, None);
            }
        }
        let by_hand = paused.then(|| {
            self.snapshot.owner.annotation(names::PAUSED_REASON).unwrap_or("Unknown").to_owned()
        });
        let by_command = self.is_under(Override::Paused).then(|| "PausedByCommand".to_owned());
        self.paused = trial.paused.clone().or(by_hand).or(by_command);
        Ok(())
    }

    /// Holds a promotion while a container may be between two restarts, as a slow leak's is.
    pub(super) fn last_look(
        &mut self,
        strategy: &Canary,
        trial: &Trial,
        pods: &[&Pod],
    ) -> Result<(), Halt> {
        let snapshot = self.snapshot;
        let (Some(rules), Some(active)) =
            (&strategy.auto_fail, snapshot.revision(&self.record.active))
        else {
            return Ok(());
        };
        let fleet = snapshot.sites.iter().flat_map(|site| &site.pods).map(AsRef::as_ref);
        let fleet: Vec<&Pod> = fleet.filter(|pod| pod.is_live() && active.made(pod)).collect();
        let since = self.pass.time_of_day(trial.since);
        let cached = Tally {
            new: restarted(pods, since),
            old: restarted(&fleet, since),
            ..Tally::default()
        };
        let evidence = Evidence {
            release: &snapshot.owner,
            revision: trial.replica_set.clone(),
            since: trial.since,
            new: side(&trial.replica_set, pods),
            old: side(active.name(), &fleet),
            mixed: None,
            limit: rules.max_restarts.saturating_add(1),
        };
        match evidence.last_look_after(cached, self.pass) {
            Verdict::Clear => Ok(()),
            Verdict::Looking => Err(Verdict::wait_for_look().into()),
            Verdict::Unsettled(wait) => Err(wait.into()),
            Verdict::Failing(cause) => Err(Halt::Failed(cause)),
        }
    }

    fn failure(&mut self, rules: &AutoFail, trial: &Trial, pods: &[&Pod]) -> Option<String> {
        let mut containers = pods.iter().flat_map(|pod| &pod.restarted);
        if let Some(container) = containers.find(|it| it.count > rules.max_restarts) {
            return Some(restarts::failure(container));
        }
        if trial
            .restarts
            .zip(rules.max_restarting)
            .is_some_and(|(restarts, longest)| restarts.latest.since(restarts.first) > longest)
        {
            return Some("RestartsTimeoutExceeded".to_owned());
        }
        // A gate before the first pod is a person's to open, and has no deadline.
        let is_held = self.pass.gates.earlier_stop(&trial.replica_set).is_some();
        let timeout = rules.timeout.filter(|_| trial.confirmed && !is_held)?;
        self.pass.reached(trial.since + timeout).then(|| "TimeoutExceeded".to_owned())
    }

    fn pause(&mut self, rules: &AutoPause, pod: &Pod) -> Option<String> {
        let started = pod.started.or(pod.born).map_or(self.pass.now, |it| self.pass.own_time(it));
        for reason in pod.waiting.iter().map(String::as_str) {
            let slow = reason == "ContainerCreating" && rules.grace.is_some();
            if (slow || CANNOT_START.contains(&reason))
                && rules.grace.is_none_or(|grace| self.pass.reached(started + grace))
            {
                return Some(if slow { "SlowStartTimeoutExceeded" } else { reason }.to_owned());
            }
        }
        (pod.restarts > rules.max_restarts).then(|| last_ending(pod).to_owned())
    }
}

fn side(replica_set: &str, pods: &[&Pod]) -> Side {
    let selector = [(names::REPLICA_SET_NAME.to_owned(), replica_set.to_owned())].into();
    let count = |count: usize| count.try_into().unwrap_or(u32::MAX);
    Side {
        family: Family { workload: replica_set.to_owned(), selector },
        size: count(pods.len()),
        available: count(pods.iter().filter(|pod| pod.is_ready()).count()),
    }
}

fn restarted(pods: &[&Pod], since: Time) -> Containers {
    let of = |pod: &Pod| pod.restarted.iter().map(|it| it.clone().counted_from(since)).collect();
    let pods = pods.iter().filter(|pod| !pod.restarted.is_empty());
    pods.map(|pod| (pod.uid.clone(), of(pod))).collect()
}

fn last_ending(pod: &Pod) -> &str {
    pod.last_ending.as_deref().unwrap_or("Unknown")
}
