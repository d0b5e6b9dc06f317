//! Invariants 1 to 5 for Canaries, judged at each write.

pub mod edits;

use std::collections::BTreeMap;

use super::{Approved, History, Invariants, Snapshot, Split, Violation, ensure};
use crate::object::Object;
use crate::sim::nodes::{self, image};
use crate::sim::{proxy, routes};

impl Snapshot<'_> {
    fn only_changes_owners(&self) -> bool {
        let parts = ["/spec", "/metadata/annotations"];
        self.before.is_some_and(|before| parts.iter().all(|at| before.at(at) == self.after.at(at)))
    }

    /// Whether one of a Canary's workloads has a ready pod, and its Service has endpoints.
    fn reaches(&self, workload: &str) -> bool {
        let side = if workload == proxy::target(self.owner) { "canary" } else { "primary" };
        let service = format!("{}-{side}", proxy::apex(self.owner));
        !self.nodes.ready(workload).is_empty()
            && self.store.find("EndpointSlice", &service).is_some()
    }
}

impl Invariants {
    pub(super) fn after_canary_write(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Violation> {
        let (Snapshot { store, owner: canary, now, .. }, is_fair) =
            (*snapshot, self.is_fair(snapshot));
        let promoted = self.applications.after_write(snapshot);
        let history = self.histories.entry(proxy::target(canary).to_owned()).or_default();
        let primary = format!("{}-primary", proxy::target(canary));
        history.most_ready = history.most_ready.max(snapshot.nodes.ready(&primary).len());
        if snapshot.after.text("/kind") == "Canary" {
            history.note_proven(snapshot);
        }
        let shares = proxy::shares(store, canary);
        if is_fair && !snapshot.only_fills() {
            history.traffic_needs_pods(snapshot, &shares)?;
        }
        // A route that does without a Service which someone deleted is that one's doing.
        let lacks_a_side =
            store.find("EndpointSlice", &format!("{}-primary", proxy::apex(canary))).is_none();
        let by_user =
            lacks_a_side || snapshot.only_fills() && snapshot.after.name() != proxy::apex(canary);
        history.record(Split { since: now, by_user, shares });
        match snapshot.after.text("/kind") {
            "Canary" => history.steps_need_measurements(snapshot, is_fair),
            "Deployment" | "DaemonSet" | "StatefulSet" => {
                if is_fair {
                    history.pods_outlive_traffic(
                        snapshot,
                        self.declared.get(proxy::target(canary)).copied(),
                    )?;
                }
                history.only_the_analysed_is_promoted(snapshot, promoted.as_deref())
            }
            "Service" if canary.text("/spec/targetRef/kind") == "Service" => {
                history.only_the_analysed_is_promoted(snapshot, promoted.as_deref())
            }
            kind if routes::KINDS.contains(&kind) && !snapshot.only_changes_owners() => {
                proxy::rules(store, canary)
                    .iter()
                    .try_for_each(|rule| weights_add_up(snapshot, &rule.backends, is_fair))
            }
            _ => Ok(()),
        }
    }
}

impl History {
    fn note_proven(&mut self, snapshot: &Snapshot<'_>) {
        let (store, canary) = (snapshot.store, snapshot.owner);
        let stamp =
            proxy::primary(store, canary).and_then(|it| it.annotation("penstock.dev/revision"));
        let is_promoted = |stamp: &&str| *stamp == canary.text("/status/lastPromotedSpec");
        if let Some((stamp, primary)) =
            stamp.filter(is_promoted).zip(proxy::sides(store, canary).primary)
        {
            let image = image(primary.at("/spec/template"));
            self.proven.entry(stamp.to_owned()).or_insert_with(|| image.to_owned());
        }
    }

    fn traffic_needs_pods(
        &self,
        snapshot: &Snapshot<'_>,
        shares: &BTreeMap<String, u32>,
    ) -> Result<(), Violation> {
        let target = proxy::target(snapshot.owner);
        let primary = format!("{target}-primary");
        let size = |name: &str| snapshot.store.workload(name).map_or(0, nodes::size);
        let sides = [(target, primary.as_str(), "canary"), (&primary, target, "primary")];
        for (workload, other, side) in sides {
            let share = shares.get(workload).copied().unwrap_or(0);
            let raised = share > self.share_held(workload);
            let no_choice = !snapshot.reaches(other) || size(other) == 0;
            let waited =
                side == "primary" && self.patience_ends.is_some_and(|end| end <= snapshot.clock);
            if !raised || no_choice || waited {
                continue;
            }
            let threshold = snapshot
                .owner
                .at(&format!("/spec/analysis/{side}ReadyThreshold"))
                .as_u64()
                .unwrap_or(100);
            // An autoscaler may ask for pods that have never been seen to be needed.
            let is_autoscaled = !snapshot.owner.at("/spec/autoscalerRef").is_null();
            let most = if is_autoscaled { self.most_ready.max(1) } else { usize::MAX };
            let size = u64::from(size(workload)).min(most as u64);
            let needed =
                (size * u64::from(share)).div_ceil(100).min((size * threshold / 100).max(1));
            let ready = snapshot.nodes.ready(workload).len() as u64;
            ensure(ready >= needed, 1, || {
                format!("{workload} was given {share}% with {ready} of {size} pods ready")
            })?;
        }
        Ok(())
    }

