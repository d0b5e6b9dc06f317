//! Invariant 8: a revision that has been stopped reaches no further node. Invariant 9: a revision is
//! only on the nodes that its own stage has reached.
//!
//! Each write follows one to the ExtendedDaemonSet under its version, so no lag excuses a breach.

use std::collections::BTreeSet;

use super::{KIND, REPLICA_SET, SET, belongs, canary_nodes, selects};
use crate::engine::command::{self, Command, Verb};
use crate::object::Object;
use crate::object::summary::Pod;
use crate::sim::invariants::{Snapshot, Violation, ensure};

const ACTIVE: &str = "/status/activeReplicaSet";
const CANARY: &str = "/status/canary/replicaSet";

/// Revisions are known by the names of their replica sets.
#[derive(Clone, Default)]
pub struct Stages {
    /// Those that have been active, and have not been stopped since.
    earned: BTreeSet<String>,
    were_ready: BTreeSet<String>,
    were_active: BTreeSet<String>,
    /// The revision that a new one took the fleet from, with its replica set as it was.
    previous: Option<Object>,
    /// The active one's, which outlasts a deletion.
    active: Option<Object>,
    aborted: Option<Aborted>,
}

#[derive(Clone)]
struct Aborted {
    revision: String,
    /// The owner at the time. Another template, or a retry, ends an abort.
    owner: Object,
}

impl Stages {
    pub fn note_pods<'a>(&mut self, pods: impl Iterator<Item = &'a Pod>) {
        let ready = pods.filter(|pod| pod.is_ready()).filter_map(|pod| pod.label(REPLICA_SET));
        self.were_ready.extend(ready.map(str::to_owned));
    }

    pub fn after_write(&mut self, write: &Snapshot<'_>) -> Result<(), Violation> {
        let Snapshot { store, owner, after, .. } = *write;
        if self.earned.is_empty() {
            // A run may start in mid-release.
            let is_older = |set: &&Object| set.name() != owner.text(CANARY);
            self.earned.extend(store.all(SET).filter(is_older).map(|set| set.name().to_owned()));
            let earlier = owner.list("/status/history/earlier").iter();
            self.were_active
                .extend(earlier.filter_map(|it| it["revision"].as_str()).map(str::to_owned));
        }
        self.aborted.take_if(|aborted| aborted.is_over(write));
        let judged = match (after.text("/kind"), write.before) {
            (KIND, Some(before)) => {
                self.note_abort(before, write);
                self.note_promotion(before, after)
            }
            ("Pod", None) => self.may_have(&Pod::of(after), write),
            _ => Ok(()),
        };
        let active = store.find(SET, owner.text(ACTIVE)).cloned();
        self.active = active.or(self.active.take()).filter(|it| it.name() == owner.text(ACTIVE));
        judged
    }

    /// Whatever the operator replies, an abort counts if it names a release that is under way.
    fn note_abort(&mut self, before: &Object, write: &Snapshot<'_>) {
        let Snapshot { store, after, .. } = *write;
        let is_running = |set: &Object| {
            let pods = store.placed_pods().filter(|pod| pod.label(REPLICA_SET) == Some(set.name()));
            let mut nodes = pods.filter_map(|pod| store.find("Node", pod.node.as_deref()?));
            nodes.any(|node| belongs(set, node))
        };
        let is_spreading = self.previous.as_ref().is_some_and(is_running)
            && !before.at("/status/waitingFor").is_null();
        let under_way = [Some(before.text(CANARY)), is_spreading.then(|| before.text(ACTIVE))];
        let Some(revision) = under_way.into_iter().flatten().find(|name| !name.is_empty()) else {
            return;
        };
        let is_current = store.find(SET, revision).is_some_and(|set| has_template_of(after, set));
        let abort = Command::new(Verb::Abort, revision);
        if is_current && commands(before).any(|command| command.asks_the_same_as(&abort)) {
            self.earned.remove(revision);
            self.aborted = Some(Aborted { revision: abort.revision, owner: after.clone() });
        }
    }

    fn note_promotion(&mut self, before: &Object, after: &Object) -> Result<(), Violation> {
        let (was, is) = (before.text(ACTIVE), after.text(ACTIVE));
        self.were_active.insert(was.to_owned());
        if was == is {
            return Ok(());
        }
        if !after.at("/status/undo").is_null() {
            self.earned.remove(was);
            self.earned.insert(is.to_owned());
            self.previous = None;
            return ensure(self.were_active.contains(is), 9, || {
                format!("an undo gives the fleet to {is}, which never had it")
            });
        }
        let was_tried = before.text(CANARY) == is;
        if self.previous.take().is_some_and(|set| set.name() == is) {
            self.earned.remove(was);
        }
        if !self.earned.insert(is.to_owned()) && !was_tried {
            return Ok(());
        }
        self.previous = self.active.clone();
        let is_waived = was.is_empty()
            || after.at("/spec/strategy/canary").is_null()
            || after.annotation("extendeddaemonset.datadoghq.com/canary-valid") == Some(is);
        ensure(is_waived || was_tried && self.were_ready.contains(is), 9, || {
            format!("{is} gets the fleet, and never had a ready pod as a canary")
        })
    }

    fn may_have(&self, pod: &Pod, write: &Snapshot<'_>) -> Result<(), Violation> {
        let Snapshot { store, owner, .. } = *write;
        let revision = pod.label(REPLICA_SET).unwrap_or_default();
        let node = pod.node.as_deref().unwrap_or_default();
        ensure(self.aborted.as_ref().is_none_or(|it| it.revision != revision), 8, || {
            format!("{revision} was aborted, and reaches {node}")
        })?;
        let is_put_back = |set: &&Object| {
            has_template_of(owner, set) && store.all("Node").any(|node| selects(set, node))
        };
        let wanted = self.previous.as_ref().filter(is_put_back).map(Object::name);
        ensure(wanted.is_none_or(|wanted| wanted == revision), 8, || {
            format!("the template before is back, and {revision} reaches {node}")
        })?;
        let is_canarys = canary_nodes(owner).any(|it| it == node);
        ensure(revision == owner.text(if is_canarys { CANARY } else { ACTIVE }), 9, || {
            format!("{revision} is put on {node}, which its stage has not reached")
        })
    }
}

impl Aborted {
    fn is_over(&self, write: &Snapshot<'_>) -> bool {
        let retry = |owner: &Object| owner.annotation("penstock.dev/retry").map(str::to_owned);
        let is_retried = |before: &Object| commands(before).any(|it| it.verb == Verb::Retry);
        !has_template_of(write.owner, &self.owner)
            || retry(write.owner) != retry(&self.owner)
            || write.before.is_some_and(is_retried)
    }
}

fn commands(owner: &Object) -> impl Iterator<Item = Command> {
    command::pending(owner).into_iter().filter_map(|given| given.parse().ok())
}

fn has_template_of(one: &Object, other: &Object) -> bool {
    one.at("/spec/template") == other.at("/spec/template")
}
