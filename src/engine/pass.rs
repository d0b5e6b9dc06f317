use std::time::Duration;

use super::command::{Command, CommandError, Verb};
use super::gates::Gates;
use super::meter::Measured;
use super::{Answer, Probe, Wait};
use crate::base::{Time, text};
use crate::object::{Event, Milestone};

/// The answers that have come in for an object's probes.
pub trait Answers {
    fn answer(&self, id: &str) -> Option<&Answer>;
}

/// A probe that a pass wants. It is made once for its id, and forgotten, answer and all, as soon
/// as a pass no longer asks for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Ask {
    pub id: String,
    pub probe: Probe,
    /// Make it again this long after each answer. Polling this way needs no status write.
    pub repeat: Option<Duration>,
}

/// What a state machine may know and ask for during one pass, besides the cluster.
pub struct Pass<'a> {
    /// By the object's own clock, which does not jump in the middle of a wait.
    pub now: Time,
    /// How far that clock is behind the time of day.
    pub lag_millis: i64,
    /// Why the last pass could not write a child.
    pub write_failure: Option<&'a str>,
    answers: &'a dyn Answers,
    /// The first queued command, or else the one that [`command_for`](Self::command_for) chose.
    pub command: Option<Command>,
    /// Every abort in the queue.
    pub aborts: Vec<Command>,
    /// The machine's reply to `command`.
    pub reply: Option<Result<(), CommandError>>,
    pub gates: Gates,
    pub asks: Vec<Ask>,
    /// These go with a change of status, and are published once it is stored.
    pub events: Vec<Event>,
    /// These may come up on every pass, and are published now and then.
    pub complaints: Vec<Event>,
    pub measured: Vec<Measured>,
    pub wake: Option<Time>,
    /// What keeps traffic from going back to the stable side.
    pub retreat: Option<Wait>,
    /// Whether this pass has taken up another revision, whose waits are its own.
    pub has_new_revision: bool,
}

impl<'a> Pass<'a> {
    pub fn new(now: Time, answers: &'a dyn Answers, write_failure: Option<&'a str>) -> Self {
        Self {
            now,
            lag_millis: 0,
            write_failure,
            answers,
            command: None,
            aborts: Vec::new(),
            reply: None,
            gates: Gates::default(),
            asks: Vec::new(),
            events: Vec::new(),
            complaints: Vec::new(),
            measured: Vec::new(),
            wake: None,
            retreat: None,
            has_new_revision: false,
        }
    }

    /// The latest answer, if there is one. Its arrival starts a pass.
    pub fn ask(&mut self, ask: Ask) -> Option<&'a Answer> {
        let answer = self.answers.answer(&ask.id);
        self.asks.push(ask);
        answer
    }

    /// The same without asking, for a probe that is made from its own last answer.
    pub fn answer(&self, id: &str) -> Option<&'a Answer> {
        self.answers.answer(id)
    }

    /// Has the latest event mark a milestone, in its own words unless others are given.
    pub fn mark(&mut self, milestone: Milestone, words: Option<&str>) {
        if let Some(event) = self.events.last_mut() {
            event.milestone =
                Some((milestone, text::excerpt(words.unwrap_or(&event.message), 1000)));
        }
    }

    /// The command to reply to, if it is about this revision. An abort comes before any other.
    pub fn command_for(&mut self, revision: &str) -> Option<Verb> {
        let abort = self.aborts.iter().find(|abort| abort.is_for(revision));
        self.command = abort.cloned().or(self.command.take());
        let command = self.command.as_ref()?;
        if !command.is_for(revision) {
            self.reply = Some(Err(CommandError::OtherRevision(revision.to_owned())));
            return None;
        }
        Some(command.verb)
    }

    /// For an object with no stored state. Its commands may be left over, as after a restore from a
    /// backup, and only an abort is safe to take.
    pub fn take_only_aborts(&mut self) {
        self.command = None;
    }

    /// When a wait for pods to take traffic back runs out, the traffic moves whatever else a release
    /// waits for. So that wait is the one to show.
    pub fn wait_to_show(&mut self, wait: Option<Wait>) -> Option<Wait> {
        let since = self.has_new_revision.then_some(self.now);
        let wait = wait.map(|wait| Wait { since, ..wait });
        match (self.retreat.take(), wait) {
            (Some(retreat), Some(wait)) if retreat.reason == wait.reason => {
                Some(retreat.until.into_iter().fold(wait, Wait::until))
            }
            (retreat, wait) => retreat.or(wait),
        }
    }

    /// The wait, with what could not be written added to it.
    pub fn with_write_failure(&self, wait: Option<Wait>) -> Option<Wait> {
        match (wait, self.write_failure) {
            (wait, None) => wait,
            (None, Some(failure)) => Some(Wait::for_write(failure)),
            (Some(wait), Some(failure)) => {
                Some(Wait { message: format!("{}; {failure}", wait.message), ..wait })
            }
        }
    }

    /// A time of the object's clock, for those who go by the time of day.
    pub fn time_of_day(&self, time: Time) -> Time {
        time.shifted(self.lag_millis)
    }

    /// Converts a time that the API server or a kubelet has stamped to the object's clock.
    pub fn own_time(&self, stamp: Time) -> Time {
        stamp.shifted(self.lag_millis.saturating_neg())
    }

    /// Whether `time` has come. If not, a pass starts when it does.
    pub fn reached(&mut self, time: Time) -> bool {
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }
}
