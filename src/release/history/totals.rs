//! How often releases happen, how long they take, how many fail, and the time to recover.
//!
//! The counts are in the status, so they start at 0, outlast the operator and cost it no memory.

use serde::{Deserialize, Serialize};

use super::{Entry, Outcome, Trigger};
use crate::base::Time;
use crate::engine::meter::{Meter, about};
use crate::object::{Kind, Object};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Totals {
    succeeded: u32,
    failed: u32,
    superseded: u32,
    /// Of those that succeeded.
    seconds: u32,
    /// Those that succeeded, and were gone back from.
    taken_back: u32,
    recoveries: u32,
    recovery_seconds: u32,
    /// When the revision that is being gone back from went live.
    #[serde(skip_serializing_if = "Option::is_none")]
    bad_since: Option<Time>,
}

fn add_seconds(total: &mut u32, from: Time, to: Time) {
    *total = total.saturating_add(to.since(from).as_secs().try_into().unwrap_or(u32::MAX));
}

impl Totals {
    pub fn count(&mut self, ended: &Entry, now: Time) {
        let has_succeeded = ended.row.result == Outcome::Succeeded;
        if let Some(since) = self.bad_since.take_if(|_| has_succeeded) {
            self.recoveries = self.recoveries.saturating_add(1);
            add_seconds(&mut self.recovery_seconds, since, now);
        }
        let count = match ended.row.result {
            _ if !matches!(ended.trigger, Trigger::Change | Trigger::Retry) => return,
            Outcome::Succeeded => {
                add_seconds(&mut self.seconds, ended.started, now);
                &mut self.succeeded
            }
            Outcome::Superseded => &mut self.superseded,
            _ => &mut self.failed,
        };
        *count = count.saturating_add(1);
    }

    pub fn take_back(&mut self, live_since: Time) {
        self.taken_back = self.taken_back.saturating_add(1);
        self.bad_since.get_or_insert(live_since);
    }
}

pub fn describe(kind: &Kind, owner: &Object, meter: &mut Meter) {
    let Ok(totals) = Totals::deserialize(owner.at("/status/history/totals")) else { return };
    let kind = ("kind", kind.name);
    let results = [
        ("succeeded", totals.succeeded),
        ("failed", totals.failed),
        ("superseded", totals.superseded),
    ];
    for (result, count) in results {
        meter.set_total(
            "penstock_releases_total",
            &about(owner, &[kind, ("result", result)]),
            count,
        );
    }
    for (name, total) in [
        ("penstock_release_seconds_total", totals.seconds),
        ("penstock_releases_taken_back_total", totals.taken_back),
        ("penstock_recoveries_total", totals.recoveries),
        ("penstock_recovery_seconds_total", totals.recovery_seconds),
    ] {
        meter.set_total(name, &about(owner, &[kind]), total);
    }
}
