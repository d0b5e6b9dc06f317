//! The history as people see it, from a status and its records.
//!
//! Serialized, an [`Item`] is the command line's `-o json`, so its fields are a public interface.

use std::collections::BTreeMap;

use serde::Serialize;

use super::archive::{self, Record};
use super::{Content, Entry, Given, History, LENGTH, Moment, Outcome, Row, Trigger, changes};
use crate::analysis::metric_log::MetricLog;
use crate::base::Time;
use crate::base::time::span_of;
use crate::object::Object;

pub struct Report {
    pub history: History,
    /// Both by the number of the release.
    entries: BTreeMap<u32, Entry>,
    contents: BTreeMap<u32, Content>,
}

/// What only a record has is missing if that is.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub number: u32,
    pub revision: String,
    pub images: Vec<String>,
    pub result: Outcome,
    pub live: bool,
    pub trigger: Option<Trigger>,
    /// What differs from the revision that was live when it began, a word or two for each.
    pub changed: Vec<String>,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub step: Option<String>,
    pub cause: Option<String>,
    pub commands: Vec<Given>,
    pub timeline: Vec<Moment>,
    pub metrics: Vec<MetricLog>,
}

impl Report {
    /// `metrics` are those of the overview. None if a later version has written the history.
    pub fn of(owner: &Object, records: &[Object], metrics: &[MetricLog]) -> Option<Self> {
        let history = History::of(owner)?;
        let (mut entries, mut contents) = (Vec::new(), BTreeMap::new());
        for row in history.rows() {
            let name = archive::key(owner, row).name;
            if let Some(record) = records.iter().find(|it| it.name() == name).and_then(Record::of) {
                entries.splice(..0, record.earlier);
                contents.insert(row.number, record.content);
            }
        }
        let mut latest = history.latest.clone();
        if let Some(latest) =
            latest.as_mut().filter(|it| it.row.revision == history.wanted && it.metrics.is_empty())
        {
            latest.metrics = metrics.to_vec();
        }
        let all = entries.into_iter().chain(history.unarchived.clone()).chain(latest);
        Some(Self { entries: all.map(|it| (it.row.number, it)).collect(), contents, history })
    }

    /// Newest first.
    pub fn items(&self) -> Vec<Item> {
        self.history.rows().take(LENGTH).map(|row| self.item(row)).collect()
    }

    /// From the record of any release of the row's revision.
    pub fn content(&self, row: &Row) -> Option<&Content> {
        let mut alike = self.history.rows().filter(|other| other.revision == row.revision);
        alike.find_map(|row| self.contents.get(&row.number))
    }

    /// When the latest release began, if it has no record.
    pub fn unrecorded_since(&self) -> Option<Time> {
        let latest = self.history.latest.as_ref()?;
        self.content(&latest.row).is_none().then_some(latest.started)
    }

    /// The release that was live when `row` began.
    pub fn before(&self, row: &Row) -> Option<&Row> {
        self.history.rows().find(|other| Some(other.number) == row.from)
    }

    /// The two releases to compare. `to` is by default the one that was last applied, and `from` the
    /// live one, or if that is `to`, the one before it.
    pub fn pair<'a>(
        &'a self,
        from: Option<&'a Row>,
        to: Option<&'a Row>,
        is_undone: bool,
    ) -> Option<(&'a Row, &'a Row)> {
        let (to, live) = (to.or_else(|| self.applied(is_undone))?, self.history.live_row());
        from.or(if live == Some(to) { self.before(to) } else { live }).zip(Some(to))
    }

    /// The latest release of the revision in the spec.
    pub fn applied(&self, is_undone: bool) -> Option<&Row> {
        let stands_in =
            |row: &Row| self.entries.get(&row.number).is_some_and(|it| it.trigger.stands_in());
        let is_asked_for = |row: &&Row| {
            if is_undone { !stands_in(row) } else { row.revision == self.history.wanted }
        };
        self.history.rows().find(is_asked_for)
    }

    pub fn item(&self, row: &Row) -> Item {
        let (entry, content) = (self.entries.get(&row.number), self.content(row));
        let contents = self.before(row).and_then(|before| self.content(before)).zip(content);
        let changes = contents.map(|(old, new)| changes::between(old, new)).unwrap_or_default();
        let images = entry.map(|it| it.images.clone()).filter(|images| !images.is_empty());
        Item {
            number: row.number,
            revision: row.revision.clone(),
            images: images.or(content.map(Content::images)).unwrap_or_default(),
            result: row.result,
            live: self.history.live_row() == Some(row),
            trigger: entry.map(|it| it.trigger),
            changed: changes::topics(&changes),
            started: entry.map(|it| it.started),
            ended: row.ended,
            step: entry.and_then(|it| it.step.clone()),
            cause: entry.and_then(|it| it.cause.clone()),
            commands: entry.map(|it| it.commands.clone()).unwrap_or_default(),
            timeline: entry.map(|it| it.timeline.clone()).unwrap_or_default(),
            metrics: entry.map(|it| it.metrics.clone()).unwrap_or_default(),
        }
    }
}

impl Item {
    pub fn length(&self, now: Time) -> Option<String> {
        Some(span_of(self.ended.unwrap_or(now).since(self.started?)))
    }

    pub fn origin(&self) -> Option<&'static str> {
        match self.trigger? {
            Trigger::First | Trigger::Change => None,
            Trigger::Retry => Some("a retry"),
            Trigger::Revert => Some("applied again, with no analysis"),
            Trigger::Undo => Some("gone back to by an undo"),
            Trigger::Guard => Some("gone back to by the guard"),
        }
    }

    pub fn failure(&self) -> Option<String> {
        let step = self.step.as_ref().map(|step| format!("at {step}: ")).unwrap_or_default();
        Some(format!("{step}{}", self.cause.as_ref()?))
    }
}
