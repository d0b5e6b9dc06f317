//! The status, in upstream's shape.

use serde_json::{Value, json};

use super::advance::Next;
use super::observe::Observed;
use crate::api::Condition;
use crate::api::argo::{AnalysisPhase, ExperimentStatus};
use crate::base::{Time, fields};
use crate::release::condition::{condition, dated, waiting_for};

pub fn status(observed: &Observed, next: &Next, now: Time) -> Value {
    let before = &observed.before;
    let conditions = match observed.setup {
        Some(_) => {
            conditions(observed, next).map(|c| dated(c, &before.conditions, None, now)).collect()
        }
        None => before.conditions.clone(),
    };
    fields::without_nulls(json!(ExperimentStatus {
        phase: Some(next.phase),
        message: next.message.clone(),
        template_statuses: next.templates.clone(),
        available_at: next.available_at.map(|time| time.to_string()),
        conditions,
        analysis_runs: next.runs.clone(),
        scale_down_at: next.teardown.map(|teardown| teardown.at.to_string()),
        waiting_for: next.wait.as_ref().map(|w| waiting_for(w, &observed.owner, now)),
    }))
}

fn conditions(observed: &Observed, next: &Next) -> impl Iterator<Item = Condition> {
    let (status, reason, words) = match next.phase {
        AnalysisPhase::Pending => ("True", "ReplicaSetUpdated", "is waiting for its pods"),
        AnalysisPhase::Running => ("True", "NewReplicaSetAvailable", "is running"),
        AnalysisPhase::Successful => ("False", "ExperimentCompleted", "has succeeded"),
        _ => ("False", "ExperimentFailed", "has ended without success"),
    };
    let message = format!("Experiment {:?} {words}.", observed.owner.name());
    let invalid = observed
        .refusal()
        .map(|why| condition("InvalidSpec", "True", "InvalidSpec", why.to_string()));
    [condition("Progressing", status, reason, message)].into_iter().chain(invalid)
}
