//! Decides how far each member may go, and which are to be taken back or tried again.

mod clearance;
mod commands;
mod orders;
mod rollback;

use std::collections::BTreeMap;

use self::clearance::Obstacle;
use super::member::Member;
use super::observe::Observed;
use super::spec::Spec;
use super::state::{Change, Entry, Round, Stage, State};
use crate::api::penstock::Clearance;
use crate::base::{Refusal, text};
use crate::engine::{Pass, Wait, WaitReason};
use crate::object::{Event, EventType, Wanted};
use crate::release::announce;
use crate::release::condition::stored_message;

pub struct Next {
    pub state: State,
    pub refusal: Option<Refusal>,
    /// For each member that has a release under way.
    pub verdicts: BTreeMap<String, Verdict>,
    pub wait: Option<Wait>,
    /// The writes that queue commands on members.
    pub commands: Vec<Wanted>,
}

pub struct Verdict {
    pub cleared: Option<Clearance>,
    /// What keeps it from going further, with its end by the time of day.
    pub wait: Option<Wait>,
}

struct Advance<'a, 'p> {
    observed: &'a Observed,
    spec: &'a Spec,
    pass: &'a mut Pass<'p>,
    state: State,
    commands: Vec<Wanted>,
}

pub fn advance(observed: &Observed, pass: &mut Pass<'_>) -> Next {
    let refusal = observed.state.as_ref().err().or(observed.spec.refusal.as_ref()).cloned();
    let said = stored_message(&observed.owner, "Stalled");
    let correction = refusal.as_ref().map(|it| announce(it, said, "InvalidSpec", pass));
    let Ok(state) = observed.state.clone() else {
        let (state, verdicts, commands) = Default::default();
        return Next { state, refusal, verdicts, wait: correction, commands };
    };
    if state.is_none() {
        pass.take_only_aborts();
    }
    let (spec, state) = (&observed.spec, state.unwrap_or_default());
    let mut advance = Advance { observed, spec, pass, state, commands: Vec::new() };
    advance.note_changes();
    // A failure comes first: the member may have another release by now.
    advance.notice_failure();
    advance.enrol();
    advance.take_command();
    let going_back = advance.roll_back();
    advance.enrol();
    let retries = advance.retry();
    let (verdicts, onward) = advance.clear(retries);
    let Advance { state, commands, .. } = advance;
    let wait = pass.with_write_failure(going_back.or(correction).or(onward));
    Next { state, refusal, verdicts, wait, commands }
}

