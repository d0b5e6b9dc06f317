//! The vocabulary that every layer shares. Plain values: no I/O and no clock.

mod cluster;
mod event;
pub mod fields;
pub mod kind;
mod object;
mod pass;
mod pods;
mod probe;
mod refusal;
mod revision;
mod series;
mod template;
pub mod text;
pub mod time;
mod wait;
mod wanted;
mod weight;

pub use cluster::{Cluster, Unreadable};
pub use event::{Event, EventType, Severity};
pub use kind::Kind;
pub use object::{Key, Object};
pub use pass::{Answers, Ask, Pass};
pub use pods::{Pods, ready_endpoints};
pub use probe::{Answer, Endpoint, Measurement, MetricQuery, Probe, WebhookCall};
pub use refusal::{Obstacle, Refusal};
pub use revision::Revision;
pub use series::Series;
pub use template::PodTemplate;
pub use time::Time;
pub use wait::{Wait, WaitReason};
pub use wanted::{Change, Child, Order, Wanted};
pub use weight::Weight;

/// Labels, annotations and selectors.
pub type Labels = std::collections::BTreeMap<String, String>;
