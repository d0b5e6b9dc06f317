//! The events of one pass, under upstream's reasons.

use std::fmt::Debug;

use super::Next;
use crate::api::argo::{AnalysisPhase, TemplatePhase};
use crate::engine::Pass;
use crate::kinds::experiment::observe::{Group, Observed};
use crate::object::EventType::{Normal, Warning};
use crate::object::{Event, EventType, Object};

pub fn announce(observed: &Observed, next: &Next, pass: &mut Pass<'_>) {
    let before = &observed.before;
    for template in &next.templates {
        let was = before.template_statuses.iter().find(|t| t.name == template.name);
        pass.events.extend(transition(
            &format!("Template '{}'", template.name),
            (was.map(|was| was.status), template.status),
            &template.message,
            template_reason(template.status),
        ));
    }
    for run in &next.runs {
        let was = before.analysis_runs.iter().find(|was| was.name == run.name);
        let (kind, _, reason) = phase_reasons(run.phase);
        let subject = format!("AnalysisRun '{}'", run.name);
        let change = (was.map(|was| was.phase), run.phase);
        pass.events.extend(transition(&subject, change, &run.message, (kind, reason)));
    }
    let (kind, reason, _) = phase_reasons(next.phase);
    let change = (before.phase, next.phase);
    pass.events.extend(transition("Experiment", change, &next.message, (kind, reason)));

    if next.teardown.is_some_and(|teardown| teardown.is_due) {
        pass.complaints.extend(observed.owned.replica_sets.iter().flat_map(|set| scaling(set, 0)));
    }
    if next.phase.is_finished() {
        return;
    }
    if let Some(refusal) = observed.refusal() {
        pass.complaints.push(Event::new(Warning, refusal.reason().into(), &refusal.to_string()));
    }
    for group in observed.usable_setup().into_iter().flat_map(|setup| &setup.groups) {
        let is_new = before.template_statuses.iter().all(|t| t.name != group.template.name);
        announce_group(group, is_new, pass);
    }
}

fn announce_group(group: &Group, is_new: bool, pass: &mut Pass<'_>) {
    let template = &group.template;
    match &group.replica_set.live {
        Some(set) => pass.complaints.extend(scaling(set, template.replicas)),
        None if is_new => {
            let (name, size) = (&template.replica_set, template.replicas);
            let message = format!("Creating ReplicaSet {name} with size {size}");
            pass.events.push(Event::new(Normal, "NewReplicaSetCreated", &message));
        }
        None => {}
    }
    if is_new && template.service.is_some() && group.service.is_none() {
        let message = format!("Template '{}' gets no Service: it has no ports", template.name);
        pass.events.push(Event::new(Warning, "ServiceSkipped", &message));
    }
}

fn scaling(set: &Object, to: u32) -> Option<Event> {
    let from = set.count("/spec/replicas");
    let message = format!("Scaling ReplicaSet {} from {from} to {to}", set.name());
    (from != to).then(|| Event::new(Normal, "ScalingReplicaSet", &message))
}

fn transition<Phase: Debug + PartialEq>(
    subject: &str,
    (from, to): (Option<Phase>, Phase),
    detail: &Option<String>,
    (kind, reason): (EventType, &'static str),
) -> Option<Event> {
    if from.as_ref() == Some(&to) {
        return None;
    }
    let from = from.map(|phase| format!("{phase:?}")).unwrap_or_default();
    let detail = detail.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    Some(Event::new(kind, reason, &format!("{subject} transitioned from {from} -> {to:?}{detail}")))
}

fn template_reason(phase: TemplatePhase) -> (EventType, &'static str) {
    match phase {
        TemplatePhase::Progressing => (Normal, "TemplateProgressing"),
        TemplatePhase::Running => (Normal, "TemplateRunning"),
        TemplatePhase::Successful => (Normal, "TemplateSuccessful"),
        TemplatePhase::Failed => (Warning, "TemplateFailed"),
        TemplatePhase::Error => (Warning, "TemplateError"),
    }
}

/// A phase's event type, and its event reasons for the Experiment and for an AnalysisRun.
fn phase_reasons(phase: AnalysisPhase) -> (EventType, &'static str, &'static str) {
    match phase {
        AnalysisPhase::Pending => (Normal, "ExperimentPending", "AnalysisRunPending"),
        AnalysisPhase::Running => (Normal, "ExperimentRunning", "AnalysisRunRunning"),
        AnalysisPhase::Successful => (Normal, "ExperimentSuccessful", "AnalysisRunSuccessful"),
        AnalysisPhase::Inconclusive => {
            (Warning, "ExperimentInconclusive", "AnalysisRunInconclusive")
        }
        AnalysisPhase::Error => (Warning, "ExperimentError", "AnalysisRunError"),
        AnalysisPhase::Failed => (Warning, "ExperimentFailed", "AnalysisRunFailed"),
    }
}
