//! The run of each analysis, and its verdict. A verdict, once stored, stands.

use crate::analysis::runs::metrics;
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, ExperimentRun};
use crate::experiment::observe::{Observed, Setup, named};
use crate::model::Object;

pub fn follow(observed: &Observed, entries: &mut [ExperimentRun]) {
    for entry in entries.iter_mut().filter(|entry| !entry.phase.is_finished()) {
        let Some(run) = named(&observed.owned.runs, &entry.analysis_run) else { continue };
        let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
        (entry.phase, entry.message) = (status.phase, status.message);
        if entry.phase == AnalysisPhase::Successful && *run.at("/spec/terminate") == true {
            judge_as_it_stands(entry, Some(run));
        }
    }
}

/// Records the name of each run before it is made.
pub fn start(setup: &Setup, entries: &mut Vec<ExperimentRun>) {
    for missing in &setup.missing_runs {
        let entry = entry(entries, &missing.analysis);
        entry.analysis_run.clone_from(&missing.child.key.name);
        (entry.phase, entry.message) = (AnalysisPhase::Pending, None);
    }
}

/// Gives a verdict to every analysis that has none.
pub fn cut_short(observed: &Observed, entries: &mut Vec<ExperimentRun>) {
    // From the raw spec, which may be one that is refused.
    for analysis in observed.owner.list("/spec/analyses") {
        entry(entries, analysis["name"].as_str().unwrap_or_default());
    }
    for entry in entries.iter_mut().filter(|entry| !entry.phase.is_finished()) {
        judge_as_it_stands(entry, named(&observed.owned.runs, &entry.analysis_run));
    }
}

fn entry<'a>(entries: &'a mut Vec<ExperimentRun>, analysis: &str) -> &'a mut ExperimentRun {
    let index = entries.iter().position(|entry| entry.name == analysis).unwrap_or_else(|| {
        entries.push(ExperimentRun { name: analysis.to_owned(), ..ExperimentRun::default() });
        entries.len() - 1
    });
    &mut entries[index]
}

/// For a run that has tripped no limit so far.
fn judge_as_it_stands(entry: &mut ExperimentRun, run: Option<&Object>) {
    (entry.phase, entry.message) = if run.is_some_and(has_measured) {
        (AnalysisPhase::Successful, None)
    } else {
        let message =
            format!("Analysis '{}' ended before it had measured every metric", entry.name);
        (AnalysisPhase::Inconclusive, Some(message))
    };
}

fn has_measured(run: &Object) -> bool {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let measured = |name: &str| {
        status.metric_results.iter().any(|result| result.name == name && result.tally.count > 0)
    };
    let wanted = run.decode("spec").and_then(|spec| metrics(&spec));
    wanted.is_ok_and(|all| all.iter().all(|metric| metric.dry_run || measured(&metric.name)))
}
