//! The API server's side of a release's list and watch of its pods.

use super::Sim;
use crate::engine::Answer;
use crate::object::restarts::{Basis, Census};

/// How the operator's requests for the restarts of pods fare.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PodAccess {
    #[default]
    Working,
    /// Lists work, and watches tell nothing.
    SilentWatches,
    Forbidden,
}

impl Sim {
    pub fn set_pod_access(&mut self, access: PodAccess) {
        self.pod_access = access;
        self.pods_may_change = true;
    }

    /// Has the container of a workload's first `pods` pods end with an error, and start again at once.
    pub fn restart_containers(&mut self, workload: &str, pods: usize) {
        self.nodes.restart_containers(workload, pods, self.now);
        self.pods_may_change = true;
    }

    /// How many lists and watches for restarts the operator has begun.
    pub fn pod_requests(&self) -> usize {
        self.pod_requests
    }

    /// How many of the watches are open.
    pub fn pod_watches(&self) -> usize {
        self.operators.iter().map(super::Operator::pod_watches).sum()
    }

    /// None while a watch has nothing to tell.
    pub(super) fn take_census(&self, census: &Census) -> Option<Answer> {
        match (self.pod_access, &census.basis) {
            (PodAccess::Forbidden, _) => {
                return Some(Answer::Restarts(Err("pods is forbidden".to_owned())));
            }
            (PodAccess::SilentWatches, Basis::ChangeOf(_)) => return None,
            _ => {}
        }
        let placed = self.store.placed_pods().filter(|pod| !pod.restarted.is_empty());
        let placed = placed.filter_map(|pod| self.store.find("Pod", &pod.name).cloned());
        let mut tally = census.blank();
        for pod in self.nodes.restarted(self.now).chain(placed) {
            census.note(&pod, &mut tally);
        }
        census.is_answered_by(&tally).then_some(Answer::Restarts(Ok(tally)))
    }

    /// Ends the watches that have something to tell.
    pub(super) fn answer_pod_watches(&mut self) {
        let mut operators = std::mem::take(&mut self.operators);
        for operator in &mut operators {
            operator.answer_pod_watches(self.now, |census| self.take_census(census));
        }
        self.operators = operators;
    }
}
