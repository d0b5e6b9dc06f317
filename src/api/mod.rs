//! Wire types of the APIs that Penstock serves, and the CRDs made from them.
//!
//! The types are lenient on purpose. Whatever upstream's CRD admits must decode, so that a
//! mistake can be reported on its own object, by field.

pub mod argo;
pub mod crds;
pub mod datadog;
pub mod flagger;
mod opaque;
pub mod penstock;
mod status;
mod wait_reason;

/// One upstream's kinds, which are switched on and off together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Canary,
    Rollout,
    DaemonSet,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::Canary, Self::Rollout, Self::DaemonSet];
}

pub use opaque::Opaque;
pub use status::{Condition, LastCommand, WaitingFor};
pub use wait_reason::WaitReason;
