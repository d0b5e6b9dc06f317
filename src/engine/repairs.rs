//! Patches that do not last, because admission rewrites them or another manager undoes them.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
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

/// The last patch of each child, in order of `child`. It is kept for every object at rest, and so as
/// digests.
#[derive(Clone, Default)]
pub struct Repairs(Vec<Sent>);

#[derive(Clone)]
struct Sent {
    child: Digest,
    /// What the patch asked for, in order.
    parts: Box<[Digest]>,
    /// The `resourceVersion` that the patch led to.
    version: Digest,
    at: Time,
    /// How often it had been sent before, in a row.
    repairs: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Digest(u64);

impl Digest {
    fn of(value: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
    }
}

impl Sent {
    /// Whether `patch` asks for nothing that this one did not.
    fn covers(&self, patch: &Value) -> bool {
        parts(patch).iter().all(|part| self.parts.binary_search(part).is_ok())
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
        let Some(sent) = self.last(key).filter(|sent| sent.covers(patch)) else {
            return Forecast::Good;
        };
        if Digest::of(live.resource_version()) == sent.version {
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

    pub fn note(&mut self, key: &Key, patch: &Value, version: &str, now: Time) {
        let earlier = self.last(key).filter(|sent| now < sent.at + MEMORY && sent.covers(patch));
        let repairs = earlier.map_or(0, |sent| sent.repairs.saturating_add(1));
        let (child, version) = (Digest::of(key), Digest::of(version));
        let sent = Sent { child, parts: parts(patch).as_slice().into(), version, at: now, repairs };
        match self.0.binary_search_by_key(&child, |it| it.child) {
            Ok(place) => self.0[place] = sent,
            Err(place) => self.0.insert(place, sent),
        }
    }

    /// Children come and go with each release.
    pub fn keep_only(&mut self, children: &BTreeSet<Key>, now: Time) {
        let children = LazyCell::new(|| BTreeSet::from_iter(children.iter().map(Digest::of)));
        self.0.retain(|sent| now < sent.at + MEMORY || children.contains(&sent.child));
    }

    fn last(&self, key: &Key) -> Option<&Sent> {
        self.0.get(self.0.binary_search_by_key(&Digest::of(key), |it| it.child).ok()?)
    }
}

/// One for each map and each other value in a patch, with the way to it. The precondition is none.
fn parts(patch: &Value) -> Vec<Digest> {
    fn add(value: &Value, path: Digest, all: &mut Vec<Digest>) {
        let Some(fields) = value.as_object() else {
            return all.push(Digest::of((path, Some(value))));
        };
        all.push(Digest::of((path, None::<Value>)));
        for (name, value) in fields.iter().filter(|(name, _)| *name != "resourceVersion") {
            add(value, Digest::of((path, name)), all);
        }
    }
    let mut all = Vec::new();
    add(patch, Digest(0), &mut all);
    all.sort_unstable();
    all
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::kind::SERVICE;

    #[test]
    fn a_patch_is_known_again_only_if_it_asks_for_nothing_new() {
        let (key, mut repairs) = (Key::new(&SERVICE, "n", "a"), Repairs::default());
        let sent =
            json!({"metadata": {"resourceVersion": "1"}, "spec": {"a": [1], "b": {"c": null}}});
        repairs.note(&key, &sent, "2", Time::from_unix_millis(0));
        for (patch, is_known) in [
            (json!({"metadata": {"resourceVersion": "2"}, "spec": {"a": [1]}}), true),
            (json!({"spec": {"b": {"c": null}}}), true),
            (json!({"spec": {"a": [1, 1]}}), false),
            (json!({"spec": {"a": {}}}), false),
            (json!({"spec": {"b": null}}), false),
            (json!({"spec": {"c": null}}), false),
        ] {
            assert_eq!(repairs.last(&key).unwrap().covers(&patch), is_known, "{patch}");
        }
        assert!(repairs.last(&Key::new(&SERVICE, "n", "b")).is_none());
    }
}
