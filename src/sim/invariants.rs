//! The invariants of `docs/architecture.md`, judged from outside: from objects, pods and answers,
//! never from the state that the machine stores.

pub mod fleets;
pub mod rollouts;

use std::collections::BTreeMap;
use std::fmt::Display;

use serde_json::Value;

use super::nodes::{self, Nodes, image};
use super::store::Store;
use super::{DRAIN_DELAY, proxy, routes};
use crate::model::{Answer, Measurement, Object, Time};

/// A broken invariant.
#[derive(Debug, thiserror::Error)]
#[error("invariant {invariant} is broken: {detail}")]
pub struct Violation {
    /// Its number in `docs/architecture.md`, or 0 for a panic.
    pub invariant: u8,
    detail: String,
}

impl Violation {
    pub(super) fn new(invariant: u8, detail: impl Display) -> Self {
        Self { invariant, detail: detail.to_string() }
    }
}

fn ensure(holds: bool, invariant: u8, detail: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation::new(invariant, detail())) }
}

#[derive(Default)]
pub struct Invariants {
    /// By the name of a Canary, or the UID of a Rollout.
    histories: BTreeMap<String, History>,
    /// The last count above 0 that a user gave each workload.
    declared: BTreeMap<String, u32>,
    pub fleets: fleets::Fleets,
}

#[derive(Default)]
struct History {
    /// Each split, and when it began. The last is the current one.
    splits: Vec<Split>,
    /// The images that gave each measurement since the last step, or a Rollout's stable hashes.
    measured: Vec<String>,
    /// The image that was measured when promotion began.
    approved: Option<String>,
    /// When a rollback said that it would stop waiting for the primary.
    patience_ends: Option<Time>,
    /// Whether a user has told a Rollout to skip steps.
    user_skipped: bool,
}

struct Split {
    since: Time,
    by_user: bool,
    shares: BTreeMap<String, u32>,
}

/// One write of the operator, for one Canary or Rollout.
struct Scene<'a> {
    store: &'a Store,
    nodes: &'a Nodes,
    owner: &'a Object,
    before: Option<&'a Object>,
    after: &'a Object,
    now: Time,
}

impl Invariants {
    pub fn after_user_write(
        &mut self,
        store: &Store,
        kind: &str,
        name: &str,
        patch: &Value,
        now: Time,
    ) {
        if kind == "Node" {
            self.fleets.note_node_change(name, now);
        }
        let count = Object::from(patch.clone()).count("/spec/replicas");
        if kind != "Canary" && count > 0 {
            self.declared.insert(name.to_owned(), count);
        }
        for rollout in store.all("Rollout") {
            let history = self.histories.entry(rollout.uid().to_owned()).or_default();
            history.user_skipped |= ["promoteFull", "currentStepIndex"]
                .iter()
                .any(|command| !patch["status"][command].is_null());
            history.record(Split {
                since: now,
                by_user: true,
                shares: rollouts::shares(store, rollout),
            });
        }
        for canary in store.all("Canary") {
            let history = self.histories.entry(canary.name().to_owned()).or_default();
            history.record(Split {
                since: now,
                by_user: true,
                shares: proxy::shares(store, canary),
            });
        }
    }

    pub fn note_answer(&mut self, canary: &str, answer: &Answer, serving: Option<&Value>) {
        if let (Answer::Metric(Measurement::Values(_)), Some(template)) = (answer, serving) {
            self.histories
                .entry(canary.to_owned())
                .or_default()
                .measured
                .push(image(template).to_owned());
        }
    }

    pub fn after_operator_write(
        &mut self,
        store: &Store,
        nodes: &Nodes,
        canary: &str,
        before: Option<&Object>,
        after: &Object,
        now: Time,
    ) -> Result<(), Violation> {
        let Some(canary) = store.find("Canary", canary) else { return Ok(()) };
        let scene = Scene { store, nodes, owner: canary, before, after, now };
        let history = self.histories.entry(canary.name().to_owned()).or_default();
        let shares = proxy::shares(store, canary);
        history.traffic_needs_pods(&scene, &shares)?;
        history.record(Split { since: now, by_user: false, shares });
        match after.text("/kind") {
            "Canary" => history.steps_need_measurements(&scene),
            "Deployment" | "DaemonSet" | "StatefulSet" => {
                history.pods_outlive_traffic(
                    &scene,
                    self.declared.get(proxy::target(canary)).copied(),
                )?;
                history.only_the_analysed_is_promoted(&scene)
            }
            kind if routes::KINDS.contains(&kind) => proxy::rules(store, canary)
                .iter()
                .try_for_each(|rule| weights_add_up(&scene, &rule.backends)),
            _ => Ok(()),
        }
    }
}

impl History {
    fn record(&mut self, split: Split) {
        if self.splits.last().is_none_or(|last| last.shares != split.shares) {
            self.splits.push(split);
        }
    }

    fn note_patience(&mut self, owner: &Object) {
        if owner.text("/status/waitingFor/reason") == "PrimaryPods" {
            self.patience_ends = Time::parse(owner.text("/status/waitingFor/until"));
        }
    }

