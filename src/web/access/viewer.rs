//! One person, and what the API server has said of their rights.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::runtime::{Account, Failure, Right};

/// A verdict is asked for again after this long, or later if there are many.
const FRESH: Duration = Duration::from_secs(10);
const PACE: Duration = Duration::from_millis(200);
/// So a right that was taken away lasts no longer than this.
const LONGEST_GRANT: Duration = Duration::from_secs(60);
/// How much longer a verdict stands while the API server gives no other.
const GRACE: Duration = Duration::from_secs(60);
const AFTER_FAILURE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 16;
const MOST_STREAMS: usize = 50;

pub struct Viewer {
    /// None if the cluster is too old to tell.
    pub name: Option<String>,
    pub account: Account,
    /// A permit for each of their pages that is kept up to date.
    pub streams: Arc<Semaphore>,
    verdicts: Mutex<HashMap<Right, Verdict>>,
    /// Held while asking, so that their pages ask once between them.
    last_failure: tokio::sync::Mutex<Option<(Instant, Failure)>>,
    has_left: AtomicBool,
}

#[derive(Clone, Copy)]
struct Verdict {
    is_allowed: bool,
    due: Instant,
}

impl Viewer {
    pub async fn sign_in(account: Account) -> Result<Self, Failure> {
        Ok(Self::new(Some(account.name().await?), account))
    }

    /// The user of the kubeconfig, who needs no name.
    pub async fn owner(account: Account) -> Result<Self, Failure> {
        match account.name().await {
            Err(Failure::Refused(_)) => Ok(Self::new(None, account)),
            name => Ok(Self::new(Some(name?), account)),
        }
    }

    fn new(name: Option<String>, account: Account) -> Self {
        let (verdicts, last_failure, has_left) = Default::default();
        let streams = Semaphore::new(MOST_STREAMS).into();
        Self { name, account, streams, verdicts, last_failure, has_left }
    }

    /// Ends their session, and the pages that they have open.
    pub fn leave(&self) {
        self.has_left.store(true, Ordering::Relaxed);
    }

    pub fn has_left(&self) -> bool {
        self.has_left.load(Ordering::Relaxed)
    }

    fn verdicts(&self) -> MutexGuard<'_, HashMap<Right, Verdict>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// None if it has to be [learnt](Self::learn) first.
    pub fn verdict(&self, right: &Right) -> Option<bool> {
        let known = self.verdicts().get(right).copied();
        known.filter(|it| Instant::now() < it.due + GRACE).map(|it| it.is_allowed)
    }

    pub fn may(&self, right: &Right) -> bool {
        self.verdict(right) == Some(true)
    }

    /// Asks for the verdicts that are missing or due. If it succeeds, there is one on each right.
    pub async fn learn(&self, rights: &BTreeSet<Right>) -> Result<(), Failure> {
        let mut last_failure = self.last_failure.lock().await;
        let failure = match last_failure.as_ref().filter(|(at, _)| at.elapsed() < AFTER_FAILURE) {
            Some((_, failure)) => failure.clone(),
            None => match self.ask(rights).await {
                Ok(()) => return Ok(()),
                Err(failure) => last_failure.insert((Instant::now(), failure)).1.clone(),
            },
        };
        if matches!(failure, Failure::Unauthorized) {
            self.verdicts().clear();
        }
        if rights.iter().all(|right| self.verdict(right).is_some()) { Ok(()) } else { Err(failure) }
    }

    async fn ask(&self, rights: &BTreeSet<Right>) -> Result<(), Failure> {
        let now = Instant::now();
        let is_due = |right: &&Right| self.verdicts().get(right).is_none_or(|it| it.due <= now);
        let due: Vec<Right> = rights.iter().filter(is_due).cloned().collect();
        if !due.is_empty() {
            self.verdicts().retain(|_, it| now < it.due + GRACE);
        }
        let span = FRESH.max(PACE.saturating_mul(rights.len().try_into().unwrap_or(u32::MAX)));
        let review = |right: Right| async move {
            let is_allowed = self.account.may(&right).await?;
            let due = Instant::now() + if is_allowed { span.min(LONGEST_GRANT) } else { span };
            self.verdicts().insert(right, Verdict { is_allowed, due });
            Ok(())
        };
        stream::iter(due).map(review).buffer_unordered(AT_ONCE).try_collect().await
    }
}
