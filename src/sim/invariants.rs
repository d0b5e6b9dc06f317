//! The invariants of `docs/design/architecture.md`, judged from outside: from objects, pods and answers,
//! never from the state that the machine stores.

mod balancers;
mod canaries;
pub mod fleets;
mod proxies;
pub mod readiness;
pub mod rollouts;
mod rules;

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::nodes::{self, Nodes, image};
use super::store::Store;
use super::{DRAIN_DELAY, proxy, routes};
use crate::base::Time;
use crate::engine::Answer;
use crate::engine::command::{self, Command, Verb};
use crate::http::Measurement;
use crate::object::Object;

/// A broken invariant.
#[derive(Debug, thiserror::Error)]
#[error("invariant {invariant} is broken: {detail}")]
pub struct Violation {
    /// Its number in `docs/design/architecture.md`, or 0 for a panic.
    pub invariant: u8,
    detail: String,
}

impl Violation {
    pub(super) fn new(invariant: u8, detail: impl Display) -> Self {
        Self { invariant, detail: detail.to_string() }
    }
}

fn ensure(holds: bool, invariant: u8, detail: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(invariant, detail())) }
}

#[derive(Clone, Default)]
pub struct Invariants {
    /// By the name of a Canary's target, or the UID of a Rollout.
    histories: BTreeMap<String, History>,
    /// The last count above 0 that a user gave each workload.
    declared: BTreeMap<String, u32>,
    applications: canaries::edits::Applications,
    envoys: proxies::Envoys,
    balancers: balancers::Balancers,
    pub fleets: fleets::Fleets,
    pub rollouts: rollouts::Rollouts,
    pub rules: rules::Rules,
    disturbed: Option<Time>,
    hurried_until: Option<Time>,
}

#[derive(Clone, Default)]
struct History {
    /// Each split, and when it began. The last is the current one.
    splits: Vec<Split>,
    /// The images that gave each measurement since the last step, or a Rollout's stable hashes.
    measured: Vec<String>,
    approved: Approved,
    /// When a rollback said that it would stop waiting for the primary.
    patience_ends: Option<Time>,
    /// Whether a user has told a Rollout to skip steps.
    user_skipped: bool,
    /// The revisions of a Canary that a user has promoted by hand.
    waived: Vec<String>,
    /// The revisions of a Canary that have been promoted, each with its image.
    proven: BTreeMap<String, String>,
    /// The most ready pods that its primary has had.
    most_ready: usize,
    /// A Rollout's count at its latest writes.
    counts: Vec<(Time, u32)>,
}

/// The image that was measured when promotion began.
#[derive(Clone, Debug, Default, PartialEq)]
enum Approved {
    #[default]
    Nothing,
    Image(String),
    /// The target had changed unseen.
    Unknown,
}

#[derive(Clone)]
struct Split {
    since: Time,
    by_user: bool,
    shares: BTreeMap<String, u32>,
}

/// One write of the operator.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    pub store: &'a Store,
    pub nodes: &'a Nodes,
    pub owner: &'a Object,
    pub before: Option<&'a Object>,
    pub after: &'a Object,
    pub now: Time,
    /// The time as the operator has it.
    pub clock: Time,
    /// From when on there are changes that it had not heard of when it decided.
    pub blind_since: Option<Time>,
}

impl Snapshot<'_> {
    fn could_know(&self, time: Time) -> bool {
        self.blind_since.is_none_or(|since| time < since)
    }

    /// A new workload or Service raises no share: it fills a place that traffic already went to.
    fn only_fills(&self) -> bool {
        self.before.is_none() && !routes::KINDS.contains(&self.after.text("/kind"))
    }
}

impl Invariants {
    pub fn after_user_write(
        &mut self,
        store: &Store,
        kind: &str,
        name: &str,
        patch: &Value,
        now: Time,
    ) {
        self.note_disturbance(now);
        self.rules.after_user_write(store, kind, name, patch, now);
        if kind == "Node" {
            self.fleets.note_node_change(name, now);
        }
        let count = Object::from(patch.clone()).count("/spec/replicas");
        if kind != "Canary" && count > 0 {
            self.declared.insert(name.to_owned(), count);
        }
        let patched = Object::from(patch.clone());
        let command = command::given(&patched).pop();
        let promotion = command
            .and_then(|text| text.parse::<Command>().ok())
            .filter(|command| matches!(command.verb, Verb::Promote | Verb::PromoteFully));
        self.rollouts.entrances.note_user_write(kind, name);
        for rollout in store.all("Rollout") {
            let history = self.histories.entry(rollout.uid().to_owned()).or_default();
            history.user_skipped |= promotion.is_some();
            history.user_skipped |= ["promoteFull", "currentStepIndex"]
                .iter()
                .any(|command| !patch["status"][command].is_null());
            history.record(Split {
                since: now,
                by_user: true,
                shares: self.rollouts.entrances.shares(store, rollout),
            });
        }
        self.applications.note_user_write(kind, name, patch);
        for canary in store.all("Canary").map(proxy::as_bound) {
            let history = self.histories.entry(proxy::target(&canary).to_owned()).or_default();
            history.waived.extend(promotion.as_ref().map(|command| command.revision.clone()));
            history.record(Split {
                since: now,
                by_user: true,
                shares: proxy::shares(store, &canary),
            });
        }
    }

