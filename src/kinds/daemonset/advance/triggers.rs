//! What pauses or fails a canary by itself: restarts, pods that cannot start, and time.

use super::Advance;
use super::canary::Halt;
use crate::engine::command::Override;
use crate::kinds::daemonset::names;
use crate::kinds::daemonset::record::{Restarts, Trial};
use crate::kinds::daemonset::spec::{AutoFail, AutoPause, Canary};
use crate::object::summary::Pod;
use crate::object::{EventType, Milestone};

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

    fn failure(&mut self, rules: &AutoFail, trial: &Trial, pods: &[&Pod]) -> Option<String> {
        if let Some(pod) = pods.iter().find(|pod| pod.restarts > rules.max_restarts) {
            return Some(format!(
                "{}: a container of {} restarted {} times",
                last_ending(pod),
                pod.name,
                pod.restarts
            ));
        }
        if trial
            .restarts
            .zip(rules.max_restarting)
            .is_some_and(|(restarts, longest)| restarts.latest.since(restarts.first) > longest)
        {
            return Some("RestartsTimeoutExceeded".to_owned());
        }
        // A gate before the first pod is a person's to open, and has no deadline.
        let timeout = rules.timeout.filter(|_| trial.confirmed)?;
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

fn last_ending(pod: &Pod) -> &str {
    pod.last_ending.as_deref().unwrap_or("Unknown")
}
