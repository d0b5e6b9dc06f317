//! Decides which revision each node should have, and which pods to create and delete now.

mod budget;
mod canary;
mod checks;
mod commands;
mod selection;
mod survey;
mod triggers;
mod undo;
mod update;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use self::triggers::CANNOT_START;
use super::names;
use super::observe::{Observed, Snapshot};
use super::record::{Canary, Record, Trial};
use super::revision::Revision;
use crate::api::datadog::Counts;
use crate::base::{Refusal, Time};
use crate::engine::{Pass, Wait, WaitReason};
use crate::object::summary::{Node, Pod};
use crate::object::{Event, EventType, Object};
use crate::release::condition::stored_message;
use crate::release::past::{Past, Undo};
use crate::release::{AcceptedSpec, announce};

/// So that whoever watches a canary can still see why it failed.
const KEPT_AFTER_FAILURE: Duration = Duration::from_secs(120);

pub struct Next {
    /// None if it is refused whole.
    pub decision: Option<Decision>,
    pub past: Past,
    pub refusal: Option<Refusal>,
    pub wait: Option<Wait>,
}

pub struct Decision {
    pub record: Record,
    /// Why the canary is paused, if it is.
    pub paused: Option<String>,
    pub work: Work,
    /// The replica sets that are no longer needed.
    pub spent: Vec<String>,
    pub now: Time,
}

/// What follows from the pods seen in this pass.
#[derive(Default)]
pub struct Work {
    /// Nodes, and whether each is a canary's.
    pub create: Vec<(Arc<Node>, bool)>,
    pub delete: Vec<Arc<Pod>>,
    /// These cost no budget because they are down, which a lagging cache may have wrong.
    pub delete_if_down: Vec<Arc<Pod>>,
    /// Pods whose canary label is wrong, and what it should be.
    pub relabel: Vec<(Arc<Pod>, bool)>,
    /// Pod counts, by the name of the replica set.
    pub counts: BTreeMap<String, Counts>,
    /// Nodes whose pod cannot be scheduled or will not go.
    pub unresponsive: Vec<String>,
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let in_part =
        |snapshot: &Snapshot| snapshot.refusal.clone().or(snapshot.checks.as_ref().err().cloned());
    let refusal = observed.snapshot.as_ref().map_or_else(|refusal| Some(refusal.clone()), in_part);
    let said = stored_message(&observed.owner, names::ERROR);
    let correction = refusal.as_ref().map(|it| announce(it, said, "InvalidSpec", pass));
    let mut past = observed.past.clone();
    let Ok(snapshot) = &observed.snapshot else {
        return Next { decision: None, past, refusal, wait: correction };
    };

    let record = snapshot.record.clone().unwrap_or_else(|| found_record(snapshot, pass.now));
    past.undo.take_if(|_| !snapshot.is_undone);
    let (applied, work) = (&observed.owner, Work::default());
    let mut advance = Advance { snapshot, applied, pass, record, past, paused: None, work };
    if advance.record.accepted.is_none() {
        advance.find_update();
    }
    advance.record.accepted = Some(AcceptedSpec::of(&snapshot.owner));
    advance.take_command();
    let trial = advance.follow_the_spec();
    let active = snapshot.revision(&advance.record.active).unwrap_or(&snapshot.latest);
    let fleet = advance.survey(active);
    let rolling = advance.spend(&fleet, active);
    advance.watch_promoted();
    let spent = advance.spent_revisions();
    advance.keep_blueprints();
    let trial = trial.map(|wait| advance.diagnosed(wait, &snapshot.latest));
    let rolling = rolling.map(|wait| advance.diagnosed(wait, active));
    let Advance { record, past, paused, work, .. } = advance;
    // A failure is the last word only once its nodes have been restored.
    let waits = if record.failure().is_some() { [rolling, trial] } else { [trial, rolling] };
    let wait = waits.into_iter().flatten().next().filter(|_| snapshot.refusal.is_none());
    let wait = pass.wait_to_show(wait);
    let wait = pass.with_write_failure(wait.or(correction).or(past.undo.as_ref().map(Undo::wait)));
    Next {
        decision: Some(Decision { record, paused, work, spent, now: pass.now }),
        past,
        refusal,
        wait,
    }
}

/// A first record for an ExtendedDaemonSet that has none, built from upstream's status.
fn found_record(snapshot: &Snapshot, now: Time) -> Record {
    let owner = &snapshot.owner;
    let nodes = owner
        .list("/status/canary/nodes")
        .iter()
        .filter_map(|node| node.as_str().map(str::to_owned));
    let trial = owner.at("/status/canary/replicaSet").as_str().map(|name| {
        let stored =
            |kind: &str, part: &str| snapshot.revision(name)?.condition(kind)?[part].as_str();
        let since = stored("Canary", "lastTransitionTime").and_then(Time::parse).unwrap_or(now);
        let paused = stored("Canary-Paused", "reason").map(str::to_owned);
        let is_up =
            |set: &Revision| set.child.at("/status/ready") == set.child.at("/status/desired");
        let ready_since = snapshot.revision(name).is_some_and(is_up).then_some(since);
        Trial { confirmed: true, paused, ready_since, ..Trial::new(name, nodes.collect(), since) }
    });
    Record {
        active: owner.text("/status/activeReplicaSet").to_owned(),
        canary: trial.map(Canary::Trying),
        retry: owner.annotation(names::RETRY).map(str::to_owned),
        ..Record::default()
    }
}

struct Advance<'a, 'p> {
    snapshot: &'a Snapshot,
    /// The ExtendedDaemonSet as the user has applied it.
    applied: &'a Object,
    pass: &'a mut Pass<'p>,
    record: Record,
    past: Past,
    paused: Option<String>,
    work: Work,
}

impl Advance<'_, '_> {
    fn spent_revisions(&mut self) -> Vec<String> {
        let mut spent = Vec::new();
        for revision in &self.snapshot.others {
            let has_pods =
                self.work.counts.get(revision.name()).is_some_and(|counts| counts.current > 0);
            let failed = revision
                .condition("Canary-Failed")
                .and_then(|c| Time::parse(c["lastTransitionTime"].as_str()?));
            if revision.name() != self.record.active
                && Some(revision.name()) != self.record.update.fallback()
                && !has_pods
                && failed.is_none_or(|at| self.pass.reached(at + KEPT_AFTER_FAILURE))
            {
                spent.push(revision.name().to_owned());
            }
        }
        spent
    }

    /// What is wrong with a revision's pods, if anything is.
    fn problem_with(&self, revision: &Revision) -> Option<String> {
        let pods = self.snapshot.sites.iter().flat_map(|site| &site.pods);
        pods.filter(|pod| revision.made(pod))
            .find_map(|pod| pod.problem.as_ref())
            .map(ToString::to_string)
    }

    fn diagnosed(&self, wait: Wait, revision: &Revision) -> Wait {
        let is_about_pods = matches!(
            wait.reason,
            WaitReason::CanaryPods | WaitReason::PrimaryPods | WaitReason::Pause
        );
        Wait { cause: is_about_pods.then(|| self.problem_with(revision)).flatten(), ..wait }
    }

    fn say(&mut self, kind: EventType, reason: &'static str, message: &str) {
        self.pass.events.push(Event::new(kind, reason, message));
    }
}
