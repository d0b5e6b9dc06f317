//! The way back after a failure, and the next try.

use super::Advance;
use crate::base::text;
use crate::engine::command::Verb;
use crate::engine::{Wait, WaitReason};
use crate::kinds::group::member::Member;
use crate::kinds::group::spec::Rollback;
use crate::kinds::group::state::{Entry, Stage};
use crate::object::EventType;
use crate::release::Situation;
use crate::release::history::{Outcome, Row};

/// What a member has yet to do in a rollback.
#[derive(PartialEq)]
enum Due<'a> {
    Abort,
    Undo(&'a str),
    /// It has been told, and its traffic or its pods are on their way.
    Return,
}

fn due<'a>(member: &Member, entry: &'a Entry) -> Option<Due<'a>> {
    let (back_to, history) = (entry.back_to.as_deref()?, &member.history);
    // One that has got another revision meanwhile, or has gone back by itself, is left to that.
    let is_unchanged =
        member.latest_number() == entry.release && !member.is_undone() && history.wanted != back_to;
    let can_undo = history.live != back_to && history.find(back_to).is_some_and(Row::was_promoted);
    match member.release() {
        Some(it) if is_unchanged && it.row.revision != history.live => Some(Due::Abort),
        _ if is_unchanged && can_undo => Some(Due::Undo(back_to)),
        _ => (!member.is_still()).then_some(Due::Return),
    }
}

