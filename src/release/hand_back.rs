//! Leaving a release to upstream's controller, which knows none of Penstock's part of the status.

use serde_json::{Value, json};

use super::overview::{Outcome, Overview};
use super::standing;
use crate::base::fields;
use crate::engine::WaitReason;
use crate::object::Object;

/// Why upstream could not safely go on from here.
pub fn objection(owner: &Object, view: &Overview) -> Option<String> {
    let has_state =
        ["/status/state/version", "/status/record"].iter().any(|it| !owner.at(it).is_null());
    // It was never taken over, or has been handed back.
    if !has_state || owner.at("/status/observedGeneration").is_null() {
        return None;
    }
    let is_idle = |reason| matches!(reason, Some(WaitReason::Resume | WaitReason::Nodes));
    match (&view.outcome, view.waiting_for.as_ref().filter(|it| !is_idle(it.reason()))) {
        _ if owner.is_being_deleted() => Some("it is being deleted".to_owned()),
        _ if !owner.at("/status/undo").is_null() => Some(
            "it has gone back from the revision in its spec, which upstream would release: apply the live one"
                .to_owned(),
        ),
        (Outcome::Unseen, _) => Some("it has a change that Penstock has yet to see".to_owned()),
        (Outcome::Refused(why) | Outcome::Drifted(why), _) => Some(why.clone()),
        (_, Some(wait)) => Some(format!("it is not at rest: it waits for {}", wait.message)),
        (Outcome::Underway, None) => Some("it is not at rest".to_owned()),
        (Outcome::Succeeded | Outcome::Failed(_), None) => None,
    }
}

/// The fields that leave nothing in the status which upstream would keep and never correct. `own`
/// are those for its kind. The stored state stays, in case Penstock comes back first.
pub fn status(owner: &Object, own: Value) -> Value {
    let mut conditions = owner.list("/status/conditions").to_vec();
    conditions.retain(|it| standing::TYPES.iter().all(|kind| it["type"] != *kind));
    let mut status = json!({"waitingFor": null, "observedGeneration": null});
    if !owner.at("/status/rules").is_null() {
        status["rules"] = Value::Null;
    }
    if conditions.len() < owner.list("/status/conditions").len() {
        status["conditions"] = conditions.into();
    }
    fields::overlay(&mut status, own);
    fields::under("status", status)
}
