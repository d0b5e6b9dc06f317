//! What every kind of release shares: its clocks, conditions, stored state and overview.

mod accepted;
pub mod clocks;
pub mod condition;
pub mod diagnosis;
pub mod overview;
pub mod standing;
pub mod stored;
pub mod traps;

pub use self::accepted::AcceptedSpec;