impl<'a> Advance<'a, '_> {
    pub(super) fn notice_failure(&mut self) {
        let round = &self.state.round;
        // Once a round is over, only a guard can still fail it. Going back is then a new decision.
        let is_over = round.stage == Stage::Succeeded;
        if !round.is_going_forward() && !is_over {
            return;
        }
        let failure = |(id, entry): (&String, &Entry)| {
            let is_known = self.state.culprits.get(id) == Some(&entry.release);
            let member = self.entrant(id, entry).filter(|_| !is_known)?;
            let latest = member.history.latest.iter().chain(&member.history.unarchived);
            let cause =
                latest.filter(|it| it.row.number == entry.release).find_map(|it| it.cause.as_ref());
            let what = match member.row(entry.release)?.result {
                Outcome::Failed => format!(
                    "failed{}",
                    cause.map(|it| format!(": {}", text::excerpt(it, 300))).unwrap_or_default()
                ),
                Outcome::Undone if !is_over => "was undone".to_owned(),
                _ => return None,
            };
            Some(((id.clone(), entry.release), format!("{id} {what}")))
        };
        let (culprits, causes): (Vec<_>, Vec<_>) = round.entries.iter().filter_map(failure).unzip();
        if let Some(cause) = causes.into_iter().next() {
            self.state.culprits = culprits.into_iter().collect();
            self.fail(cause, false);
        }
    }

    /// Marks what is to be taken back. Releases that have yet to start go on waiting, unless
    /// `waiting_too`.
    pub(super) fn fail(&mut self, cause: String, waiting_too: bool) {
        let mut entries = std::mem::take(&mut self.state.round.entries);
        for (id, entry) in &mut entries {
            let Some(member) = self.entrant(id, entry) else { continue };
            let (live, row) = (&member.history.live, member.row(entry.release));
            let is_underway = row.is_some_and(|row| row.ended.is_none() && row.revision != *live);
            let is_stopped = is_underway && (entry.cleared.is_some() || waiting_too);
            let is_culprit = self.state.culprits.contains_key(id);
            let is_promoted = entry.promoted.as_ref() == Some(live);
            entry.back_to = match self.spec.rollback {
                Rollback::All if is_promoted => Some(entry.before.clone()),
                _ => (is_stopped || is_culprit).then(|| live.clone()),
            };
            if entry.back_to.is_some() && !is_culprit {
                self.state.taken_back.insert(id.clone());
            }
        }
        let round = &mut self.state.round;
        (round.entries, round.stage) = (entries, Stage::RollingBack { cause: cause.clone() });
        round.waived.clear();
        let message = format!("Round {} is rolled back, since {cause}", round.number);
        self.state.retrying.clear();
        self.say(EventType::Warning, "RoundFailed", &message);
    }

    /// The members that have something left to do, last wave first.
    fn outstanding<'e>(
        &self,
        entries: impl Iterator<Item = (&'e String, &'e Entry)>,
    ) -> Vec<(&'a Member, Due<'e>)> {
        let entries = entries.filter(|(id, _)| !self.state.round.waived.contains_key(*id));
        let mut all: Vec<_> = entries
            .filter_map(|(id, entry)| {
                self.entrant(id, entry).and_then(|it| Some((it, due(it, entry)?)))
            })
            .collect();
        all.sort_by_key(|(member, _)| std::cmp::Reverse(member.wave));
        all
    }

    /// Those that the rollback waits for now.
    pub(super) fn laggards(&self) -> Vec<String> {
        let all = self.outstanding(self.state.round.entries.iter());
        let last = all.first().map(|(member, _)| member.wave);
        all.iter().filter(|(it, _)| Some(it.wave) == last).map(|(it, _)| it.id.clone()).collect()
    }

    /// Aborts at once. Undoes a wave only when the waves after it are back.
    pub(super) fn roll_back(&mut self) -> Option<Wait> {
        let Stage::RollingBack { cause } = self.state.round.stage.clone() else { return None };
        let entries = self.state.round.entries.clone();
        let outstanding = self.outstanding(entries.iter());
        // A return holds up only an undo, so that a fix need not wait for pods that stay down.
        if outstanding.iter().all(|(_, due)| *due == Due::Return) {
            self.state.round.stage = Stage::Failed { cause };
            return None;
        }
        let (last, mut waits) = (outstanding.first()?.0.wave, Vec::new());
        for (member, due) in &outstanding {
            waits.push(match due {
                Due::Abort => self.order(member, Verb::Abort, None),
                Due::Undo(to) if member.wave == last => self.order(member, Verb::Undo, Some(to)),
                _ => {
                    let message = format!(
                        "{} to be back at the revision before. {}",
                        member.id,
                        self.way_out()
                    );
                    Wait::new(WaitReason::Group, message)
                }
            });
        }
        waits.into_iter().min_by_key(|wait| wait.reason != WaitReason::Correction)
    }

    /// Tries the members that were taken back again, once what failed is.
    pub(super) fn retry(&mut self) -> Option<Wait> {
        if self.state.round.stage != Stage::Progressing {
            return None;
        }
        let is_back_on = |(id, failed): (&String, &u32)| {
            self.member(id).and_then(Member::release).is_some_and(|it| it.row.number > *failed)
        };
        if self.state.culprits.iter().any(is_back_on) {
            let taken_back = std::mem::take(&mut self.state.taken_back);
            self.retry_all(taken_back.iter().filter_map(|id| self.member(id)).collect());
        }
        let mut retrying = std::mem::take(&mut self.state.retrying);
        let mut waits = Vec::new();
        retrying.retain(|id, number| {
            let has_tried = |it: &Member| it.release().is_some_and(|it| it.row.number > *number);
            let is_due = |it: &&Member| !has_tried(it) && (it.has_failed() || it.is_unseen());
            let member = self.member(id).filter(is_due).filter(|_| !self.is_waived(id));
            waits.extend(member.map(|member| match member.view.situation {
                Situation::Failed if member.is_still() => self.order(member, Verb::Retry, None),
                _ => Wait::new(
                    WaitReason::Group,
                    format!("{id} to be ready for a retry. {}", self.way_out()),
                ),
            }));
            member.is_some()
        });
        self.state.retrying = retrying;
        waits.into_iter().min_by_key(|wait| wait.reason != WaitReason::Correction)
    }

    pub(super) fn retry_all(&mut self, members: Vec<&Member>) {
        let failed = members.into_iter().filter(|member| member.has_failed());
        self.state
            .retrying
            .extend(failed.map(|member| (member.id.clone(), member.latest_number())));
        (self.state.culprits, self.state.taken_back) = Default::default();
    }
}
