//! Penstock, a Kubernetes operator for progressive delivery.
//!
//! The product is the `penstock` binary. The library exposes only its entry point, and for
//! tests the simulator. `docs/design/architecture.md` describes the layers.

mod analysis;
mod api;
mod base;
pub mod cli;
mod engine;
mod http;
mod kinds;
mod lang;
mod manifests;
mod notifiers;
mod object;
mod outbound;
mod providers;
mod release;
mod routers;
mod runtime;
#[doc(hidden)]
pub mod sim;
mod turns;
mod web;
