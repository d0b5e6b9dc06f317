//! Upstream's Prometheus series for Experiments.

use super::Experiments;
use crate::analysis::runs::series;
use crate::engine::meter::{Exporter, Meter, PassReport};
use crate::object::{Cluster, Object};

impl Exporter for Experiments {
    fn describe(&self, experiment: &Object, _: &dyn Cluster, meter: &mut Meter) {
        series::describe_phase(experiment, ["experiment_info", "experiment_phase"], meter);
    }

    fn tally(&self, pass: &PassReport<'_>, meter: &mut Meter) {
        series::tally(pass, ["experiment_reconcile", "experiment_reconcile_error"], meter);
    }
}
