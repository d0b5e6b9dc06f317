//! Judging a revision for a while after its promotion.
//!
//! Only a measurement that is out of bounds counts against it. No data and no answer count for
//! nothing, since going back is no cure for those. `status.guard` lives in users' clusters, under
//! the version of `status.history`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Past;
use crate::analysis::{Check, Journal, Reading, Round, look_for_breach};
use crate::base::time::{parse_duration, span_of};
use crate::base::{Refusal, Time, text};
use crate::engine::Pass;
use crate::object::{Event, EventType, Milestone, Object};
use crate::release::history::Row;

const ANNOTATION: &str = "penstock.dev/guard";
/// Counts where that is missing or 0s. No stored object can have this key.
pub const DEFAULT: &str = "penstock.dev/guard of ReleasePolicy defaults";
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
/// For a value that cannot be read. Whoever wrote it did want a guard.
const MEANWHILE: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guard {
    pub revision: String,
    pub back_to: Row,
    pub since: Time,
    /// It lasts longer only while its checks fail.
    pub until: Time,
    /// Whether any check has passed.
    #[serde(default)]
    pub has_measured: bool,
    #[serde(default)]
    pub failed_checks: u32,
    /// What the last check found.
    #[serde(default)]
    pub last: Finding,
    #[serde(default)]
    due: Option<Time>,
    #[serde(default, skip_serializing_if = "Journal::is_empty")]
    pub metrics: Journal,
    /// The verdict, for the one pass that it takes to act on it.
    #[serde(default)]
    pub failure: Option<String>,
}

/// Of several metrics, the last in this order counts.
#[derive(Clone, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Finding {
    #[default]
    Awaited,
    Unknown {
        why: String,
    },
    Well,
    Failing {
        why: String,
    },
}

impl From<Reading> for Finding {
    fn from(reading: Reading) -> Self {
        match reading {
            Reading::Unknown(why) => Self::Unknown { why },
            Reading::Well => Self::Well,
            Reading::Breach(why) => Self::Failing { why },
        }
    }
}

/// How a release's metrics are checked.
pub struct Rounds<'a> {
    /// About the promoted pods.
    pub checks: &'a [Check],
    pub interval: Duration,
    /// How many checks must fail.
    pub threshold: u32,
}

/// How long a promotion is guarded, if at all.
pub fn length(owner: &Object) -> Result<Option<Duration>, Refusal> {
    let read = |key: &str| {
        let written = owner.annotation(key);
        written.map_or(Ok(None), |it| parse(it, &format!("metadata.annotations[{key}]")))
    };
    read(ANNOTATION)?.map_or_else(|| read(DEFAULT), |own| Ok(Some(own)))
}

pub fn is_asked_for(owner: &Object) -> bool {
    length(owner) != Ok(None)
}

pub fn parse(written: &str, field: &str) -> Result<Option<Duration>, Refusal> {
    let length = parse_duration(written.trim()).ok().filter(|length| *length <= LONGEST);
    length.map(|length| Some(length).filter(|it| !it.is_zero())).ok_or_else(|| {
        let cure = "write a duration of at most 24h, such as 15m, or 0s for no guard";
        Refusal::invalid(field, format!("is {:?}", text::excerpt(written, 100)), cure)
    })
}

fn say(kind: EventType, reason: &'static str, message: &str, pass: &mut Pass<'_>) {
    pass.events.push(Event::new(kind, reason, message));
}

impl Past {
    /// For a revision that has just been promoted. One that was gone back to is never guarded, so
    /// a guard cannot go back twice.
    pub fn begin_guard(
        &mut self,
        owner: &Object,
        revision: &str,
        has_metrics: bool,
        pass: &mut Pass<'_>,
    ) {
        self.guard = None;
        if self.has_gone_back_to(revision) {
            return;
        }
        let length = length(owner).unwrap_or_else(|refusal| {
            let message = format!("{refusal}. Guarding for {}", span_of(MEANWHILE));
            say(EventType::Warning, "GuardInvalid", &message, pass);
            Some(MEANWHILE)
        });
        let Some(length) = length else { return };
        let Some(back_to) = self.history.good_before(revision).filter(|_| has_metrics) else {
            let lack =
                if has_metrics { "no revision to go back to" } else { "no metric with a limit" };
            let message = format!("Revision {revision} is not guarded, since there is {lack}");
            return say(EventType::Warning, "GuardSkipped", &message, pass);
        };
        let message = format!("Guarding revision {revision} for {}", span_of(length));
        say(EventType::Normal, "GuardStarted", &message, pass);
        self.guard = Some(Guard {
            revision: revision.to_owned(),
            back_to: back_to.clone(),
            since: pass.now,
            until: pass.now + length,
            has_measured: false,
            failed_checks: 0,
            last: Finding::Awaited,
            due: None,
            metrics: Journal::default(),
            failure: None,
        });
    }

