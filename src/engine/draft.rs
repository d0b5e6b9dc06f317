//! A status that is kept back for a moment, since the next one may well replace it.
//!
//! Nothing outside follows from a draft. So losing one, to a restart or to any change of the object,
//! is the same as a conflict on its write: the next pass works it out again.

use std::time::Duration;

use serde_json::Value;

use super::{WaitReason, stored_reason};
use crate::base::{Time, fields};
use crate::object::Object;

/// Longer than most metrics take to answer, and too short for a person to notice.
const LONGEST: Duration = Duration::from_millis(250);
/// The fields that only say what a release is waiting for.
const WORDING: [&str; 3] = ["conditions", "message", "waitingFor"];

#[derive(Clone, PartialEq)]
pub struct Draft {
    /// The `resourceVersion` that it is for.
    version: String,
    /// A merge patch. As text, since thousands may wait for the write rate.
    patch: String,
    /// When it has to be stored.
    pub due: Time,
}

impl Draft {
    /// None if the status should not wait, or has waited long enough.
    pub fn of(
        owner: &Object,
        status: &Value,
        patch: &Value,
        earlier: Option<&Self>,
        now: Time,
    ) -> Option<Self> {
        let due = earlier.map_or(now + LONGEST, |earlier| earlier.due);
        (now < due && is_passing(status, owner) && is_as_far_as(status, owner.at("/status"))).then(
            || Self { version: owner.resource_version().to_owned(), patch: patch.to_string(), due },
        )
    }

    /// One that changes nothing, and only has the next status stored at once.
    pub fn due_at(due: Time) -> Self {
        Self { version: String::new(), patch: "{}".to_owned(), due }
    }

    /// The object as it would be with the draft stored, unless it has changed since.
    pub fn upon(&self, owner: &Object) -> Option<Object> {
        (owner.resource_version() == self.version).then(|| {
            let mut drafted = owner.json().clone();
            fields::merge(&mut drafted, Object::parse(&self.patch).json());
            drafted.into()
        })
    }
}

/// Whether a patch to the status holds no decision.
pub fn is_only_wording(patch: &Value) -> bool {
    patch["status"].as_object().is_some_and(|it| it.keys().all(|name| WORDING.contains(&&**name)))
}

/// Whether it waits for something that may take only milliseconds. A failed write is not left on show.
fn is_passing(status: &Value, owner: &Object) -> bool {
    use WaitReason::{CanaryPods, Checks, PrimaryPods, Route, Write};
    let reason = status["waitingFor"]["reason"].as_str().and_then(|it| it.parse().ok());
    matches!(reason, Some(CanaryPods | PrimaryPods | Route | Checks))
        && stored_reason(owner) != Some(Write)
}

/// Whether both give the same answer to `kubectl wait` and to a health check.
fn is_as_far_as(status: &Value, stored: &Value) -> bool {
    fn conditions(status: &Value) -> impl Iterator<Item = [&Value; 2]> {
        fields::items(&status["conditions"]).iter().map(|it| [&it["type"], &it["status"]])
    }
    ["phase", "observedGeneration"].iter().all(|name| status[name] == stored[name])
        && conditions(status).eq(conditions(stored))
}
