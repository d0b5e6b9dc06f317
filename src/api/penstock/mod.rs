//! Penstock's own kinds, in `penstock.dev/v1alpha1`.

mod approval;
mod group;
mod policy;
mod selector;

pub use approval::{ApprovalSpec, ReleaseApproval};
pub use group::{Clearance, GroupSpec, GroupStatus, MemberStatus, ReleaseGroup};
pub use policy::{FreezeSpec, PolicySpec, ReleasePolicy, WindowSpec};
pub use selector::LabelSelector;
