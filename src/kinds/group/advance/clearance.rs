//! The way forward: wave after wave, and in step within one.

use std::collections::BTreeMap;

use super::{Advance, Verdict};
use crate::api::penstock::Clearance;
use crate::base::text;
use crate::engine::{Wait, WaitReason};
use crate::kinds::group::member::Member;
use crate::kinds::group::spec::Spec;
use crate::kinds::group::state::Stage;
use crate::object::EventType;

/// Something that a release waits for.
#[derive(Clone)]
pub struct Obstacle {
    pub wait: Wait,
    /// The members that it is about.
    pub members: Vec<String>,
    pub sort: Sort,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    /// A member's revision is not live. That also stops a later release that has started.
    Unpromoted,
    /// Whether a member has anything to release cannot be told.
    Unknown,
    /// More changes may be on their way.
    Settling,
}

impl Obstacle {
    fn of(member: &Member, sort: Sort, wait: Wait) -> Self {
        Self { wait, members: vec![member.id.clone()], sort }
    }

    pub fn unpromoted(member: &Member, spec: &Spec) -> Self {
        let message =
            format!("{} of wave {} to be promoted", member.id, spec.wave_name(member.wave));
        Self::of(member, Sort::Unpromoted, Wait::new(WaitReason::Group, message))
    }
}

impl Advance<'_, '_> {
    pub(super) fn is_waived(&self, id: &str) -> bool {
        let waived = self.state.round.waived.get(id);
        waived.is_some_and(|number| self.member(id).is_none_or(|it| it.latest_number() == *number))
    }

    /// Why others cannot count on this member's revision being live.
    fn obstacle_in(&self, member: &Member) -> Option<Obstacle> {
        let Member { id, .. } = member;
        let is_busy = member.history.underway().is_some() && !member.is_undone();
        let stuck = |sort, what: String| Some(Obstacle::of(member, sort, self.stuck(&what)));
        let sort = if is_busy || member.has_failed() { Sort::Unpromoted } else { Sort::Unknown };
        if let Some(ambiguity) = member.ambiguity.as_ref().filter(|_| is_busy) {
            stuck(sort, format!("{id}, which {ambiguity}"))
        } else if let Some(refusal) = member.refusal() {
            stuck(sort, format!("{id}, which is refused: {}", text::excerpt(refusal, 300)))
        } else if is_busy || member.has_failed() && self.state.retrying.contains_key(id) {
            Some(Obstacle::unpromoted(member, self.spec))
        } else if member.has_failed() {
            stuck(sort, format!("a retry or another revision of {id}, which has failed"))
        } else {
            let message = || format!("{id} to take up what was applied. {}", self.way_out());
            member
                .is_unseen()
                .then(|| Obstacle::of(member, sort, Wait::new(WaitReason::Group, message())))
        }
    }

    /// Those in the members of some waves, deleted ones included.
    fn obstacles_among(&self, waves: impl Fn(usize) -> bool) -> Vec<Obstacle> {
        let members = self.observed.members.iter().filter(|it| waves(it.wave));
        let mut found: Vec<Obstacle> = members.filter_map(|it| self.obstacle_in(it)).collect();
        for (id, _) in self
            .state
            .round
            .entries
            .iter()
            .filter(|(id, it)| waves(it.wave) && self.member(id).is_none())
        {
            let wait = self
                .stuck(&format!("{id}, which was deleted before it was promoted: apply it again"));
            found.push(Obstacle { wait, members: vec![id.clone()], sort: Sort::Unpromoted });
        }
        found.retain(|it| !it.members.iter().all(|id| self.is_waived(id)));
        found
    }

