//! Commands, which mean the same for every kind of release.
//!
//! A client writes one to an annotation. The reply goes into the status along with the decision, so
//! a command is carried out exactly once, whatever crashes.

mod queue;

use std::fmt;
use std::str::FromStr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

pub use self::queue::{Fate, Log, Spent, Ticket, enqueue, given, pending};
use super::Wait;
use crate::base::text;

/// Its value is a verb, a revision, and any word that tells it from earlier ones. With a dash and a
/// number added to the key, commands queue.
pub const ANNOTATION: &str = "penstock.dev/command";
/// What an abort may name in place of a revision, for one that has no name in the status yet.
pub const LATEST: &str = "latest";
/// A user's name has to be one word.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// Who gave it, from a word `by=...`.
    pub by: Option<String>,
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

impl From<Wait> for CommandError {
    fn from(wait: Wait) -> Self {
        Self::HeldElsewhere(format!("no promotion ends its wait for {}", wait.message))
    }
}

impl Command {
    pub fn new(verb: Verb, revision: &str) -> Self {
        Self { verb, revision: revision.to_owned(), to: None, by: None }
    }

    pub fn is_for(&self, revision: &str) -> bool {
        self.revision == revision || self.verb == Verb::Abort && self.revision == LATEST
    }

    /// Whoever gave the two.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        (self.verb, &self.revision, &self.to) == (other.verb, &other.revision, &other.to)
    }
}

impl FromStr for Command {
    type Err = CommandError;

    fn from_str(text: &str) -> Result<Self, CommandError> {
        let mut words = text.split_whitespace();
        let (verb, revision) = words.next().zip(words.next()).ok_or(CommandError::Malformed)?;
        let value = |key: &str| words.clone().find_map(|word| word.strip_prefix(key));
        let name = |word: &str| text::excerpt(&percent_decode_str(word).decode_utf8_lossy(), 200);
        Ok(Self {
            to: value("to=").map(str::to_owned),
            by: value("by=").map(name).filter(|name| !name.is_empty()),
            ..Self::new(verb.parse()?, revision)
        })
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.revision)?;
        self.to.iter().try_for_each(|to| write!(f, " to={to}"))?;
        self.by.iter().try_for_each(|by| write!(f, " by={}", utf8_percent_encode(by, ESCAPED)))
    }
}

impl Verb {
    /// What a release is once this has been carried out.
    pub fn done(self) -> &'static str {
        match self {
            Self::Promote => "promoted by one step",
            Self::PromoteFully => "promoted in full",
            Self::Abort => "aborted",
            Self::Pause => "paused",
            Self::Resume => "resumed",
            Self::Retry => "retried",
            Self::Undo => "undone",
        }
    }
}

impl FromStr for Verb {
    type Err = CommandError;

    fn from_str(word: &str) -> Result<Self, CommandError> {
        let found = VERBS.iter().find(|(name, _)| *name == word);
        found.map(|(_, verb)| *verb).ok_or(CommandError::Malformed)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(VERBS.iter().find(|(_, verb)| verb == self).map_or("", |(name, _)| name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_of_a_user_comes_back_and_adds_no_word() {
        for name in ["system:serviceaccount:a:b", "Ana María to=7", "100% by=root", "a\u{2003}to=1"]
        {
            let command = Command { by: Some(name.to_owned()), ..Command::new(Verb::Undo, "v1") };
            assert_eq!(format!("{command} 123").parse(), Ok(command));
        }
    }
}
