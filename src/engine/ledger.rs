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
    entries: BTreeMap<String, Entry>,
    issued: u64,
}

#[derive(Clone, Default)]
struct Entry {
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
            *entry = Entry { running: None, answer: Some((answer, now)) };
        }
    }
}

impl Answers for Ledger {
    fn answer(&self, id: &str) -> Option<&Answer> {
        self.entries.get(id)?.answer.as_ref().map(|(answer, _)| answer)
    }
}
