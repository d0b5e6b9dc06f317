//! Upstream's Prometheus series for AnalysisRuns.

use super::AnalysisRuns;
use crate::analysis::runs::series::{self, PHASES, phase_or_pending};
use crate::engine::meter::{Exporter, Meter, PassReport, about};
use crate::object::{Cluster, Object};
use crate::providers;

impl Exporter for AnalysisRuns {
    fn describe(&self, run: &Object, _: &dyn Cluster, meter: &mut Meter) {
        series::describe_phase(run, ["analysis_run_info", "analysis_run_phase"], meter);
        for metric in run.list("/spec/metrics") {
            let titles = providers::all_for_runs().map(|it| (it.name, it.title));
            let provider = titles
                .chain([("job", "Job")])
                .find(|(field, _)| !metric["provider"][field].is_null());
            let name = ("metric", metric["name"].as_str().unwrap_or_default());
            let kind = ("type", provider.map_or("Unknown Provider", |(_, kind)| kind));
            meter.set("analysis_run_metric_type", &about(run, &[name, kind]), 1);

            let result = run
                .list("/status/metricResults")
                .iter()
                .find(|result| result["name"] == metric["name"]);
            let dry_run = result.is_some_and(|result| result["dryRun"] == true).to_string();
            let phase = phase_or_pending(
                result.and_then(|result| result["phase"].as_str()).unwrap_or_default(),
            );
            meter.set_state(
                "analysis_run_metric_phase",
                &about(run, &[name, kind, ("dry_run", &dry_run)]),
                &PHASES,
                phase,
            );
        }
    }

    fn tally(&self, pass: &PassReport<'_>, meter: &mut Meter) {
        series::tally(pass, ["analysis_run_reconcile", "analysis_run_reconcile_error"], meter);
    }
}
