//! `datadoghq.com/v1alpha1`.

mod daemon_set;
mod replica_set;
mod setting;

pub use daemon_set::*;
pub use replica_set::*;
pub use setting::*;
