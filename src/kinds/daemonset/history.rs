//! What an ExtendedDaemonSet tells the history.

use super::advance::Next;
use super::observe::Observed;
use super::record::Update;
use crate::engine::WaitReason;
use crate::release::history::{Content, Facts, Progress};

pub fn facts<'a>(observed: &'a Observed, next: &Next) -> Option<Facts<'a>> {
    let (snapshot, decision) = (observed.snapshot.as_ref().ok()?, next.decision.as_ref()?);
    let (latest, record) = (&snapshot.latest, &decision.record);
    let is_idle = |reason| matches!(reason, WaitReason::Nodes | WaitReason::Resume);
    let is_done = record.update == Update::Done;
    let is_whole = is_done && next.wait.as_ref().is_none_or(|wait| is_idle(wait.reason));
    let progress = match record.failure() {
        Some(failure) => Progress::Failed(failure.reason.clone()),
        None if record.active == latest.name() && is_whole => Progress::Succeeded,
        None => Progress::Underway,
    };
    Some(Facts {
        wanted: latest.name().to_owned(),
        progress,
        live: record.whole_fleet(&decision.work.counts).map(str::to_owned),
        content: Box::new(|name| {
            let revision = snapshot.revision(name)?;
            let is_known =
                name == latest.name() || revision.child.at("/status/ready").as_u64() > Some(0);
            is_known.then(|| Content::of(revision.blueprint.template.clone()))
        }),
    })
}
