//! One walk over the nodes: what each holds, and the work that no budget limits.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::Advance;
use crate::api::datadog::Counts;
use crate::base::Time;
use crate::base::time::backoff;
use crate::kinds::daemonset::fit::Fit;
use crate::kinds::daemonset::names;
use crate::kinds::daemonset::observe::Site;
use crate::kinds::daemonset::overrides::{self, Overrides};
use crate::kinds::daemonset::record::Backoff;
use crate::kinds::daemonset::revision::Revision;
use crate::object::summary::{Life, Pod};
use crate::object::{Event, EventType};

const FIRST_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15 * 60);
const LONGEST_UNSCHEDULED: Duration = Duration::from_secs(600);

/// What a node has of the pod that it should have.
#[derive(Clone, Copy)]
enum Holding<'a> {
    Nothing,
    /// A pod that is terminating or has ended. The next pod cannot come until it has gone.
    Remains,
    Outdated(&'a Arc<Pod>),
    Current(&'a Arc<Pod>),
}

/// The nodes that the budget is about, by what they hold.
#[derive(Default)]
pub struct Fleet<'a> {
    pub size: usize,
    pub empty: Vec<&'a Site>,
    pub old_and_down: Vec<(&'a Site, &'a Arc<Pod>)>,
    pub old_and_up: Vec<(&'a Site, &'a Arc<Pod>)>,
    /// How many nodes hold a terminating or ended pod, or a current pod that is not ready.
    pub changing: usize,
    /// How many of the `changing` nodes hold a terminating or ended pod.
    pub emptying: usize,
    /// How many of the `changing` nodes `maxPodSchedulerFailure` may excuse.
    pub excusable: usize,
    /// Nodes that went down under the active revision, which may be to blame. Their taint keeps
    /// them out of `size`.
    pub lost: Vec<&'a Site>,
    /// How many nodes run another revision, and have a taint that would keep a new pod off.
    pub out_of_reach: usize,
    /// How many nodes the old DaemonSet would put its pod back on.
    pub contested: usize,
    /// Empty nodes outside the budget, and whether each is a canary's.
    pub urgent: Vec<(&'a Site, bool)>,
}

/// What the walk goes by. The sets of the record are made anew, so they lose nodes that are gone.
struct Bearings<'a> {
    active: &'a Revision,
    prefix: String,
    tried: BTreeSet<String>,
    restoring: BTreeSet<String>,
    were_down: BTreeSet<String>,
}

