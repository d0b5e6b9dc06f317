//! Keeps the history true to what each pass has decided. It decides nothing itself.

use serde_json::Value;

use super::{Content, Entry, History, LENGTH, Outcome, Row, Trigger, VERSION};
use crate::base::{Time, fields, text};
use crate::engine::Pass;
use crate::object::{Cluster, Event, Kind, Object, Unreadable, Wanted};
use crate::release::overview::Overview;
use crate::release::past::{Guard, Past, Undo};
use crate::release::stored;

/// Where a pass leaves a release, in the same terms for every kind.
pub struct Facts<'a> {
    /// The revision that it is bringing about: the one that an undo goes to, or else the spec's.
    pub wanted: String,
    pub progress: Progress,
    /// The promoted revision. None says that it is the same as before.
    pub live: Option<String>,
    /// That of `wanted`, or of a `live` one that has pods, if it can still be read.
    pub content: Box<ContentOf<'a>>,
}

type ContentOf<'a> = dyn Fn(&str) -> Option<Content> + 'a;

pub enum Progress {
    Underway,
    /// It has missed its deadline, and goes on if its pods recover.
    Overdue(String),
    Succeeded,
    Failed(String),
}

pub struct Recorder<'a> {
    pub kind: &'static Kind,
    pub overview: fn(&Object, &dyn Cluster) -> Result<Overview, Unreadable>,
    /// As the pass found it.
    pub owner: &'a Object,
    pub cluster: &'a dyn Cluster,
    /// As the pass leaves it.
    pub past: &'a Past,
}

impl Recorder<'_> {
    /// See [`Machine::record`](crate::engine::Machine::record). Without facts, the history stays.
    pub fn record(
        &self,
        facts: Option<Facts<'_>>,
        status: &mut Value,
        pass: &Pass<'_>,
        news: &[Event],
    ) -> Vec<Wanted> {
        let before = self.owner.at("/status/history");
        if !before.is_null() {
            status["history"] = before.clone();
        }
        let is_kept = !self.owner.is_being_deleted() && before["version"].as_u64() <= Some(VERSION);
        let Some(mut facts) = facts.filter(|_| is_kept) else { return Vec::new() };
        let (mut history, now) =
            (self.past.history.clone(), pass.time_of_day(pass.now).whole_seconds());
        if let Some(live) = history.unrecorded_live(&facts) {
            (facts.wanted, facts.progress) = (live, Progress::Succeeded);
        }
        if let (Some(latest), Some(taken), Some(Ok(()))) =
            (&mut history.latest, &pass.command, &pass.reply)
        {
            latest.note_command(taken, now);
        }
        self.follow(&mut history, &facts, now);
        // An event that came with no decision would be a reason to write, again and again.
        let has_decided = !news.is_empty() && status != self.owner.at("/status");
        if let Some(latest) = history.latest.as_mut().filter(|_| has_decided) {
            news.iter().for_each(|event| latest.note(&event.message, now));
        }
        let is_at_hand = history.latest.as_ref().is_some_and(|it| it.row.revision == facts.wanted);
        let content = || is_at_hand.then(|| (facts.content)(&facts.wanted)).flatten();
        let records = history.archive(self.kind, self.owner, self.cluster, content);
        status["history"] = fields::without_nulls(stored::store(&history, VERSION));
        records
    }

    fn follow(&self, history: &mut History, facts: &Facts<'_>, now: Time) {
        self.note_guard(history);
        let trigger = self.trigger(history, facts);
        if trigger.is_some() || facts.wanted != history.wanted {
            self.leave(history, facts, trigger, now);
        }
        if let Some(trigger) = trigger {
            history.begin(facts, trigger, self.past.undo.as_ref(), now);
        }
        history.wanted.clone_from(&facts.wanted);
        history.live = facts.live.clone().unwrap_or(std::mem::take(&mut history.live));
        self.progress(history, facts, now);
        history.reinstate_live();
    }

    fn progress(&self, history: &mut History, facts: &Facts<'_>, now: Time) {
        let Some(latest) = history.latest.as_mut().filter(|it| it.is_open()) else { return };
        let (result, cause) = match &facts.progress {
            Progress::Underway => (Outcome::Underway, None),
            Progress::Succeeded => (Outcome::Succeeded, None),
            Progress::Overdue(cause) | Progress::Failed(cause) => (Outcome::Failed, Some(cause)),
        };
        if result != latest.row.result {
            latest.step = cause.and_then(|_| self.step());
        }
        (latest.row.result, latest.cause) = (result, cause.map(|it| text::excerpt(it, 1000)));
        if matches!(facts.progress, Progress::Succeeded | Progress::Failed(_)) {
            latest.row.ended = Some(now);
            history.totals.count(latest, now);
        }
    }

    /// Marks the latest release as failed, if its guard says so.
    fn note_guard(&self, history: &mut History) {
        let Some(guard @ Guard { failure: Some(cause), .. }) = &self.past.guard else { return };
        let Some(latest) = history.latest.as_mut().filter(|it| it.row.result != Outcome::Failed)
        else {
            return;
        };
        let was_open = latest.is_open();
        (latest.row.result, latest.metrics) = (Outcome::Failed, guard.metrics.logs());
        (latest.step, latest.cause) = (Some("guard".to_owned()), Some(cause.clone()));
        let ended = *latest.row.ended.get_or_insert(guard.since.whole_seconds());
        if was_open {
            history.totals.count(latest, ended);
        } else {
            history.totals.take_back(ended);
        }
    }

    /// Why a release begins, if one does. Asking for the live revision is none.
    fn trigger(&self, history: &History, facts: &Facts<'_>) -> Option<Trigger> {
        let Some(latest) = &history.latest else {
            let is_first = facts.live.as_ref().is_none_or(|live| *live == facts.wanted);
            return Some(if is_first { Trigger::First } else { Trigger::Change });
        };
        let is_same = latest.row.revision == facts.wanted;
        let goes_on = match facts.progress {
            _ if latest.is_open() => true,
            Progress::Failed(_) => true,
            Progress::Succeeded => latest.row.result == Outcome::Succeeded,
            Progress::Underway | Progress::Overdue(_) => false,
        };
        match &self.past.undo {
            _ if facts.wanted == history.live || is_same && goes_on => None,
            Some(undo) => Some(undo.trigger),
            None if history.is_revert(&facts.wanted) => Some(Trigger::Revert),
            None if is_same && latest.has_failed() => Some(Trigger::Retry),
            None if latest.trigger == Trigger::First && latest.is_open() => Some(Trigger::First),
            None => Some(Trigger::Change),
        }
    }

    /// Ends the latest release, and takes its measurements while the stored status still has them.
    fn leave(&self, history: &mut History, facts: &Facts<'_>, next: Option<Trigger>, now: Time) {
        let is_live = |it: &str| it == history.live || facts.live.as_deref() == Some(it);
        let latest = history.latest.as_mut().filter(|it| it.row.revision == history.wanted);
        let Some(latest) = latest else { return };
        if latest.metrics.is_empty() {
            latest.metrics = self.view().map(|view| view.metrics).unwrap_or_default();
        }
        if latest.is_open() {
            // Only its drain was left, or the last of its pods.
            let is_promoted = is_live(&latest.row.revision) && latest.trigger != Trigger::First;
            latest.row.result = match latest.row.result {
                Outcome::Failed => Outcome::Failed,
                _ if is_promoted => Outcome::Succeeded,
                _ if next.is_some_and(Trigger::goes_back) => Outcome::Failed,
                _ => Outcome::Superseded,
            };
            if latest.row.result == Outcome::Failed && latest.cause.is_none() {
                (latest.step, latest.cause) =
                    (self.step(), Some("it was gone back from".to_owned()));
            }
            latest.row.ended = Some(now);
            history.totals.count(latest, now);
        }
    }

    fn view(&self) -> Option<Overview> {
        (self.overview)(self.owner, self.cluster).ok()
    }

    /// The step that the release was at before this pass.
    fn step(&self) -> Option<String> {
        let view = self.view()?;
        Some(
            view.step
                .map_or("start", |at| view.steps.get(at).map_or("promotion", |it| it))
                .to_owned(),
        )
    }
}

