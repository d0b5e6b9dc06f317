//! Invariants 8 to 10 for Canaries. They are as much about what the operator leaves undone, and what
//! the garbage collector does, so they are judged whenever the cluster comes to a standstill.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::{Invariants, Snapshot, Violation, ensure};
use crate::base::Time;
use crate::object::Object;
use crate::sim::nodes::{self, Nodes, image};
use crate::sim::store::Store;
use crate::sim::{proxy, routes};

/// For traffic to leave the primary, and then for the primary to be able to take it back.
const LONGEST_STOP: Duration = Duration::from_secs(125);
/// For the pods of a count that has just been raised.
const LONGEST_WITHDRAWAL: Duration = Duration::from_secs(5);

/// By the name of the target, since they outlive their Canaries.
#[derive(Clone, Default)]
pub struct Applications(BTreeMap<String, Application>);

#[derive(Clone)]
struct Application {
    /// As it was last seen.
    canary: Object,
    promoted: Option<String>,
    is_aborted: bool,
    /// Whether a user has scaled the primary to zero.
    is_stopped: bool,
    /// The same for the target, while no operator could undo that.
    is_emptied: bool,
    /// Whether the target has been deleted, and no operator has yet been able to see its successor.
    has_new_target: bool,
    /// The canary side's share after the operator's last write, and the image that it was given to.
    share: u32,
    earned_by: [Option<String>; 2],
    /// The canary side's image at the last write that was made in full sight of the cluster.
    seen: Option<String>,
    /// For 8 and 9: what is amiss, and by when that must have ended.
    overdue: [Option<(Time, String)>; 2],
    /// The pods that each Service and route in front of it leads to.
    entrances: BTreeMap<(String, String), u32>,
}

fn image_of(workload: Option<&Object>) -> Option<&str> {
    workload.map(|workload| image(workload.at("/spec/template")))
}

impl Applications {
    pub fn note_user_write(&mut self, kind: &str, name: &str, patch: &Value) {
        if kind != "Canary" || patch["spec"]["revertOnDeletion"] == false {
            self.0.values_mut().for_each(|application| application.entrances.clear());
        }
        if let Some(it) = self.0.get_mut(name).filter(|_| patch.is_null()) {
            it.has_new_target |= it.canary.text("/spec/targetRef/kind") == kind;
        }
        if let Some(it) = self.0.get_mut(name) {
            it.is_emptied |= patch["spec"]["replicas"] == 0;
        }
        if let Some(it) = name.strip_suffix("-primary").and_then(|target| self.0.get_mut(target)) {
            it.is_stopped |= patch["spec"]["replicas"] == 0;
        }
    }

    /// Returns the image that was the promoted one before this write.
    pub fn after_write(&mut self, snapshot: &Snapshot<'_>) -> Option<String> {
        let (store, canary) = (snapshot.store, snapshot.owner);
        let new = || Application {
            canary: canary.clone(),
            promoted: None,
            is_aborted: false,
            is_stopped: false,
            is_emptied: false,
            has_new_target: false,
            share: 0,
            earned_by: [None, None],
            seen: None,
            overdue: [None, None],
            entrances: BTreeMap::new(),
        };
        let it = self.0.entry(proxy::target(canary).to_owned()).or_insert_with(new);
        let (sides, phase) = (proxy::sides(store, canary), canary.text("/status/phase"));
        if phase == "Initializing" {
            // A Canary answers for no Service that an earlier one has left to the user.
            let own = proxy::main_services(store, canary);
            it.entrances.retain(|(_, name), _| own.contains(name));
        }
        let promoted = it.promoted.clone();
        let holds_promoted = proxy::primary(store, canary).is_some_and(|primary| {
            primary.annotation("penstock.dev/revision")
                == canary.at("/status/lastPromotedSpec").as_str()
        });
        if holds_promoted && !["Promoting", "Finalising"].contains(&phase) {
            it.promoted = image_of(sides.primary).map(str::to_owned);
        }
        let reply = canary.at("/status/lastCommand");
        let is_new = snapshot.after.uid() == canary.uid()
            && snapshot.before.is_some_and(|before| before.at("/status/lastCommand") != reply);
        let aborts = reply["given"].as_str().is_some_and(|given| given.starts_with("abort"));
        it.is_aborted =
            is_new && aborts && reply["refusal"].is_null() || it.is_aborted && phase == "Failed";
        let share = sides.canary_share(store, canary);
        let running = image_of(sides.canary).map(str::to_owned);
        if snapshot.blind_since.is_none() {
            it.seen.clone_from(&running);
        }
        if share > std::mem::replace(&mut it.share, share) {
            it.earned_by = [running, it.seen.clone()];
        }
        promoted
    }
}

impl Invariants {
    /// Time has passed since the last standstill.
    pub fn check_overdue(&self, now: Time) -> Result<(), Violation> {
        let all = self.applications.0.values().flat_map(|it| [8, 9].into_iter().zip(&it.overdue));
        let mut late = all.filter_map(|(invariant, breach)| {
            breach
                .as_ref()
                .filter(|(end, _)| *end < now)
                .map(|(_, what)| Violation::new(invariant, what))
        });
        late.next().map_or(Ok(()), Err)
    }

