//! The simulator's counterpart of the runtime's workers.

use std::collections::BTreeMap;
use std::mem::take;
use std::time::Duration;

use serde_json::Value;

use super::faults::WriteFault;
use super::invariants::{Snapshot, fleets, readiness};
use super::store::Revised;
use super::watches::{Read, Watches};
use super::{Published, Sim, Violation, Written, proxy};
use crate::api::argo::HASH_LABEL;
use crate::base::Time;
use crate::engine::{Answer, Driver, Effects, Probe, Served, Ticket, Write, WriteError};
use crate::object::restarts::Census;
use crate::object::{EventType, Object};

/// Two leaders whose caches disagree answer each other's writes. Each answer takes this long.
const RIVALS_PACE: Duration = Duration::from_millis(500);

/// One process.
#[derive(Clone, Default)]
pub struct Operator {
    /// By UID.
    workers: BTreeMap<String, Worker>,
    pub watches: Watches,
    /// For a leader that has been replaced, and has yet to notice.
    pub retires: Option<Time>,
}

#[derive(Clone, Default)]
struct Worker {
    driver: Driver,
    /// What the last pass read, until one of those changes.
    waits_on: Vec<Read>,
    wake: Option<Time>,
    answers: Vec<(Time, Ticket, Answer)>,
    pod_watches: Vec<(Ticket, Box<Census>)>,
    busy_until: Option<Time>,
}

impl Operator {
    pub fn with(watches: Watches) -> Self {
        Self { watches, ..Self::default() }
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.workers
            .values()
            .filter_map(Worker::next_wake)
            .chain(self.watches.next_delivery())
            .min()
    }

    pub fn pod_watches(&self) -> usize {
        self.workers.values().map(|worker| worker.pod_watches.len()).sum()
    }

    pub fn answer_pod_watches(&mut self, now: Time, answer: impl Fn(&Census) -> Option<Answer>) {
        for Worker { pod_watches, answers, .. } in self.workers.values_mut() {
            pod_watches.retain(|(ticket, census)| {
                answer(census).map(|answer| answers.push((now, *ticket, answer))).is_none()
            });
        }
    }

    pub fn hear(&mut self, changes: &[Revised], now: Time) {
        self.watches.deliver(changes, now, |kind, name| {
            self.workers.values_mut().for_each(|it| it.hear(kind, name))
        });
    }
}

impl Worker {
    fn next_wake(&self) -> Option<Time> {
        self.busy_until.or(self.answers.iter().map(|(time, ..)| *time).chain(self.wake).min())
    }

    fn hear(&mut self, kind: &str, name: &str) {
        if self
            .waits_on
            .iter()
            .any(|read| read.0 == kind && read.1.as_deref().is_none_or(|it| it == name))
        {
            self.waits_on.clear();
        }
    }

    fn is_due(&self, now: Time) -> bool {
        self.waits_on.is_empty() && self.busy_until.is_none()
            || self.next_wake().is_some_and(|time| time <= now)
    }
}

impl Sim {
    /// Plans a pass for an object and throws it away. Says whether the pass would write anything.
    pub fn would_write(&self, kind: &str, name: &str) -> bool {
        let machine = self.machines.iter().find(|machine| machine.kind().name == kind);
        machine.zip(self.store.find(kind, name)).is_some_and(|(machine, owner)| {
            let mut driver = Driver::default();
            driver.hurry(self.now);
            machine
                .plan(&driver, owner, &Watches::default().view(&self.store), self.now)
                .next()
                .is_some()
        })
    }

    /// Judges what may only be judged once everyone has had their turn.
    pub(super) fn check_standstill(&mut self) -> Result<(), Violation> {
        let is_hindered = self.faults.away_until.is_some()
            || self.operators.len() > 1
            || self.operators.iter().any(|operator| operator.watches.blind_since().is_some());
        let is_unwritten = |it: &Object| self.unwritten_since.contains_key(it.uid());
        if !is_hindered
            && (self.unwritten_since.is_empty() || !self.store.everything().any(is_unwritten))
        {
            self.invariants.rules.at_calm(&self.store, self.now);
        }
        let is_impeded =
            |owner: &Object| is_hindered || self.unwritten_since.contains_key(owner.uid());
        let releases = ["Canary", "Rollout", "ExtendedDaemonSet"]
            .into_iter()
            .flat_map(|it| self.store.all(it));
        for release in releases.filter(|it| !is_impeded(it) && !it.is_being_deleted()) {
            readiness::check(release, &self.store, &self.nodes)?;
        }
        self.invariants.at_standstill(&self.store, &self.nodes, self.now, is_impeded)
    }