impl<'a> Advance<'a, '_> {
    fn member(&self, id: &str) -> Option<&'a Member> {
        self.observed.members.iter().find(|member| member.id == id)
    }

    /// The member, unless it has been deleted since it joined the round.
    fn entrant(&self, id: &str, entry: &Entry) -> Option<&'a Member> {
        self.member(id).filter(|member| member.object.uid() == entry.uid)
    }

    fn note_changes(&mut self) {
        let (observed, now) = (self.observed, self.pass.now);
        let before = std::mem::take(&mut self.state.changes);
        for member in &observed.members {
            let (uid, wanted) = (member.object.uid(), &member.history.wanted);
            let digest = text::digest(&format!("{uid} {wanted} {}", member.latest_number()));
            let known = before.get(&member.id).filter(|change| change.digest == digest);
            // A clock that has been set back must not stretch the wait by as much.
            let at = known.map_or(Some(now), |change| {
                change.at.map(|at| at.min(now + self.spec.settle_time))
            });
            self.state.changes.insert(member.id.clone(), Change { digest, at });
        }
        let State { round, culprits, taken_back, changes, .. } = &mut self.state;
        culprits.retain(|id, _| changes.contains_key(id));
        taken_back.retain(|id| changes.contains_key(id));
        round.entries.retain(|id, entry| {
            let Some(member) = observed.members.iter().find(|member| member.id == *id) else {
                return !observed.departed.contains(id) && !entry.has_ended;
            };
            entry.wave = member.wave;
            let live = member
                .row(entry.release)
                .map(|row| &row.revision)
                .filter(|it| **it == member.history.live);
            entry.promoted = live.cloned().or(entry.promoted.take());
            entry.has_ended = member.row(entry.release).is_none_or(|row| row.ended.is_some());
            member.object.uid() == entry.uid
        });
    }

    /// Gives each release that is under way a place in the round, and begins one if need be.
    fn enrol(&mut self) {
        let members = &self.observed.members;
        let releasing = || members.iter().filter_map(|it| Some((it, it.release()?.row.number)));
        let entries = &self.state.round.entries;
        let is_new = |(it, number): (&Member, u32)| {
            entries.get(&it.id).is_none_or(|entry| entry.release != number)
        };
        let has_news = releasing().any(is_new);
        match self.state.round.stage {
            Stage::Progressing | Stage::Paused => {}
            Stage::RollingBack { .. } => return,
            _ if has_news => self.begin_round(),
            Stage::Failed { .. }
                if !members.iter().any(|it| it.has_failed() || it.is_overdue()) =>
            {
                match releasing().next() {
                    Some(_) => self.begin_round(),
                    None => return self.state.round.stage = Stage::Idle,
                }
            }
            _ => return,
        }
        for (member, release) in releasing() {
            let known = self.state.round.entries.get(&member.id);
            if known.is_none_or(|entry| entry.release != release) {
                // If someone has gone back since, that is the place to return to.
                let known = known.filter(|it| it.promoted.as_ref() == Some(&member.history.live));
                let entry = Entry {
                    kind: member.kind.name.to_owned(),
                    uid: member.object.uid().to_owned(),
                    wave: member.wave,
                    release,
                    before: known.map_or(&member.history.live, |entry| &entry.before).clone(),
                    promoted: known.and_then(|entry| entry.promoted.clone()),
                    cleared: None,
                    has_ended: false,
                    back_to: None,
                };
                self.state.round.entries.insert(member.id.clone(), entry);
            }
        }
    }

    fn begin_round(&mut self) {
        let Round { number, mut entries, .. } = std::mem::take(&mut self.state.round);
        // A member that could not be taken back keeps the place that it has reached.
        entries.retain(|id, entry| {
            !entry.has_ended && entry.cleared.is_some() && self.member(id).is_some()
        });
        entries.values_mut().for_each(|entry| entry.back_to = None);
        let number = number.saturating_add(1);
        self.state.round = Round { number, stage: Stage::Progressing, entries, ..Round::default() };
        self.say(EventType::Normal, "RoundStarted", &format!("Round {number} has started"));
    }

    /// Ends the round once nothing is under way, and nothing more is expected.
    fn conclude(&mut self) -> Option<Wait> {
        let round = &self.state.round;
        let underway = round.entries.iter().filter(|(_, entry)| !entry.has_ended);
        let underway = underway.filter_map(|(id, entry)| self.entrant(id, entry));
        if let Some(member) = underway.min_by_key(|member| member.wave) {
            return Some(Obstacle::unpromoted(member, self.spec).wait);
        }
        let ids: Vec<String> = round.entries.keys().cloned().collect();
        if let Some(settling) = self.settling(ids.iter().map(String::as_str)) {
            return Some(settling.wait);
        }
        self.state.round.stage = Stage::Succeeded;
        let message = format!("Round {} has ended", self.state.round.number);
        self.say(EventType::Normal, "RoundCompleted", &message);
        None
    }

    /// The command that goes on without whatever it waits for.
    fn way_out(&self) -> String {
        let (name, namespace) = (self.observed.owner.name(), self.observed.owner.namespace());
        format!("To go on without it: penstock promote releasegroup/{name} -n {namespace}")
    }

    /// For what only a person can end.
    fn stuck(&self, what: &str) -> Wait {
        Wait::new(WaitReason::Correction, format!("{what}. {}", self.way_out()))
    }

    fn say(&mut self, kind: EventType, reason: &'static str, message: &str) {
        self.pass.events.push(Event::new(kind, reason, message));
    }
}
