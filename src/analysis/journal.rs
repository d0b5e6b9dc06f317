//! The latest measurements of a release, as its status keeps them.
//!
//! This format lives in users' clusters, inside each machine's own record.

use serde::{Deserialize, Serialize};

use super::compare::Evidence;
use super::freshness::Freshness;
use super::metric_log::{MOST_POINTS, MetricLog};

/// One entry for each of the release's metrics, in their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Journal(Vec<Entry>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    #[serde(flatten)]
    pub log: MetricLog,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub freshness: Option<Freshness>,
}

impl Journal {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn logs(&self) -> Vec<MetricLog> {
        self.0.iter().map(|entry| entry.log.clone()).collect()
    }

    /// The entries for these metrics, wherever an edit of the spec has moved them.
    pub(super) fn entries<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<Entry> {
        let mut known = self.0.clone();
        let entry = |name: &str| match known.iter().position(|entry| entry.log.name == name) {
            Some(place) => known.remove(place),
            None => Entry {
                log: MetricLog { name: name.to_owned(), ..MetricLog::default() },
                ..Entry::default()
            },
        };
        names.map(entry).collect()
    }

    pub(super) fn replace(&mut self, mut entries: Vec<Entry>) {
        for Entry { log, .. } in &mut entries {
            // A check that waits for a gate is judged again on the same answers.
            log.recent.dedup_by_key(|point| point.at);
            log.recent.drain(..log.recent.len().saturating_sub(MOST_POINTS));
        }
        self.0 = entries;
    }
}
