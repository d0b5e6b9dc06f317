//! Judging each point once, for a provider that goes on giving the last one that it has.
//!
//! [`Freshness`] lives in users' clusters, inside a journal.

use serde::{Deserialize, Serialize};

use crate::base::Time;
use crate::http::Sample;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Freshness {
    /// When the latest check was due. A check that waits for a gate is judged again on the same
    /// answers.
    due: Option<Time>,
    before: Seen,
    after: Seen,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Seen {
    newest: Option<Time>,
    /// When the check that first saw the `newest` point was due.
    since: Option<Time>,
    /// The newest point that has been counted against the canary.
    breach: Option<Time>,
}

impl Freshness {
    /// The samples to judge, or else since when there has been nothing new. Series may lag behind
    /// each other, so an old one is left out only if its breach has been counted.
    pub fn sift(
        &mut self,
        samples: &[Sample],
        due: Time,
        is_breach: impl Fn(&Sample) -> bool,
    ) -> Result<Vec<Sample>, Time> {
        if self.due.replace(due) != Some(due) {
            self.before = self.after;
        }
        let (before, start) = (self.before, |it: &Sample| it.bucket.map(|bucket| bucket.start));
        let mut kept = samples.to_vec();
        kept.retain(|it| !is_breach(it) || start(it) > before.breach);
        let newest = samples.iter().filter_map(start).max().max(before.newest);
        let breach = kept.iter().filter(|it| is_breach(it)).filter_map(start).max();
        let since = before.since.filter(|_| newest == before.newest).unwrap_or(due);
        self.after = Seen { newest, since: Some(since), breach: breach.or(before.breach) };
        if newest > before.newest || breach.is_some() { Ok(kept) } else { Err(since) }
    }
}
