//! The run of each analysis, and its verdict. A verdict, once stored, stands.

use crate::analysis::runs::{has_data, metrics};
use crate::api::argo::{AnalysisPhase, AnalysisRunStatus, ExperimentRun};
use crate::base::Budget;
use crate::base::values::LONGEST_COSTLY_LIST;
use crate::kinds::experiment::observe::{Observed, Setup, named};
use crate::object::Object;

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
    for analysis in observed.owner.list("/spec/analyses").iter().take(LONGEST_COSTLY_LIST) {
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

fn judge_as_it_stands(entry: &mut ExperimentRun, run: Option<&Object>) {
    entry.phase = run.and_then(worst_so_far).unwrap_or(AnalysisPhase::Inconclusive);
    let why = match entry.phase {
        AnalysisPhase::Successful => None,
        AnalysisPhase::Inconclusive => Some("before every metric had a result"),
        _ => Some("with a metric over its limit"),
    };
    entry.message = why.map(|why| format!("Analysis '{}' was stopped {why}", entry.name));
}

/// A metric may have its verdict while the run still waits for the others.
fn worst_so_far(run: &Object) -> Option<AnalysisPhase> {
    let status: AnalysisRunStatus = run.decode("status").unwrap_or_default();
    let verdict = |name: &str| match status.metric_results.iter().find(|it| it.name == name) {
        Some(result) if matches!(result.phase, AnalysisPhase::Failed | AnalysisPhase::Error) => {
            result.phase
        }
        Some(result)
            if (result.tally.successful > 0 || result.measurements.iter().any(has_data))
                && result.phase != AnalysisPhase::Inconclusive =>
        {
            AnalysisPhase::Successful
        }
        _ => AnalysisPhase::Inconclusive,
    };
    let all = run.decode("spec").and_then(|spec| metrics(&spec, &Budget::default())).ok()?;
    let verdicts = all.iter().filter(|metric| !metric.dry_run).map(|metric| verdict(&metric.name));
    Some(verdicts.fold(AnalysisPhase::Successful, AnalysisPhase::max))
}
