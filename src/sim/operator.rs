//! The simulator's counterpart of the runtime's workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::invariants::{Invariants, fleets};
use super::nodes::Nodes;
use super::store::Store;
use super::{DRAIN_DELAY, Published, Sim, Violation, Written, proxy};
use crate::analysis_run::AnalysisRuns;
use crate::api::Api;
use crate::canary::Canaries;
use crate::daemonset::DaemonSets;
use crate::engine::{Driver, Effects, Scope, Served, Ticket};
use crate::machines::Machines;
use crate::model::{Answer, Endpoint, EventType, Object, Time};
use crate::rollout::Rollouts;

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
    /// How many changes had been delivered when the last pass began.
    seen: Option<u64>,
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

fn machines() -> Result<Vec<Arc<dyn Served>>, Violation> {
    let canaries = Canaries {
        mesh_provider: "traefik".to_owned(),
        metrics_server: Endpoint::parse("http://prometheus:9090")
            .map_err(|cause| Violation::new(0, cause))?,
        selector_labels: ["app", "name", "app.kubernetes.io/name"].map(str::to_owned).into(),
        drain_delay: DRAIN_DELAY,
        track_configs: true,
        label_prefixes: Vec::new(),
        reports_readiness: true,
        notify: crate::canary::Notify::default(),
        routing: crate::routing::Settings {
            ingress_class: None,
            ingress_annotations_prefix: "nginx.ingress.kubernetes.io".to_owned(),
        },
    };
    let metrics_server = canaries.metrics_server.clone();
    let machines = Machines {
        canaries,
        rollouts: Rollouts {
            drain_delay: DRAIN_DELAY,
            reports_readiness: true,
            integer_generation: false,
        },
        runs: AnalysisRuns::default(),
        daemon_sets: DaemonSets {
            metrics_server,
            reports_readiness: true,
            validates_by_hand: false,
        },
        scope: Scope::default(),
        instance_id: None,
    };
    Ok(machines.serving(&Api::ALL))
}

impl Sim {
    /// Plans a pass for an object and throws it away. Says whether the pass would write anything.
    pub fn would_write(&self, kind: &str, name: &str) -> bool {
        let machine = machines().into_iter().flatten().find(|machine| machine.kind().name == kind);
        machine.zip(self.store.find(kind, name)).is_some_and(|(machine, owner)| {
            machine
                .plan(&Driver::default(), owner, &self.watches.view(&self.store), self.now)
                .next()
                .is_some()
        })
    }

    /// Gives a pass to each object that has a reason for one, and says whether any had.
    pub(super) fn run_operator(&mut self) -> Result<bool, Violation> {
        let mut owners: Vec<(Arc<dyn Served>, Object)> = Vec::new();
        self.watches.deliver(&mut self.store, self.now);
        for machine in machines()? {
            let cache = self.watches.view(&self.store).of(machine.kind());
            let concerned =
                cache.all(machine.kind().name).filter(|object| machine.concerns(object));
            owners.extend(concerned.map(|owner| (machine.clone(), owner.clone())));
        }
        self.operator.workers.retain(|uid, _| owners.iter().any(|(_, owner)| owner.uid() == uid));
        let mut worked = false;
        for (machine, listed) in &owners {
            // An earlier pass of this round may have changed or deleted it.
            self.watches.deliver(&mut self.store, self.now);
            let cache = self.watches.view(&self.store).of(machine.kind());
            let Some(owner) = &cache.find(machine.kind().name, listed.name()).cloned() else {
                continue;
            };
            let mut worker = self.operator.workers.remove(owner.uid()).unwrap_or_default();
            if worker.seen != Some(self.watches.deliveries())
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
        worker.seen = Some(self.watches.deliveries());
        let mut plan =
            machine.plan(&worker.driver, owner, &self.watches.view(&self.store), self.now);
        while let Some(write) = plan.next() {
            let (kind, name) = (write.key.kind.name, write.key.name.clone());
            let before = self.store.find(kind, &name).cloned();
            let result = self.store.write(write, machine.manager(), self.now);
            if let Ok(after) = &result {
                self.watches.written(kind, after);
                let write = fleets::Write {
                    owner,
                    before: before.as_ref(),
                    after,
                    lag: self.watches.longest_lag(),
                    now: self.now,
                };
                self.invariants.fleets.after_write(&self.store, &write)?;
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
        let canary_pod = self.store.placed_pods().find(|pod| {
            pod.is_ready()
                && pod.label(fleets::REPLICA_SET) == owner.at("/status/canary/replicaSet").as_str()
        });
        let canary_pod =
            canary_pod.and_then(|pod| self.store.find("Pod", &pod.name)).map(Object::json);
        let serving = self.nodes.ready(target).last().copied().filter(|_| reached).or(canary_pod);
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
