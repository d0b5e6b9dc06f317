//! The list of machines, which the runtime and the simulator both run.

use std::sync::Arc;

use crate::analysis_run::AnalysisRuns;
use crate::canary::Canaries;
use crate::daemonset::{DaemonSets, Settings};
use crate::engine::Served;
use crate::experiment::Experiments;
use crate::rollout::{AbandonedServices, Rollouts};

pub fn all(
    canaries: Canaries,
    runs: AnalysisRuns,
    daemon_sets: DaemonSets,
) -> Vec<Arc<dyn Served>> {
    let drain_delay = canaries.drain_delay;
    vec![
        Arc::new(canaries),
        Arc::new(Rollouts { drain_delay }),
        Arc::new(runs),
        Arc::new(Experiments { drain_delay }),
        Arc::new(AbandonedServices),
        Arc::new(daemon_sets),
        Arc::new(Settings),
    ]
}
