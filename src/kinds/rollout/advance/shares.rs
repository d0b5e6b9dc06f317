//! The traffic that each revision has or lately had, and the pods that this takes.

use std::collections::BTreeMap;

use super::Advance;
use super::traffic::STABLE;
use crate::kinds::rollout::progress::Routing;

impl Advance<'_, '_> {
    /// The weight that each revision is given. A side that must not be left empty has at least 1.
    pub(super) fn shares(&self, routing: &Routing) -> BTreeMap<String, u32> {
        let mut shares = BTreeMap::new();
        let network = &self.snapshot.network;
        let weights = if self.spec.is_basic() {
            // Pods are the only weights there are.
            [network.services(false)[STABLE].is_some().into(), 0]
        } else {
            let keeps_a_pod =
                network.editors(false).is_some_and(|editors| editors.needs_endpoints());
            let stable = network.total().saturating_sub(routing.weight).max(keeps_a_pod.into());
            [stable, routing.weight.max(self.spec.canary().is_some().into())]
        };
        let (sides, swapped) = ([&routing.stable, &routing.canary], self.progress.swapped);
        for (side, weight) in weights.into_iter().enumerate().filter(|(_, weight)| *weight > 0) {
            // A side that is left alone may have been narrowed by an earlier Rollout.
            let of_service = || network.services(swapped)[side]?.hash();
            let of_subset = || network.editors(swapped)?.subset_hash(side);
            if let Some(hash) = sides[side].as_deref().or_else(of_service).or_else(of_subset) {
                *shares.entry(hash.to_owned()).or_default() += weight;
            }
        }
        shares
    }

    pub(super) fn has_traffic(&self, hash: &str) -> bool {
        self.shares(self.routing()).contains_key(hash)
    }

    /// The pods that a revision needs for any weight that a proxy may still be giving it.
    pub(super) fn pods_in_use(&self, hash: &str) -> u32 {
        let lingering = self.progress.state.traffic.lingering.as_ref();
        let earlier = lingering.and_then(|lingering| lingering.shares.get(hash));
        self.pods_for(self.shares(self.routing()).get(hash).max(earlier).copied().unwrap_or(0))
    }

    pub(super) fn pods_for(&self, weight: u32) -> u32 {
        let total = self.snapshot.network.total();
        let pods =
            (u64::from(self.spec.replicas) * u64::from(weight.min(total))).div_ceil(total.into());
        pods.try_into().unwrap_or(u32::MAX)
    }
}
