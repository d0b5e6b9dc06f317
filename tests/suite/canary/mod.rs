//! Canaries in the simulator, which also checks the invariants after every write.

mod adoption;
mod alerts;
mod autoscalers;
mod bad_input;
pub mod configs;
mod drift;
mod f1_traffic_gate;
mod f2_route_repair;
mod f3_replicas;
mod failures;
pub mod metric_templates;
mod release;
mod renaming;
mod revert;
mod revisions;
mod services;
mod sharing;
mod stopping;
mod targets;
mod webhooks;
