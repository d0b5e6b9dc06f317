//! Choosing the canary's nodes.

use std::collections::{BTreeSet, HashMap};

use super::Advance;
use crate::engine::gates::Gate;
use crate::engine::{Wait, WaitReason};
use crate::kinds::daemonset::fit::Fit;
use crate::kinds::daemonset::observe::Site;
use crate::kinds::daemonset::record::Trial;
use crate::kinds::daemonset::spec::Canary;
use crate::object::{Event, EventType};

impl Advance<'_, '_> {
    /// Keeps earlier picks that still fit, and adds or drops nodes until there are as many as asked.
    /// If there are too few, it adds none: no pod is deleted for a canary that cannot be run.
    pub(super) fn choose_nodes(
        &mut self,
        strategy: &Canary,
        trial: &mut Trial,
    ) -> Result<(), Wait> {
        let snapshot = self.snapshot;
        // A node that goes down is tainted. Moving on to the next would let a canary kill them all.
        let is_eligible = |site: &&Site| match snapshot.latest.demands.fit(&site.node) {
            Fit::OnlyIfRunning => {
                trial.nodes.contains(&site.node.name) && site.runs(&snapshot.latest)
            }
            fit => fit == Fit::Yes,
        };
        let eligible: Vec<&Site> = snapshot.sites.iter().filter(is_eligible).collect();
        let wanted = strategy.size.of(eligible.len()).max(1);
        let gate = if wanted >= eligible.len() { Gate::AllTraffic } else { Gate::Step };
        let selected =
            eligible.into_iter().filter(|site| strategy.selector.matches(&site.node.labels));
        let (mut chosen, mut free): (Vec<&Site>, Vec<&Site>) =
            selected.partition(|site| trial.nodes.contains(&site.node.name));
        chosen.truncate(wanted);
        free.retain(|site| site.node.ready && !self.is_contested(site));
        let found = chosen.len() + free.len();
        let may_grow = chosen.len() < wanted && found >= wanted && self.paused.is_none();
        let admitted = if may_grow { self.pass_rules(gate) } else { Ok(()) };
        if may_grow && admitted.is_ok() {
            // An agent that already restarts or is down would fail a good release.
            free.sort_by_cached_key(|site| {
                (
                    !site.pods.iter().any(|pod| pod.is_ready()),
                    site.pods.iter().map(|pod| pod.restarts).max(),
                )
            });
            spread(&mut chosen, free, wanted, &strategy.spread_by);
        }
        let nodes: BTreeSet<String> = chosen.iter().map(|site| site.node.name.clone()).collect();
        if nodes.is_disjoint(&trial.nodes) {
            // The canary is on wholly new nodes, so its time and checks so far no longer count.
            (trial.ready_since, trial.checks.due, trial.checks.last) = (None, None, None);
        }
        self.record.restoring.extend(trial.nodes.difference(&nodes).cloned());
        self.record.restoring.retain(|node| !nodes.contains(node));
        trial.nodes = nodes;
        admitted?;
        if trial.nodes.len() == wanted {
            return Ok(());
        }
        let message = format!(
            "spec.strategy.canary.replicas asks for {wanted} nodes, and {found} ready ones fit: lower it, or widen its nodeSelector"
        );
        if found < wanted && !snapshot.owner.text("/status/waitingFor/message").contains(&message) {
            self.pass.complaints.push(Event::new(
                EventType::Warning,
                "TooFewCanaryNodes",
                &message,
            ));
        }
        Err(Wait::new(WaitReason::Correction, format!("a correction, since {message}")))
    }
}

/// Adds nodes in order, but no more than an even part from one group while others have any left.
fn spread<'s>(chosen: &mut Vec<&'s Site>, free: Vec<&'s Site>, wanted: usize, keys: &[String]) {
    let mut taken: HashMap<Vec<Option<&String>>, usize> = HashMap::new();
    let mut turn = |site: &'s Site| {
        let group = keys.iter().map(|key| site.node.labels.get(key)).collect();
        *taken.entry(group).and_modify(|count| *count += 1).or_default()
    };
    chosen.iter().for_each(|site| _ = turn(site));
    let mut queue: Vec<(usize, &Site)> = free.into_iter().map(|site| (turn(site), site)).collect();
    queue.sort_by_key(|(turn, _)| *turn);
    let missing = wanted.saturating_sub(chosen.len());
    chosen.extend(queue.into_iter().take(missing).map(|(_, site)| site));
}
