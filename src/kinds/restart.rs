//! What a client writes to have a release's pods replaced by new ones of the same template.

use serde_json::{Value, json};

use super::{Release, TemplatePlace};
use crate::base::{Refusal, Time};
use crate::object::kind::ROLLOUT;
use crate::object::{Key, Object};
use crate::release::overview::{Outcome, Overview};

pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

pub enum Restart {
    /// A Rollout evicts its pods in turn.
    InPlace(Key),
    /// An annotation in the template makes a new revision.
    AsRelease(TemplatePlace),
}

impl Restart {
    pub fn of(release: &Release, owner: &Object) -> Result<Self, Refusal> {
        if *release.kind == ROLLOUT {
            return Ok(Self::InPlace(Key::new(release.kind, owner.namespace(), owner.name())));
        }
        (release.template)(owner).map(Self::AsRelease)
    }

    /// The object to patch.
    pub fn key(&self) -> &Key {
        let (Self::InPlace(key) | Self::AsRelease(TemplatePlace { key, .. })) = self;
        key
    }

    /// The time as it is written, and the merge patch.
    pub fn patch(&self, at: Time) -> (Time, Value) {
        match self {
            Self::InPlace(_) => {
                (at.whole_seconds(), json!({"spec": {"restartAt": at.whole_seconds()}}))
            }
            // With its fraction, so that two restarts within a second are two revisions.
            Self::AsRelease(place) => {
                (at, place.patch(json!({"metadata": {"annotations": {RESTARTED_AT: at}}})))
            }
        }
    }

    /// What else it would do, to follow the word "would".
    pub fn harm(&self, view: &Overview) -> Option<&'static str> {
        match (self, &view.outcome) {
            (Self::AsRelease(_), Outcome::Failed(_)) => {
                Some("release the revision that failed again")
            }
            (Self::AsRelease(_), Outcome::Drifted(_)) => {
                Some("overwrite what was edited on its primary")
            }
            _ => None,
        }
    }
}