    /// Gives a pass to each object that has a reason for one, and says whether any had.
    pub(super) fn run_operators(&mut self) -> Result<bool, Violation> {
        self.operators.retain(|operator| operator.retires.is_none_or(|time| self.now < time));
        self.faults.away_until.take_if(|time| *time <= self.now);
        if self.faults.away_until.is_some() {
            return Ok(false);
        }
        let mut worked = false;
        for index in 0..self.operators.len() {
            let mut served = Vec::new();
            for machine in self.machines.clone() {
                self.spread_changes();
                let cache = self.operators[index].watches.view(&self.store).of(machine.kind());
                let names: Vec<String> =
                    cache.all(machine.kind().name).map(|it| it.name().to_owned()).collect();
                for name in names {
                    // An earlier pass of this round may have changed or deleted it.
                    self.spread_changes();
                    let cache = self.operators[index].watches.view(&self.store).of(machine.kind());
                    let Some(owner) = cache
                        .find(machine.kind().name, &name)
                        .filter(|it| machine.concerns(it))
                        .cloned()
                    else {
                        continue;
                    };
                    served.push(owner.uid().to_owned());
                    if self.operators[index]
                        .workers
                        .get(owner.uid())
                        .is_none_or(|worker| worker.is_due(self.now))
                    {
                        worked = true;
                        if !self.pass(index, &*machine, &owner)? {
                            self.restart_operator();
                            return Ok(true);
                        }
                    }
                }
            }
            self.operators[index].workers.retain(|uid, _| served.contains(uid));
        }
        Ok(worked)
    }

    /// Says whether the operator lived through it.
    fn pass(
        &mut self,
        index: usize,
        machine: &dyn Served,
        owner: &Object,
    ) -> Result<bool, Violation> {
        let (clock, monotonic) = (self.faults.clock(self.now), self.elapsed());
        let known = self.operators[index].workers.remove(owner.uid());
        let is_handed_over = known.is_none() || self.operators.len() > 1;
        let mut worker = known.unwrap_or_default();
        let own_time = worker.driver.set_clock(owner, clock, monotonic);
        let jump = self.faults.note_own_time(owner.uid(), own_time, self.now);
        if is_handed_over {
            self.invariants.note_clock_jump(jump / 1000, self.now);
        }
        let operator = &mut self.operators[index];
        for (_, ticket, answer) in worker.answers.extract_if(.., |(time, ..)| *time <= self.now) {
            worker.driver.answer(ticket, answer, clock);
        }
        let view = operator.watches.view(&self.store);
        let mut plan = machine.plan(&worker.driver, owner, &view, clock);
        worker.waits_on = view.read.into_inner();
        worker.waits_on.push((machine.kind().name, Some(owner.name().to_owned())));
        self.passes += 1;

        // What an earlier pass decided and could not write is judged by what that one could know.
        let blind_since =
            [operator.watches.blind_since(), self.unwritten_since.get(owner.uid()).copied()]
                .into_iter()
                .flatten()
                .min();
        self.unwritten_since.insert(owner.uid().to_owned(), blind_since.unwrap_or(self.now));
        let (mut is_whole, version) = (true, self.store.version());
        while let Some(write) = plan.next() {
            let (fault, kind) = (self.faults.for_next_write(), write.key.kind.name);
            let result = match fault {
                Some(WriteFault::Conflict) => Err(WriteError::Stale),
                Some(WriteFault::Refused) => {
                    Err(WriteError::Failed("too many requests".to_owned()))
                }
                None => self.write(write, machine, owner, blind_since)?,
                Some(WriteFault::LostReply) => self
                    .write(write, machine, owner, blind_since)?
                    .and(Err(WriteError::Failed("no answer".to_owned()))),
                Some(WriteFault::Crash) => {
                    return self.write(write, machine, owner, blind_since).map(|_| false);
                }
            };
            let operator = &mut self.operators[index];
            if let Ok(reply) = &result
                && operator.watches.written(kind, reply)
            {
                operator
                    .workers
                    .values_mut()
                    .chain([&mut worker])
                    .for_each(|it| it.hear(kind, reply.name()));
            }
            is_whole &= result.is_ok();
            plan.report(result.map(|after| after.resource_version().to_owned()));
        }
        if is_whole {
            self.unwritten_since.remove(owner.uid());
        }
        let has_rival = self.operators.len() > 1 && self.store.version() != version;
        worker.busy_until = has_rival.then(|| self.now + RIVALS_PACE);
        let effects = worker.driver.finish(plan, clock);
        self.follow_up(owner, &mut worker, effects)?;
        self.operators[index].workers.insert(owner.uid().to_owned(), worker);
        Ok(true)
    }

