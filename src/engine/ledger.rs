//! The probes of one object: which are running, and what they answered.
//!
//! The ledger lives in memory only, so a restart makes a probe again: delivery is at least once.

use std::collections::BTreeMap;

use super::{Answer, Answers, Ask, Probe};
use crate::base::Time;

/// Names one run of a probe, so that a late answer is never taken for a newer one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Clone, Default)]
pub struct Ledger {
    /// Boxed, since a tree takes room for eleven.
    entries: BTreeMap<String, Box<Entry>>,
    issued: u64,
}

#[derive(Clone, Default)]
struct Entry {
    has_effect: bool,
    running: Option<Ticket>,
    answer: Option<(Answer, Time)>,
}

#[derive(Default)]
pub struct Orders {
    pub start: Vec<(Ticket, Probe)>,
    pub cancel: Vec<Ticket>,
    /// When the next repeat is due.
    pub wake: Option<Time>,
}

impl Ledger {
    /// Makes the ledger hold what was asked for, and nothing else.
    pub fn settle(&mut self, asks: Vec<Ask>, now: Time) -> Orders {
        let mut orders = Orders::default();
        let mut unwanted = std::mem::take(&mut self.entries);
        for Ask { id, probe, repeat } in asks {
            let known = unwanted.remove(&id).unwrap_or_default();
            let entry = self.entries.entry(id).or_insert(known);
            entry.has_effect = probe.has_effect();
            let due = match (&entry.running, &entry.answer) {
                (Some(_), _) => None,
                (None, None) => Some(now),
                (None, Some((_, answered))) => repeat.map(|pause| *answered + pause),
            };
            match due {
                Some(due) if due <= now => {
                    self.issued += 1;
                    entry.running = Some(Ticket(self.issued));
                    orders.start.push((Ticket(self.issued), probe));
                }
                later => orders.wake = orders.wake.into_iter().chain(later).min(),
            }
        }
        orders.cancel = unwanted.into_values().filter_map(|entry| entry.running).collect();
        orders
    }

    pub fn record(&mut self, ticket: Ticket, answer: Answer, now: Time) {
        if let Some(entry) = self.entries.values_mut().find(|entry| entry.running == Some(ticket)) {
            (entry.running, entry.answer) = (None, Some((answer, now)));
        }
    }

    /// Whether these would make a new call that has an effect.
    pub fn would_call(&self, asks: &[Ask]) -> bool {
        asks.iter().any(|ask| ask.probe.has_effect() && !self.entries.contains_key(&ask.id))
    }

    /// Whether these would have it forget such a call, so that only the status knows of it.
    pub fn would_forget(&self, asks: &[Ask]) -> bool {
        let mut calls = self.entries.iter().filter(|(_, entry)| entry.has_effect);
        calls.any(|(id, _)| asks.iter().all(|ask| ask.id != *id))
    }
}

impl Answers for Ledger {
    fn answer(&self, id: &str) -> Option<&Answer> {
        self.entries.get(id)?.answer.as_ref().map(|(answer, _)| answer)
    }
}