    /// `is_impeded` tells whether faults keep the operator from serving an object.
    pub fn at_standstill(
        &mut self,
        store: &Store,
        nodes: &Nodes,
        now: Time,
        is_impeded: impl Fn(&Object) -> bool,
    ) -> Result<(), Violation> {
        for (target, it) in &mut self.applications.0 {
            let canaries = store.all("Canary").map(proxy::as_bound);
            let at_work = canaries.filter(|canary| proxy::target(canary) == target);
            let at_work = at_work.max_by_key(|canary| canary.list("/metadata/finalizers").len());
            let exists = at_work.map(|canary| it.canary = canary).is_some();
            let is_impeded = is_impeded(&it.canary);
            let by_user = self.histories.get(target).and_then(|history| history.splits.last());
            let is_judged = exists && !is_impeded && by_user.is_none_or(|split| !split.by_user);
            // An ALB has to register a primary's first pods before it can send them anything.
            let is_slow = it.canary.text("/status/state/binding/provider") == "alb";
            let registration = crate::sim::DRAIN_DELAY * if is_slow { 4 } else { 0 };
            let found = [
                (it.unstopped(store, nodes), LONGEST_STOP),
                (it.unearned(store, nodes), LONGEST_WITHDRAWAL + registration),
            ];
            for (overdue, (breach, grace)) in it.overdue.iter_mut().zip(found) {
                let end = overdue.take().map_or(now + grace, |(end, _)| end);
                *overdue = breach.filter(|_| is_judged).map(|what| (end, what));
            }
            let is_meant = it.is_stopped
                || it.has_new_target
                || it.canary.at("/spec/revertOnDeletion") == false;
            let has_target = store.find(it.canary.text("/spec/targetRef/kind"), target).is_some();
            it.has_new_target &= is_impeded || !has_target;
            let scaler =
                store.find("HorizontalPodAutoscaler", it.canary.text("/spec/autoscalerRef/name"));
            let most = scaler.map_or(u32::MAX, |scaler| scaler.count("/spec/maxReplicas"));
            let declared =
                self.declared.get(target).map(|count| most.min(*count)).filter(|_| !is_impeded);
            let target = store.find(it.canary.text("/spec/targetRef/kind"), target);
            it.is_emptied &= is_impeded && target.is_some_and(|it| nodes::size(it) == 0);
            let fewest = if is_meant || it.is_emptied { 0 } else { declared.unwrap_or(1) };
            it.keeps_its_pods(store, fewest, is_impeded)?;
        }
        Ok(())
    }
}

impl Application {
    fn unstopped(&self, store: &Store, nodes: &Nodes) -> Option<String> {
        let (sides, promoted) = (proxy::sides(store, &self.canary), self.promoted.as_deref()?);
        let is_reverted = image_of(proxy::wanted(store, &self.canary)) == Some(promoted);
        let primary = sides.primary.filter(|_| self.is_aborted || is_reverted)?;
        let (held, share) = (image_of(Some(primary))?, sides.canary_share(store, &self.canary));
        if held != promoted {
            return Some(format!("the primary keeps {held}, which was stopped"));
        }
        let stopped = image_of(sides.canary).filter(|image| *image != promoted)?;
        (share > 0 && !nodes.ready(primary.name()).is_empty())
            .then(|| format!("{stopped} was stopped, and keeps {share}%"))
    }

    fn unearned(&self, store: &Store, nodes: &Nodes) -> Option<String> {
        let sides = proxy::sides(store, &self.canary);
        let (primary, running) = (sides.primary?, image_of(sides.canary)?);
        let (ready, held) = (nodes.ready(primary.name()), image(primary.at("/spec/template")));
        let is_whole = ready.len() >= nodes::size(primary).max(1) as usize
            && ready.iter().all(|pod| image(pod) == held);
        let phase = self.canary.text("/status/phase");
        let is_earned = self.earned_by.iter().flatten().any(|image| image == running)
            && !["Succeeded", "Initialized"].contains(&phase)
            || [Some(held), self.promoted.as_deref()].contains(&Some(running))
                && phase != "Succeeded"
            || ["Initializing", "Terminating"].contains(&phase);
        let share = sides.canary_share(store, &self.canary);
        (share > 0 && is_whole && !is_earned)
            .then(|| format!("{running} has {share}% that it has not earned"))
    }

    fn keeps_its_pods(
        &mut self,
        store: &Store,
        declared: u32,
        is_impeded: bool,
    ) -> Result<(), Violation> {
        let pods = |service: &str| {
            proxy::workload(store, service)
                .and_then(|name| store.workload(name))
                .map_or(0, nodes::size)
        };
        let names = self.entrances.keys().map(|(_, name)| name.clone());
        let names: Vec<String> = names.chain(proxy::main_services(store, &self.canary)).collect();
        let mut now = BTreeMap::new();
        for name in names {
            now.insert(("Service".to_owned(), name.clone()), pods(&name));
            for kind in routes::KINDS.into_iter().filter(|kind| *kind != "Ingress") {
                let rules = routes::of_kind(store, kind, &name);
                let served =
                    rules.iter().map(|rule| rule.backends.iter().any(|(it, _)| pods(it) > 0));
                now.insert(
                    (kind.to_owned(), name.clone()),
                    served.min().unwrap_or_default().into(),
                );
            }
        }
        now.retain(|_, pods| *pods > 0);
        for (entrance @ (kind, name), before) in &self.entrances {
            let left = now.get(entrance).copied().unwrap_or(0);
            ensure(left >= declared.min(*before), 10, || {
                format!("{kind} {name} led to {before} pods, and now to {left}")
            })?;
        }
        // Pods that a Service has only until the operator can repair it are not owed.
        for (entrance, pods) in now.iter_mut().filter(|_| is_impeded) {
            *pods = self.entrances.get(entrance).map_or(1, |before| *before.min(pods));
        }
        self.entrances = now;
        Ok(())
    }
}
