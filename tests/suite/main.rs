//! Every test that needs no cluster, in one binary so that it is linked once.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers of tests")]

mod analysis;
mod canary;
mod cli;
mod commands;
mod comparison;
mod daemonset;
mod docs;
mod examples;
mod experiment;
mod faults;
mod helm;
mod history;
mod layers;
mod notifications;
mod pacing;
mod restarts;
mod rollout;
mod routers;
mod rules;
mod shop;
mod status;
mod takeover;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
