//! A real local Kubernetes cluster for Penstock's demo and tests; `docs/design/lab.md` is the manual.
//!
//! [`commands`] is the program. It fetches the `programs`, enters a `sandbox`, and there starts
//! the `cluster` with its simulated [`nodes`]. Tests reach that cluster through the [`kit`].

pub mod addresses;
mod api;
mod bench;
mod cluster;
pub mod commands;
mod http;
pub mod kit;
pub mod nodes;
mod process;
mod programs;
mod sandbox;
mod wait;
mod workspace;
