//! The list of machines, which the runtime and the simulator both run.

use std::sync::Arc;

use crate::analysis_run::AnalysisRuns;
use crate::canary::Canaries;
use crate::engine::Served;
use crate::experiment::Experiments;

pub fn all(canaries: Canaries, runs: AnalysisRuns) -> Vec<Arc<dyn Served>> {
    let mut machines: Vec<Arc<dyn Served>> = Vec::new();
    machines.push(Arc::new(Experiments { drain_delay: canaries.drain_delay }));
    machines.push(Arc::new(canaries));
    machines.push(Arc::new(runs));
    machines
}
