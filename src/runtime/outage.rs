//! How long others may be out of date after the API server has been away.
//!
//! Proxies and Kubernetes' own controllers retry their watches with a pause that doubles, up to a
//! minute. Until they are back, no drain delay or `preStop` sleep protects a pod that goes.

use std::error::Error;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::runtime::watcher;
use tokio::time::Instant;

const SHORTEST_LAG: Duration = Duration::from_secs(2);
const LONGEST_LAG: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outages(Mutex<Option<Outage>>);

#[derive(Clone, Copy)]
struct Outage {
    began: Instant,
    caught_up: Instant,
}

impl Outages {
    fn lock(&self) -> MutexGuard<'_, Option<Outage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The API server has been away for at least `past`, and may be for `ahead` more.
    pub fn note(&self, past: Duration, ahead: Duration) {
        let (mut latest, now) = (self.lock(), Instant::now());
        let mut outage = latest
            .filter(|outage| outage.caught_up > now)
            .unwrap_or(Outage { began: now, caught_up: now });
        outage.began = outage.began.min(now.checked_sub(past).unwrap_or(now));
        let lag = (SHORTEST_LAG + (now + ahead - outage.began) * 2).min(LONGEST_LAG);
        outage.caught_up = outage.caught_up.max(now + ahead + lag);
        *latest = Some(outage);
    }

    /// The time that others may still need to catch up, if any.
    pub fn lag(&self) -> Option<Duration> {
        self.lock().map(|outage| outage.caught_up - Instant::now()).filter(|lag| !lag.is_zero())
    }
}

/// Whether nothing answered, or only a load balancer. Any other error may be one kind's own, and
/// last for ever.
pub fn is_sign_of_one(error: &watcher::Error) -> bool {
    use watcher::Error::{InitialListFailed, WatchStartFailed};
    let (InitialListFailed(error) | WatchStartFailed(error)) = error else { return false };
    match error {
        kube::Error::Api(status) => matches!(status.code, 502 | 503),
        _ => std::iter::successors(error.source(), |cause| (*cause).source())
            .filter_map(|cause| cause.downcast_ref::<hyper_util::client::legacy::Error>())
            .any(hyper_util::client::legacy::Error::is_connect),
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn the_lag_grows_with_the_outage_up_to_a_minute_and_then_is_forgotten() {
        let outages = Outages::default();
        let mut lags = Vec::new();
        for pause in [1, 2, 4, 8, 15, 15] {
            outages.note(Duration::ZERO, SECOND * pause);
            advance(SECOND * pause).await;
            lags.push(outages.lag().unwrap().as_secs());
        }
        assert_eq!(lags, [4, 8, 16, 32, 60, 60]);
        advance(SECOND * 60).await;
        assert_eq!(outages.lag(), None);
        outages.note(SECOND * 3, Duration::ZERO);
        assert_eq!(outages.lag(), Some(SECOND * 8));
    }
}
