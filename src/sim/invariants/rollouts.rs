//! The same invariants for Rollouts.

mod availability;
mod earning;
mod traffic;

use std::collections::BTreeMap;

use self::availability::Availability;
use self::earning::Earnings;
use self::traffic::{Entrances, is_refused, selected};
use super::{History, Invariants, Snapshot, Split, Violation, ensure};
use crate::api::argo::HASH_LABEL;
use crate::object::Object;
use crate::sim::{DRAIN_DELAY, nodes, routes};

#[derive(Clone, Default)]
pub struct Rollouts {
    pub entrances: Entrances,
    /// By UID.
    each: BTreeMap<String, (Earnings, Availability)>,
}

/// Whether its traffic follows the number of pods. The status tells, since the spec may be refused.
fn is_basic(rollout: &Object) -> bool {
    !rollout.at("/status/currentStepHash").is_null()
        && rollout.at("/status/canary/weights").is_null()
}

impl Invariants {
    /// For a Service that no Rollout refers to.
    pub(super) fn after_service_write(&self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        match self.rollouts.entrances.has_carried(snapshot.after.name()) {
            true => earning::check_release(snapshot),
            false => Ok(()),
        }
    }

    pub(super) fn after_rollout_write(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let (Snapshot { store, owner, now, .. }, is_fair) = (*snapshot, self.is_fair(snapshot));
        let Rollouts { entrances, each } = &mut self.rollouts;
        let (earnings, availability) = each.entry(owner.uid().to_owned()).or_default();
        if store.find("Rollout", owner.name()).is_none() {
            return if is_fair { availability.check_hand_back(snapshot) } else { Ok(()) };
        }
        entrances.note_write(store, owner, snapshot.after);
        availability.note_write(snapshot);
        let history = self.histories.entry(owner.uid().to_owned()).or_default();
        let (shares, kind) = (entrances.shares(store, owner), snapshot.after.text("/kind"));
        let moves_traffic =
            routes::KINDS.contains(&kind) || ["Service", "DestinationRule"].contains(&kind);
        if is_fair && moves_traffic && !snapshot.only_fills() {
            let mut raised = shares.clone();
            raised.retain(|set, share| *share > history.share_held(set));
            earnings.check_shares(snapshot, &raised, entrances.active(owner))?;
            // A Service that was deleted and made again selects the same pods as before, and more.
            if snapshot.before.is_some_and(|it| !it.at("/spec").to_string().contains(HASH_LABEL))
                && !routes::KINDS.contains(&kind)
            {
                raised.retain(|set, share| {
                    history.splits.iter().all(|it| it.shares.get(set) < Some(share))
                });
            }
            history.revisions_carry_their_traffic(snapshot, &raised)?;
        }
        if is_fair {
            availability.check(snapshot, &shares)?;
        }
        history.record(Split { since: now, by_user: false, shares });
        // A revision that is draining owes nothing to a count that was raised after its traffic left.
        let count = owner.count("/spec/replicas");
        history.counts.retain(|(time, _)| *time + DRAIN_DELAY > now);
        history.counts.push((now, count));
        let is_draining = history.share_held(snapshot.after.name()) == 0;
        let least = history.counts.iter().map(|(_, count)| *count).min();
        let declared = least.filter(|_| is_draining).unwrap_or(count);
        match kind {
            "Rollout" => {
                earnings.note_status(owner);
                history.only_a_checked_revision_is_stable(snapshot)
            }
            "AnalysisRun" if is_fair && snapshot.before.is_none() => check_is_aimed(snapshot),
            "ReplicaSet" if is_fair => {
                earnings.check_growth(snapshot)?;
                if !is_basic(owner) {
                    history.pods_outlive_traffic(snapshot, Some(declared))?;
                }
                no_backend_is_emptied(snapshot, entrances)
            }
            _ if routes::KINDS.contains(&kind) => weights_add_up(snapshot),
            _ => Ok(()),
        }
    }
}

/// A run must not start while the Service that leads to the new revision selects another.
fn check_is_aimed(snapshot: &Snapshot<'_>) -> Result<(), Violation> {
    let (run, strategy) = (snapshot.after, snapshot.owner.at("/spec/strategy"));
    let service = match run.text("/metadata/labels/rollout-type") {
        "PrePromotion" => &strategy["blueGreen"]["previewService"],
        "PostPromotion" => &strategy["blueGreen"]["activeService"],
        _ => &strategy["canary"]["canaryService"],
    };
    let set = service.as_str().and_then(|name| selected(snapshot.store, snapshot.owner, name));
    let is_other = |set: &&Object| run.at("/metadata/labels")[HASH_LABEL] != traffic::hash(set);
    // A background run starts in the pass that points the Service.
    let is_judged =
        run.text("/metadata/labels/rollout-type") != "Background" && !is_refused(snapshot.owner);
    ensure(!is_judged || set.filter(is_other).is_none(), 5, || {
        format!("{} began while Service {service} led to another revision", run.name())
    })
}

