//! What each command does to a group.

use super::Advance;
use super::clearance::Sort;
use crate::engine::command::{CommandError, Verb};
use crate::kinds::group::member::Member;
use crate::kinds::group::state::Stage;

impl Advance<'_, '_> {
    pub(super) fn take_command(&mut self) {
        if let Some(verb) = self.pass.command_for(&self.state.round.name()) {
            self.pass.reply = Some(self.obey(verb));
        }
    }

    fn obey(&mut self, verb: Verb) -> Result<(), CommandError> {
        let (members, refuse) =
            (&self.observed.members, |why: &str| Err(CommandError::HeldElsewhere(why.to_owned())));
        match (verb, &self.state.round.stage) {
            (Verb::Undo, _) => {
                return refuse("a group has no undo: undo its members, last wave first");
            }
            (Verb::Promote, Stage::RollingBack { .. }) => self.waive(self.laggards()),
            (_, Stage::RollingBack { .. }) => {
                return refuse("it is being rolled back: try again afterwards");
            }
            (Verb::Abort, Stage::Progressing | Stage::Paused) => {
                self.state.culprits.clear();
                self.fail("a command aborted it".to_owned(), true);
            }
            (Verb::Abort, _) => return Err(CommandError::NoRelease),
            _ if let Some(refusal) = &self.spec.refusal => return refuse(&refusal.to_string()),
            (Verb::Retry, _) if !members.iter().any(Member::has_failed) => {
                return Err(CommandError::NotFailed);
            }
            (Verb::Retry, _) => {
                if !self.state.round.is_going_forward() {
                    self.begin_round();
                }
                self.retry_all(members.iter().collect());
            }
            (Verb::Promote | Verb::PromoteFully, Stage::Failed { .. })
                if members.iter().any(|it| it.release().is_some()) =>
            {
                self.begin_round();
                self.enrol();
                // Ending the failed round may be all that it takes.
                _ = self.skip(verb == Verb::PromoteFully);
            }
            (_, Stage::Failed { .. }) => return Err(CommandError::Failed),
            (_, Stage::Idle | Stage::Succeeded) => return Err(CommandError::NoRelease),
            (Verb::Pause, _) => self.state.round.stage = Stage::Paused,
            (Verb::Resume, Stage::Paused) => self.state.round.stage = Stage::Progressing,
            (Verb::Promote | Verb::PromoteFully, Stage::Paused) => {
                return refuse("it is paused: resume it");
            }
            (Verb::Resume, _) => return Err(CommandError::NotPaused),
            (Verb::Promote | Verb::PromoteFully, _) => {
                return self.skip(verb == Verb::PromoteFully);
            }
        }
        Ok(())
    }

    /// Ends the wait of the first release that waits, or of all. Their own steps still count.
    fn skip(&mut self, for_all: bool) -> Result<(), CommandError> {
        let waiting = self.verdicts().into_iter().map(|(.., it)| it).filter(|it| !it.is_empty());
        let obstacles: Vec<_> =
            waiting.take(if for_all { usize::MAX } else { 1 }).flatten().collect();
        if obstacles.is_empty() && self.state.retrying.is_empty() {
            let why = "it holds no release back: promote a member to end that one's step";
            return Err(CommandError::HeldElsewhere(why.to_owned()));
        }
        if obstacles.is_empty() {
            self.state.retrying.clear();
        }
        for obstacle in obstacles {
            if obstacle.sort != Sort::Settling {
                self.waive(obstacle.members);
                continue;
            }
            let settling =
                self.state.changes.iter_mut().filter(|(id, _)| obstacle.members.contains(id));
            settling.for_each(|(_, change)| change.at = None);
        }
        Ok(())
    }

    fn waive(&mut self, ids: Vec<String>) {
        for id in ids {
            let number = self.member(&id).map_or(0, Member::latest_number);
            self.state.round.waived.insert(id, number);
        }
    }
}
