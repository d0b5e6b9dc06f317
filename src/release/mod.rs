//! What every kind of release shares: gates, commands, conditions, clocks, stored state,
//! notifications, its history, the guard and undo, and its overview with the explanation of that.

mod accepted;
pub mod clocks;
pub mod condition;
pub mod diagnosis;
pub mod explanation;
pub mod gate;
pub mod hand_back;
pub mod helm;
pub mod history;
pub mod hold;
pub mod notify;
pub mod overview;
pub mod past;
mod refusal;
pub mod registrations;
pub mod restarts;
pub mod rules;
mod situation;
pub mod standing;
pub mod stored;
pub mod traps;
pub mod words;

pub use self::accepted::AcceptedSpec;
pub use self::refusal::announce;
pub use self::situation::Situation;
