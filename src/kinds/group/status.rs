//! The status that clients read, and that tells each member how far it may go.

use serde_json::{Value, json};

use super::advance::Next;
use super::member::Member;
use super::observe::Observed;
use super::state::Stage;
use crate::api::Opaque;
use crate::api::penstock::{GroupStatus, MemberStatus};
use crate::base::{Time, fields, text};
use crate::engine::WaitReason;
use crate::release::condition::{all_dated, condition, waiting_for};
use crate::release::standing::{self, Standing};

/// It is there only while it is false.
const COMPLETE: &str = "Complete";

pub fn status(observed: &Observed, next: &Next, now: Time) -> Value {
    let (owner, round) = (&observed.owner, &next.state.round);
    let failed = observed.members.iter().find(|member| member.has_failed());
    let (phase, message) = match (&round.stage, failed) {
        (Stage::Progressing, _) => ("Progressing", None),
        (Stage::Paused, _) => ("Paused", None),
        (Stage::RollingBack { cause }, _) => ("RollingBack", Some(cause.clone())),
        (Stage::Failed { cause }, _) => ("Failed", Some(cause.clone())),
        (_, Some(member)) => {
            ("Failed", Some(format!("the last revision of {} is not live", member.id)))
        }
        (Stage::Idle, _) => ("Idle", None),
        (Stage::Succeeded, _) => ("Succeeded", None),
    };
    let underway =
        observed.members.iter().find(|it| it.release().is_some() && round.is_going_forward());
    let gaps = gaps(observed, next).map(|gaps| condition(COMPLETE, "False", "MemberMissing", gaps));
    let mut status = GroupStatus {
        phase: phase.to_owned(),
        message,
        round: round.name(),
        wave: underway.map(|member| observed.spec.wave_name(member.wave).to_owned()),
        members: members(observed, next),
        conditions: all_dated(gaps, owner, now),
        observed_generation: Some(owner.generation()),
        waiting_for: next.wait.as_ref().map(|wait| waiting_for(wait, owner, now)),
        state: Some(Opaque(next.state.store())),
        ..GroupStatus::default()
    };
    if observed.state.is_err() {
        status.state = Some(Opaque(owner.at("/status/state").clone()));
    }
    let standing = standing_of(observed, next, &status);
    standing::report(fields::without_nulls(json!(status)), Some(standing), owner, None, now)
}

fn standing_of(observed: &Observed, next: &Next, status: &GroupStatus) -> Standing {
    let stalled = |reason: &str, message: String| Standing::Stalled(reason.to_owned(), message);
    let mut members = observed.members.iter();
    let ambiguous =
        members.clone().find_map(|it| Some(format!("{} {}", it.id, it.ambiguity.as_ref()?)));
    let refused = members.find_map(|it| Some(format!("{} is refused: {}", it.id, it.refusal()?)));
    match (&next.refusal, &status.message, &next.wait) {
        (Some(refusal), ..) => stalled(&refusal.reason().to_string(), refusal.to_string()),
        _ if let Some(ambiguous) = ambiguous => stalled("MemberAmbiguous", ambiguous),
        (_, Some(cause), _) => stalled(&status.phase, cause.clone()),
        (.., Some(wait)) if wait.reason == WaitReason::Correction => {
            stalled("Blocked", format!("Waiting for {wait}"))
        }
        (.., Some(wait)) => {
            Standing::Reconciling(status.phase.clone(), format!("Waiting for {wait}"))
        }
        _ if let Some(refused) = refused => stalled("MemberRefused", refused),
        _ if let Some(member) = observed
            .members
            .iter()
            .find(|it| it.history.latest.is_none() || it.history.underway().is_some()) =>
        {
            Standing::Reconciling(
                "Deploying".to_owned(),
                format!("Waiting for {} to be deployed", member.id),
            )
        }
        _ => Standing::Ready(status.phase.clone()),
    }
}

/// The waves that select nothing, and the members that were deleted in mid-release.
fn gaps(observed: &Observed, next: &Next) -> Option<String> {
    let is_empty = |wave: &usize| observed.members.iter().all(|member| member.wave != *wave);
    let empty = (0..observed.spec.waves.len()).filter(is_empty).map(|wave| {
        format!(
            "Wave {} selects no release of its own, and holds nobody up",
            observed.spec.wave_name(wave)
        )
    });
    let gone = next
        .state
        .round
        .entries
        .keys()
        .filter(|id| observed.members.iter().all(|it| it.id != **id));
    let all: Vec<String> =
        empty.chain(gone.map(|id| format!("{id} was deleted before it was promoted"))).collect();
    (!all.is_empty()).then(|| text::excerpt(&all.join(". "), 1000))
}

fn members(observed: &Observed, next: &Next) -> Vec<MemberStatus> {
    let present =
        observed.members.iter().map(|member| (member.wave, of_member(observed, next, member)));
    let gone = next
        .state
        .round
        .entries
        .iter()
        .filter(|(id, _)| observed.members.iter().all(|it| it.id != **id));
    let gone = gone.map(|(id, entry)| {
        let status = MemberStatus {
            kind: entry.kind.clone(),
            name: id.rsplit('/').next().unwrap_or_default().to_owned(),
            wave: observed.spec.wave_name(entry.wave).to_owned(),
            state: "Deleted".to_owned(),
            ..MemberStatus::default()
        };
        (entry.wave, status)
    });
    let mut all: Vec<_> = present.chain(gone).collect();
    all.sort_by_key(|(wave, _)| *wave);
    all.into_iter().map(|(_, status)| status).collect()
}

fn of_member(observed: &Observed, next: &Next, member: &Member) -> MemberStatus {
    let (verdict, entry) =
        (next.verdicts.get(&member.id), next.state.round.entries.get(&member.id));
    let (cleared, wait) =
        (verdict.and_then(|it| it.cleared), verdict.and_then(|it| it.wait.as_ref()));
    let release = member.release().filter(|_| verdict.is_some()).map(|it| &it.row);
    let state = match entry {
        _ if member.ambiguity.is_some() => "Ambiguous",
        _ if member.refusal().is_some() => "Refused",
        _ if member.has_failed() && next.state.taken_back.contains(&member.id) => "RolledBack",
        _ if member.has_failed() => "Failed",
        _ if release.is_some() && (cleared.is_none() || wait.is_some() && member.is_ready()) => {
            "Waiting"
        }
        _ if member.history.underway().is_some() => "Releasing",
        Some(entry) if entry.promoted.as_ref() == Some(&member.history.live) => "Promoted",
        _ => "Idle",
    };
    MemberStatus {
        kind: member.kind.name.to_owned(),
        name: member.object.name().to_owned(),
        wave: observed.spec.wave_name(member.wave).to_owned(),
        state: state.to_owned(),
        release: release.map(|row| row.number),
        revision: release.map(|row| row.revision.clone()),
        cleared,
        waits_for: wait.map(|wait| text::excerpt(&wait.message, 700)),
        until: wait.and_then(|wait| wait.until).map(|time| time.to_string()),
    }
}
