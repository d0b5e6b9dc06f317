//! Kubernetes objects as a pass reads them, and what it wants them to be.

pub mod argo_hash;
mod cluster;
mod event;
pub mod go_json;
pub mod kind;
mod obstacle;
mod partial;
pub mod pod_problem;
mod pods;
pub mod references;
mod resource;
pub mod restarts;
mod revision;
mod secret;
pub mod selector;
mod shape;
pub mod summary;
mod template;
pub mod tracking;
mod wanted;

pub use self::cluster::{Cluster, Outlines, Unreadable};
pub use self::event::{Event, EventType, Milestone, Severity};
pub use self::kind::Kind;
pub use self::obstacle::Obstacle;
pub use self::partial::{ByName, Lenient, Unread};
pub use self::pods::{Pods, ready_endpoints, ready_pods};
pub use self::resource::{Key, Object};
pub use self::revision::Revision;
pub use self::secret::Secret;
pub use self::selector::Selector;
pub use self::shape::Shape;
pub use self::template::{PodTemplate, images_of};
pub use self::wanted::{Change, Child, Order, Wanted};
