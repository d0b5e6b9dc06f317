//! Wording that clients match on. Flagger gives every event the reason `Synced`, so the text is
//! all that tells them apart.

use super::spec::HookType;
use super::state::Stage;
use crate::object::{Event, EventType};

pub const REASON: &str = "Synced";

pub fn info(message: &str) -> Event {
    Event::new(EventType::Normal, REASON, message)
}

pub fn warning(message: &str) -> Event {
    Event::new(EventType::Warning, REASON, message)
}

/// The message of the `Promoted` condition.
pub fn promoted(stage: &Stage, kind: &str) -> String {
    use crate::api::flagger::Phase;
    match (stage, stage.phase()) {
        (Stage::Failed { cause }, _) => {
            format!("Canary analysis failed, {kind} scaled to zero. Cause: {cause}")
        }
        (Stage::Retracting { cause: Some(cause), .. }, _) => {
            format!("Promotion stopped, the primary is rolling back. Cause: {cause}")
        }
        (Stage::Retracting { cause: None, .. }, _) => {
            "Promotion cancelled, the primary is rolling back.".to_owned()
        }
        (Stage::Stranded { cause, .. }, _) => {
            format!("Promotion failed, primary not ready: {cause}")
        }
        (_, Phase::Terminating) => format!("Handing traffic back to the {kind} before deletion."),
        (_, Phase::Initializing) => format!("New {kind} detected, starting initialization."),
        (_, Phase::Initialized) => format!("{kind} initialization completed."),
        (_, Phase::Waiting | Phase::WaitingTrafficIncrease | Phase::WaitingPromotion) => {
            "Waiting for approval.".to_owned()
        }
        (_, Phase::Promoting) => {
            "Canary analysis completed, starting primary rolling update.".to_owned()
        }
        (_, Phase::Finalising) => {
            "Canary analysis completed, routing all traffic to primary.".to_owned()
        }
        (_, Phase::Succeeded) => {
            "Canary analysis completed successfully, promotion finished.".to_owned()
        }
        (_, Phase::Progressing | Phase::Failed) => {
            "New revision detected, progressing canary analysis.".to_owned()
        }
    }
}

pub fn hook_passed(kind: HookType, hook: &str) -> String {
    capitalised(&format!("{} check {hook} passed", kind.name()))
}

pub fn capitalised(text: &str) -> String {
    let mut message = text.to_owned();
    if let Some(first) = message.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    message
}

pub fn gate_closed(kind: HookType, canary: &str, hook: &str) -> String {
    let approval = match kind {
        HookType::ConfirmTrafficIncrease => "traffic increase approval",
        HookType::ConfirmPromotion => "promotion approval",
        _ => "approval",
    };
    format!("Halt {canary} advancement waiting for {approval} {hook}")
}

pub fn gate_alert(kind: HookType) -> &'static str {
    match kind {
        HookType::ConfirmTrafficIncrease => "Canary traffic increase is waiting for approval.",
        HookType::ConfirmPromotion => "Canary promotion is waiting for approval.",
        _ => "Canary is waiting for approval.",
    }
}
