//! Gives a user's object back once no Rollout refers to it. It would otherwise go on naming a
//! revision whose pods are gone.

mod rules;
mod services;

pub use self::rules::AbandonedRules;
pub use self::services::AbandonedServices;
use crate::model::Object;

pub struct Observed {
    object: Object,
    in_use: bool,
}
