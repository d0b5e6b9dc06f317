use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde_json::Value;

use super::clock::Clock;
use super::commands::Queue;
use super::draft::{self, Draft};
use super::ledger::{Ledger, Ticket};
use super::meter::Measured;
use super::plan::{Decided, PassError, Plan, Write, WriteError};
use super::repairs::{Forecast, Repairs};
use super::{Answer, Machine, Pass, Probe, WebhookCall};
use crate::base::time::backoff;
use crate::base::{Time, fields};
use crate::object::{Change, Cluster, Event, EventType, Key, Object, Order, Wanted};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const PASSES_TO_CATCH_UP: u32 = 7;
/// How often one complaint may be published.
const COMPLAINT_PAUSE: Duration = Duration::from_secs(60);

/// What is remembered about one object between passes. Losing it costs a repeated probe or a
/// repeated event, never a decision: those are in the status.
#[derive(Clone, Default)]
pub struct Driver {
    clock: Clock,
    ledger: Ledger,
    write_failure: Option<String>,
    failed_passes: u32,
    complained: BTreeMap<String, Time>,
    repairs: Repairs,
    draft: Option<Box<Draft>>,
}

/// What follows from a pass once its writes are done.
#[derive(Default)]
pub struct Effects {
    pub events: Vec<Event>,
    pub forwarded: Vec<WebhookCall>,
    pub start: Vec<(Ticket, Probe)>,
    pub cancel: Vec<Ticket>,
    pub measured: Vec<Measured>,
    /// The status that was stored, if it is new.
    pub status: Option<Value>,
    pub wake: Option<Time>,
    /// For the log.
    pub error: Option<String>,
}

/// Every time that goes in or comes out is a time of day.
impl Driver {
    /// Comes before each plan, with both of the host's clocks. Returns the object's own time.
    pub fn set_clock(&mut self, owner: &Object, now: Time, monotonic: Duration) -> Time {
        self.clock.set(owner, now, monotonic.as_millis().try_into().unwrap_or_default());
        self.clock.at(now)
    }

    /// Has the next pass keep no status back.
    pub fn hurry(&mut self, now: Time) {
        let now = self.clock.at(now);
        self.draft.get_or_insert_with(|| Draft::due_at(now).into()).due = now;
    }

