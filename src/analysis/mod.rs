//! Verdicts: what to measure, and whether a measurement is good enough.

mod breach;
mod builtin;
mod check;
pub mod compare;
mod freshness;
mod histogram;
pub mod hook;
mod journal;
mod limits;
pub mod metric;
pub mod metric_log;
mod outcome;
pub mod plot;
pub mod resolve;
pub mod runs;
mod sharing;

pub use breach::{Reading, look_for_breach};
pub use builtin::Builtin;
pub use check::{Check, OnNoData, Source, Verdict};
pub use journal::Journal;
pub use limits::{Breach, Limits};
pub use outcome::{Criterion, Outcome, Round, judge_all};
