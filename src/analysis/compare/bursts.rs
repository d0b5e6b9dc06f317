//! How far errors come together. Five that always do are worth one as evidence.

use serde::{Deserialize, Serialize};

use super::evidence::{Count, MILLION, Window};

/// The size of a burst until windows show otherwise. It counts as one pair of them.
const ASSUMED: f64 = 5.0;
/// Bursts differ in size, and the largest mislead the most.
const MARGIN: f64 = 1.5;

/// Sets each side's window against its own one before, so that a canary which is steadily worse
/// does not look bursty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Bursts {
    /// Each side's last window that had requests.
    last: Window,
    /// The sum of Pearson's statistic over the pairs, in millionths.
    scatter: i64,
    pairs: u64,
}

impl Bursts {
    pub fn note(&mut self, window: Window) {
        let sides =
            [(&mut self.last.canary, window.canary), (&mut self.last.primary, window.primary)];
        for (last, count) in sides.into_iter().filter(|(_, count)| count.requests > 0) {
            if let Some(scatter) = scatter(std::mem::replace(last, count), count) {
                self.scatter = self.scatter.saturating_add((scatter * MILLION) as i64);
                self.pairs = self.pairs.saturating_add(1);
            }
        }
    }

    /// What to divide evidence by. It is never below 1, so it can only make a verdict harder.
    pub fn discount(&self) -> f64 {
        let size = (ASSUMED + self.scatter as f64 / MILLION) / (1.0 + self.pairs as f64);
        1.0 + MARGIN * (size - 1.0).max(0.0)
    }
}

/// Its mean is 1 for independent errors, and `k` for errors that come `k` at a time.
fn scatter(before: Count, after: Count) -> Option<f64> {
    let both = before.plus(after);
    let share = after.requests as f64 / both.requests as f64;
    let expected = both.errors as f64 * share;
    let variance = expected * (1.0 - share);
    (variance > 0.0).then(|| (after.errors as f64 - expected).powi(2) / variance)
}