    /// Plans one pass. A panic in the machine costs this object this pass, and nothing more.
    pub fn plan<M: Machine>(
        &self,
        machine: &M,
        owner: &Object,
        cluster: &dyn Cluster,
        now: Time,
    ) -> Plan {
        let planned = AssertUnwindSafe(|| self.try_plan(machine, owner, cluster, now));
        catch_unwind(planned).map(Option::unwrap_or_default).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
            let message =
                format!("The operator failed on this object ({cause}). Please report it.");
            Plan { failure: Some(PassError::Panic(message)), ..Plan::default() }
        })
    }

    fn try_plan<M: Machine>(
        &self,
        machine: &M,
        stored: &Object,
        cluster: &dyn Cluster,
        now: Time,
    ) -> Option<Plan> {
        let drafted = self.draft.as_ref().and_then(|draft| draft.upon(stored));
        let owner = drafted.as_ref().unwrap_or(stored);
        let observed = machine.observe(owner, cluster)?;
        let (time_of_day, now) = (now, self.clock.at(now));
        let mut pass = Pass::new(now, &self.ledger, self.write_failure.as_deref());
        pass.lag_millis = self.clock.lag_millis();
        let commands = M::TAKES_COMMANDS.then(|| Queue::of(owner));
        commands.iter().for_each(|commands| commands.offer(&mut pass));
        let next = machine.advance(&observed, &mut pass);
        let mut status = machine.status(&observed, &next, now);
        self.clock.store(&mut status);
        if let Some(commands) = commands {
            commands.answer(&mut status, &mut pass);
        }
        let news = pass.events.clone();
        let mut complaints = self.publish_complaints(&mut pass);
        machine.notify(&observed, cluster, &mut status, &mut pass)?;
        let records = machine.record(&observed, &next, cluster, &mut status, &pass, &news);
        let wanted = Some(stored.at("/status")).filter(|stored| **stored != status);
        let wanted = wanted.map(|stored| {
            fields::under("status", fields::exactly_where_different(&status, stored))
        });
        let key = Key::new(M::KIND, owner.namespace(), owner.name());
        let aim = if M::HAS_STATUS_SUBRESOURCE { Change::PatchStatus } else { Change::Patch };
        let to_status = |patch: Value| (None, Write { key: key.clone(), change: aim(patch) });
        let commit =
            wanted.and_then(|wanted| Change::guarded_patch(&wanted, stored)).map(to_status);
        let mut children = machine.render(&observed, &next);
        children.extend(records);
        // The commit outdates the owner's version, and starts the pass that can write to it.
        let postponed: Vec<Wanted> =
            children.extract_if(.., |wanted| commit.is_some() && wanted.child.key == key).collect();
        children.sort_by_key(|wanted| wanted.order);

        let mut status = commit.is_some().then_some(status);
        let mut plan = Plan {
            queue: commit.into_iter().collect(),
            is_urgent: machine.is_urgent(&next),
            ..Plan::default()
        };
        let deferral = self.enqueue(&children, owner, M::MANAGER, &mut plan, &mut pass);
        // A write that was not tried is not known to work. Taking its failure out of the status
        // would be another commit, and so on for ever.
        let is_untried = postponed.iter().any(|wanted| wanted.change().is_some());
        let deferral = deferral.or_else(|| self.write_failure.clone().filter(|_| is_untried));
        plan.confirm_routes(&children);
        // Another leader may have stored a newer decision, which this one would undo as drift.
        if status.is_none() && plan.queue.iter().any(|(_, write)| write.key != key) {
            plan.queue.push_front((None, Write { key, change: Change::confirming(owner) }));
        }
        // These rest on no decision. One that followed a patch which admission undoes would make
        // that patch look worth sending again, for ever.
        for wanted in &children {
            if let Some(change) =
                wanted.disclaimer(M::MANAGER).filter(|_| wanted.change().is_none())
            {
                let write = Write { key: wanted.child.key.clone(), change };
                plan.queue.push_back((Some(Order::Grow), write));
            }
        }

        complaints.extend(self.publish_complaints(&mut pass));
        let is_quiet = !is_untried && pass.events.is_empty();
        let draft = status.as_ref().filter(|_| is_quiet);
        let draft = draft.and_then(|status| self.draft_for(stored, status, &plan, &pass));
        if draft.is_some() {
            plan.queue.clear();
            status = None;
        }
        let Pass { asks, events, measured, wake, .. } = pass;
        let mut size = 0;
        let calls = events.iter().flat_map(|e| machine.forward(&observed, &next, e, time_of_day));
        // The first call that does not fit goes along, so that the host reports dropped ones.
        let fitting = calls.take_while(|call| {
            let had_room = size <= WebhookCall::ROOM_FOR_EVENTS;
            size += call.size();
            had_room
        });
        let forwarded = fitting.collect();
        let children = children.into_iter().map(|wanted| wanted.child.key).collect();
        plan.decided = Some(Box::new(Decided {
            asks,
            events,
            complaints,
            forwarded,
            measured,
            status,
            draft,
            children,
            deferral,
            wake,
        }));
        Some(plan)
    }

    /// A status can wait only while no other write and no call rests on it.
    fn draft_for(
        &self,
        stored: &Object,
        status: &Value,
        plan: &Plan,
        pass: &Pass<'_>,
    ) -> Option<Draft> {
        let commit = plan.next().filter(|_| plan.queue.len() == 1 && plan.failure.is_none())?;
        let (Change::Patch(patch) | Change::PatchStatus(patch)) = &commit.change else {
            return None;
        };
        let is_relied_on = self.ledger.would_forget(&pass.asks)
            || self.ledger.would_call(&pass.asks) && !draft::is_only_wording(patch);
        Draft::of(stored, status, patch, self.draft.as_deref(), pass.now).filter(|_| !is_relied_on)
    }

    /// Adds the writes that are needed, allowed and worth making. Says why one is put off.
    fn enqueue(
        &self,
        children: &[Wanted],
        owner: &Object,
        manager: &str,
        plan: &mut Plan,
        pass: &mut Pass<'_>,
    ) -> Option<String> {
        let (mut deferral, mut trespasses) = (None, Vec::new());
        for wanted in children {
            let Some(change) = wanted.change() else { continue };
            let (write, live) =
                (Write { key: wanted.child.key.clone(), change }, wanted.child.live.as_ref());
            // A last guard against writing to another release's object, for cases no machine
            // refuses.
            let release = live.filter(|live| live.uid() != owner.uid()).and_then(Object::release);
            let is_trespass =
                |other: &&Value| other["uid"] != owner.uid() && !write.change.is_of_owners();
            if let Some(other) = release.filter(is_trespass) {
                let [kind, name] =
                    ["kind", "name"].map(|part| other[part].as_str().unwrap_or_default());
                trespasses.push((wanted.order, write, format!("it belongs to {kind} {name}")));
                continue;
            }
            let forecast = match (&write.change, live) {
                (Change::Patch(patch), Some(live)) => self.repairs.forecast(
                    &write.key,
                    patch,
                    live,
                    wanted.is_urgent,
                    manager,
                    pass.now,
                ),
                _ => Forecast::Good,
            };
            match forecast {
                Forecast::Good => {}
                Forecast::Futile => continue,
                Forecast::Contested { complaint, until } => {
                    pass.complaints.push(Event::new(EventType::Warning, "WriteUndone", &complaint));
                    if until.is_some_and(|until| !pass.reached(until)) {
                        deferral = Some(complaint);
                        continue;
                    }
                }
            }
            plan.queue.push_back((Some(wanted.order), write));
        }
        for (order, write, why) in trespasses {
            plan.fail(Some(order), write, WriteError::Failed(why));
        }
        deferral
    }

    /// Makes events of the complaints that are due, and gives their messages.
    fn publish_complaints(&self, pass: &mut Pass<'_>) -> Vec<String> {
        let mut due = std::mem::take(&mut pass.complaints);
        due.retain(|complaint| self.may_complain(&complaint.message, pass.now));
        let messages = due.iter().map(|complaint| complaint.message.clone()).collect();
        pass.events.extend(due);
        messages
    }

    fn may_complain(&self, message: &str, now: Time) -> bool {
        self.complained.get(message).is_none_or(|last| *last + COMPLAINT_PAUSE <= now)
    }

    /// Closes a pass whose writes have all been reported.
    pub fn finish(&mut self, plan: Plan, now: Time) -> Effects {
        let (mut effects, now) = (Effects::default(), self.clock.at(now));
        let is_asking = plan.decided.as_ref().is_none_or(|decided| !decided.asks.is_empty());
        for (key, patch, version) in plan.accepted {
            self.repairs.note(&key, &patch, &version, now);
        }
        let mut deferral = None;
        self.complained.retain(|_, last| *last + COMPLAINT_PAUSE > now);
        if let Some(decided) = plan.decided {
            self.repairs.keep_only(&decided.children, now);
            deferral = decided.deferral;
            let orders = self.ledger.settle(decided.asks, now);
            self.complained.extend(decided.complaints.into_iter().map(|message| (message, now)));
            // A new draft starts another pass, as its write would have.
            let redraft = decided
                .draft
                .as_ref()
                .map(|draft| if self.draft.as_deref() == Some(draft) { draft.due } else { now });
            self.draft = decided.draft.map(Box::new);
            effects = Effects {
                events: decided.events,
                forwarded: decided.forwarded,
                start: orders.start,
                cancel: orders.cancel,
                measured: decided.measured,
                status: decided.status,
                wake: [decided.wake, orders.wake, redraft].into_iter().flatten().min(),
                error: None,
            };
        }
        let again = self.weigh(plan.failure, deferral, &mut effects, now);
        let wake = effects.wake.into_iter().chain(again).min();
        self.clock.is_idle = wake.is_none() && !is_asking;
        effects.wake = wake.map(|wake| wake.shifted(self.clock.lag_millis()));
        effects
    }

    /// Reports what went wrong, and says when to try again.
    fn weigh(
        &mut self,
        failure: Option<PassError>,
        deferral: Option<String>,
        effects: &mut Effects,
        now: Time,
    ) -> Option<Time> {
        let Some(failure) = failure else {
            self.failed_passes = 0;
            // The status may still speak of an earlier failure, or not yet of the deferral.
            let is_news = self.write_failure != deferral;
            self.write_failure = deferral;
            return is_news.then_some(now);
        };
        let retry = now + backoff(FIRST_RETRY, LONGEST_RETRY, self.failed_passes);
        self.failed_passes = self.failed_passes.saturating_add(1);
        let in_status = matches!(failure, PassError::Child(..) | PassError::Taken(_));
        let (reason, topic, message) = match failure {
            PassError::Stale => return Some(retry),
            PassError::Taken(_) if self.failed_passes < PASSES_TO_CATCH_UP => return Some(retry),
            PassError::Taken(key) => {
                let message = format!(
                    "cannot write {key}: one of that name exists without our labels or owner. Delete it"
                );
                ("WriteFailed", key.to_string(), message)
            }
            PassError::Panic(message) => ("InternalError", "panic".to_owned(), message),
            PassError::Commit(key, message) | PassError::Child(key, message) => {
                ("WriteFailed", key.to_string(), message)
            }
        };
        // An error's text may differ every time. Were each put in the status, that write would
        // start the next pass, and the next failure, at once.
        let is_news = self.may_complain(&topic, now);
        if in_status && (is_news || self.write_failure.is_none()) {
            self.write_failure = Some(message.clone());
        }
        if is_news {
            self.complained.insert(topic, now);
            effects.events.push(Event::new(EventType::Warning, reason, &message));
        }
        effects.error = Some(message);
        Some(retry)
    }

    pub fn answer(&mut self, ticket: Ticket, answer: Answer, now: Time) {
        self.ledger.record(ticket, answer, self.clock.at(now));
    }
}
