//! Which command a pass takes, and the replies, in the status and as events.
//!
//! A pass takes one command, and storing its reply starts the next pass. An abort does not wait its
//! turn, since the release could pass its last step meanwhile.

use serde_json::{Value, json};

use super::Pass;
use super::command::{self, Command, CommandError, Log, Verb};
use crate::api::LastCommand;
use crate::base::{fields, text};
use crate::object::{Event, EventType, Object};

/// The commands that have yet to be answered.
pub struct Queue<'a> {
    owner: &'a Object,
    log: Log,
    pending: Vec<(&'a str, Result<Command, CommandError>)>,
}

impl<'a> Queue<'a> {
    pub fn of(owner: &'a Object) -> Self {
        let log = Log::of(owner);
        let read = |given: &'a str| {
            (
                given,
                if log.spent.contains(given) { Err(CommandError::Repeated) } else { given.parse() },
            )
        };
        Self { owner, pending: command::pending(owner).into_iter().map(read).collect(), log }
    }

    pub fn offer(&self, pass: &mut Pass<'_>) {
        let commands = self.pending.iter().filter_map(|(_, command)| command.clone().ok());
        pass.command = commands.clone().next();
        pass.aborts = commands.filter(|command| command.verb == Verb::Abort).collect();
    }

    pub fn answer(mut self, status: &mut Value, pass: &mut Pass<'_>) {
        let why = status["waitingFor"]["message"].as_str();
        let mut last = self.owner.at("/status/lastCommand").clone();
        let mut events = Vec::new();
        for (given, reply) in self.replies(pass, why.unwrap_or("the operator to take it in")) {
            events.push(event(given, &reply));
            let refusal = reply.err().map(|error| error.to_string());
            let reply = LastCommand { given: given.to_owned(), refusal };
            last = json!(reply);
            self.log.replies.push(reply);
        }
        pass.events.splice(..0, events);
        if !last.is_null() {
            status["lastCommand"] = fields::without_nulls(last);
            status["commandLog"] = fields::without_nulls(json!(self.log));
        }
    }

    /// The replies to the commands that this pass has dealt with, in order.
    fn replies(&self, pass: &Pass<'_>, why: &str) -> Vec<(&'a str, Result<(), CommandError>)> {
        let (taken, reply) = match (&pass.command, pass.reply.clone()) {
            (_, Some(Err(CommandError::Unheeded(why)))) => return self.unheeded(&why),
            (Some(taken), Some(reply)) => (taken, reply),
            _ => return self.unheeded(why),
        };
        let is_taken = |command: &Result<Command, CommandError>| {
            command.as_ref().is_ok_and(|it| it.asks_the_same_as(taken))
        };
        let position = self.pending.iter().position(|(_, command)| is_taken(command));
        // What was queued behind an abort was given without sight of its result, and could undo it.
        let has_aborted = taken.verb == Verb::Abort && reply.is_ok();
        let count = position.filter(|_| !has_aborted).map_or(self.pending.len(), |at| at + 1);
        let reply_to = |command: &Result<Command, CommandError>| match command {
            Ok(_) if is_taken(command) => reply.clone(),
            Ok(_) => Err(CommandError::Overruled),
            Err(error) => Err(error.clone()),
        };
        self.pending.iter().take(count).map(|(given, it)| (*given, reply_to(it))).collect()
    }

    /// Refuses every pending command but an abort, which stays until the machine looks at it. Any
    /// other command could surprise if it were kept for later.
    fn unheeded(&self, why: &str) -> Vec<(&'a str, Result<(), CommandError>)> {
        let refusal = |command: &Result<Command, CommandError>| match command {
            Ok(Command { verb: Verb::Abort, .. }) => None,
            Ok(_) => Some(CommandError::Unheeded(why.to_owned())),
            Err(error) => Some(error.clone()),
        };
        self.pending.iter().filter_map(|(given, it)| Some((*given, Err(refusal(it)?)))).collect()
    }
}

fn event(given: &str, reply: &Result<(), CommandError>) -> Event {
    let what = match given.parse() {
        Ok(Command { verb, revision, by, .. }) => {
            let by = by.map(|name| format!(", by {name},")).unwrap_or_default();
            format!("The command {verb} for revision {revision}{by}")
        }
        Err(_) => format!("The command {:?}", text::excerpt(given, 100)),
    };
    match reply {
        Ok(()) => Event::new(EventType::Normal, "CommandTaken", &format!("{what} was taken")),
        Err(why) => {
            Event::new(EventType::Warning, "CommandRefused", &format!("{what} was refused: {why}"))
        }
    }
}