impl<'a> Advance<'a, '_> {
    pub(super) fn survey(&mut self, active: &'a Revision) -> Fleet<'a> {
        let snapshot = self.snapshot;
        let bearings = Bearings {
            active,
            prefix: overrides::prefix(snapshot.owner.namespace(), snapshot.owner.name()),
            tried: self.record.trial().map(|trial| trial.nodes.clone()).unwrap_or_default(),
            restoring: take(&mut self.record.restoring),
            were_down: take(&mut self.record.were_down),
        };
        for pod in snapshot.sites.iter().flat_map(|site| &site.pods).chain(&snapshot.strays) {
            // A pod of a DaemonSet that is being replaced counts under no name.
            self.count(pod.label(names::REPLICA_SET_NAME).unwrap_or_default(), |counts| {
                counts.current += 1;
                counts.ready += i32::from(pod.is_ready());
                counts.available = counts.ready;
            });
        }
        // Spare the old DaemonSet's pods: a new one may be on a node that is not in the cache yet.
        self.delete_all(snapshot.strays.iter().filter(|pod| !pod.of_daemon_set));
        let mut fleet = Fleet::default();
        snapshot.sites.iter().for_each(|site| self.visit(site, &bearings, &mut fleet));
        self.record.backoff.retain(|_, entry| !self.pass.reached(entry.until + LONGEST_BACKOFF));
        fleet
    }

    fn visit(&mut self, site: &'a Site, bearings: &Bearings<'a>, fleet: &mut Fleet<'a>) {
        let name = &site.node.name;
        let is_canary = bearings.tried.contains(name);
        let revision = if is_canary { &self.snapshot.latest } else { bearings.active };
        let is_restoring = !is_canary && bearings.restoring.contains(name);
        let fit = revision.demands.fit(&site.node);
        if fit != Fit::Yes {
            if fit == Fit::OnlyIfRunning && !site.node.ready && !is_canary && site.runs(revision) {
                fleet.lost.push(site);
            }
            let is_outdated = site.pods.iter().any(|pod| pod.is_live() && !revision.made(pod));
            fleet.out_of_reach += usize::from(fit == Fit::OnlyIfRunning && is_outdated);
            return self.vacate(site, fit, is_restoring.then_some(revision));
        }
        self.count(revision.name(), |counts| counts.desired += 1);
        if self.is_contested(site) {
            fleet.contested += 1;
            return;
        }
        let holding = self.holding(site, revision, &bearings.prefix);
        let stuck = site
            .pods
            .iter()
            .filter_map(|pod| stuck_from(pod))
            .any(|from| self.pass.reached(self.pass.own_time(from)));
        if stuck {
            self.count(revision.name(), |counts| counts.ignored_unresponsive_nodes += 1);
            self.work.unresponsive.push(name.clone());
        }
        match holding {
            Holding::Current(pod) if pod.label(names::CANARY).is_some() != is_canary => {
                self.work.relabel.push((pod.clone(), is_canary))
            }
            _ => {}
        }
        // A canary's nodes are outside the budget, on the way out as on the way in.
        if is_canary || is_restoring && !matches!(holding, Holding::Current(_)) {
            self.record.restoring.extend(is_restoring.then(|| name.clone()));
            let may_swap = revision.exists() && !(is_canary && self.paused.is_some());
            match holding {
                Holding::Nothing if revision.exists() => fleet.urgent.push((site, is_canary)),
                Holding::Outdated(pod) if may_swap => self.work.delete.push(pod.clone()),
                _ => {}
            }
            return;
        }
        fleet.size += 1;
        let was_down =
            bearings.were_down.contains(name) && !site.pods.iter().any(|pod| pod.is_ready());
        self.record.were_down.extend(was_down.then(|| name.clone()));
        match holding {
            Holding::Nothing => fleet.empty.push(site),
            Holding::Outdated(pod) if pod.is_ready() => fleet.old_and_up.push((site, pod)),
            Holding::Outdated(pod) => fleet.old_and_down.push((site, pod)),
            Holding::Current(pod) if pod.is_ready() => {}
            Holding::Remains | Holding::Current(_) => {
                fleet.changing += 1;
                fleet.emptying += usize::from(matches!(holding, Holding::Remains));
                fleet.excusable +=
                    usize::from(stuck || was_down && matches!(holding, Holding::Current(_)));
            }
        }
    }

    /// Deleting such a pod would only bring it back, for ever.
    pub(super) fn is_contested(&self, site: &Site) -> bool {
        self.snapshot.rival.as_ref().is_some_and(|rival| rival.fit(&site.node) == Fit::Yes)
    }

    /// Clears a node that can get no new pod. A running pod may stay, unless a canary left it.
    fn vacate(&mut self, site: &Site, fit: Fit, restoring_to: Option<&Revision>) {
        let is_leftover = |pod: &Pod| restoring_to.is_some_and(|revision| !revision.made(pod));
        if site.pods.iter().any(|pod| !pod.is_leaving() && is_leftover(pod)) {
            self.record.restoring.insert(site.node.name.clone());
        }
        let may_stay = |pod: &Pod| {
            fit == Fit::OnlyIfRunning && pod.life < Life::Unscheduled && !is_leftover(pod)
        };
        self.delete_all(site.pods.iter().filter(|pod| !pod.of_daemon_set && !may_stay(pod)));
    }

    /// Also deletes a second pod, and one that has ended.
    fn holding(&mut self, site: &'a Site, revision: &Revision, prefix: &str) -> Holding<'a> {
        let overrides = Overrides::on(&site.node, prefix, &self.snapshot.settings);
        if let Some(key) = overrides.unreadable {
            self.complain_of(key, site);
        }
        let kept =
            site.pods.iter().filter(|pod| pod.is_live()).min_by_key(|pod| (pod.life, pod.born));
        for pod in &site.pods {
            let goes = match pod.life {
                Life::Leaving { .. } => false,
                Life::Ended => !revision.made(pod) || self.has_backed_off(site, pod),
                _ => kept.is_some_and(|kept| !Arc::ptr_eq(kept, pod)),
            };
            self.work.delete.extend(goes.then(|| pod.clone()));
        }
        match kept {
            Some(pod) if revision.made(pod) && overrides.are_on(pod) => Holding::Current(pod),
            Some(pod) => Holding::Outdated(pod),
            None if site.pods.is_empty() => Holding::Nothing,
            None => Holding::Remains,
        }
    }

    /// A fleet may have the same mistake on every node, so a pass names only a few.
    fn complain_of(&mut self, annotation: &str, site: &Site) {
        if self.pass.complaints.len() < 3 {
            let message = format!(
                "The annotation {annotation} of node {} is ignored: write limits and requests of quantities as JSON, with no request above its limit",
                site.node.name
            );
            self.pass.complaints.push(Event::new(
                EventType::Warning,
                "BadNodeAnnotation",
                &message,
            ));
        }
    }

    /// The first pod to end on a node is replaced at once, and later ones ever more slowly.
    fn has_backed_off(&mut self, site: &Site, pod: &Pod) -> bool {
        let now = self.pass.now;
        let fresh = Backoff { pod: pod.uid.clone(), endings: 0, until: now };
        let entry = self.record.backoff.entry(site.node.name.clone()).or_insert(fresh);
        if entry.pod != pod.uid {
            let until = now + backoff(FIRST_BACKOFF, LONGEST_BACKOFF, entry.endings);
            *entry =
                Backoff { pod: pod.uid.clone(), endings: entry.endings.saturating_add(1), until };
        }
        self.pass.reached(entry.until)
    }

    fn delete_all<'p>(&mut self, pods: impl Iterator<Item = &'p Arc<Pod>>) {
        self.work.delete.extend(pods.filter(|pod| !pod.is_leaving()).cloned());
    }

    fn count(&mut self, replica_set: &str, add: impl FnOnce(&mut Counts)) {
        match self.work.counts.get_mut(replica_set) {
            Some(counts) => add(counts),
            None => add(self.work.counts.entry(replica_set.to_owned()).or_default()),
        }
    }
}

/// When its node counts as unresponsive, if nothing changes.
fn stuck_from(pod: &Pod) -> Option<Time> {
    match pod.life {
        Life::Leaving { overdue } => Some(overdue),
        Life::Unscheduled => Some(pod.born? + LONGEST_UNSCHEDULED),
        _ => None,
    }
}