impl History {
    /// A history that begins in mid-release, as at an upgrade, first records what is live, so that
    /// there is a way back.
    fn unrecorded_live(&self, facts: &Facts<'_>) -> Option<String> {
        let live =
            facts.live.as_ref().filter(|live| **live != facts.wanted && !self.is_archived)?;
        let is_live = |it: &Entry| it.row.revision == *live && it.row.result == Outcome::Succeeded;
        let is_due = self.earlier.is_empty() && self.latest.as_ref().is_none_or(is_live);
        (is_due && (facts.content)(live).is_some()).then(|| live.clone())
    }

    fn begin(&mut self, facts: &Facts<'_>, trigger: Trigger, undo: Option<&Undo>, now: Time) {
        let from = self.live_row().map(|row| row.number);
        let number = self.latest.as_ref().map_or(1, |latest| latest.row.number.saturating_add(1));
        if let Some(latest) = self.latest.take() {
            self.earlier.push(latest.row.clone());
            self.unarchived.push(latest);
            self.unarchived.drain(..self.unarchived.len().saturating_sub(LENGTH - 1));
        }
        if trigger.goes_back() {
            // It goes back past every release since that revision's own.
            let to = undo.map_or(&facts.wanted, |undo| &undo.to.revision);
            let later = self
                .earlier
                .iter_mut()
                .rev()
                .take_while(|row| row.revision != *to || !row.was_promoted());
            for row in later.filter(|row| row.result == Outcome::Succeeded) {
                row.result = Outcome::Undone;
                if Some(row.number) == from {
                    self.totals.take_back(row.ended.unwrap_or(now));
                }
            }
        }
        let revision = facts.wanted.clone();
        self.latest = Some(Entry {
            row: Row { number, revision, result: Outcome::Underway, from, ended: None },
            trigger,
            images: (facts.content)(&facts.wanted)
                .map(|content| content.images())
                .unwrap_or_default(),
            started: now,
            step: None,
            cause: None,
            commands: Vec::new(),
            timeline: Vec::new(),
            metrics: Vec::new(),
        });
        self.is_archived = false;
        self.expire(undo);
    }

    /// If going back has failed or been called off, the live revision was never taken back.
    fn reinstate_live(&mut self) {
        if self.latest.as_ref().is_some_and(|it| it.is_open() && it.trigger.goes_back()) {
            return;
        }
        let live =
            self.live_row().filter(|row| row.result == Outcome::Undone).map(|row| row.number);
        let rows = self.earlier.iter_mut().filter(|row| Some(row.number) == live);
        rows.for_each(|row| row.result = Outcome::Succeeded);
    }

    /// However many releases fail, the live revision and the one before it stay.
    fn expire(&mut self, undo: Option<&Undo>) {
        let listed = self.rows().take(LENGTH).flat_map(|row| [Some(row.number), row.from]);
        let needed = [self.good_before(&self.live), undo.map(|undo| &undo.to)];
        let kept: Vec<u32> =
            listed.chain(needed.map(|row| row.map(|row| row.number))).flatten().collect();
        self.expired.extend(self.earlier.extract_if(.., |row| !kept.contains(&row.number)));
        // Records that cannot be deleted go with their owner.
        self.expired.drain(..self.expired.len().saturating_sub(LENGTH));
    }
}
