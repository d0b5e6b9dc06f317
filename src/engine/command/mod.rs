//! Commands, which mean the same for every kind of release.
//!
//! A client writes one to an annotation. The reply goes into the status along with the decision, so
//! a command is carried out exactly once, whatever crashes.

mod queue;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::queue::{Log, Spent, enqueue, given, pending};

/// Its value is a verb, a revision, and any word that tells it from earlier ones. With a dash and a
/// number added to the key, commands queue.
pub const ANNOTATION: &str = "penstock.dev/command";
/// What an abort may name in place of a revision, for one that has no name in the status yet.
pub const LATEST: &str = "latest";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Ends the current step, whatever gate, pause or check holds it.
    Promote,
    /// Skips all that are left. Pods and routes are still waited for.
    PromoteFully,
    Abort,
    Pause,
    Resume,
    Retry,
    /// Goes back to a revision that was promoted before.
    Undo,
}

const VERBS: [(&str, Verb); 7] = [
    ("promote", Verb::Promote),
    ("promote-full", Verb::PromoteFully),
    ("abort", Verb::Abort),
    ("pause", Verb::Pause),
    ("resume", Verb::Resume),
    ("retry", Verb::Retry),
    ("undo", Verb::Undo),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub verb: Verb,
    pub revision: String,
    /// Where an undo goes, from a word `to=...`: a number in the history, or a revision.
    pub to: Option<String>,
}

/// What a command leaves in force, for one attempt at one revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Override {
    Paused,
    Unchecked,
}

/// Why a command is not carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommandError {
    #[error("it cannot be read: write a verb and a revision, such as \"abort v1-0123\"")]
    Malformed,
    #[error("it has been answered before: to give it again, end it with a new word")]
    Repeated,
    #[error("an abort was queued with it: look at the release, and give the command again")]
    Overruled,
    #[error("the revision is now {0}: look at it, and give the command again")]
    OtherRevision(String),
    #[error("the object is not being acted on, and waits for {0}")]
    Unheeded(String),
    #[error("no release is under way: apply a new revision to start one")]
    NoRelease,
    #[error("the revision is past its last step: undo it, or apply the one before")]
    Promoted,
    #[error("the release has failed: retry it, or apply a new revision")]
    Failed,
    #[error("only a release that has been rolled back can be retried")]
    NotFailed,
    #[error("it was not paused by a command: use promote to end a step")]
    NotPaused,
    #[error("{0}")]
    HeldElsewhere(String),
    #[error("{0}")]
    NoWayBack(String),
    #[error("the step's pods or route are not ready, and no command skips those: try again")]
    NotReady,
}

impl Command {
    pub fn is_for(&self, revision: &str) -> bool {
        self.revision == revision || self.verb == Verb::Abort && self.revision == LATEST
    }
}

impl FromStr for Command {
    type Err = CommandError;

    fn from_str(text: &str) -> Result<Self, CommandError> {
        let mut words = text.split_whitespace();
        let (word, revision) = words.next().zip(words.next()).ok_or(CommandError::Malformed)?;
        let (_, verb) =
            VERBS.iter().find(|(name, _)| *name == word).ok_or(CommandError::Malformed)?;
        let to = words.find_map(|word| word.strip_prefix("to=")).map(str::to_owned);
        Ok(Self { verb: *verb, revision: revision.to_owned(), to })
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(VERBS.iter().find(|(_, verb)| verb == self).map_or("", |(name, _)| name))
    }
}
