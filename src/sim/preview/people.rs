//! The people in a preview, who promote and approve as soon as they are asked to.

use std::time::Duration;

use serde_json::json;

use super::Player;
use crate::engine::command::Verb;
use crate::engine::{WaitReason, stored_reason};
use crate::object::Object;
use crate::sim::Sim;

/// How long a person waits before trying again.
pub const PATIENCE: Duration = Duration::from_secs(900);

pub enum Awaited {
    Promotion,
    Approval,
}

impl Sim {
    fn stored(&self, player: &Player) -> Option<&Object> {
        self.store.find(player.release.kind.name, player.owner.name())
    }

    /// Such a wait names the command that ends it.
    pub(super) fn awaited(&self, player: &Player) -> Option<Awaited> {
        let stored =
            self.stored(player).filter(|it| stored_reason(it) != Some(WaitReason::Group))?;
        let message = stored.text("/status/waitingFor/message");
        let is_refused = stored.text("/status/lastCommand/refusal").contains("no promotion ends");
        match message {
            _ if message.contains("penstock approve") => Some(Awaited::Approval),
            // A rule has refused it, which takes time to change.
            _ if is_refused && self.now < self.stage.as_ref()?.last_promotion + PATIENCE => None,
            _ => message.contains("penstock promote").then_some(Awaited::Promotion),
        }
    }

    /// Gives the note for the timeline.
    pub(super) fn act_as_a_person(&mut self, player: &Player, names_it: bool) -> Option<String> {
        let (awaited, kind, name) =
            (self.awaited(player)?, player.release.kind.name, player.owner.name());
        let stored = self.stored(player)?.clone();
        match awaited {
            Awaited::Promotion => {
                let revision = player.release.stored_overview(&stored)?.revision;
                self.give(kind, name, &Verb::Promote.to_string(), &revision);
                self.stage.as_mut()?.last_promotion = self.now;
            }
            Awaited::Approval => {
                let (release, revision) =
                    (json!({"kind": kind, "name": name}), stored.at("/status/history/wanted"));
                let spec = json!({"releaseRef": release, "revision": revision, "approver": "you"});
                self.patch(
                    "ReleaseApproval",
                    &format!("{name}-{}", self.passes),
                    &json!({"spec": spec}),
                );
            }
        }
        Some(match (awaited, names_it) {
            (Awaited::Promotion, false) => "taken as given at once".to_owned(),
            (Awaited::Promotion, true) => format!("{name} is promoted by hand at once"),
            (Awaited::Approval, _) => format!("{name} is approved at once"),
        })
    }

    pub(super) fn is_at_a_closed_gate(&self, player: &Player) -> bool {
        self.stored(player).is_some_and(|it| {
            stored_reason(it) == Some(WaitReason::Approval)
                && it.text("/status/waitingFor/message").contains("HTTP 403")
        })
    }
}