    fn write(
        &mut self,
        write: &Write,
        machine: &dyn Served,
        owner: &Object,
        blind_since: Option<Time>,
    ) -> Result<Result<Object, WriteError>, Violation> {
        let (kind, name, version) = (write.key.kind.name, &write.key.name, self.store.version());
        let before = self.store.find(kind, name).cloned();
        let result = self.store.write(write, machine.manager(), self.now);
        let (Ok(after), true) = (&result, self.store.version() != version) else {
            return Ok(result);
        };
        // A preview never looks back, and each entry keeps a whole object.
        if self.stage.is_some() {
            return Ok(result);
        }
        self.writes.push(Written {
            at: self.elapsed(),
            kind,
            name: name.clone(),
            object: after.shared(),
        });
        // The write that removes a Rollout's finalizer removes the Rollout too.
        let released = Some(after).filter(|it| kind == "Rollout" && it.uid() == owner.uid());
        let stored = self.store.find(machine.kind().name, owner.name());
        if let Some(owner) = stored.filter(|it| it.uid() == owner.uid()).or(released)
            && self.checks_invariants
        {
            let (store, nodes, clock) =
                (&self.store, &self.nodes, self.faults.own_time(owner.uid(), self.now));
            self.invariants.after_write(&Snapshot {
                store,
                nodes,
                owner,
                before: before.as_ref(),
                after,
                now: self.now,
                clock,
                blind_since,
            })?;
        }
        Ok(result)
    }

    fn follow_up(
        &mut self,
        owner: &Object,
        worker: &mut Worker,
        mut effects: Effects,
    ) -> Result<(), Violation> {
        if let Some(panic) = effects.events.iter().find(|event| event.reason == "InternalError") {
            return Err(Violation::new(0, &panic.message));
        }
        // A sleep is measured on a clock that does not jump.
        worker.wake = effects.wake.map(|wake| self.now + wake.since(self.faults.clock(self.now)));
        worker.answers.retain(|(_, ticket, _)| !effects.cancel.contains(ticket));
        worker.pod_watches.retain(|(ticket, _)| !effects.cancel.contains(ticket));
        for (ticket, probe) in take(&mut effects.start) {
            let Probe::Restarts(census) = probe else {
                effects.start.push((ticket, probe));
                continue;
            };
            // Like a write, a request to the API server takes no time.
            self.pod_requests += 1;
            match self.take_census(&census) {
                Some(answer) => worker.answers.push((self.now, ticket, answer)),
                None => worker.pod_watches.push((ticket, census)),
            }
        }
        if !effects.start.is_empty() {
            self.follow_script();
        }
        let mut serving =
            if effects.start.is_empty() { None } else { self.measured_pod(owner).cloned() };
        if let Some(pod) = serving.as_mut().filter(|_| is_guarding(owner)) {
            pod["spec"]["containers"][0]["image"] =
                super::nodes::image(pod).replace("leak", "fail").into();
        }
        let bound = proxy::as_bound(owner);
        for (ticket, probe) in take(&mut effects.start) {
            let (mut answer, delay) = self.outside.answer(&probe, serving.as_ref());
            if let Probe::Pods(inspection) = &probe {
                answer = Answer::Pods(Ok(self.nodes.problem(inspection)));
            }
            self.invariants.note_answer(proxy::target(&bound), &answer, serving.as_ref());
            worker.answers.push((self.now + delay, ticket, answer));
        }
        for call in effects.forwarded {
            self.outside.answer(&Probe::Webhook(call), None);
        }
        let published = effects.events.into_iter();
        self.events.extend(published.map(|e| Published {
            warning: e.kind == EventType::Warning,
            reason: e.reason,
            message: e.message,
            milestone: e.milestone.map(|(milestone, _)| milestone),
        }));
        Ok(())
    }

    /// A pod, or its template, that this object's queries are about and that has something to show.
    fn measured_pod(&self, owner: &Object) -> Option<&Value> {
        match owner.text("/kind") {
            "ExtendedDaemonSet" => {
                let field =
                    if is_guarding(owner) { "activeReplicaSet" } else { "canary/replicaSet" };
                let canary = owner.at(&format!("/status/{field}")).as_str();
                let pod = self
                    .store
                    .placed_pods()
                    .find(|pod| pod.is_ready() && pod.label(fleets::REPLICA_SET) == canary)?;
                self.store.find("Pod", &pod.name).map(Object::json)
            }
            "AnalysisRun" => {
                let hash = owner.at("/metadata/labels").get(HASH_LABEL)?;
                let set = self
                    .store
                    .all("ReplicaSet")
                    .find(|set| set.at("/metadata/labels")[HASH_LABEL] == *hash)?;
                self.nodes.ready(set.name()).last().copied()
            }
            _ => {
                let bound = proxy::as_bound(owner);
                let sides = proxy::sides(&self.store, &bound);
                if is_guarding(owner) {
                    return self.nodes.ready(sides.primary?.name()).last().copied();
                }
                let target = sides.canary?.name();
                // Without weights, load tests go straight to the canary's own Service.
                let reached = self.share(owner.name(), target) > 0
                    || owner.at("/status/canaryWeight") == 0 && owner.at("/status/iterations") != 0;
                self.nodes.ready(target).last().copied().filter(|_| reached)
            }
        }
    }
}

/// Whether its queries are about a revision that has all the traffic.
fn is_guarding(owner: &Object) -> bool {
    !owner.at("/status/guard").is_null() || owner.text("/metadata/labels/rollout-type") == "Guard"
}
