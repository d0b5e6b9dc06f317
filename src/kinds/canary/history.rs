//! What a Canary tells the history.

use super::advance::Next;
use super::observe::Observed;
use super::state::Stage;
use crate::object::Revision;
use crate::release::history::{Facts, Progress};

pub fn facts<'a>(observed: &'a Observed, next: &Next) -> Option<Facts<'a>> {
    let (state, workloads) = (next.state.as_ref()?, &observed.snapshot.as_ref().ok()?.workloads);
    let is_undone = next.past.undo.is_some();
    let wanted = if is_undone { &state.promoted } else { &state.applied };
    let progress = match &state.stage {
        stage if is_undone && stage.is_at_rest() => Progress::Succeeded,
        _ if is_undone => Progress::Underway,
        Stage::Initialized | Stage::Succeeded => Progress::Succeeded,
        Stage::Stranded { cause, .. } => Progress::Overdue(cause.clone()),
        stage => stage.failure().cloned().map_or(Progress::Underway, Progress::Failed),
    };
    Some(Facts {
        wanted: wanted.to_string(),
        progress,
        live: Some(state.promoted.to_string()),
        content: Box::new(|revision| workloads.content_of(&Revision::stored(revision))),
    })
}
