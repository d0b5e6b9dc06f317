//! What probes need and the process has little of. Each is shared fairly between namespaces.

use crate::turns::{Turn, Turns};

tokio::task_local! {
    /// That of the object whose probe this task makes. reqwest's resolver can be told in no other way.
    pub static NAMESPACE: String;
}

/// In bytes. To read more of a reply takes one of [`Shares::large_replies`].
pub const SMALL_REPLY: usize = 16 << 10;

#[derive(Clone)]
pub struct Shares {
    pub requests: Turns,
    /// Each is up to 1 MiB, and is held until it has been judged.
    pub large_replies: Turns,
    /// Each holds a thread, and cannot be cancelled.
    pub lookups: Turns,
    /// Beside the thread of the passes.
    pub processor: Turns,
}

impl Default for Shares {
    fn default() -> Self {
        Self {
            requests: Turns::new(2048, 512),
            large_replies: Turns::new(16, 4),
            lookups: Turns::new(256, 16),
            processor: Turns::new(1, 1),
        }
    }
}

pub fn turn(turns: &Turns) -> impl Future<Output = Turn> + use<> {
    let (turns, namespace) = (turns.clone(), NAMESPACE.try_with(String::clone).unwrap_or_default());
    async move { turns.take(&namespace).await }
}

/// Does `work` on another thread. The turn lasts as long as that does, even if nobody still waits.
pub async fn aside<T: Send + 'static>(
    turn: impl Future<Output = Turn>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let turn = turn.await;
    let done = tokio::task::spawn_blocking(move || (work(), drop(turn)).0).await;
    done.map_err(|_| "the operator failed on this request. Please report it".to_owned())
}
