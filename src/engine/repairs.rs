//! Patches that do not last, because admission rewrites them or another manager undoes them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::Value;

use crate::base::Time;
use crate::base::time::backoff;
use crate::object::{Key, Object};

/// A person may well undo something once or twice.
const FREE_REPAIRS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A patch that has lasted this long starts with a clean record. It outlasts a Flux interval.
const MEMORY: Duration = Duration::from_secs(3600);

/// The last patch of each child. Most owners have three, and a tree would take room for eleven.
#[derive(Clone, Default)]
pub struct Repairs(HashMap<Key, Sent>);

#[derive(Clone)]
struct Sent {
    /// The patch as text, which takes a tenth of the memory.
    patch: Box<str>,
    /// The `resourceVersion` that the patch led to.
    version: String,
    at: Time,
    /// How often it had been sent before, in a row.
    repairs: u32,
}

impl Sent {
    fn covers(&self, patch: &Value) -> bool {
        repeats(patch, Object::parse(&self.patch).json())
    }
}

pub enum Forecast {
    Good,
    /// Admission has rewritten our fields, and would again.
    Futile,
    /// Another manager keeps undoing it. What is urgent, such as a route, goes at once even so.
    Contested {
        complaint: String,
        until: Option<Time>,
    },
}

impl Repairs {
    pub fn forecast(
        &self,
        key: &Key,
        patch: &Value,
        live: &Object,
        is_urgent: bool,
        manager: &str,
        now: Time,
    ) -> Forecast {
        let Some(sent) = self.0.get(key).filter(|sent| sent.covers(patch)) else {
            return Forecast::Good;
        };
        if live.resource_version() == sent.version {
            return Forecast::Futile;
        }
        let excess = sent.repairs.checked_sub(FREE_REPAIRS).filter(|_| now < sent.at + MEMORY);
        let Some((excess, (rival, field))) =
            excess.and_then(|it| Some(it).zip(live.rival_for(patch, manager)))
        else {
            return Forecast::Good;
        };
        let until = Some(sent.at + backoff(FIRST_PAUSE, LONGEST_PAUSE, excess))
            .filter(|until| !is_urgent && *until > now);
        let complaint = format!(
            "{rival} keeps undoing {field} of {key}: leave that out of what it applies, or have it ignored \
             (Flux: spec.ignore or driftDetection.ignore; Argo CD: ignoreDifferences with RespectIgnoreDifferences=true)"
        );
        Forecast::Contested { complaint, until }
    }

    pub fn note(&mut self, key: Key, patch: Value, version: String, now: Time) {
        let earlier = self.0.get(&key).filter(|sent| now < sent.at + MEMORY && sent.covers(&patch));
        let repairs = earlier.map_or(0, |sent| sent.repairs.saturating_add(1));
        self.0.insert(key, Sent { patch: patch.to_string().into(), version, at: now, repairs });
    }

    /// Children come and go with each release.
    pub fn keep_only(&mut self, children: &BTreeSet<Key>, now: Time) {
        self.0.retain(|key, sent| children.contains(key) || now < sent.at + MEMORY);
    }
}

/// Whether `patch` asks for nothing that `sent` did not, its precondition aside.
fn repeats(patch: &Value, sent: &Value) -> bool {
    match patch.as_object() {
        Some(fields) if sent.is_object() => fields.iter().all(|(name, value)| {
            name == "resourceVersion" || sent.get(name).is_some_and(|sent| repeats(value, sent))
        }),
        _ => patch == sent,
    }
}
