//! Invariants 8 and 9: a revision that is stopped gains nothing, and any other gains only what its
//! own steps have reached.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::traffic::{hash, is_refused, selected, sets};
use super::{Snapshot, Violation, ensure, is_basic};
use crate::api::argo::{HASH_LABEL, MANAGED_BY};
use crate::object::Object;
use crate::sim::nodes;

#[derive(Clone, Default)]
pub struct Earnings {
    /// The last steps that were accepted, and what their weights are out of.
    steps: (Vec<Value>, u64),
    /// The current revision, and the percentage that its steps have reached.
    reached: Option<(String, u32)>,
    /// Revisions that have been stable, or have served in place of a stable one with no pod.
    trusted: BTreeSet<String>,
}

impl Earnings {
    pub fn note_status(&mut self, rollout: &Object) {
        let current = rollout.text("/status/currentPodHash").to_owned();
        self.trusted.insert(rollout.text("/status/stableRS").to_owned());
        if is_refused(rollout) {
            self.reached = self
                .reached
                .take()
                .map(|(hash, share)| if hash == current { (hash, share) } else { (current, 0) });
            return;
        }
        let canary = rollout.at("/spec/strategy/canary");
        if canary.is_object() {
            let total = canary["trafficRouting"]["maxTrafficWeight"].as_u64().unwrap_or(100);
            self.steps = (rollout.list("/spec/strategy/canary/steps").to_vec(), total.max(1));
        }
        let (steps, total) = &self.steps;
        let weight =
            |begun: &[Value]| begun.iter().rev().find_map(|step| step["setWeight"].as_u64());
        let share =
            steps.get(..=rollout.count("/status/currentStepIndex") as usize).map_or(100, |begun| {
                let picks = |step: &Value| {
                    ["setHeaderRoute", "setMirrorRoute"].iter().any(|it| step[it].is_object())
                };
                let percent = weight(begun).unwrap_or(0).saturating_mul(100).div_ceil(*total);
                percent.max(begun.iter().any(picks).into())
            });
        self.reached = Some((current, share.try_into().unwrap_or(100)));
    }

    /// `raised` has the shares that a write has raised, and `active` is blue-green's Service.
    pub fn check_shares(
        &mut self,
        snapshot: &Snapshot<'_>,
        raised: &BTreeMap<String, u32>,
        active: Option<&str>,
    ) -> Result<(), Violation> {
        let rollout = snapshot.owner;
        for set in sets(snapshot.store, rollout) {
            let Some(share) = raised.get(set.name()) else { continue };
            let earned = match active {
                Some(active) if selected(snapshot.store, rollout, active) == Some(set) => 100,
                Some(_) => 0,
                None => self.reached(set),
            };
            self.check(snapshot, set, *share <= earned, &format!("{share}% of the traffic"))?;
        }
        Ok(())
    }

    /// With no router, pods are traffic. A surge and a restart may each add one.
    pub fn check_growth(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let (rollout, set, size) = (snapshot.owner, snapshot.after, nodes::size(snapshot.after));
        let before = snapshot.before.map_or(0, nodes::size);
        let restart = u32::from(before > 0 && !rollout.at("/spec/restartAt").is_null());
        if size <= before + restart
            || rollout.is_being_deleted() && hash(set) == rollout.text("/status/stableRS")
        {
            return Ok(());
        }
        let most = rollout
            .count("/spec/replicas")
            .saturating_add(1)
            .saturating_mul(self.reached(set))
            .div_ceil(100);
        self.check(
            snapshot,
            set,
            !is_basic(rollout) || size <= most + restart,
            &format!("{size} pods"),
        )
    }

    fn reached(&self, set: &Object) -> u32 {
        self.reached
            .as_ref()
            .map_or(100, |(current, share)| if current == hash(set) { *share } else { 0 })
    }

    fn check(
        &mut self,
        snapshot: &Snapshot<'_>,
        set: &Object,
        is_earned: bool,
        what: &str,
    ) -> Result<(), Violation> {
        let (rollout, revision) = (snapshot.owner, hash(set));
        let [stable, current] =
            ["/status/stableRS", "/status/currentPodHash"].map(|it| rollout.text(it));
        let mut all = sets(snapshot.store, rollout);
        let is_down =
            !all.any(|it| hash(it) == stable && !snapshot.nodes.ready(it.name()).is_empty());
        if revision != current && is_down {
            self.trusted.insert(revision.to_owned());
        }
        if stable.is_empty()
            || revision == stable
            || revision != current && self.trusted.contains(revision)
        {
            return Ok(());
        }
        let is_stopped = !rollout.at("/status/abortedAt").is_null() || current == stable;
        ensure(!is_stopped, 8, || format!("{} was given {what} after it was stopped", set.name()))?;
        let has_no_rival = is_down && self.trusted.contains(revision);
        ensure(is_earned || has_no_rival, 9, || {
            format!("{} was given {what}, which it has not earned", set.name())
        })
    }
}

/// A Service that is given back selects every revision, so none may be on trial by then.
pub fn check_release(snapshot: &Snapshot<'_>) -> Result<(), Violation> {
    let narrowed = snapshot.before.filter(|it| it.at("/spec/selector")[HASH_LABEL].is_string());
    let manager =
        narrowed.and_then(|it| snapshot.store.find("Rollout", it.annotation(MANAGED_BY)?));
    let Some(rollout) =
        manager.filter(|it| !it.is_being_deleted() && snapshot.blind_since.is_none())
    else {
        return Ok(());
    };
    let stable = rollout.text("/status/stableRS");
    let on_trial = sets(snapshot.store, rollout).find(|set| {
        // One that was stable before has passed its trial, and is only being kept for a while.
        let is_kept = set.annotation("scale-down-deadline").is_some()
            && hash(set) != rollout.text("/status/currentPodHash");
        !stable.is_empty()
            && hash(set) != stable
            && !is_kept
            && !snapshot.nodes.ready(set.name()).is_empty()
    });
    ensure(on_trial.is_none(), 9, || {
        format!(
            "Service {} was opened to the pods of {}",
            snapshot.after.name(),
            on_trial.map_or("", Object::name)
        )
    })
}