    /// Ends the guard if another revision has come, or its annotation has gone.
    pub fn keep_guard(&mut self, owner: &Object, revision: &str) {
        self.guard.take_if(|guard| guard.revision != revision || !is_asked_for(owner));
    }

    pub fn guard_failure(&self) -> Option<&str> {
        self.guard.as_ref()?.failure.as_deref()
    }

    /// Makes the check that is due.
    pub fn check_guard(&mut self, owner: &Object, rounds: &Rounds<'_>, pass: &mut Pass<'_>) {
        let Some(guard) = self.guard.as_mut().filter(|it| it.failure.is_none()) else { return };
        let next = pass.now + rounds.interval;
        let due = *guard.due.insert(guard.due.map_or(next, |due| due.min(next)));
        let is_last = guard.until <= due && !matches!(guard.last, Finding::Failing { .. });
        let due = if is_last { guard.until } else { due };
        if !pass.reached(due) {
            return;
        }
        let (since, generation) = (guard.since, owner.generation());
        let id = |index: usize| format!("guard[{index}] at {due} under {generation}");
        let round = Round {
            due,
            since,
            alone_since: Some(since),
            steady_since: Some(since),
            has_peer: false,
        };
        let Some(reading) = look_for_breach(rounds.checks, id, round, &mut guard.metrics, pass)
        else {
            return;
        };
        guard.due = Some(next);
        pass.reached(next.min(guard.until.max(pass.now + Duration::from_millis(1))));
        if let Reading::Breach(why) = &reading {
            say(EventType::Warning, "GuardCheckFailed", why, pass);
            guard.failed_checks = guard.failed_checks.saturating_add(1);
        }
        let is_final = guard.failed_checks >= rounds.threshold;
        self.conclude_guard(reading.into(), is_final, pass);
    }

    /// Takes in a finding, and ends the guard if its time is up. `is_final` is whether a failing
    /// one has used up the failures that are allowed.
    pub fn conclude_guard(&mut self, finding: Finding, is_final: bool, pass: &mut Pass<'_>) {
        let Some(guard) = self.guard.as_mut().filter(|it| it.failure.is_none()) else { return };
        guard.has_measured |= finding == Finding::Well;
        guard.last = finding;
        let (revision, why) = match &guard.last {
            Finding::Failing { why } => return guard.failure = is_final.then(|| why.clone()),
            _ if !pass.reached(guard.until) => return,
            Finding::Unknown { why } => (&guard.revision, why.as_str()),
            Finding::Awaited | Finding::Well => (&guard.revision, "no answer came in time"),
        };
        if guard.has_measured {
            let message = format!("Revision {revision} has passed its guard");
            say(EventType::Normal, "GuardPassed", &message, pass);
        } else {
            let message = format!("The guard of revision {revision} has ended unmeasured: {why}");
            say(EventType::Warning, "GuardUnmeasured", &message, pass);
        }
        self.guard = None;
    }

    /// For a failed guard that has nowhere to go. People still have to hear of it.
    pub fn give_up_guard(&mut self, why: &str, pass: &mut Pass<'_>) {
        let Some(Guard { revision, failure: Some(cause), .. }) = self.guard.take() else { return };
        let message = format!(
            "Revision {revision} failed its guard, and is still live, since {why}. {cause}"
        );
        say(EventType::Warning, "GuardFailed", &message, pass);
        pass.mark(Milestone::Failed, None);
    }
}
