//! Requests to webhooks, metric providers and chat services, and their replies, as values.

mod alert;
pub mod egress;
mod endpoint;
mod metric;
mod reading;
mod reply;
mod request;

pub use self::alert::{Alert, AlertPost, ChatService, Recipient};
pub use self::endpoint::{Endpoint, endpoint};
pub use self::metric::{Bucket, Measurement, MetricProvider, MetricQuery, Sample};
pub use self::reading::{
    Condition, Conditions, Format, Judged, Reading, ReadingRequest, Ruling, Shape,
};
pub use self::reply::{Reply, Retry};
pub use self::request::{Method, Request};