    fn traffic_needs_pods(
        &self,
        scene: &Scene<'_>,
        shares: &BTreeMap<String, u32>,
    ) -> Result<(), Violation> {
        let target = proxy::target(scene.owner);
        let primary = format!("{target}-primary");
        let size = |name: &str| scene.store.workload(name).map_or(0, nodes::size);
        let sides = [(target, primary.as_str(), "canary"), (&primary, target, "primary")];
        for (workload, other, side) in sides {
            let share = shares.get(workload).copied().unwrap_or(0);
            let raised = share
                > self.splits.last().and_then(|s| s.shares.get(workload)).copied().unwrap_or(0);
            let no_choice = scene.nodes.ready(other).is_empty() || size(other) == 0;
            let waited =
                side == "primary" && self.patience_ends.is_some_and(|end| end <= scene.now);
            if !raised || no_choice || waited {
                continue;
            }
            let threshold = scene
                .owner
                .at(&format!("/spec/analysis/{side}ReadyThreshold"))
                .as_u64()
                .unwrap_or(100);
            let size = u64::from(size(workload));
            let needed =
                (size * u64::from(share)).div_ceil(100).min((size * threshold / 100).max(1));
            let ready = scene.nodes.ready(workload).len() as u64;
            ensure(ready >= needed, 1, || {
                format!("{workload} was given {share}% with {ready} of {size} pods ready")
            })?;
        }
        Ok(())
    }

    fn pods_outlive_traffic(
        &self,
        scene: &Scene<'_>,
        declared: Option<u32>,
    ) -> Result<(), Violation> {
        let (workload, size) = (scene.after.name(), nodes::size(scene.after));
        if scene.before.is_none_or(|before| size >= nodes::size(before)) {
            return Ok(());
        }
        // A rival that keeps changing the route cannot be waited out.
        let fought = self
            .splits
            .iter()
            .filter(|s| s.by_user && s.since + DRAIN_DELAY * 4 >= scene.now)
            .count()
            > 3;
        let ends = self.splits.iter().skip(1).map(|next| next.since).chain([scene.now]);
        let recent = self
            .splits
            .iter()
            .zip(ends)
            .filter(|(s, end)| *end + DRAIN_DELAY > scene.now && !(fought && s.by_user));
        let share =
            recent.filter_map(|(split, _)| split.shares.get(workload).copied()).max().unwrap_or(0);
        let needed = (declared.unwrap_or(1) * share).div_ceil(100);
        ensure(size >= needed, 2, || {
            format!("{workload} was shrunk to {size} though it lately had {share}%")
        })
    }

    fn steps_need_measurements(&mut self, scene: &Scene<'_>) -> Result<(), Violation> {
        let Some(before) = scene.before else { return Ok(()) };
        let after = scene.after;
        self.note_patience(after);
        let in_analysis = |canary: &Object| {
            ["Progressing", "WaitingTrafficIncrease", "WaitingPromotion"]
                .contains(&canary.text("/status/phase"))
        };
        let weights = [before, after].map(|canary| canary.count("/status/canaryWeight"));
        // Standing in for a primary that has no pod is no step.
        let has_primary =
            !scene.nodes.ready(&format!("{}-primary", proxy::target(after))).is_empty();
        let stepped = has_primary
            && in_analysis(before)
            && in_analysis(after)
            && 0 < weights[0]
            && weights[0] < weights[1];
        let promoted = in_analysis(before) && after.text("/status/phase") == "Promoting";
        if !stepped && !promoted {
            return Ok(());
        }
        let measured = std::mem::take(&mut self.measured);
        let target = scene.store.workload(proxy::target(after));
        let current = target.map_or("", |target| image(target.at("/spec/template")));
        if promoted {
            self.approved = Some(current.to_owned());
        }
        let count = measured.iter().filter(|image| *image == current).count();
        let skipped = after.at("/spec/skipAnalysis") == true;
        let metrics = after.list("/spec/analysis/metrics").iter();
        let enough = skipped || count >= metrics.filter(|it| it["onNoData"] != "pass").count();
        ensure(enough, 5, || {
            format!("{current} moved on from {}% after {count} measurements", weights[0])
        })
    }

    fn only_the_analysed_is_promoted(&self, scene: &Scene<'_>) -> Result<(), Violation> {
        let new = image(scene.after.at("/spec/template"));
        let is_primary = scene.after.name() != proxy::target(scene.owner);
        let changed = is_primary
            && scene.before.is_some_and(|before| image(before.at("/spec/template")) != new);
        let exempt = scene.owner.text("/status/phase") == "Initializing"
            || scene.owner.at("/spec/skipAnalysis") == true;
        ensure(!changed || exempt || self.approved.as_deref() == Some(new), 4, || {
            format!("{new} was promoted, but {:?} was analysed", self.approved)
        })
    }
}

fn weights_add_up(scene: &Scene<'_>, backends: &[(String, i64)]) -> Result<(), Violation> {
    let whole = backends.iter().all(|(_, weight)| *weight >= 0)
        && backends.iter().map(|(_, w)| w).sum::<i64>() == 100;
    ensure(whole, 3, || format!("the weights are {backends:?}"))?;
    if scene.after.text("/kind") != "TraefikService" {
        return Ok(());
    }
    // Traefik fails every request if one listed Service is empty.
    let empty = |service: &str| {
        proxy::workload(scene.store, service).is_none_or(|w| scene.nodes.ready(w).is_empty())
    };
    let empties = backends.iter().filter(|(service, _)| empty(service)).count();
    ensure(empties == 0 || empties == backends.len(), 1, || {
        format!("a Service with no endpoints is listed in {backends:?}")
    })
}

#[cfg(test)]
mod tests;
