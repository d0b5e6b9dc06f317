//! The simulator's counterpart of the runtime's workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::invariants::Invariants;
use super::nodes::Nodes;
use super::store::Store;
use super::{DRAIN_DELAY, Published, Sim, Violation, Written, proxy};
use crate::analysis_run::AnalysisRuns;
use crate::canary::Canaries;
use crate::engine::{Driver, Effects, Served, Ticket};
use crate::machines;
use crate::model::{Answer, Endpoint, EventType, Object, Time};

type Check = fn(
    &mut Invariants,
    &Store,
    &Nodes,
    &str,
    Option<&Object>,
    &Object,
    Time,
) -> Result<(), Violation>;

#[derive(Default)]
pub struct Operator {
    /// By UID.
    workers: BTreeMap<String, Worker>,
    pub writes_to_live: Option<usize>,
}

#[derive(Default)]
struct Worker {
    driver: Driver,
    /// The store's version when the last pass began.
    seen: u64,
    wake: Option<Time>,
    answers: Vec<(Time, Ticket, Answer)>,
}

impl Operator {
    pub fn next_wake(&self) -> Option<Time> {
        self.workers.values().filter_map(Worker::next_wake).min()
    }
}

impl Worker {
    fn next_wake(&self) -> Option<Time> {
        self.answers.iter().map(|(time, ..)| *time).chain(self.wake).min()
    }
}

fn canaries() -> Result<Canaries, Violation> {
    Ok(Canaries {
        mesh_provider: "traefik".to_owned(),
        metrics_server: Endpoint::parse("http://prometheus:9090")
            .map_err(|cause| Violation::new(0, cause))?,
        selector_labels: ["app", "name", "app.kubernetes.io/name"].map(str::to_owned).into(),
        drain_delay: DRAIN_DELAY,
        track_configs: true,
        confined_by: None,
        notify: crate::canary::Notify::default(),
        routing: crate::routing::Settings {
            ingress_class: None,
            ingress_annotations_prefix: "nginx.ingress.kubernetes.io".to_owned(),
        },
    })
}

impl Sim {
    /// Gives a pass to each object that has a reason for one, and says whether any had.
    pub(super) fn run_operator(&mut self) -> Result<bool, Violation> {
        let mut owners: Vec<(Arc<dyn Served>, Object)> = Vec::new();
        for machine in machines::all(canaries()?, AnalysisRuns::default()) {
            let concerned =
                self.store.all(machine.kind().name).filter(|object| machine.concerns(object));
            owners.extend(concerned.map(|owner| (machine.clone(), owner.clone())));
        }
        self.operator.workers.retain(|uid, _| owners.iter().any(|(_, owner)| owner.uid() == uid));
        let mut worked = false;
        for (machine, listed) in &owners {
            // An earlier pass of this round may have changed or deleted it.
            let Some(owner) = &self.store.find(machine.kind().name, listed.name()).cloned() else {
                continue;
            };
            let mut worker = self.operator.workers.remove(owner.uid()).unwrap_or_default();
            if worker.seen != self.store.version()
                || worker.next_wake().is_some_and(|time| time <= self.now)
            {
                worked = true;
                let Some(effects) = self.pass(&**machine, owner, &mut worker)? else {
                    self.restart_operator();
                    break;
                };
                self.follow_up(owner, &mut worker, effects)?;
            }
            self.operator.workers.insert(owner.uid().to_owned(), worker);
        }
        Ok(worked)
    }

    /// Nothing if the operator dies on the way.
    fn pass(
        &mut self,
        machine: &dyn Served,
        owner: &Object,
        worker: &mut Worker,
    ) -> Result<Option<Effects>, Violation> {
        for (_, ticket, answer) in worker.answers.extract_if(.., |(time, ..)| *time <= self.now) {
            worker.driver.answer(ticket, answer, self.now);
        }
        worker.seen = self.store.version();
        let mut plan = machine.plan(&worker.driver, owner, &self.store, self.now);
        while let Some(write) = plan.next() {
            let (kind, name) = (write.key.kind.name, write.key.name.clone());
            let before = self.store.find(kind, &name).cloned();
            let result = self.store.write(write, machine.manager(), self.now);
            if let Ok(after) = &result {
                self.writes.push(Written {
                    at: self.elapsed(),
                    kind,
                    name,
                    object: after.json().clone(),
                });
                let check = match machine.kind().name {
                    "Canary" => Some(Invariants::after_operator_write as Check),
                    "Rollout" => Some(Invariants::after_rollout_write as Check),
                    _ => None,
                };
                if let Some(check) = check {
                    check(
                        &mut self.invariants,
                        &self.store,
                        &self.nodes,
                        owner.name(),
                        before.as_ref(),
                        after,
                        self.now,
                    )?;
                }
            }
            plan.report(result.map(|after| after.resource_version().to_owned()));
            self.operator.writes_to_live =
                self.operator.writes_to_live.map(|left| left.saturating_sub(1));
            if self.operator.writes_to_live == Some(0) {
                return Ok(None);
            }
        }
        Ok(Some(worker.driver.finish(plan, self.now)))
    }

    fn follow_up(
        &mut self,
        owner: &Object,
        worker: &mut Worker,
        effects: Effects,
    ) -> Result<(), Violation> {
        if let Some(panic) = effects.events.iter().find(|event| event.reason == "InternalError") {
            return Err(Violation::new(0, &panic.message));
        }
        worker.wake = effects.wake;
        worker.answers.retain(|(_, ticket, _)| !effects.cancel.contains(ticket));
        let target = proxy::target(owner);
        // Without weights, load tests go straight to the canary's own Service.
        let reached = self.share(owner.name(), target) > 0
            || owner.at("/status/canaryWeight") == 0 && owner.at("/status/iterations") != 0;
        let serving = self.nodes.ready(target).last().copied().filter(|_| reached);
        for (ticket, probe) in effects.start {
            let (answer, delay) = self.outside.answer(&probe, serving);
            self.invariants.note_answer(owner.name(), &answer, serving);
            worker.answers.push((self.now + delay, ticket, answer));
        }
        for notice in &effects.notices {
            self.outside.answer(notice, None);
        }
        let published = effects.events.into_iter();
        self.events.extend(published.map(|e| Published {
            warning: e.kind == EventType::Warning,
            reason: e.reason,
            message: e.message,
        }));
        Ok(())
    }
}
