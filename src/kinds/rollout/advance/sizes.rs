//! The one place that decides how large a ReplicaSet is.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Advance, Halt, surge};
use crate::base::Time;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::observe::Basis;
use crate::kinds::rollout::replica_set::ReplicaSet;
use crate::kinds::rollout::spec::{Canary, Scale, Strategy};
use crate::object::EventType;

const ABORT_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub pods: u32,
    /// When pods that are only being kept for a while will go.
    pub deadline: Option<Time>,
    /// Whether a restart adds a pod.
    pub surges: bool,
}

impl Size {
    fn of(pods: u32) -> Self {
        Self { pods, deadline: None, surges: false }
    }

    /// What the ReplicaSet is to be scaled to.
    pub fn count(self) -> u32 {
        self.pods.saturating_add(self.surges.into())
    }
}

impl Advance<'_, '_> {
    /// The size that the strategy asks for, before delays, drains and surge are allowed for.
    pub(super) fn goal(&self, set: &ReplicaSet) -> u32 {
        let replicas = self.spec.replicas;
        let (is_current, is_stable) = (
            set.hash == self.snapshot.current.hash,
            Some(&set.hash) == self.progress.stable.as_ref(),
        );
        if self.is_withdrawn {
            return if set.hash == self.kept() { replicas } else { 0 };
        }
        if self.stand_in().as_ref() == Some(&set.hash) {
            return replicas;
        }
        let is_stopped = self.progress.is_aborted() || self.is_deferred();
        if !is_current && !is_stable || is_current && is_stopped {
            return 0;
        }
        if !self.is_updating() || self.progress.is_aborted() {
            return replicas;
        }
        match &self.spec.strategy {
            Strategy::BlueGreen(_) if is_stable || self.has_cut_over() || self.is_cleared() => {
                replicas
            }
            Strategy::BlueGreen(strategy) => strategy.preview_size.unwrap_or(replicas),
            Strategy::Canary(canary) => {
                let (new, stable) = self.canary_goals(canary);
                if is_current { new } else { stable }
            }
        }
    }

    /// The pod counts to aim for: the current revision's, and the stable one's.
    fn canary_goals(&self, canary: &Canary) -> (u32, u32) {
        let (replicas, weight, held) =
            (self.spec.replicas, self.step_weight(canary), self.snapshot.current.size());
        if self.spec.is_basic() && self.is_frozen() {
            let all = self.snapshot.sets().map(|set| u64::from(set.size())).sum::<u64>().max(1);
            let in_proportion = (u64::from(held) * u64::from(replicas) / all).max(1);
            let new = held.min(replicas).min(in_proportion.try_into().unwrap_or(held));
            // Scaling down must not take the last stable pod past a rule.
            let has_stable = self.snapshot.available(self.progress.stable.as_deref()) > 0;
            let kept = replicas.min((has_stable && self.is_barred()).into());
            let new = if canary.max_surge > 0 { new } else { new.min(replicas - kept) };
            return (new, kept.max(replicas - new));
        }
        if self.spec.is_basic() {
            let (new, stable) = surge::nearest_split(replicas, weight, canary.max_surge > 0);
            // If the stable revision is dead, only earlier attempts' pods serve. They count against
            // its size, so as not to use up the fix's room.
            let earlier = self.snapshot.others.iter().filter(|set| {
                self.stable_is_dead() && Some(&set.hash) != self.progress.stable.as_ref()
            });
            return (new, earlier.fold(stable, |pods, set| pods.saturating_sub(set.size())));
        }
        let at_least = |pods: u32| if pods > 0 { pods.max(canary.min_pods) } else { 0 };
        let new = match self.step_scale(canary) {
            Scale::Replicas(pods) => pods.min(if replicas == 0 { 0 } else { u32::MAX }),
            Scale::Weight(weight) => at_least(self.pods_for(weight)),
            Scale::MatchTraffic => at_least(self.pods_for(weight)),
        };
        let new = if new == 0 && self.check_needs_a_pod() { replicas.min(1) } else { new };
        let routing = &self.progress.state.traffic.routing;
        let new = if self.stable_is_dead() { new.max(self.pods_for(routing.weight)) } else { new };
        let given_away = if routing.canary == self.current() && canary.dynamic_stable {
            weight.min(routing.weight)
        } else {
            0
        };
        let stable =
            at_least(self.pods_for(self.snapshot.network.total().saturating_sub(given_away)));
        (if self.is_frozen() { new.max(held.min(replicas)) } else { new }, stable)
    }

