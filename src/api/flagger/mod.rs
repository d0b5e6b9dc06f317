//! `flagger.app/v1beta1`.
//!
//! Counts are `f64` because upstream's schema types them as `number`.

mod analysis;
mod canary;
mod providers;
mod service;
mod status;

pub use analysis::*;
pub use canary::*;
pub use providers::*;
pub use service::*;
pub use status::*;
