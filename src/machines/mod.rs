//! The list of machines, which the runtime and the simulator both run.

use std::sync::Arc;

use crate::analysis_run::AnalysisRuns;
use crate::canary::Canaries;
use crate::engine::Served;

pub fn all(canaries: Canaries, runs: AnalysisRuns) -> Vec<Arc<dyn Served>> {
    let mut machines: Vec<Arc<dyn Served>> = Vec::new();
    machines.push(Arc::new(canaries));
    machines.push(Arc::new(runs));
    machines
}