    /// Whether the pods that set the split are as many as they should be.
    pub(super) fn is_at_goal(&self) -> Result<(), Halt> {
        let counts = |set: &&ReplicaSet| {
            self.spec.is_basic() && !self.stable_is_dead()
                || self.spec.canary().is_none() && set.hash == self.snapshot.current.hash
        };
        match self.snapshot.sets().filter(counts).find(|set| set.size() != self.goal(set)) {
            Some(set) => Err(Halt::Stalled(Wait::new(
                WaitReason::CanaryPods,
                format!("{} to be scaled to {}", set.name(), self.goal(set)),
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn sizes(&mut self) -> BTreeMap<String, Size> {
        let snapshot = self.snapshot;
        let mut sizes: BTreeMap<String, Size> =
            match self.spec.canary().filter(|_| self.spec.is_basic()) {
                Some(canary) => {
                    let is_stable =
                        |set: &ReplicaSet| Some(&set.hash) == self.progress.stable.as_ref();
                    // With room for one pod only, keeping it would block its replacement.
                    let has_room = self.spec.replicas.saturating_add(canary.max_surge) > 1;
                    let kept = |set: &ReplicaSet| {
                        if has_room {
                            self.pods_in_use(&set.hash).min(set.available()).min(1)
                        } else {
                            0
                        }
                    };
                    let mut sets: Vec<&ReplicaSet> = snapshot.sets().collect();
                    sets.sort_by_key(|set| (is_stable(set), set.hash == snapshot.current.hash));
                    let sets: Vec<(&ReplicaSet, u32)> =
                        sets.into_iter().map(|set| (set, self.goal(set).max(kept(set)))).collect();
                    let bounded = surge::bounded(
                        &sets,
                        self.spec.replicas,
                        canary.max_surge,
                        self.spec.common.max_unavailable,
                    );
                    sets.iter()
                        .zip(bounded)
                        .map(|((set, _), pods)| (set.hash.clone(), Size::of(pods)))
                        .collect()
                }
                None => snapshot
                    .sets()
                    .map(|set| (set.hash.clone(), self.size_behind_a_route(set)))
                    .collect(),
            };
        for set in snapshot.sets() {
            let Some(size) = sizes.get_mut(&set.hash) else { continue };
            if set.child.live.is_none() {
                size.pods = 0;
            }
            if size.pods != set.size() {
                let direction = if size.pods > set.size() { "up" } else { "down" };
                let revision = if set.hash == snapshot.current.hash {
                    snapshot.revision
                } else {
                    set.revision()
                };
                let message = format!(
                    "Scaled {direction} ReplicaSet {} (revision {revision}) from {} to {}",
                    set.name(),
                    set.size(),
                    size.pods
                );
                self.mention(EventType::Normal, "ScalingReplicaSet", &message);
            }
        }
        sizes
    }

    /// Never below what its traffic needs. One that is on its way out never grows.
    fn size_behind_a_route(&mut self, set: &ReplicaSet) -> Size {
        // A route that the spec has just named may send everything to the stable Service.
        let lingering = self.progress.state.traffic.lingering.as_ref();
        let was_selected = self.routing().stable.as_ref() == Some(&set.hash)
            || lingering.is_some_and(|it| it.stable_was_repointed);
        let is_rerouted = matches!(self.snapshot.basis, Basis::Rerouted { .. });
        if is_rerouted && self.is_withdrawn && was_selected && set.hash != self.kept() {
            return Size::of(set.size());
        }
        let dynamic = self.spec.canary().is_some_and(|canary| canary.dynamic_stable);
        let goal = match (self.goal(set), self.pods_in_use(&set.hash)) {
            // A proxy spreads even the least weight over every pod, so none can go yet.
            (0, 1..) if !dynamic => set.size(),
            // Pods with no graceful stop would drop requests, so they stay until traffic has left.
            (0, 1..) if set.hash != self.kept() && !set.stops_gracefully() => set.size(),
            (goal, in_use) => goal.max(in_use.min(set.size())),
        };
        let Some(delay) = self.delay_for(set).filter(|_| set.size() > 0 && !self.is_withdrawn)
        else {
            return Size::of(goal);
        };
        let stable_is_back =
            self.snapshot.available(self.progress.stable.as_deref()) >= self.spec.replicas;
        let begins =
            !self.has_traffic(&set.hash) && (stable_is_back || !self.progress.is_aborted());
        // Rounded up, because it is stored in whole seconds.
        let from_now = || (self.pass.now + delay + Duration::from_millis(999)).whole_seconds();
        let deadline =
            set.deadline().or_else(|| begins.then(from_now)).filter(|_| delay < Duration::MAX);
        let pods = if deadline.is_some_and(|time| delay.is_zero() || self.pass.reached(time)) {
            goal
        } else {
            set.size()
        };
        Size { deadline: deadline.filter(|_| pods > 0), ..Size::of(pods) }
    }

    /// How long a revision's pods are kept for a quick way back, once it is no longer wanted.
    fn delay_for(&self, set: &ReplicaSet) -> Option<Duration> {
        let (common, dynamic) =
            (&self.spec.common, self.spec.canary().is_some_and(|canary| canary.dynamic_stable));
        if set.hash == self.snapshot.current.hash {
            let delay = common
                .abort_delay
                .or((!dynamic).then_some(ABORT_DELAY))
                .filter(|_| self.progress.is_aborted())?;
            return Some(if delay.is_zero() { Duration::MAX } else { delay });
        }
        let is_old = |set: &ReplicaSet| {
            ![&self.progress.stable, &self.stand_in()].contains(&&Some(set.hash.clone()))
        };
        let newer =
            self.snapshot.others.iter().filter(|other| {
                is_old(other) && other.size() > 0 && other.revision() > set.revision()
            });
        let within_limit = newer.count() < common.delayed_revisions;
        let superseded = self.is_updating() && set.deadline().is_none();
        (is_old(set) && !dynamic && !superseded && within_limit).then_some(common.scale_down_delay)
    }

    /// What is still to happen after the update itself has come to rest.
    pub(super) fn winding_down(&self, sizes: &BTreeMap<String, Size>) -> Option<Wait> {
        if self.progress.state.traffic.lingering.is_some() {
            return Some(self.draining());
        }
        let delayed =
            self.snapshot.sets().find_map(|set| Some((set, sizes.get(&set.hash)?.deadline?)));
        let delayed = delayed.map(|(set, time)| {
            Wait::new(WaitReason::Drain, format!("the scale-down delay of {}", set.name()))
                .until(time)
        });
        delayed.or_else(|| {
            self.progress
                .is_aborted()
                .then(|| Wait::new(WaitReason::Resume, "a retry, or another template"))
        })
    }
}
