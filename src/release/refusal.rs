//! How a pass over a release opens when its spec is refused.

use crate::base::Refusal;
use crate::engine::{Pass, Wait};
use crate::object::{Event, EventType};

/// Publishes the refusal, unless the status has `said` it already, and gives what is waited for.
pub fn announce(refusal: &Refusal, said: &str, reason: &'static str, pass: &mut Pass<'_>) -> Wait {
    let message = refusal.to_string();
    if !said.ends_with(&message) {
        pass.events.push(Event::new(EventType::Warning, reason, &message));
    }
    Wait::for_correction(refusal)
}
