//! What a group stores in `status.state`. Members are named as in `rollout/shop`.
//!
//! This format lives in users' clusters. A change needs a new [`VERSION`] and a migration.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::penstock::Clearance;
use crate::base::{Refusal, Time};
use crate::object::Object;
use crate::release::stored;

const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    pub round: Round,
    /// The latest change of each member.
    pub changes: BTreeMap<String, Change>,
    /// The members whose failure took others back, each with the release that failed.
    pub culprits: BTreeMap<String, u32>,
    /// Those others. They are tried again with the next release of a culprit.
    pub taken_back: BTreeSet<String>,
    /// The members that are to be retried, each with its latest release until it has been.
    pub retrying: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// Tells it from the next.
    pub digest: String,
    /// When the group first saw it. None once a command has ended the wait for it to settle.
    pub at: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    pub number: u32,
    pub stage: Stage,
    pub entries: BTreeMap<String, Entry>,
    /// The members that a command has said not to wait for, each with its release at the time.
    pub waived: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name")]
pub enum Stage {
    #[default]
    Idle,
    Progressing,
    Paused,
    RollingBack {
        cause: String,
    },
    Failed {
        cause: String,
    },
    Succeeded,
}

/// One member's part in a round.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub kind: String,
    pub uid: String,
    pub wave: usize,
    /// The number of its latest release in the round.
    pub release: u32,
    /// The revision that was live when it joined the round.
    pub before: String,
    /// The latest revision that the round has made live.
    pub promoted: Option<String>,
    pub cleared: Option<Clearance>,
    /// Whether that release is over.
    #[serde(default)]
    pub has_ended: bool,
    /// In a rollback, what it is to be taken back to.
    pub back_to: Option<String>,
}

impl State {
    pub fn load(owner: &Object) -> Result<Option<Self>, Refusal> {
        stored::load(owner.at("/status/state"), "status.state", VERSION)
    }

    pub fn store(&self) -> Value {
        stored::store(self, VERSION)
    }
}

impl Round {
    /// What a command names in place of a revision.
    pub fn name(&self) -> String {
        format!("round-{}", self.number)
    }

    pub fn is_going_forward(&self) -> bool {
        matches!(self.stage, Stage::Progressing | Stage::Paused)
    }
}