/// In each rule that splits between just the Rollout's two sides.
fn weights_add_up(snapshot: &Snapshot<'_>) -> Result<(), Violation> {
    let asked = snapshot.owner.at("/spec/strategy/canary/trafficRouting/maxTrafficWeight").as_i64();
    if is_refused(snapshot.owner) && asked.is_some()
        || snapshot.after.text("/kind") == "Ingress" && asked.is_some()
    {
        return Ok(());
    }
    let rules = routes::of(snapshot.store, snapshot.after);
    rules.iter().filter(|rule| rule.backends.len() == 2).try_for_each(|rule| {
        let weights = || rule.backends.iter().map(|(_, weight)| *weight);
        let is_whole = weights().all(|it| it >= 0)
            && weights().fold(0, i64::saturating_add) == asked.unwrap_or(100);
        ensure(is_whole, 3, || format!("the weights are {:?}", rule.backends))
    })
}

impl History {
    fn revisions_carry_their_traffic(
        &self,
        snapshot: &Snapshot<'_>,
        raised: &BTreeMap<String, u32>,
    ) -> Result<(), Violation> {
        let strategy = snapshot.owner.at("/spec/strategy").to_string();
        let asked_for = ["setCanaryScale", "replicaProgressThreshold"]
            .iter()
            .any(|field| strategy.contains(field));
        let earlier = self.splits.last().map(|split| &split.shares);
        let is_empty = |set: &str| snapshot.nodes.ready(set).is_empty();
        let no_choice =
            earlier.into_iter().flatten().any(|(set, share)| *share > 0 && is_empty(set));
        let has_lost_one =
            earlier.is_some_and(|shares| (1..99).contains(&shares.values().sum::<u32>()));
        let no_choice = no_choice || has_lost_one;
        let waited = self.patience_ends.is_some_and(|end| end <= snapshot.clock);
        for (set, share) in raised.iter().filter(|_| !asked_for && !no_choice && !waited) {
            let (ready, needed) = (
                snapshot.nodes.ready(set).len(),
                snapshot.owner.count("/spec/replicas").saturating_mul(*share).div_ceil(100),
            );
            ensure(ready >= needed as usize, 1, || {
                format!("{set} was given {share}% with {ready} pods ready")
            })?;
        }
        Ok(())
    }

    fn only_a_checked_revision_is_stable(
        &mut self,
        snapshot: &Snapshot<'_>,
    ) -> Result<(), Violation> {
        let (after, before) =
            (snapshot.after, snapshot.before.map_or("", |before| before.text("/status/stableRS")));
        self.note_patience(snapshot);
        let stable = after.text("/status/stableRS");
        let is_known = self.measured.iter().any(|hash| hash == stable);
        if stable == before || stable.is_empty() || is_known {
            return Ok(());
        }
        self.measured.push(stable.to_owned());
        let strategy = after.at("/spec/strategy");
        let steps = after.list("/spec/strategy/canary/steps").iter().map(|step| &step["analysis"]);
        let gates = ["prePromotionAnalysis", "postPromotionAnalysis"]
            .map(|name| &strategy["blueGreen"][name]);
        let asked = steps.chain(gates).filter(|analysis| !analysis.is_null()).count();
        let passed = snapshot.store.all("AnalysisRun").filter(|run| {
            run.at("/metadata/labels")[HASH_LABEL] == stable
                && run.text("/status/phase") == "Successful"
                && run.at("/spec/terminate") != true
        });
        let (passed, skipped) = (passed.count(), std::mem::take(&mut self.user_skipped));
        let has_measured = |run: &Object| {
            run.at("/metadata/labels")[HASH_LABEL] == stable
                && run.at("/metadata/labels/rollout-type") == "Background"
                && run.list("/status/metricResults").iter().any(|it| it["count"].as_u64() > Some(0))
        };
        let is_unwatched =
            strategy["canary"]["analysis"].is_null() || after.at("/spec/replicas") == 0;
        let is_measured = is_unwatched || snapshot.store.all("AnalysisRun").any(has_measured);
        ensure(before.is_empty() || skipped || is_measured, 5, || {
            format!("{stable} was promoted before its background analysis had measured anything")
        })?;
        ensure(before.is_empty() || skipped || passed >= asked, 4, || {
            format!("{stable} was promoted after {passed} of {asked} analyses")
        })
    }
}

/// Traefik fails every request if one listed Service is empty, even at weight 0. With no router,
/// the stable Service is what clients use.
fn no_backend_is_emptied(snapshot: &Snapshot<'_>, entrances: &Entrances) -> Result<(), Violation> {
    let (store, rollout) = (snapshot.store, snapshot.owner);
    if nodes::size(snapshot.after) > 0
        || snapshot.before.is_none_or(|before| nodes::size(before) == 0)
    {
        return Ok(());
    }
    let selects_it = |service: &&str| selected(store, rollout, service) == Some(snapshot.after);
    let by_traefik = entrances.listed_by_traefik(store, rollout);
    let listed =
        by_traefik.iter().map(String::as_str).chain(entrances.active(rollout)).find(selects_it);
    let plain = rollout.at("/spec/strategy/canary/stableService").as_str();
    let plain = plain
        .filter(selects_it)
        .filter(|_| is_basic(rollout) && rollout.count("/spec/replicas") > 1);
    let had_pods = !snapshot.nodes.ready(snapshot.after.name()).is_empty();
    let listed = listed.or(plain.filter(|_| had_pods));
    let listed = listed.filter(|_| snapshot.nodes.has_served(snapshot.after.name()));
    let stopped = snapshot.owner.count("/spec/replicas") == 0;
    ensure(stopped || listed.is_none(), 2, || format!("{listed:?} was left with no pod"))
}
