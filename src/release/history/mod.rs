//! What was released, and how each release went.
//!
//! `status.history` has the latest release whole, and one row for each before it. The rest is in
//! [ControllerRevisions](archive), which the operator reads only to go back. Both formats live in
//! users' clusters: a change needs a new [`VERSION`] and a migration.

pub mod archive;
pub mod changes;
mod content;
mod entry;
mod recorder;
pub mod report;
mod totals;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::content::{Config, Content};
pub use self::entry::{Entry, Given, Moment, Outcome, Row, Trigger};
pub use self::recorder::{Facts, Progress, Recorder};
use self::totals::Totals;
pub use self::totals::describe;
use super::stored;
use crate::base::fields;
use crate::object::Object;

const VERSION: u64 = 1;
/// How many releases are listed.
pub const LENGTH: usize = 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    pub latest: Option<Entry>,
    /// Oldest first. Beyond [`LENGTH`], only those that a listed release or an undo refers to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Row>,
    /// The revision that was last asked for, which need not have taken a release.
    pub wanted: String,
    /// The revision that was last promoted, or gone back to.
    pub live: String,
    /// Whether the latest release has its record.
    is_archived: bool,
    /// Earlier releases that are in no record yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unarchived: Vec<Entry>,
    /// Releases whose records have yet to be deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    expired: Vec<Row>,
    totals: Totals,
}

impl History {
    /// None if a later version wrote it. One that cannot be read starts over.
    pub fn of(owner: &Object) -> Option<Self> {
        let stored = owner.at("/status/history");
        let found = stored::load(stored, "status.history", VERSION).ok().flatten();
        (stored["version"].as_u64() <= Some(VERSION)).then(|| found.unwrap_or_default())
    }

    /// Changes the one in a status. None if that has none that can be read.
    pub fn amend<T>(status: &mut Value, change: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let mut history: Self =
            stored::load(&status["history"], "status.history", VERSION).ok()??;
        let result = change(&mut history);
        status["history"] = fields::without_nulls(stored::store(&history, VERSION));
        Some(result)
    }

    /// Adds to what people have done to the latest release, unless it is there.
    pub fn note(&mut self, given: Given) {
        if let Some(latest) = self.latest.as_mut().filter(|it| !it.commands.contains(&given)) {
            latest.note_given(given);
        }
    }

    /// The latest release, if it has yet to end.
    pub fn underway(&self) -> Option<&Entry> {
        self.latest.as_ref().filter(|latest| latest.is_open())
    }

    /// Every release that is known, newest first.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.latest.iter().map(|latest| &latest.row).chain(self.earlier.iter().rev())
    }

    /// The release that made the live revision live.
    pub fn live_row(&self) -> Option<&Row> {
        let mut rows = self.rows().filter(|row| row.revision == self.live);
        rows.find(|row| row.result != Outcome::Superseded)
    }

    /// The latest release of another revision that was promoted, and has not been taken back since.
    pub fn good_before(&self, revision: &str) -> Option<&Row> {
        let last_word = |row: &Row| {
            let mut all = self.rows().filter(|other| other.revision == row.revision);
            all.find(|other| !matches!(other.result, Outcome::Superseded | Outcome::Underway))
        };
        let mut rows = self.rows().filter(|row| row.revision != revision);
        rows.find(|row| row.result == Outcome::Succeeded && last_word(row) == Some(row))
    }

    /// Whether `revision` is the one that was live before the live one.
    pub fn is_revert(&self, revision: &str) -> bool {
        revision != self.live
            && self.good_before(&self.live).is_some_and(|row| row.revision == revision)
    }

    /// Whether the last word on a revision that was once promoted is that it failed, or was undone.
    pub fn was_taken_back(&self, revision: &str) -> bool {
        let last = self.rows().find(|row| row.revision == revision);
        last.is_some_and(|row| matches!(row.result, Outcome::Failed | Outcome::Undone))
    }

    /// A release by its number, or the latest one of a revision that went live, or else its latest.
    pub fn find(&self, word: &str) -> Option<&Row> {
        let of_revision = || self.rows().filter(|row| row.revision == word);
        let by_number = self.rows().find(|row| row.number.to_string() == word);
        by_number.or(of_revision().find(|row| row.was_promoted())).or(of_revision().next())
    }

    /// Where an undo goes: to the release that `to` names, or else to the revision before.
    pub fn way_back(&self, to: Option<&str>) -> Result<&Row, String> {
        const HINT: &str = "see penstock history, and name one with --to-revision";
        let Some(to) = to else {
            let latest = self.latest.as_ref().filter(|it| it.row.revision == self.wanted);
            // A second undo, or one that follows a rollback unawares, must not go further still.
            let is_back = latest.map_or(self.latest.is_some(), |latest| {
                latest.trigger.goes_back() || latest.has_failed() && self.wanted != self.live
            });
            if is_back {
                return Err(format!("it has gone back already. To go to another revision, {HINT}"));
            }
            return self.good_before(&self.wanted).ok_or_else(|| {
                "its history has no earlier revision that was promoted: abort a release that is under way, or apply the revision to go back to"
                    .to_owned()
            });
        };
        let to = crate::base::text::excerpt(to, 100);
        match self.find(&to) {
            Some(row) if row.was_promoted() => Ok(row),
            Some(row) => Err(format!(
                "release {} of revision {} was not promoted for good: {HINT}",
                row.number, row.revision
            )),
            None => Err(format!("its history has no release {to:?}: {HINT}")),
        }
    }
}
