//! Those who are signed in. They are kept in memory only, so no token is ever stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::Viewer;

const LONGEST_IDLE: Duration = Duration::from_secs(12 * 3600);
const MOST: usize = 5000;
/// So that one user cannot crowd the others out.
const MOST_EACH: usize = 32;

/// By the digest of what a request proves itself with.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<[u8; 32], Session>>);

struct Session {
    viewer: Arc<Viewer>,
    used: Instant,
}

impl Session {
    /// A page that is open holds its viewer.
    fn is_alive(&self) -> bool {
        let is_in_use = Arc::strong_count(&self.viewer) > 1 || self.used.elapsed() < LONGEST_IDLE;
        is_in_use && !self.viewer.has_left()
    }
}

impl Sessions {
    fn lock(&self) -> MutexGuard<'_, HashMap<[u8; 32], Session>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, proof: &str) -> Option<Arc<Viewer>> {
        let mut all = self.lock();
        let session = all.get_mut(&digest(proof)).filter(|it| it.is_alive())?;
        session.used = Instant::now();
        Some(session.viewer.clone())
    }

    /// If there is no room, the session that was used longest ago ends.
    pub fn add(&self, proof: &str, viewer: Viewer) -> Arc<Viewer> {
        let (mut all, viewer) = (self.lock(), Arc::new(viewer));
        all.retain(|_, session| session.is_alive());
        let is_theirs = |session: &Session| session.viewer.name == viewer.name;
        let has_too_many = all.values().filter(|it| is_theirs(it)).count() >= MOST_EACH;
        let rivals = all
            .iter()
            .filter(|(_, it)| if has_too_many { is_theirs(it) } else { all.len() >= MOST });
        let oldest = rivals.min_by_key(|(_, it)| it.used).map(|(key, _)| *key);
        if let Some(session) = oldest.and_then(|key| all.remove(&key)) {
            session.viewer.leave();
        }
        // Two first requests may have signed in side by side.
        let session = all.entry(digest(proof)).or_insert(Session { viewer, used: Instant::now() });
        session.viewer.clone()
    }
}

fn digest(proof: &str) -> [u8; 32] {
    Sha256::digest(proof).into()
}
