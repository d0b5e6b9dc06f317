//! `restartAt`: replacing pods in place, through evictions, so that disruption budgets hold.

use super::Advance;
use crate::model::{Object, Time, Wait, WaitReason};
use crate::rollout::replica_set::ReplicaSet;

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
        let sum = |count: fn(&ReplicaSet) -> u32| {
            self.scene.sets().map(|set| count(set) as usize).sum::<usize>()
        };
        let serving =
            live.iter().filter(|pod| is_ready(pod)).count().min(sum(ReplicaSet::available));
        let budget = (self.spec.common.max_unavailable.max(1) as usize)
            .saturating_sub(sum(ReplicaSet::size).saturating_sub(serving));
        let wait =
            Wait::new(WaitReason::Restart, format!("the restart of {} more pods", old.len()));
        old.sort_by_key(|pod| pod.name());
        let (ready, unready): (Vec<&Object>, Vec<&Object>) =
            old.into_iter().partition(|pod| is_ready(pod));
        (unready.into_iter().chain(ready.into_iter().take(budget)).cloned().collect(), Some(wait))
    }
}
