//! Decides an Experiment's phase, and when its pods go.

mod analyses;
mod events;
mod templates;

use std::time::Duration;

use super::observe::{Observed, Setup, named};
use super::spec;
use crate::api::argo::{AnalysisPhase, ExperimentRun, TemplatePhase, TemplateStatus};
use crate::base::Time;
use crate::engine::{Pass, Wait, WaitReason};

pub struct Next {
    pub phase: AnalysisPhase,
    pub message: Option<String>,
    pub available_at: Option<Time>,
    pub templates: Vec<TemplateStatus>,
    pub runs: Vec<ExperimentRun>,
    /// Only while a finished Experiment has pods or Services.
    pub teardown: Option<Teardown>,
    pub wait: Option<Wait>,
}

#[derive(Clone, Copy)]
pub struct Teardown {
    pub at: Time,
    pub is_due: bool,
}

type Verdict = (AnalysisPhase, Option<String>);

pub fn advance(observed: &Observed, drain_delay: Duration, pass: &mut Pass<'_>) -> Next {
    let before = &observed.before;
    let mut next = Next {
        phase: before.phase.unwrap_or_default(),
        message: before.message.clone(),
        available_at: before.available_at.as_deref().and_then(Time::parse),
        templates: templates::assess(observed, pass),
        runs: before.analysis_runs.clone(),
        teardown: None,
        wait: None,
    };
    if !next.phase.is_finished() {
        run(observed, &mut next, pass);
    }
    if next.phase.is_finished() {
        wind_down(observed, &mut next, drain_delay, pass);
    }
    if let Some(failure) = pass.write_failure {
        next.wait = Some(Wait::for_write(failure));
    }
    events::announce(observed, &next, pass);
    next
}

fn run(observed: &Observed, next: &mut Next, pass: &mut Pass<'_>) {
    analyses::follow(observed, &mut next.runs);
    if let Some(failure) = failure(next) {
        return finish(observed, next, failure);
    }
    if *observed.owner.at("/spec/terminate") == true {
        return finish(observed, next, (AnalysisPhase::Successful, None));
    }
    next.message = observed.refusal().map(ToString::to_string);
    let Some(setup) = observed.usable_setup() else {
        next.wait = observed.refusal().map(Wait::for_correction);
        return;
    };
    let shortage = templates::shortage(setup, &next.templates);
    next.phase = if shortage.is_some() { AnalysisPhase::Pending } else { AnalysisPhase::Running };
    // Runs start from a stored `availableAt`, which their arguments may quote.
    if next.available_at.is_some() {
        analyses::start(setup, &mut next.runs);
    } else if shortage.is_none() {
        next.available_at = Some(pass.now.whole_seconds());
    }
    match (ending(observed, setup, next, pass), shortage) {
        (Ok(message), None) => finish(observed, next, (AnalysisPhase::Successful, message)),
        (_, Some(wait)) | (Err(wait), None) => next.wait = Some(wait),
    }
}

/// The message with which the Experiment has run its course, or what that still takes.
fn ending(
    observed: &Observed,
    setup: &Setup,
    next: &Next,
    pass: &mut Pass<'_>,
) -> Result<Option<String>, Wait> {
    let passed = |name: &str| {
        next.runs.iter().any(|run| run.name == name && run.phase == AnalysisPhase::Successful)
    };
    let analyses = &setup.spec.written.analyses;
    let required: Vec<_> = analyses.iter().filter(|a| a.required_for_completion).collect();
    if let Some(open) = required.iter().find(|analysis| !passed(&analysis.name)) {
        return Err(Wait::new(
            WaitReason::Checks,
            format!("the verdict of analysis {}", open.name),
        ));
    }
    if !required.is_empty() {
        return Ok(Some("Required AnalysisRuns completed".to_owned()));
    }
    let Some((start, duration)) = next.available_at.zip(setup.spec.duration) else {
        return Err(Wait::new(
            WaitReason::Resume,
            "spec.terminate to be set, as there is no duration",
        ));
    };
    // A run gets the whole duration, however long the API server took to accept it.
    if let Some(missing) = setup.missing_runs.first() {
        return Err(Wait::new(WaitReason::Checks, format!("the start of {}", missing.child.key)));
    }
    let runs = next.runs.iter().filter_map(|run| named(&observed.owned.runs, &run.analysis_run));
    let created = runs.filter_map(|run| Time::parse(run.text("/metadata/creationTimestamp")));
    let end = created.map(|stamp| pass.own_time(stamp)).fold(start, Time::max) + duration;
    if pass.reached(end) {
        return Ok(None);
    }
    Err(Wait::new(WaitReason::Interval, "the end of spec.duration").until(end))
}

/// The worst verdict of a template or an analysis, unless all is well so far.
fn failure(next: &Next) -> Option<Verdict> {
    let of_templates = next.templates.iter().filter_map(|template| match template.status {
        TemplatePhase::Failed => Some((AnalysisPhase::Failed, &template.message)),
        TemplatePhase::Error => Some((AnalysisPhase::Error, &template.message)),
        _ => None,
    });
    let of_runs = next.runs.iter().map(|run| (run.phase, &run.message));
    of_templates
        .chain(of_runs)
        .filter(|(phase, _)| phase.is_finished() && *phase != AnalysisPhase::Successful)
        .max_by_key(|(phase, _)| *phase)
        .map(|(phase, message)| (phase, message.clone()))
}

fn finish(observed: &Observed, next: &mut Next, verdict: Verdict) {
    analyses::cut_short(observed, &mut next.runs);
    let spoiled = failure(next).filter(|_| verdict.0 == AnalysisPhase::Successful);
    (next.phase, next.message) = spoiled.unwrap_or(verdict);
    for template in &mut next.templates {
        if matches!(template.status, TemplatePhase::Progressing | TemplatePhase::Running) {
            template.status = TemplatePhase::Successful;
        }
    }
}

fn wind_down(observed: &Observed, next: &mut Next, drain_delay: Duration, pass: &mut Pass<'_>) {
    let owned = &observed.owned;
    let has_pods = owned.replica_sets.iter().any(|set| set.count("/spec/replicas") > 0);
    if !has_pods && owned.services.is_empty() {
        return;
    }
    // A Rollout takes its traffic off these Services only when it sees the end.
    let drain = if owned.services.is_empty() { Duration::ZERO } else { drain_delay };
    let stored = observed.before.scale_down_at.as_deref().and_then(Time::parse);
    let at = stored.unwrap_or(pass.now + spec::scale_down_delay(&observed.owner).max(drain));
    let is_due = pass.reached(at);
    next.teardown = Some(Teardown { at, is_due });
    next.wait = Some(Wait::new(WaitReason::Drain, "the scale-down delay").until(at));
}
