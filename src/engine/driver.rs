use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde_json::{Value, json};

use super::Machine;
use super::ledger::{Ledger, Ticket};
use super::plan::{Decided, Plan, Trouble, Write};
use crate::model::time::backoff;
use crate::model::{
    Answer, Change, Cluster, Event, EventType, Key, Object, Pass, Probe, Time, Wanted, fields,
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const PASSES_TO_CATCH_UP: u32 = 7;
/// How often one complaint may be published.
const COMPLAINT_PAUSE: Duration = Duration::from_secs(60);

/// What is remembered about one object between passes. Losing it costs a repeated probe or a
/// repeated event, never a decision: those are in the status.
#[derive(Default)]
pub struct Driver {
    ledger: Ledger,
    write_failure: Option<String>,
    troubled_passes: u32,
    complained: BTreeMap<String, Time>,
    /// The last patch of each child and the version that it led to. If that version still differs
    /// in the same way, admission has rewritten our fields, and sending them again is futile.
    accepted: BTreeMap<Key, (Value, String)>,
}

/// What follows from a pass once its writes are done.
#[derive(Default)]
pub struct Effects {
    pub events: Vec<Event>,
    pub notices: Vec<Probe>,
    pub start: Vec<(Ticket, Probe)>,
    pub cancel: Vec<Ticket>,
    pub wake: Option<Time>,
    /// For the log.
    pub error: Option<String>,
}

impl Driver {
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
            Plan { trouble: Some(Trouble::Panic(message)), ..Plan::default() }
        })
    }

    fn try_plan<M: Machine>(
        &self,
        machine: &M,
        owner: &Object,
        cluster: &dyn Cluster,
        now: Time,
    ) -> Option<Plan> {
        let observed = machine.observe(owner, cluster)?;
        let mut pass = Pass::new(now, &self.ledger, self.write_failure.as_deref());
        let next = machine.advance(&observed, &mut pass);
        let Pass { asks, mut events, mut complaints, mut notices, wake, .. } = pass;

        let status = fields::exactly(&machine.status(&observed, &next, now), owner.at("/status"));
        let commit = Change::guarded_patch(&json!({"status": status}), owner).map(|patch| Write {
            key: Key::new(M::KIND, owner.namespace(), owner.name()),
            change: if M::HAS_STATUS_SUBRESOURCE {
                Change::PatchStatus(patch)
            } else {
                Change::Patch(patch)
            },
        });
        let mut children = machine.render(&observed, &next);
        // The commit outdates the owner's version, and starts the pass that can write to it.
        children
            .retain(|wanted| commit.as_ref().is_none_or(|commit| commit.key != wanted.child.key));
        children.sort_by_key(|wanted| wanted.order);
        let writes = children.iter().filter_map(|w| Some((Some(w.order), self.write_for(w)?)));
        let queue = commit.map(|write| (None, write)).into_iter().chain(writes).collect();

        complaints.retain(|complaint| self.may_complain(&complaint.message, now));
        events.extend(complaints.iter().cloned());
        notices.extend(events.iter().flat_map(|e| machine.forward(&observed, &next, e, now)));
        let complaints = complaints.into_iter().map(|complaint| complaint.message).collect();
        let decided = Decided { asks, events, complaints, notices, wake };
        Some(Plan { queue, decided: Some(decided), ..Plan::default() })
    }

    fn write_for(&self, wanted: &Wanted) -> Option<Write> {
        let (key, change) = (wanted.child.key.clone(), wanted.change()?);
        if let (Change::Patch(patch), Some((sent, version))) = (&change, self.accepted.get(&key))
            && patch["metadata"]["resourceVersion"] == *version
            && repeats(patch, sent)
        {
            return None;
        }
        Some(Write { key, change })
    }

    fn may_complain(&self, message: &str, now: Time) -> bool {
        self.complained.get(message).is_none_or(|last| *last + COMPLAINT_PAUSE <= now)
    }

    /// Closes a pass whose writes have all been reported.
    pub fn finish(&mut self, plan: Plan, now: Time) -> Effects {
        let mut effects = Effects::default();
        for (write, version) in plan.accepted {
            if let Change::Patch(patch) = write.change {
                self.accepted.insert(write.key, (patch, version));
            }
        }
        self.complained.retain(|_, last| *last + COMPLAINT_PAUSE > now);
        if let Some(decided) = plan.decided {
            let orders = self.ledger.settle(decided.asks, now);
            self.complained.extend(decided.complaints.into_iter().map(|message| (message, now)));
            effects = Effects {
                events: decided.events,
                notices: decided.notices,
                start: orders.start,
                cancel: orders.cancel,
                wake: decided.wake.into_iter().chain(orders.wake).min(),
                error: None,
            };
        }
        let again = self.weigh(plan.trouble, &mut effects, now);
        effects.wake = effects.wake.into_iter().chain(again).min();
        effects
    }

    /// Reports what went wrong, and says when to try again.
    fn weigh(
        &mut self,
        trouble: Option<Trouble>,
        effects: &mut Effects,
        now: Time,
    ) -> Option<Time> {
        let Some(trouble) = trouble else {
            self.troubled_passes = 0;
            // The status may still speak of the failure.
            return self.write_failure.take().map(|_| now);
        };
        let retry = now + backoff(FIRST_RETRY, LONGEST_RETRY, self.troubled_passes);
        self.troubled_passes = self.troubled_passes.saturating_add(1);
        let in_status = matches!(trouble, Trouble::Child(..) | Trouble::Taken(_));
        let (reason, topic, message) = match trouble {
            Trouble::Stale => return Some(retry),
            Trouble::Taken(_) if self.troubled_passes < PASSES_TO_CATCH_UP => return Some(retry),
            Trouble::Taken(key) => {
                let message = format!(
                    "cannot write {key}: one of that name exists without our labels or owner. Delete it"
                );
                ("WriteFailed", key.to_string(), message)
            }
            Trouble::Panic(message) => ("InternalError", "panic".to_owned(), message),
            Trouble::Commit(key, message) | Trouble::Child(key, message) => {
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
        self.ledger.record(ticket, answer, now);
    }
}

/// Whether `patch` asks for nothing that `sent` did not, its precondition aside.
fn repeats(patch: &Value, sent: &Value) -> bool {
    match patch.as_object() {
        Some(fields) if sent.is_object() => fields.iter().all(|(name, value)| {
            name == "resourceVersion" || sent.get(name).is_some_and(|sent| repeats(value, sent))
        }),
        _ => patch == sent,
    }
}
