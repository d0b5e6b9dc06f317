//! Where a group stands, from its status. Its steps are its waves, and its revision is the round.

use super::member::{Member, MemberKind};
use super::observe::observe;
use super::spec::Spec;
use crate::api::penstock::GroupStatus;
use crate::object::kind::RELEASE_GROUP;
use crate::object::{Cluster, Object, Unreadable};
use crate::release::Situation;
use crate::release::overview::{Hold, Outcome, Overview, is_answered};

pub fn overview(
    owner: &Object,
    cluster: &dyn Cluster,
    kinds: &[MemberKind],
) -> Result<Overview, Unreadable> {
    let status: GroupStatus = owner.decode("status").unwrap_or_default();
    let mut view = Overview::of(RELEASE_GROUP.name, owner, &status.phase, &status.round);
    view.steps = Spec::parse(owner).waves.into_iter().map(|wave| wave.name).collect();
    view.step = match status.phase.as_str() {
        "Succeeded" => Some(view.steps.len()),
        _ => view.steps.iter().position(|name| Some(name) == status.wave.as_ref()),
    };
    view.situation = match status.phase.as_str() {
        "Progressing" | "Paused" => Situation::OnTrial,
        "RollingBack" => Situation::RollingBack,
        "Failed" => Situation::Failed,
        _ => Situation::AtRest,
    };
    view.held_by = (status.phase == "Paused").then_some(Hold::Pause);
    let stalled = status.conditions.iter().find(|it| it.kind == "Stalled");
    view.outcome = match (stalled, status.message, &view.waiting_for) {
        _ if !is_answered(owner) => Outcome::Unseen,
        (_, Some(cause), Some(wait)) if view.situation == Situation::RollingBack => {
            Outcome::Failed(format!("{cause}. It is going back, and waits for {}", wait.message))
        }
        (Some(it), ..) if !["Failed", "Blocked"].contains(&it.reason.as_str()) => {
            Outcome::Refused(it.message.clone())
        }
        (_, Some(cause), _) => Outcome::Failed(cause),
        (_, _, None) if status.conditions.iter().all(|it| it.kind != "Reconciling") => {
            Outcome::Succeeded
        }
        _ => Outcome::Underway,
    };
    // A change to a member does not show in the group's generation.
    if matches!(view.situation, Situation::AtRest | Situation::Failed)
        && !matches!(view.outcome, Outcome::Refused(_))
    {
        let is_news = |member: &Member| {
            let own = status
                .members
                .iter()
                .find(|it| it.kind == member.kind.name && it.name == member.object.name());
            let release = member.release().map(|it| it.row.number);
            member.is_unseen() || own.is_none_or(|own| own.release != release)
        };
        if observe(owner, cluster, kinds).ok_or(Unreadable::Loading)?.members.iter().any(is_news) {
            view.outcome = Outcome::Unseen;
        }
    }
    Ok(Overview { members: status.members, ..view })
}
