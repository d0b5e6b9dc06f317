//! `restartAt`: replacing pods in place, through evictions, so that disruption budgets hold.

use std::collections::BTreeMap;

use super::{Advance, Size};
use crate::base::Time;
use crate::engine::{Wait, WaitReason};
use crate::kinds::rollout::replica_set::{ReplicaSet, hash_of};
use crate::object::Object;

impl Advance<'_, '_> {
    /// The pods to evict now, and the wait if the restart is not over. A revision that cannot
    /// spare a pod is first given one more.
    ///
    /// The budget and the victims come from one view of the pods. If that view lags, it yields the
    /// same victims again, and never more.
    pub(super) fn restart(
        &mut self,
        sizes: &mut BTreeMap<String, Size>,
    ) -> (Vec<Object>, Option<Wait>) {
        let pending = self.spec.restart_at.filter(|at| Some(*at) != self.progress.restarted_at);
        let Some(at) = pending.filter(|at| self.pass.reached(*at)) else {
            return (Vec::new(), None);
        };
        let is_ready = |pod: &Object| {
            pod.list("/status/conditions")
                .iter()
                .any(|c| c["type"] == "Ready" && c["status"] == "True")
        };
        let live: Vec<&Object> =
            self.snapshot.pods.iter().filter(|pod| !pod.is_being_deleted()).collect();
        let mut old = live.clone();
        old.retain(|pod| {
            Time::parse(pod.text("/metadata/creationTimestamp"))
                .is_some_and(|born| born < at.whole_seconds())
        });
        if old.is_empty() {
            self.progress.restarted_at = Some(at);
            return (Vec::new(), None);
        }
        let wait =
            Wait::new(WaitReason::Restart, format!("the restart of {} more pods", old.len()));
        old.sort_by_key(|pod| pod.name());
        let (mut victims, ready): (Vec<&Object>, Vec<&Object>) =
            old.into_iter().partition(|pod| !is_ready(pod));
        let serving = |set: &ReplicaSet| {
            let ready = live.iter().filter(|pod| hash_of(pod) == set.hash && is_ready(pod)).count();
            ready
                .min(set.count("/status/availableReplicas").min(set.count("/spec/replicas"))
                    as usize)
        };
        let due = |set: &ReplicaSet| sizes.get(&set.hash).map_or(0, |it| it.pods).max(set.size());
        let missing = |set: &ReplicaSet| (due(set) as usize).saturating_sub(serving(set));
        let allowed = self.spec.common.max_unavailable as usize;
        let may_surge = self.spec.canary().is_none_or(|canary| canary.max_surge > 0);
        let all: usize = self.snapshot.sets().map(|set| set.size() as usize).sum();
        let mut budget = allowed.saturating_sub(self.snapshot.sets().map(missing).sum());
        // Each revision has traffic of its own, so each gives up only its part, and not its last
        // pod, unless the spec lets every pod be down or lets none be added.
        let spared = usize::from(allowed < all && may_surge);
        for set in self.snapshot.sets() {
            let Some(next) = sizes.get_mut(&set.hash) else { continue };
            let size = set.size() as usize;
            let part = (allowed.saturating_mul(size) / all.max(1)).max(1).min(allowed);
            let part = part.min(size.saturating_sub(spared));
            let mut own = ready.iter().filter(|pod| hash_of(pod) == set.hash).peekable();
            next.surges = part == 0 && next.pods > 0 && own.peek().is_some();
            // The ReplicaSet is about to remove pods of its own choice.
            if next.count() < set.count("/spec/replicas") {
                continue;
            }
            let (serving, due) = (serving(set), size.max(next.pods as usize));
            let within_budget = part.saturating_sub(due.saturating_sub(serving)).min(budget);
            let extra = serving.saturating_sub(due);
            let taken: Vec<&Object> = own.take(within_budget + extra).copied().collect();
            budget -= taken.len().min(within_budget);
            victims.extend(taken);
        }
        (victims.into_iter().cloned().collect(), Some(wait))
    }
}