    /// The wait for the rest of a sync that has changed any of these.
    pub(super) fn settling<'i>(&mut self, ids: impl Iterator<Item = &'i str>) -> Option<Obstacle> {
        let changes = ids.filter_map(|id| Some((id.to_owned(), self.state.changes.get(id)?.at?)));
        let (members, times): (Vec<_>, Vec<_>) = changes.unzip();
        let end = times.into_iter().max()? + self.spec.settle_time;
        let wait = Wait::new(WaitReason::Group, "the rest of this sync to arrive").until(end);
        (!self.pass.reached(end)).then_some(Obstacle { wait, members, sort: Sort::Settling })
    }

    fn ids_among(&self, waves: impl Fn(usize) -> bool) -> Vec<String> {
        self.observed.members.iter().filter(|it| waves(it.wave)).map(|it| it.id.clone()).collect()
    }

    fn cleared(&self, id: &str) -> Option<Clearance> {
        self.state.round.entries.get(id).filter(|entry| !entry.has_ended)?.cleared
    }

    /// What keeps the releases of a lockstep wave from being promoted.
    fn out_of_step(&mut self, wave: usize) -> Vec<Obstacle> {
        let mut found = self.obstacles_among(|it| it == wave);
        found.retain_mut(|obstacle| {
            let member = obstacle.members.first().and_then(|id| self.member(id));
            let Some(member) = member.filter(|it| it.release().is_some() && it.ambiguity.is_none())
            else {
                return true;
            };
            if obstacle.wait.reason == WaitReason::Group {
                obstacle.wait.message = format!("{} to be ready for its promotion too", member.id);
            }
            match self.cleared(&member.id) {
                Some(Clearance::Start) => !member.is_ready() || member.is_unseen(),
                cleared => cleared.is_none(),
            }
        });
        let ids = self.ids_among(|it| it == wave);
        found.extend(self.settling(ids.iter().map(String::as_str)));
        found
    }

    /// Clears one wave's releases as far as they may go, and gives what each then waits for.
    fn clear_wave(
        &mut self,
        wave: usize,
        releasing: &[&Member],
    ) -> Vec<(Option<Clearance>, Vec<Obstacle>)> {
        let earlier = self.obstacles_among(|it| it < wave);
        let is_lockstep = self.spec.waves.get(wave).is_some_and(|it| it.is_lockstep);
        let ahead = self.ids_among(|it| it < wave);
        let mut all = Vec::new();
        for member in releasing {
            let mut obstacles = earlier.clone();
            if self.cleared(&member.id).is_some() {
                obstacles.retain(|it| it.sort == Sort::Unpromoted);
            } else if wave > 0 {
                obstacles
                    .extend(self.settling(ahead.iter().chain([&member.id]).map(String::as_str)));
            }
            if obstacles.is_empty() {
                self.raise(
                    member,
                    if is_lockstep { Clearance::Start } else { Clearance::Promotion },
                );
            }
            all.push(obstacles);
        }
        let out_of_step = if is_lockstep { self.out_of_step(wave) } else { Vec::new() };
        let verdict = |(member, obstacles): (&&Member, Vec<Obstacle>)| {
            if !obstacles.is_empty() {
                return (None, obstacles);
            }
            if out_of_step.is_empty() {
                self.raise(member, Clearance::Promotion);
            }
            let cleared = self.cleared(&member.id);
            let mut obstacles = out_of_step.clone();
            obstacles.retain(|it| {
                cleared < Some(Clearance::Promotion)
                    && (it.sort == Sort::Settling || it.members != [member.id.as_str()])
            });
            (cleared, obstacles)
        };
        releasing.iter().zip(all).map(verdict).collect()
    }

    fn raise(&mut self, member: &Member, to: Clearance) {
        let Some(entry) = self.state.round.entries.get_mut(&member.id) else { return };
        let before = entry.cleared;
        entry.cleared = before.max(Some(to));
        if entry.cleared != before {
            let what = if before.is_none() { "start" } else { "be promoted" };
            let message =
                format!("{} of wave {} may {what}", member.id, self.spec.wave_name(member.wave));
            self.say(EventType::Normal, "MemberCleared", &message);
        }
    }

    /// Each release under way with its verdict, and all that it waits for.
    pub(super) fn verdicts(&mut self) -> Vec<(String, Option<Clearance>, Vec<Obstacle>)> {
        let is_entered = |it: &&Member| it.release().is_some() && it.ambiguity.is_none();
        let releasing: Vec<&Member> = self.observed.members.iter().filter(is_entered).collect();
        let mut all = Vec::new();
        for wave in releasing.chunk_by(|a, b| a.wave == b.wave) {
            let verdicts = wave.iter().zip(self.clear_wave(wave[0].wave, wave));
            all.extend(
                verdicts.map(|(it, (cleared, obstacles))| (it.id.clone(), cleared, obstacles)),
            );
        }
        all
    }

    /// `retries` is the wait for members that have yet to be tried again.
    pub(super) fn clear(
        &mut self,
        retries: Option<Wait>,
    ) -> (BTreeMap<String, Verdict>, Option<Wait>) {
        let halt = match (&self.state.round.stage, &self.spec.refusal) {
            (Stage::RollingBack { cause }, _) => {
                Some(Wait::new(WaitReason::Group, format!("its rollback to end, since {cause}")))
            }
            (_, Some(refusal)) => Some(Wait::for_correction(refusal)),
            (Stage::Paused, _) => Some(Wait::for_resume()),
            (Stage::Failed { cause }, _) => Some(Wait::new(
                WaitReason::Resume,
                format!("a retry or another revision, since {cause}"),
            )),
            (Stage::Idle | Stage::Succeeded, _) => return Default::default(),
            (Stage::Progressing, _) => None,
        };
        if let Some(halt) = halt {
            let held =
                |it: &Member| (it.id.clone(), Verdict { cleared: None, wait: Some(halt.clone()) });
            let releasing = self.observed.members.iter().filter(|it| it.release().is_some());
            return (releasing.map(held).collect(), Some(halt));
        }
        let mut verdicts = BTreeMap::new();
        let mut waits: Vec<Wait> = Vec::new();
        for (id, cleared, obstacles) in self.verdicts() {
            let gravest =
                obstacles.into_iter().min_by_key(|it| it.wait.reason != WaitReason::Correction);
            let wait = gravest.map(|it| it.wait);
            waits.extend(wait.clone());
            let by_time_of_day =
                |it: Wait| Wait { until: it.until.map(|it| self.pass.time_of_day(it)), ..it };
            verdicts.insert(id, Verdict { cleared, wait: wait.map(by_time_of_day) });
        }
        let stuck =
            waits.iter().chain(&retries).find(|it| it.reason == WaitReason::Correction).cloned();
        let wait = stuck.or(waits.into_iter().next()).or(retries).or_else(|| self.conclude());
        (verdicts, wait)
    }
}
