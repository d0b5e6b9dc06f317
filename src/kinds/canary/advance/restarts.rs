//! What the restarts of the target's and the primary's containers say of a revision.

use super::{Advance, Halt};
use crate::base::Time;
use crate::engine::command::Override;
use crate::engine::{Wait, WaitReason, stored_reason};
use crate::kinds::canary::state::{Run, Stage};
use crate::kinds::canary::workload::Workload;
use crate::object::restarts::Family;
use crate::release::restarts::{Evidence, LIMIT, Side, Verdict};

impl<'a> Advance<'a, '_> {
    /// The rollback, if the pods call for one.
    pub(super) fn watch_pods(&mut self, since: Time) -> Option<Stage> {
        match self.evidence(since)?.watch(self.pass) {
            Verdict::Failing(cause) => Some(self.fail(&cause, "")),
            _ => None,
        }
    }

    pub(super) fn last_look(&mut self, since: Time) -> Verdict {
        self.evidence(since).map_or(Verdict::Clear, |it| it.last_look("promotion", self.pass))
    }

    /// A check with nothing else to ask keeps the wait that it had, which saves a status write.
    pub(super) fn while_looking(&self, run: &Run, due: Time, checking: Wait) -> Wait {
        let is_unchanged = stored_reason(self.owner) == Some(WaitReason::Interval);
        if is_unchanged { self.until_next_check(run, due) } else { checking }
    }

    /// Names the restarts that would hold a promotion, in a wait that is about something else.
    pub(super) fn with_restarts(&mut self, since: Time, halt: Halt) -> Halt {
        match (halt, self.evidence(since).map(|it| it.watch(self.pass))) {
            (Halt::Waiting(mut wait), Some(Verdict::Unsettled(hold)))
                if wait.reason == WaitReason::Interval =>
            {
                wait.message = format!("{}, and before a promotion for {hold}", wait.message);
                wait.into()
            }
            (halt, _) => halt,
        }
    }

    /// None where there is nothing to judge, or a person has overruled all checks.
    fn evidence(&self, since: Time) -> Option<Evidence<'a>> {
        let (target, primary) = (&self.workloads.target, self.workloads.primary_workload.as_ref()?);
        let is_judged = target.kind.has_pods()
            && self.workloads.has_target
            && self.workloads.revision == self.state.applied
            && self.state.overridden != Some(Override::Unchecked);
        let has_one_revision = !self.state.sizing.stale_pods
            && target.pods.is_some_and(|pods| pods.total <= pods.updated);
        let side = |workload: &Workload| Side {
            family: Family::of(&workload.object),
            size: workload.count(),
            available: workload.pods.map_or(workload.count(), |pods| pods.available),
        };
        is_judged.then(|| Evidence {
            release: self.owner,
            revision: self.state.applied.to_string(),
            since,
            new: side(target),
            old: side(primary),
            mixed: (!has_one_revision).then_some(&target.object),
            limit: LIMIT,
        })
    }
}
