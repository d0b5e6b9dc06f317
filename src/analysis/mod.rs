//! Verdicts: what to measure, and whether a measurement is good enough.

mod builtin;
mod check;
pub mod compare;
pub mod expr;
mod freshness;
#[cfg(test)]
mod fuzz;
mod histogram;
pub mod hook;
mod journal;
mod limits;
pub mod metric;
mod outcome;
mod pattern;
pub mod providers;
pub mod resolve;
pub mod runs;
mod sharing;
pub mod tags;
pub mod template;

pub use builtin::Builtin;
pub use check::{Check, OnNoData, Source, Verdict};
pub use journal::Journal;
pub use limits::{Breach, Limits};
pub use outcome::{Criterion, Outcome, Round, judge_all};
