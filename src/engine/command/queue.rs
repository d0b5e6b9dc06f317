//! The commands in an object's annotations, and the record of those that have been answered.
//!
//! A command is known by its text. Each has an annotation of its own, so none overwrites another.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{ANNOTATION, Command};
use crate::api::LastCommand;
use crate::base::{Time, text};
use crate::object::Object;

/// How many spent values are kept. Each takes 19 bytes in the status.
const MOST_REMEMBERED: usize = 1000;

/// Digests of values that have had their effect, oldest first. A saved manifest can bring one back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spent(Vec<String>);

impl Spent {
    pub fn contains(&self, value: &str) -> bool {
        self.0.contains(&text::digest(value))
    }

    pub fn add(&mut self, value: &str) {
        if !self.contains(value) {
            self.0.push(text::digest(value));
            self.0.drain(..self.0.len().saturating_sub(MOST_REMEMBERED));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// What is stored in `status.commandLog`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Log {
    /// The replies to the commands that are still in an annotation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<LastCommand>,
    /// The commands that were answered, and have left the annotations.
    #[serde(skip_serializing_if = "Spent::is_empty")]
    pub spent: Spent,
}

impl Log {
    pub fn of(owner: &Object) -> Self {
        let mut log = Self::deserialize(owner.at("/status/commandLog")).unwrap_or_else(|_| {
            let last = LastCommand::deserialize(owner.at("/status/lastCommand"));
            Self { replies: last.into_iter().collect(), ..Self::default() }
        });
        let given = given(owner);
        for gone in log.replies.extract_if(.., |reply| !given.contains(&reply.given.as_str())) {
            log.spent.add(&gone.given);
        }
        log
    }

    pub fn reply_to(&self, given: &str) -> Option<&LastCommand> {
        self.replies.iter().find(|reply| reply.given == given)
    }
}

/// A command as its client follows it.
pub struct Ticket {
    /// Its annotation.
    pub key: String,
    given: String,
}

pub enum Fate {
    /// It is in no annotation: not yet, or someone has withdrawn it.
    Absent,
    Queued,
    Taken,
    Refused(String),
    /// It was answered, and a later command has cleared the reply.
    Cleared,
}

impl Ticket {
    /// Also gives the merge patch that queues the command.
    pub fn issue(owner: &Object, command: &Command, now: Time) -> (Self, Value) {
        let given = format!("{command} {now}");
        let (key, patch) = enqueue(owner, &given, now);
        (Self { key, given }, patch)
    }

    pub fn fate(&self, owner: &Object) -> Fate {
        let log = Log::of(owner);
        match log.reply_to(&self.given) {
            Some(reply) => reply.refusal.clone().map_or(Fate::Taken, Fate::Refused),
            None if log.spent.contains(&self.given) => Fate::Cleared,
            None if owner.annotation(&self.key) == Some(&self.given) => Fate::Queued,
            None => Fate::Absent,
        }
    }
}

/// The place, key and text of each numbered annotation, in order.
fn numbered(owner: &Object) -> Vec<(i64, &str, &str)> {
    let annotations = owner.at("/metadata/annotations").as_object().into_iter().flatten();
    let mut found: Vec<_> = annotations
        .filter_map(|(key, text)| {
            let place = key.strip_prefix(ANNOTATION)?.strip_prefix('-')?.parse().ok()?;
            Some((place, key.as_str(), text.as_str()?))
        })
        .collect();
    found.sort_unstable();
    found
}

/// Each command in the annotations, once, in the order in which they were given.
pub fn given(owner: &Object) -> Vec<&str> {
    let all =
        numbered(owner).into_iter().map(|(.., text)| text).chain(owner.annotation(ANNOTATION));
    let mut seen = std::collections::BTreeSet::new();
    all.filter(|text| seen.insert(*text)).collect()
}

/// The given commands that have no reply yet.
pub fn pending(owner: &Object) -> Vec<&str> {
    let (mut given, log) = (given(owner), Log::of(owner));
    given.retain(|text| log.reply_to(text).is_none());
    given
}

/// The key of a new annotation that puts a command last in the queue, and the merge patch that adds
/// it. The patch also takes out the numbered ones that have been answered.
pub fn enqueue(owner: &Object, command: &str, now: Time) -> (String, Value) {
    let (queue, pending) = (numbered(owner), pending(owner));
    let answered = queue.iter().filter(|(.., text)| !pending.contains(text));
    let mut changes: Map<_, _> = answered.map(|(_, key, _)| ((*key).into(), Value::Null)).collect();
    // The clock keeps two clients from taking one place, and need not be right.
    let mut place = queue.last().map_or(0, |(place, ..)| *place).max(now.unix_millis());
    let mut add = |text: &str| {
        place = place.saturating_add(1);
        let key = format!("{ANNOTATION}-{place}");
        changes.insert(key.clone(), text.into());
        key
    };
    // The plain annotation has no number and counts as the last, which it no longer is.
    let is_unplaced = |text: &&str| pending.contains(text) && queue.iter().all(|it| it.2 != *text);
    owner.annotation(ANNOTATION).filter(is_unplaced).map(&mut add);
    (add(command), json!({"metadata": {"annotations": changes}}))
}
