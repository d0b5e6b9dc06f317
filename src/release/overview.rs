//! Where a release stands, in the same terms for every kind.
//!
//! Each machine makes one from what it has stored, and decides nothing while doing so. Serialized,
//! this is the command line's `-o json`, so its fields are a public interface.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Situation;
use super::past::{Finding, Guard, Undo};
use super::rules;
use crate::analysis::metric_log::MetricLog;
use crate::api::WaitingFor;
use crate::api::penstock::MemberStatus;
use crate::base::{Time, text};
use crate::engine::gates::Holder;
use crate::engine::{WaitReason, command, stored_reason};
use crate::object::Object;

/// Of a pass, and between the operator's clock and the reader's.
const USUAL_DELAY: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    /// In the kind's own words.
    pub phase: String,
    /// The one that all the rest is about, and that a command names.
    pub revision: String,
    /// Of that revision, also once its pods have gone.
    pub images: Vec<String>,
    /// By when another object that it waits for should have moved on.
    #[serde(skip)]
    pub news_due: Option<Time>,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub steps: Vec<String>,
    /// The index of the current step, or their number once all are done.
    pub step: Option<usize>,
    /// The new revision's part, while there are two.
    pub share: Option<Share>,
    pub pods: Vec<Group>,
    /// Those of a ReleaseGroup.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<MemberStatus>,
    pub metrics: Vec<MetricLog>,
    pub waiting_for: Option<WaitingFor>,
    pub held_by: Option<Hold>,
    #[serde(skip)]
    pub situation: Situation,
    /// Given and not yet answered, in order.
    pub pending_commands: Vec<PendingCommand>,
    /// There while the promoted revision is still being judged.
    pub guard: Option<Guarding>,
    /// The revision that an undo or a guard has put in place of the spec's.
    pub went_back_to: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Guarding {
    /// It lasts longer only while its checks fail.
    pub until: Time,
    pub failed_checks: u32,
    /// Why the last check did not pass, if it did not.
    pub setback: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PendingCommand {
    pub command: String,
    pub revision: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "result", content = "cause")]
pub enum Outcome {
    /// The operator has yet to take in what was last applied.
    #[default]
    Unseen,
    Underway,
    Succeeded,
    Failed(String),
    Refused(String),
    /// Someone has changed what was promoted.
    Drifted(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Share {
    pub percent: u32,
    pub of: Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Whole {
    Traffic,
    MatchingTraffic,
    MirroredTraffic,
    Pods,
    Nodes,
}

/// The pods of one revision.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    pub role: &'static str,
    /// Of its workload or replica set.
    pub name: String,
    pub images: Vec<String>,
    pub ready: u32,
    pub wanted: u32,
}

/// One pod of a release that has a pod on each node.
#[derive(Clone, Debug, Hash)]
pub struct Placement {
    pub node: String,
    /// The name of its [`Group`].
    pub group: String,
    pub is_ready: bool,
}

/// What keeps a release from moving, whatever its steps say.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Hold {
    /// A resume ends it.
    Pause,
    /// A field of the spec that is true.
    Field(&'static str),
    Annotation(&'static str),
    /// A ReleasePolicy or a ReleaseGroup.
    Rule(Holder),
}

impl Overview {
    /// The parts that every kind stores alike.
    pub fn of(kind: &'static str, owner: &Object, phase: &str, revision: &str) -> Self {
        Self {
            kind,
            namespace: owner.namespace().to_owned(),
            name: owner.name().to_owned(),
            phase: phase.to_owned(),
            revision: revision.to_owned(),
            waiting_for: WaitingFor::deserialize(owner.at("/status/waitingFor"))
                .ok()
                .map(by_time_of_day),
            pending_commands: command::pending(owner).into_iter().map(PendingCommand::of).collect(),
            ..Self::default()
        }
    }

    /// Adds the rule that holds it, the guard, and what an undo makes of the rest.
    pub fn with_past(mut self, owner: &Object) -> Self {
        let is_held = matches!(stored_reason(owner), Some(WaitReason::Policy | WaitReason::Group));
        let stop = is_held.then(|| rules::Record::of(owner).hold).flatten();
        self.held_by = self.held_by.or(stop.map(|stop| Hold::Rule(stop.holder)));
        if let Some(guard) = Guard::of(owner) {
            if !guard.metrics.is_empty() {
                self.metrics = guard.metrics.logs();
            }
            let setback = match guard.last {
                Finding::Unknown { why } | Finding::Failing { why } => Some(why),
                Finding::Awaited | Finding::Well => None,
            };
            let until = guard.until.whole_seconds();
            self.guard = Some(Guarding { until, failed_checks: guard.failed_checks, setback });
        }
        let is_current = !matches!(self.outcome, Outcome::Unseen | Outcome::Refused(_));
        if let Some(undo) = Undo::of(owner).filter(|_| is_current) {
            (self.outcome, self.step, self.share) = (Outcome::Failed(undo.message), None, None);
            self.went_back_to = Some(undo.to.revision);
            self.situation = Situation::Failed;
        }
        self
    }

    /// Whether an undo has yet to get its pods and its route.
    pub fn is_going_back(&self) -> bool {
        let reason = self.waiting_for.as_ref().map(WaitingFor::reason);
        self.went_back_to.is_some() && reason.is_some_and(|it| it != Some(WaitReason::Resume))
    }

    /// For how long the operator has been late in ending a wait, if that is no mere delay.
    pub fn lateness(&self, now: Time) -> Option<Duration> {
        let until = self.waiting_for.as_ref()?.until.as_deref().and_then(Time::parse);
        let end = until.into_iter().chain(self.news_due).min()?;
        Some(now.since(end)).filter(|late| *late > USUAL_DELAY)
    }
}

fn by_time_of_day(mut wait: WaitingFor) -> WaitingFor {
    if let Some(lag) = wait.clock_lag_millis.take() {
        for text in wait.until.iter_mut().chain([&mut wait.since]) {
            if let Some(time) = Time::parse(text) {
                *text = time.shifted(lag).whole_seconds().to_string();
            }
        }
    }
    wait
}

impl PendingCommand {
    fn of(given: &str) -> Self {
        let mut words = given.split_whitespace().map(|word| text::excerpt(word, 100));
        Self {
            command: words.next().unwrap_or_default(),
            revision: words.next().unwrap_or_default(),
        }
    }
}

/// Whether the status answers the object's spec and its commands. An abort that waits for a refusal
/// to end does not hide that refusal.
pub fn is_answered(owner: &Object) -> bool {
    let seen = owner.at("/status/observedGeneration");
    seen.as_i64().or_else(|| seen.as_str()?.parse().ok()) == Some(owner.generation())
        && (stored_reason(owner) == Some(WaitReason::Correction)
            || command::pending(owner).is_empty() && owner.at("/status/undo/inPlaceOf") != "")
}

impl Group {
    pub fn of(role: &'static str, workload: &Object, ready: u32, wanted: u32) -> Self {
        Self { role, name: workload.name().to_owned(), images: workload.images(), ready, wanted }
    }
}

impl Share {
    pub fn part(part: u32, total: u32, of: Whole) -> Self {
        let percent = u64::from(part.min(total)) * 100 / u64::from(total.max(1));
        Self { percent: percent.try_into().unwrap_or(100), of }
    }
}
