//! What a Rollout tells the history.

use super::advance::Next;
use super::observe::Observed;
use super::stage::Stage;
use crate::release::history::{Content, Facts, Progress};

pub fn facts<'a>(observed: &'a Observed, next: &Next) -> Option<Facts<'a>> {
    let (snapshot, decision) = (observed.snapshot.as_ref().ok()?, next.decision.as_ref()?);
    let current = &snapshot.current;
    let progress = match &decision.progress.state.stage {
        Stage::Aborted { cause, .. } => Progress::Failed(cause.clone().unwrap_or("aborted".into())),
        _ if decision.timed_out => Progress::Overdue("it has missed its progress deadline".into()),
        Stage::Promoted if current.available() >= snapshot.spec.replicas => Progress::Succeeded,
        _ => Progress::Underway,
    };
    let is_known = !snapshot.source.is_unknown();
    Some(Facts {
        wanted: current.hash.clone(),
        progress,
        live: decision.progress.stable.clone(),
        content: Box::new(move |hash| match snapshot.set(Some(hash))? {
            _ if hash == current.hash => {
                is_known.then(|| Content::of(snapshot.source.template.0.clone()))
            }
            set => (set.available() > 0).then(|| Content::of(set.template().0)),
        }),
    })
}
