//! An earlier revision in place of the spec's.
//!
//! `status.undo` lives in users' clusters, under the version of `status.history`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Past;
use crate::base::{budget, text};
use crate::engine::command::{CommandError, Verb};
use crate::engine::{Pass, Wait, WaitReason};
use crate::object::tracking::{Deployer, deployer};
use crate::object::{
    Cluster, Event, EventType, Key, Milestone, Object, Obstacle, PodTemplate, Revision,
};
use crate::release::history::archive::{self, Record};
use crate::release::history::{Content, Row, Trigger};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Undo {
    /// What has happened, and what ends it.
    pub message: String,
    pub trigger: Trigger,
    pub to: Row,
    /// The number of the latest release at the time.
    pub after: u32,
    /// The ConfigMaps and Secrets of the revision whose earlier values are not kept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrestored: Vec<String>,
    /// Tells the spec's template. The undo ends when that changes. A retry empties it.
    pub in_place_of: String,
    /// The one to run, as text. Empty for a Canary, whose state has it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    template: String,
}

/// A release to go back to.
#[derive(Clone)]
pub struct Destination {
    pub row: Row,
    pub content: Content,
}

/// The same for a template however often it is read or applied.
pub fn identity(template: &Value) -> String {
    Revision::of(&PodTemplate(template.clone()).canonical()).to_string()
}

impl Destination {
    /// None while something is being fetched.
    pub(super) fn read(
        owner: &Object,
        row: &Row,
        cluster: &dyn Cluster,
    ) -> Option<Result<Self, String>> {
        let get = |key: &Key| Obstacle::once_loaded(cluster.get(key).map_err(Obstacle::from)).ok();
        let (key, revision) = (archive::key(owner, row), &row.revision);
        let content = match get(&key)?.map(|found| found.as_ref().and_then(Record::of)) {
            Ok(Some(record)) => record.content,
            Ok(None) => {
                return Some(Err(format!(
                    "{key}, the record of revision {revision}, is gone: apply that revision again"
                )));
            }
            Err(refusal) => return Some(Err(refusal.to_string())),
        };
        // Those that are part of the revision have copies, which its kind looks after.
        let used = content.other_configs(owner.namespace()).into_iter();
        let needed: Vec<Key> =
            used.filter_map(|(key, is_required)| is_required.then_some(key)).collect();
        let found: Vec<_> = needed.iter().map(get).collect();
        for (key, found) in needed.iter().zip(found) {
            if matches!(found?, Ok(None)) {
                return Some(Err(Self::lacks(revision, key)));
            }
        }
        Some(Ok(Self { row: row.clone(), content }))
    }

    pub fn lacks(revision: &str, config: &Key) -> String {
        format!("revision {revision} needs {config}, which is gone: create it again")
    }
}

impl Undo {
    pub fn template(&self) -> Value {
        budget::parse_stored(&self.template)
    }

    pub fn wait(&self) -> Wait {
        let message = format!("another template or a retry, since the last {}", self.news());
        Wait::new(WaitReason::Resume, message)
    }

    /// The message, to follow the word for a revision.
    pub fn news(&self) -> String {
        let verb = if self.trigger == Trigger::Undo { "was " } else { "" };
        format!("{verb}{}", self.message)
    }
}

impl Past {
    /// `live` is the revision that will run, if that is not quite the record's. `cause` is a failed
    /// guard's, and `holder` the object that has the template.
    pub fn new_undo(
        &self,
        to: &Row,
        live: Option<&str>,
        in_place_of: String,
        cause: Option<&str>,
        holder: &Object,
    ) -> Undo {
        let (trigger, what) = match cause {
            Some(cause) => {
                (Trigger::Guard, format!("failed its guard: {}", text::excerpt(cause, 600)))
            }
            None => (Trigger::Undo, "undone by a command".to_owned()),
        };
        let end = match deployer(holder) {
            Some(tool @ (Deployer::Flux | Deployer::ArgoCd)) => {
                format!("{tool} applies a change from Git")
            }
            Some(Deployer::Helm) => "Helm applies another template".to_owned(),
            None => "the template changes".to_owned(),
        };
        let message = format!(
            "{}. Revision {} stays live until {end}, or a retry",
            what.trim_end_matches('.'),
            live.unwrap_or(&to.revision)
        );
        let after = self.history.latest.as_ref().map_or(0, |latest| latest.row.number);
        let (unrestored, template) = Default::default();
        Undo { message, trigger, to: to.clone(), after, unrestored, in_place_of, template }
    }
}

/// For the kinds that go back by running an earlier template as if the spec had it.
impl Past {
    /// Deals with any command but an undo while one stands, and gives the reply.
    pub fn answer_while_undone(&mut self, verb: Verb) -> Option<Result<(), CommandError>> {
        self.undo.as_ref().filter(|_| verb != Verb::Undo)?;
        // This pass has read the earlier template, so it is the next one that ends the undo.
        self.undo.iter_mut().filter(|_| verb == Verb::Retry).for_each(|it| it.in_place_of.clear());
        Some(if verb == Verb::Retry { Ok(()) } else { Err(CommandError::Failed) })
    }

    /// Where the queued undo goes.
    pub fn asked_for(&self) -> Result<&Destination, CommandError> {
        let is_busy = self.guard_failure().is_some();
        match &self.destination {
            Some(Ok(destination)) if !is_busy => Ok(destination),
            Some(Err(why)) if !is_busy => Err(CommandError::NoWayBack(why.clone())),
            _ => Err(CommandError::NoWayBack("its guard is taking it back already".to_owned())),
        }
    }

    /// Has the destination's template run from the next pass on. `declared` is the spec's own.
    pub fn stand_in(
        &mut self,
        to: &Destination,
        declared: &Value,
        holder: &Object,
        pass: &mut Pass<'_>,
    ) -> Result<(), CommandError> {
        let (in_place_of, revision) = (identity(declared), &to.row.revision);
        if *revision == self.history.wanted {
            return Err(CommandError::NoWayBack(format!("it is at revision {revision} already")));
        }
        if in_place_of == identity(&to.content.template) {
            let why = format!("revision {revision} is the one in the spec: retry it");
            return Err(CommandError::NoWayBack(why));
        }
        let cause = self.guard.take().and_then(|guard| guard.failure);
        let undo = self.new_undo(&to.row, None, in_place_of, cause.as_deref(), holder);
        let message = format!("Revision {} {}", self.history.wanted, undo.news());
        pass.events.push(Event::new(EventType::Warning, "RevisionUndone", &message));
        pass.mark(Milestone::Failed, None);
        self.undo = Some(Undo { template: to.content.template.to_string(), ..undo });
        Ok(())
    }

    /// Goes back if the guard has failed.
    pub fn heed_guard(&mut self, declared: &Value, holder: &Object, pass: &mut Pass<'_>) {
        let Some(found) = self.destination.clone().filter(|_| self.guard_failure().is_some())
        else {
            return;
        };
        let went = found.and_then(|to| {
            self.stand_in(&to, declared, holder, pass).map_err(|error| error.to_string())
        });
        if let Err(why) = went {
            self.give_up_guard(&why, pass);
        }
    }
}
