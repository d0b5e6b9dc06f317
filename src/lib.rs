//! Penstock, a Kubernetes operator for progressive delivery.
//!
//! The product is the `penstock` binary. The library exposes only its entry point and the
//! simulator. `docs/architecture.md` describes the layers.

mod alerts;
mod analysis;
mod analysis_run;
mod api;
mod canary;
pub mod cli;
mod daemonset;
mod engine;
mod experiment;
mod machines;
mod manifests;
mod model;
mod probe;
mod rollout;
mod routing;
mod runtime;
pub mod sim;
mod turns;