    fn steps_need_measurements(
        &mut self,
        snapshot: &Snapshot<'_>,
        is_fair: bool,
    ) -> Result<(), Violation> {
        let Some(before) = snapshot.before else { return Ok(()) };
        let after = snapshot.after;
        self.note_patience(snapshot);
        let in_analysis = |canary: &Object| {
            ["Progressing", "WaitingTrafficIncrease", "WaitingPromotion"]
                .contains(&canary.text("/status/phase"))
        };
        let weights = [before, after].map(|canary| canary.count("/status/canaryWeight"));
        // Standing in for a primary that has no pod is no step.
        let primary = proxy::sides(snapshot.store, snapshot.owner).primary;
        let has_primary = primary.is_some_and(|primary| snapshot.reaches(primary.name()));
        let stepped = has_primary
            && in_analysis(before)
            && in_analysis(after)
            && 0 < weights[0]
            && weights[0] < weights[1];
        let skips = after.at("/spec/skipAnalysis") == true;
        let applied = after.text("/status/lastAppliedSpec");
        let is_waived = skips
            || self.waived.iter().any(|it| it == applied)
            || self.proven.contains_key(applied);
        let is_promoting = |canary: &Object| canary.text("/status/phase") == "Promoting";
        let promoted =
            is_promoting(after) && (in_analysis(before) || is_waived && !is_promoting(before));
        if !in_analysis(before) && in_analysis(after) && is_fair {
            self.approved = Approved::Nothing;
        }
        let target = proxy::wanted(snapshot.store, snapshot.owner);
        let current = target.map_or("", |target| image(target.at("/spec/template")));
        let is_fair = is_fair && (skips || self.approved != Approved::Unknown);
        if promoted {
            self.approved =
                if is_fair { Approved::Image(current.to_owned()) } else { Approved::Unknown };
        } else if !stepped {
            return Ok(());
        }
        let measured = std::mem::take(&mut self.measured);
        let count = measured.iter().filter(|image| *image == current).count();
        let metrics = after.list("/spec/analysis/metrics").iter();
        let enough = is_waived || count >= metrics.filter(|it| it["onNoData"] != "pass").count();
        ensure(enough || !is_fair, 5, || {
            format!("{current} moved on from {}% after {count} measurements", weights[0])
        })
    }

    fn only_the_analysed_is_promoted(
        &self,
        snapshot: &Snapshot<'_>,
        promoted: Option<&str>,
    ) -> Result<(), Violation> {
        let primary = proxy::sides(snapshot.store, snapshot.owner).primary;
        let new = primary.map_or("", |primary| image(primary.at("/spec/template")));
        let parts = ["/spec/template/spec/containers/0/image", "/spec/selector"];
        let differs =
            |before: &Object| parts.iter().any(|at| before.at(at) != snapshot.after.at(at));
        let changed =
            snapshot.after.name().ends_with("-primary") && snapshot.before.is_some_and(differs);
        let wanted = proxy::wanted(snapshot.store, snapshot.owner);
        let is_asked_for = !snapshot.owner.at("/status/undo").is_null()
            || wanted.is_some_and(|target| image(target.at("/spec/template")) == new);
        // An undo goes on to its end, whatever has been applied since.
        let goes_back = self.proven.get(snapshot.owner.text("/status/lastPromotedSpec"));
        let exempt = snapshot.owner.text("/status/phase") == "Initializing"
            || promoted == Some(new)
            || goes_back.is_some_and(|image| image == new)
            || is_asked_for && self.proven.values().any(|it| it == new)
            || snapshot.owner.at("/spec/skipAnalysis") == true;
        let is_approved =
            [Approved::Unknown, Approved::Image(new.to_owned())].contains(&self.approved);
        ensure(!changed || exempt || is_approved, 4, || {
            format!("{new} was promoted, but {:?} was analysed", self.approved)
        })
    }
}

fn weights_add_up(
    snapshot: &Snapshot<'_>,
    backends: &[(String, i64)],
    is_fair: bool,
) -> Result<(), Violation> {
    let whole = backends.iter().all(|(_, weight)| *weight >= 0)
        && backends.iter().map(|(_, w)| w).sum::<i64>() == 100;
    ensure(whole, 3, || format!("the weights are {backends:?}"))?;
    if snapshot.after.text("/kind") != "TraefikService" || !is_fair {
        return Ok(());
    }
    // Traefik fails every request if one listed Service is empty.
    let empty = |service: &str| {
        proxy::workload(snapshot.store, service).is_none_or(|w| snapshot.nodes.ready(w).is_empty())
    };
    let empties = backends.iter().filter(|(service, _)| empty(service)).count();
    ensure(empties == 0 || empties == backends.len(), 1, || {
        format!("a Service with no endpoints is listed in {backends:?}")
    })
}
