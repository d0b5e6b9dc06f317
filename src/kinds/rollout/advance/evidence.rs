//! What the restarts of the current and the stable revision's containers say of an update.

use super::{Advance, Halt};
use crate::kinds::rollout::replica_set::ReplicaSet;
use crate::object::restarts::Family;
use crate::release::restarts::{Evidence, LIMIT, Side, Verdict};

impl<'a> Advance<'a, '_> {
    /// Aborts the update if its pods call for that. Says whether it has.
    pub(super) fn is_failed_by_pods(&mut self) -> bool {
        let verdict = self.evidence().map(|it| it.watch(self.pass));
        matches!(verdict.map(|it| self.heed(it)), Some(Ok(false)))
    }

    /// By what the watch has seen. False if the update has been aborted instead.
    pub(super) fn pods_have_settled(&mut self) -> Result<bool, Halt> {
        let verdict = self.evidence().map_or(Verdict::Clear, |it| it.watch(self.pass));
        self.heed(verdict)
    }

    /// The same by a fresh list.
    pub(super) fn pods_pass_last_look(&mut self, occasion: &str) -> Result<bool, Halt> {
        let verdict =
            self.evidence().map_or(Verdict::Clear, |it| it.last_look(occasion, self.pass));
        self.heed(verdict)
    }

    fn heed(&mut self, verdict: Verdict) -> Result<bool, Halt> {
        match verdict {
            Verdict::Clear => Ok(true),
            Verdict::Looking => Err(Halt::Waiting(Verdict::wait_for_look())),
            Verdict::Unsettled(wait) => Err(Halt::Waiting(wait)),
            Verdict::Failing(cause) => {
                self.abort(Some(cause));
                Ok(false)
            }
        }
    }

    /// None where there is nothing to judge, or the update skips all checks.
    fn evidence(&self) -> Option<Evidence<'a>> {
        let (snapshot, current) = (self.snapshot, &self.snapshot.current);
        if !self.is_updating() || self.progress.is_aborted() || self.skips_checks() {
            return None;
        }
        let side = |set: &ReplicaSet| {
            let family = Family::of(set.child.live.as_ref()?);
            Some(Side { family, size: set.size(), available: set.available() })
        };
        Some(Evidence {
            release: &snapshot.owner,
            revision: current.hash.clone(),
            since: self.progress.state.since.unwrap_or(self.pass.now),
            new: side(current).filter(|it| it.size > 0)?,
            old: side(snapshot.set(self.progress.stable.as_deref())?)?,
            mixed: None,
            limit: LIMIT,
        })
    }
}
