//! The test kit. A cluster test starts with [`Namespace::new`], which hands out the rest.
//!
//! What a test calls panics on failure instead of returning an error, and a [`Namespace`] that is
//! dropped by a panic prints what was in it.

pub(crate) mod account;
mod audit;
mod browser;
mod dashboard;
mod edge;
mod event;
mod git;
pub mod kinds;
mod load;
pub mod manifests;
mod namespace;
mod operator;
mod outage;
pub mod prometheus;
mod recorder;
mod relay;
mod release;
mod report;
mod tunnel;
mod upstream;
mod usage;
mod webhooks;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use audit::{ApiRequest, AuditLog};
pub use browser::{Browser, keys};
pub use dashboard::{Dashboard, Updates};
pub use edge::Edge;
pub use event::Event;
pub use git::Git;
pub use load::{Dropped, Load, Mark, Tally};
pub use namespace::Namespace;
pub use operator::Operator;
pub use outage::Outage;
pub use recorder::Recorder;
pub use relay::Relay;
pub use tunnel::Tunnel;
pub use upstream::Upstream;
pub use usage::Usage;
pub use webhooks::{Answer, Call, Webhooks};

pub use crate::api::{Kind, has_condition};

/// What a server in the lab gives to a GET, or null while it gives no JSON.
pub async fn fetch_json(url: &str) -> serde_json::Value {
    let text = crate::http::get(url).await.unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}

/// Fails the test unless a server in the lab accepts this, and gives its reply.
pub async fn post(url: &str, headers: &[(&str, &str)], body: String) -> String {
    let request = must(crate::http::client()).post(url).body(body);
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let reply = must(
        request.send().await.and_then(reqwest::Response::error_for_status).map_err(Into::into),
    );
    must(reply.text().await.map_err(Into::into))
}

/// Fails the test with the error's whole chain of causes.
fn must<T>(result: anyhow::Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("{error:#}"))
}

/// Ignores poisoning: the panic behind it has failed the test already.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
