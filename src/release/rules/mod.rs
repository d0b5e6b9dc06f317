//! ReleasePolicies and ReleaseGroups as a release meets them: as [gates](crate::engine::gates),
//! and as annotations that it has by default.

pub mod approval;
mod governed;
pub mod membership;
mod policies;
mod policy;
mod record;
mod windows;

pub use self::governed::Governed;
pub use self::policies::selects_namespace;
pub use self::policy::{Freeze, Policy};
pub use self::record::Record;
use crate::api::penstock::LabelSelector;
use crate::base::Refusal;
use crate::object::{Obstacle, Selector, Unreadable};

/// What a selector that is left out selects is everything.
pub fn selector(written: Option<&LabelSelector>, field: &str) -> Result<Selector, Refusal> {
    Selector::parse(&serde_json::json!(written), field)
}

/// A kind that the cluster lacks has no objects. None while a cache is still filling.
fn if_served<T: Default>(read: Result<T, Unreadable>) -> Option<Result<T, Refusal>> {
    match read {
        Err(Unreadable::NotServed(_)) => Some(Ok(T::default())),
        read => Obstacle::once_loaded(read.map_err(Obstacle::from)).ok(),
    }
}
