//! The same invariants for Rollouts that are blue-green or routed by Traefik.

use std::collections::BTreeMap;

use super::{History, Invariants, Scene, Split, Violation, ensure};
use crate::api::argo::HASH_LABEL;
use crate::model::Object;
use crate::sim::nodes;
use crate::sim::store::Store;

/// The Services that carry its traffic, with their weights.
fn backends<'a>(store: &'a Store, rollout: &'a Object) -> Vec<(&'a str, u64)> {
    let active = rollout.at("/spec/strategy/blueGreen/activeService").as_str();
    let route =
        rollout.text("/spec/strategy/canary/trafficRouting/traefik/weightedTraefikServiceName");
    let listed = store
        .find("TraefikService", route)
        .into_iter()
        .flat_map(|route| route.list("/spec/weighted/services"));
    let weighted = listed
        .filter_map(|entry| Some((entry["name"].as_str()?, entry["weight"].as_u64().unwrap_or(1))));
    weighted.chain(active.map(|service| (service, 100))).collect()
}

fn selected<'a>(store: &'a Store, service: &str) -> Option<&'a Object> {
    let hash = store.find("Service", service)?.at("/spec/selector").get(HASH_LABEL)?;
    store.all("ReplicaSet").find(|set| set.at("/metadata/labels")[HASH_LABEL] == *hash)
}

/// Each ReplicaSet's percentage of the traffic.
pub fn shares(store: &Store, rollout: &Object) -> BTreeMap<String, u32> {
    let backends = backends(store, rollout);
    let total = backends.iter().map(|(_, weight)| weight).sum::<u64>().max(1);
    let mut shares = BTreeMap::new();
    for (service, weight) in backends {
        if let Some(set) = selected(store, service) {
            *shares.entry(set.name().to_owned()).or_default() +=
                u32::try_from(weight * 100 / total).unwrap_or_default();
        }
    }
    shares
}

impl Invariants {
    pub(super) fn after_rollout_write(&mut self, scene: &Scene<'_>) -> Result<(), Violation> {
        let (Scene { store, owner, now, .. }, is_fair) = (*scene, self.is_fair(scene));
        let history = self.histories.entry(owner.uid().to_owned()).or_default();
        let shares = shares(store, owner);
        if is_fair && !scene.only_fills() {
            history.revisions_carry_their_traffic(scene, &shares)?;
        }
        history.record(Split { since: now, by_user: false, shares });
        match scene.after.text("/kind") {
            "Rollout" => history.only_a_checked_revision_is_stable(scene),
            "ReplicaSet" if is_fair => {
                history.pods_outlive_traffic(scene, Some(owner.count("/spec/replicas")))?;
                no_backend_is_emptied(scene)
            }
            "TraefikService" => {
                let total: u64 = backends(store, owner).iter().map(|(_, weight)| weight).sum();
                ensure(total == 100, 3, || format!("the weights add up to {total}"))
            }
            _ => Ok(()),
        }
    }
}

impl History {
    fn revisions_carry_their_traffic(
        &self,
        scene: &Scene<'_>,
        shares: &BTreeMap<String, u32>,
    ) -> Result<(), Violation> {
        let strategy = scene.owner.at("/spec/strategy").to_string();
        let asked_for = ["setCanaryScale", "replicaProgressThreshold"]
            .iter()
            .any(|field| strategy.contains(field));
        let earlier = self.splits.last().map(|split| &split.shares);
        let is_empty = |set: &str| scene.nodes.ready(set).is_empty();
        let no_choice =
            earlier.into_iter().flatten().any(|(set, share)| *share > 0 && is_empty(set));
        let has_lost_one =
            earlier.is_some_and(|shares| (1..99).contains(&shares.values().sum::<u32>()));
        let no_choice = no_choice || has_lost_one;
        let waited = self.patience_ends.is_some_and(|end| end <= scene.clock);
        for (set, share) in shares.iter().filter(|_| !asked_for && !no_choice && !waited) {
            let raised = *share > self.share_held(set);
            let (ready, needed) = (
                scene.nodes.ready(set).len(),
                scene.owner.count("/spec/replicas").saturating_mul(*share).div_ceil(100),
            );
            ensure(!raised || ready >= needed as usize, 1, || {
                format!("{set} was given {share}% with {ready} pods ready")
            })?;
        }
        Ok(())
    }

    fn only_a_checked_revision_is_stable(&mut self, scene: &Scene<'_>) -> Result<(), Violation> {
        let (after, before) =
            (scene.after, scene.before.map_or("", |before| before.text("/status/stableRS")));
        self.note_patience(scene);
        let stable = after.text("/status/stableRS");
        let is_known = self.measured.iter().any(|hash| hash == stable);
        if stable == before || is_known {
            return Ok(());
        }
        self.measured.push(stable.to_owned());
        let strategy = after.at("/spec/strategy");
        let steps = after.list("/spec/strategy/canary/steps").iter().map(|step| &step["analysis"]);
        let gates = ["prePromotionAnalysis", "postPromotionAnalysis"]
            .map(|name| &strategy["blueGreen"][name]);
        let asked = steps.chain(gates).filter(|analysis| !analysis.is_null()).count();
        let passed = scene.store.all("AnalysisRun").filter(|run| {
            run.at("/metadata/labels")[HASH_LABEL] == stable
                && run.text("/status/phase") == "Successful"
                && run.at("/spec/terminate") != true
        });
        let (passed, skipped) = (passed.count(), std::mem::take(&mut self.user_skipped));
        ensure(before.is_empty() || skipped || passed >= asked, 4, || {
            format!("{stable} was promoted after {passed} of {asked} analyses")
        })
    }
}

/// Traefik fails every request if one listed Service is empty, even at weight 0. With no router,
/// the stable Service is what clients use.
fn no_backend_is_emptied(scene: &Scene<'_>) -> Result<(), Violation> {
    let emptied =
        nodes::size(scene.after) == 0 && scene.before.is_some_and(|before| nodes::size(before) > 0);
    let listed = backends(scene.store, scene.owner)
        .into_iter()
        .find(|(service, _)| selected(scene.store, service) == Some(scene.after));
    let plain = scene
        .owner
        .at("/spec/strategy/canary/stableService")
        .as_str()
        .filter(|_| scene.owner.at("/spec/strategy/canary/trafficRouting").is_null());
    let plain = plain.filter(|service| {
        selected(scene.store, service) == Some(scene.after)
            && scene.owner.count("/spec/replicas") > 1
    });
    let had_pods = !scene.nodes.ready(scene.after.name()).is_empty();
    let listed = listed.map(|(service, _)| service).or(plain.filter(|_| had_pods));
    let listed = listed.filter(|_| scene.nodes.has_served(scene.after.name()));
    let stopped = scene.owner.count("/spec/replicas") == 0;
    ensure(!emptied || stopped || listed.is_none(), 2, || {
        format!("{listed:?} was left with no pod")
    })
}
