//! The reply to a command, in the status and as an event.

use serde_json::{Value, json};

use crate::api::LastCommand;
use crate::model::command::{self, Rebuff};
use crate::model::{Event, EventType, Object, Pass, fields, text};

/// Offers the machine the command that has yet to be answered, if there is one.
pub fn offer(owner: &Object, pass: &mut Pass<'_>) {
    match command::pending(owner).map(str::parse) {
        Some(Ok(command)) => pass.command = Some(command),
        Some(Err(rebuff)) => pass.reply = Some(Err(rebuff)),
        None => {}
    }
}

/// Every command gets a reply in the pass that sees it. One kept for later could surprise someone.
pub fn answer(owner: &Object, status: &mut Value, pass: &mut Pass<'_>) {
    let Some(given) = command::pending(owner) else {
        let earlier = owner.at("/status/lastCommand");
        if !earlier.is_null() {
            status["lastCommand"] = earlier.clone();
        }
        return;
    };
    let why = status["waitingFor"]["message"].as_str().unwrap_or("it is only now being taken in");
    let reply = pass.reply.take().unwrap_or_else(|| Err(Rebuff::Unheeded(why.to_owned())));
    let what = pass.command.as_ref().map_or_else(
        || format!("The command {:?}", text::excerpt(given, 100)),
        |command| format!("The command {} for revision {}", command.verb, command.revision),
    );
    let event = match &reply {
        Ok(()) => Event::new(EventType::Normal, "CommandTaken", &format!("{what} was taken")),
        Err(why) => {
            Event::new(EventType::Warning, "CommandRefused", &format!("{what} was refused: {why}"))
        }
    };
    pass.events.insert(0, event);
    let refusal = reply.err().map(|rebuff| rebuff.to_string());
    status["lastCommand"] =
        fields::without_nulls(json!(LastCommand { given: given.to_owned(), refusal }));
}