    pub fn note_answer(&mut self, target: &str, answer: &Answer, serving: Option<&Value>) {
        let has_value = matches!(
            answer,
            Answer::Metric(Measurement::Values(_)) | Answer::Reading(Ok(_)) | Answer::Judged(Ok(_))
        );
        if let Some(template) = serving.filter(|_| has_value) {
            self.histories
                .entry(target.to_owned())
                .or_default()
                .measured
                .push(image(template).to_owned());
        }
    }

    /// For a simulation that starts in mid-release, where nothing is known of what went before.
    pub fn resumed(store: &Store, now: Time) -> Self {
        let mut invariants = Self::default();
        invariants.after_user_write(store, "", "", &Value::Null, now);
        for history in invariants.histories.values_mut() {
            (history.approved, history.user_skipped) = (Approved::Unknown, true);
        }
        invariants
    }

    /// Someone other than the operator has changed an object or a pod.
    pub fn note_disturbance(&mut self, now: Time) {
        self.disturbed = Some(now);
    }

    /// A new leader cannot know that its clock is ahead of the one before, and cuts waits short.
    pub fn note_clock_jump(&mut self, seconds: i64, now: Time) {
        if seconds > 0 {
            self.hurried_until = Some(now + DRAIN_DELAY * 4);
            self.rules.hurried_until = self.hurried_until;
        }
    }

    /// No operator can know what its watches have not shown it yet. So a write is not judged on
    /// pods and traffic if others have changed something meanwhile. Its own doing excuses nothing.
    fn is_fair(&self, snapshot: &Snapshot<'_>) -> bool {
        self.disturbed.is_none_or(|time| snapshot.could_know(time))
            && self.hurried_until.is_none_or(|time| time <= snapshot.now)
    }

    pub fn after_write(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        // Its endpoints are another controller's doing.
        if snapshot.before.is_none() && snapshot.after.text("/kind") == "Service" {
            self.note_disturbance(snapshot.now);
        }
        self.rules.after_write(snapshot)?;
        self.envoys.after_write(snapshot, self.is_fair(snapshot))?;
        self.balancers.after_write(snapshot, self.is_fair(snapshot))?;
        match snapshot.owner.text("/kind") {
            "Canary" => {
                let owner = &proxy::as_bound(snapshot.owner);
                self.after_canary_write(&Snapshot { owner, ..*snapshot })
            }
            "Rollout" => self.after_rollout_write(snapshot),
            "Service" => self.after_service_write(snapshot),
            "ExtendedDaemonSet" => self.fleets.after_write(snapshot),
            _ => Ok(()),
        }
    }
}

impl History {
    fn record(&mut self, split: Split) {
        if self.splits.last().is_none_or(|last| last.shares != split.shares) {
            self.splits.push(split);
        }
    }

    /// A repair gives back a share that a user took away, and raises none.
    fn share_held(&self, workload: &str) -> u32 {
        let splits = [self.splits.last(), self.splits.iter().rfind(|split| !split.by_user)];
        splits
            .into_iter()
            .flatten()
            .filter_map(|split| split.shares.get(workload).copied())
            .max()
            .unwrap_or(0)
    }

    fn note_patience(&mut self, snapshot: &Snapshot<'_>) {
        // The status that ends one wait may begin the next, before the route has been written.
        let (owner, has_just_ended) =
            (snapshot.after, self.patience_ends == Some(snapshot.clock.whole_seconds()));
        let waits = |owner: &Object| owner.text("/status/waitingFor/reason") == "PrimaryPods";
        if waits(owner) && !has_just_ended {
            // With no pod at all, the same wait goes on past its end.
            let goes_on = |end: &Time| *end <= snapshot.clock && snapshot.before.is_some_and(waits);
            self.patience_ends = Time::parse(owner.text("/status/waitingFor/until"))
                .or(self.patience_ends.filter(goes_on));
        } else {
            // A wait that was over before its end excuses nothing later.
            self.patience_ends.take_if(|end| *end > snapshot.clock);
        }
    }

    fn pods_outlive_traffic(
        &self,
        snapshot: &Snapshot<'_>,
        declared: Option<u32>,
    ) -> Result<(), Violation> {
        let (workload, size) = (snapshot.after.name(), nodes::size(snapshot.after));
        let has_served = snapshot.nodes.has_served(workload);
        // To take away the pod that a restart has added is no loss.
        let own = |it: &Object| {
            nodes::size(it)
                .saturating_sub(it.annotation("penstock.dev/restart-surge").is_some().into())
        };
        if !has_served || snapshot.before.is_none_or(|before| size >= own(before)) {
            return Ok(());
        }
        // A rival that keeps changing the route cannot be waited out.
        let fought = self
            .splits
            .iter()
            .filter(|s| s.by_user && s.since + DRAIN_DELAY * 4 >= snapshot.now)
            .count()
            > 3;
        let ends = self.splits.iter().skip(1).map(|next| next.since).chain([snapshot.now]);
        let recent = self
            .splits
            .iter()
            .zip(ends)
            .filter(|(s, end)| *end + DRAIN_DELAY > snapshot.now && !(fought && s.by_user));
        // The operator never reads a rival's weights. It keeps a pod for them, and no more.
        let owed = |split: &Split| {
            Some((*split.shares.get(workload)?).min(if split.by_user { 1 } else { 100 }))
        };
        let share = recent.filter_map(|(split, _)| owed(split)).max().unwrap_or(0);
        let needed = declared.unwrap_or(1).saturating_mul(share).div_ceil(100);
        ensure(size >= needed, 2, || {
            format!("{workload} was shrunk to {size} though it lately had {share}%")
        })
    }
}

#[cfg(test)]
mod tests;
