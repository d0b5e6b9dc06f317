//! Every test that needs a cluster, in one binary to keep linking short. Run: `cargo lab test`.

mod analysis;
mod analysis_servers;
mod autoscalers;
mod canary;
mod cli;
mod comparison;
mod daemonset;
mod dashboard;
mod editing;
mod experiment;
mod faults;
mod history;
mod honesty;
mod install;
mod lab;
mod notifications;
mod peers;
mod restarts;
mod rollout;
mod routers;
mod shop;
mod status;
mod switch;
mod tenants;
mod upstream;
mod verdicts;
