//! `restartAt`: replacing pods in place, through evictions, so that disruption budgets hold.

use super::Advance;
use crate::model::{Object, Time, Wait, WaitReason};
use crate::rollout::replica_set::{ReplicaSet, hash_of};

impl Advance<'_, '_> {
    /// The pods to evict now, and the wait if the restart is not over.
    ///
    /// The budget and the victims come from one view of the pods. If that view lags, it yields the
    /// same victims again, and never more.
    pub(super) fn restart(&mut self) -> (Vec<Object>, Option<Wait>) {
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
            self.scene.pods.iter().filter(|pod| !pod.is_being_deleted()).collect();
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
        let missing = |set: &ReplicaSet| {
            let serving =
                live.iter().filter(|pod| hash_of(pod) == set.hash && is_ready(pod)).count();
            (set.size() as usize).saturating_sub(serving.min(set.available() as usize))
        };
        let allowed = self.spec.common.max_unavailable.max(1) as usize;
        let all: usize = self.scene.sets().map(|set| set.size() as usize).sum();
        let mut budget = allowed.saturating_sub(self.scene.sets().map(missing).sum());
        // Each revision has traffic of its own, so each gives up only its part, and not its last
        // pod, unless the spec lets every pod be down.
        let spared = usize::from(allowed < all);
        for set in self.scene.sets() {
            let size = set.size() as usize;
            let part =
                (allowed.saturating_mul(size) / all.max(1)).min(size.saturating_sub(spared)).max(1);
            let own = ready.iter().filter(|pod| hash_of(pod) == set.hash);
            let taken: Vec<&Object> =
                own.take(part.saturating_sub(missing(set)).min(budget)).copied().collect();
            budget -= taken.len();
            victims.extend(taken);
        }
        (victims.into_iter().cloned().collect(), Some(wait))
    }
}
