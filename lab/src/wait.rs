//! Bounded waiting for a condition.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::{sleep, timeout};

/// Generous, because a busy two-core machine runs many tests at once.
pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const POLL: Duration = Duration::from_millis(100);

/// Polls `attempt` until it succeeds. Running out of time reports its last error.
pub async fn until<T>(
    what: &str,
    limit: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let mut last = String::from("no answer");
    let polling = async {
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => last = format!("{error:#}"),
            }
            sleep(POLL).await;
        }
    };
    match timeout(limit, polling).await {
        Ok(value) => Ok(value),
        Err(_) => bail!("timed out after {limit:?} waiting for {what}: {last}"),
    }
}
