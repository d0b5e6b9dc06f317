//! The vocabulary that every layer shares. Plain values: no I/O and no clock.

mod alert;
pub mod argo_hash;
pub mod clocks;
mod cluster;
pub mod condition;
mod datum;
mod endpoint;
mod event;
pub mod fields;
mod go_json;
pub mod kind;
mod metric;
mod object;
mod pass;
mod pods;
mod probe;
mod quantity;
mod reading;
mod refusal;
mod reply;
mod revision;
mod secret;
mod series;
pub mod stored;
mod template;
pub mod text;
pub mod time;
pub mod values;
mod wait;
mod wanted;
mod weight;

pub use alert::{Alert, AlertPost, ChatService, Recipient};
pub use cluster::{Cluster, Unreadable};
pub use datum::Datum;
pub use endpoint::Endpoint;
pub use event::{Event, EventType, Severity};
pub use kind::Kind;
pub use metric::{Measurement, MetricProvider, MetricQuery, Sample};
pub use object::{Key, Object};
pub use pass::{Answers, Ask, Pass};
pub use pods::{Pods, ready_endpoints, ready_pods};
pub use probe::{Answer, Probe, WebhookCall};
pub use reading::{Format, Method, Reading, ReadingRequest};
pub use refusal::{Obstacle, Refusal};
pub use reply::{Reply, Retry};
pub use revision::Revision;
pub use secret::Secret;
pub use series::{Latency, Series};
pub use template::PodTemplate;
pub use time::Time;
pub use wait::{Wait, WaitReason};
pub use wanted::{Change, Child, Order, Wanted};
pub use weight::Weight;

/// Labels, annotations and selectors.
pub type Labels = std::collections::BTreeMap<String, String>;
