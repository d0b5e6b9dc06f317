//! What happens next to a release, and what a person can do about it.

use super::overview::{Hold, Outcome, Overview};
use crate::api::WaitReason::{
    Approval, Backoff, CanaryPods, Checks, Correction, Drain, Drift, Group, Interval, Pause,
    PrimaryPods, Resume,
};
use crate::base::Time;
use crate::base::time::span_of;
use crate::engine::command::Verb;
use crate::engine::gates::{Cause, Holder};
use crate::object::kind::RELEASE_GROUP;

/// Phases in the upstreams' words, which are all there is to go by while an upstream runs a release.
const FAILED: [&str; 3] = ["Failed", "Degraded", "Canary Failed"];
const AT_REST: [&str; 4] = ["Initialized", "Succeeded", "Healthy", "Running"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action<'a> {
    Command(Verb),
    Approve {
        through_freeze: bool,
    },
    /// Looking at the ReleaseGroup of this name.
    ExplainGroup(&'a str),
    EditSpec,
    /// Setting this field of the spec to false.
    UnsetField(&'static str),
    UnsetAnnotation(&'static str),
    ListPods,
}

/// Why a release goes no further until a person acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It is at a gate, or at a pause that has no end.
    Approval,
    Failed,
    Refused,
    Drifted,
    Paused,
}

impl Action<'_> {
    /// As a command line. `flags` are those that reach the release `name`.
    pub fn typed(self, name: &str, flags: &str) -> String {
        match self {
            Self::Command(verb) => format!("penstock {verb} {name}{flags}"),
            Self::Approve { through_freeze: false } => format!("penstock approve {name}{flags}"),
            Self::Approve { through_freeze: true } => {
                format!("penstock approve {name}{flags} --through-freeze")
            }
            Self::ExplainGroup(group) => format!("penstock explain releasegroup/{group}{flags}"),
            Self::EditSpec => format!("kubectl edit {name}{flags}"),
            Self::UnsetField(field) => format!(
                r#"kubectl patch {name}{flags} --type merge -p '{{"spec":{{"{field}":false}}}}'"#
            ),
            Self::UnsetAnnotation(key) => {
                format!("kubectl annotate {name}{flags} --overwrite {key}=false")
            }
            Self::ListPods => format!("kubectl get pods{flags}"),
        }
    }
}

pub fn is_at_rest(view: &Overview) -> bool {
    let was_at_rest = view.waiting_for.is_none() && AT_REST.contains(&view.phase.as_str());
    view.outcome == Outcome::Succeeded || view.outcome == Outcome::Unseen && was_at_rest
}

pub fn need(view: &Overview) -> Option<Need> {
    let wait = view.waiting_for.as_ref().map(|wait| (wait.reason(), wait.until.is_some()));
    match (&view.outcome, wait) {
        (Outcome::Failed(_), _) => Some(Need::Failed),
        (Outcome::Refused(_), _) => Some(Need::Refused),
        (Outcome::Drifted(_), _) => Some(Need::Drifted),
        _ if is_at_rest(view) => None,
        _ if let Some(Hold::Rule(holder)) = &view.held_by => match holder.cause {
            Cause::Approval => Some(Need::Approval),
            Cause::Mistake => Some(Need::Refused),
            Cause::Freeze | Cause::Window | Cause::Order => None,
        },
        _ if view.held_by.is_some() => Some(Need::Paused),
        (_, Some((Some(Correction), _))) => Some(Need::Refused),
        // Until the operator answers, a release is where its status last had it.
        (Outcome::Unseen, _) if FAILED.contains(&view.phase.as_str()) => Some(Need::Failed),
        (_, Some((Some(Resume), _))) => Some(Need::Paused),
        (_, Some((Some(Approval), _) | (Some(Pause), false))) => Some(Need::Approval),
        _ => None,
    }
}

/// Every command that makes sense now, less an undo, which only the history can tell.
pub fn commands(view: &Overview) -> Vec<Verb> {
    let suggested = actions(view).into_iter().filter_map(|(action, _)| match action {
        Action::Command(verb) if verb != Verb::Undo => Some(verb),
        _ => None,
    });
    let is_free = view.outcome == Outcome::Underway && view.held_by.is_none();
    let others = [Verb::PromoteFully, Verb::Pause].into_iter();
    let mut all: Vec<Verb> = suggested.collect();
    all.extend(others.filter(|verb| is_free && view.situation.admits(*verb).is_ok()));
    all.sort();
    all
}

/// What would move it on, and then what would stop it, each with its effect in words.
pub fn actions(view: &Overview) -> Vec<(Action<'_>, &'static str)> {
    let admits = |verb| view.situation.admits(verb).is_ok();
    let reason = view.waiting_for.as_ref().and_then(|wait| wait.reason());
    let onward = match (&view.outcome, &view.held_by, reason) {
        (Outcome::Refused(_), ..) => Some((Action::EditSpec, "to correct it")),
        (_, Some(Hold::Field(field)), _) => Some((Action::UnsetField(field), "to go on")),
        (_, Some(Hold::Annotation(key)), _) => Some((Action::UnsetAnnotation(key), "to go on")),
        (_, Some(Hold::Pause), _) => Some((Action::Command(Verb::Resume), "to go on")),
        (_, Some(Hold::Rule(holder)), _) => past(holder),
        (Outcome::Drifted(_), ..) => {
            Some((Action::Command(Verb::Retry), "to release this revision again"))
        }
        (Outcome::Failed(_), ..) if admits(Verb::Retry) => {
            Some((Action::Command(Verb::Retry), "to try this revision again"))
        }
        (Outcome::Underway, _, Some(Approval | Pause | Interval | Checks | Group))
            if admits(Verb::Promote) =>
        {
            Some((Action::Command(Verb::Promote), "to end this step now"))
        }
        (Outcome::Underway | Outcome::Failed(_), _, Some(CanaryPods | PrimaryPods)) => {
            Some((Action::ListPods, "to see the pods"))
        }
        _ => None,
    };
    let can_abort = view.outcome != Outcome::Unseen && admits(Verb::Abort);
    let is_guarded = view.guard.is_some() && !can_abort;
    onward
        .into_iter()
        .chain(can_abort.then_some((Action::Command(Verb::Abort), "to roll back")))
        .chain(is_guarded.then_some((Action::Command(Verb::Undo), "to go back now")))
        .collect()
}

/// The way past a policy or a group.
fn past(Holder { kind, name, cause }: &Holder) -> Option<(Action<'_>, &'static str)> {
    match cause {
        _ if name.is_empty() => None,
        _ if kind == RELEASE_GROUP.name => Some((Action::ExplainGroup(name), "to see the group")),
        Cause::Approval => {
            Some((Action::Approve { through_freeze: false }, "to approve this revision"))
        }
        _ => Some((Action::Approve { through_freeze: true }, "to let this revision through now")),
    }
}

/// What happens next, in a sentence or two.
pub fn next(view: &Overview, now: Time) -> String {
    if let Some(late) = view.lateness(now).map(span_of) {
        return format!(
            "That is {late} overdue: check that the operator runs, and serves this namespace."
        );
    }
    let wait = match (&view.outcome, &view.waiting_for) {
        (Outcome::Refused(_), _) => {
            return "No release goes forward until that is corrected.".to_owned();
        }
        (Outcome::Unseen, _) if view.held_by.is_none() => {
            return "What was last applied has yet to be taken up. If that lasts, check that the operator runs, and serves this namespace.".to_owned();
        }
        (_, Some(wait)) if view.is_going_back() => {
            return format!("It is going back, and waits for {}.", wait.message);
        }
        (Outcome::Succeeded, _) if let Some(guard) = &view.guard => {
            let (end, left) = (guard.until, span_of(guard.until.since(now)));
            return format!(
                "Its metrics are judged until {end} (in {left}). If they fail, it goes back."
            );
        }
        (Outcome::Failed(_), Some(_)) if view.step.is_some() => {
            return "It goes on by itself if the pods recover. So does a new revision.".to_owned();
        }
        (Outcome::Failed(_), _) => {
            return "Nothing more is tried, until a new revision or a retry.".to_owned();
        }
        (_, None) => return "Nothing, until a new revision is applied.".to_owned(),
        (_, Some(wait)) => wait,
    };
    let following = view.steps.get(view.step.map_or(0, |at| at + 1));
    let then = following.map_or("it finishes".to_owned(), |step| format!("it goes on to {step}"));
    let end = wait
        .until
        .as_deref()
        .and_then(Time::parse)
        .map(|end| format!("{end} (in {})", span_of(end.since(now))));
    match (wait.reason(), end) {
        (_, end) if matches!(view.held_by, Some(Hold::Rule(_))) => {
            let when = end.map_or("once that is so".to_owned(), |end| format!("at {end}"));
            format!("It goes on {when}. Meanwhile any checks go on, and no deadline runs.")
        }
        (Some(Interval), Some(end)) => format!("That is at {end}. If all is well by then, {then}."),
        (Some(Pause), Some(end)) => format!("At {end}, {then}."),
        (Some(Drain | Backoff), Some(end)) => format!("That ends by itself at {end}."),
        (_, Some(end)) => format!("It goes on as soon as that is so, and stops waiting at {end}."),
        (Some(Approval), None) => format!("No deadline. Once it is approved, {then}."),
        (Some(Checks), None) => format!("If the checks pass, {then}."),
        (Some(Pause | Resume | Correction | Drift), None) => {
            "Nothing, until someone acts.".to_owned()
        }
        (_, None) => "It goes on as soon as that is so.".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{WaitReason, WaitingFor};
    use crate::release::Situation;

    fn view(outcome: Outcome, phase: &str, wait: Option<(WaitReason, bool)>) -> Overview {
        let waiting_for = wait.map(|(reason, ends)| WaitingFor {
            reason: reason.to_string(),
            until: ends.then(String::new),
            ..WaitingFor::default()
        });
        Overview { outcome, phase: phase.to_owned(), waiting_for, ..Overview::default() }
    }

    #[test]
    fn a_person_is_needed_only_where_nothing_else_ends_the_wait() {
        use Outcome::{Drifted, Refused, Succeeded, Underway, Unseen};
        for (view, needs, rests) in [
            (view(Underway, "Paused", Some((Pause, true))), None, false),
            (view(Underway, "Paused", Some((Pause, false))), Some(Need::Approval), false),
            (view(Underway, "Progressing", Some((Checks, false))), None, false),
            (view(Underway, "Progressing", Some((Resume, false))), Some(Need::Paused), false),
            (view(Refused(String::new()), "Succeeded", None), Some(Need::Refused), false),
            (view(Drifted(String::new()), "Succeeded", None), Some(Need::Drifted), false),
            (
                Overview { held_by: Some(Hold::Field("suspend")), ..view(Succeeded, "", None) },
                None,
                true,
            ),
            (view(Unseen, "Waiting", Some((Approval, false))), Some(Need::Approval), false),
            (view(Unseen, "Degraded", Some((Resume, false))), Some(Need::Failed), false),
            (view(Unseen, "Healthy", None), None, true),
            (view(Unseen, "", None), None, false),
        ] {
            assert_eq!((need(&view), is_at_rest(&view)), (needs, rests), "{view:?}");
        }
    }

    #[test]
    fn a_command_is_offered_only_where_it_can_be_taken() {
        use Verb::{Abort, Promote, PromoteFully, Retry};
        let promoting = Situation::Promoting { can_abort: true, can_pause: false };
        for (situation, reason, held_by, verbs) in [
            (Situation::OnTrial, Approval, None, &[Promote, PromoteFully, Abort, Verb::Pause][..]),
            (Situation::OnTrial, CanaryPods, None, &[PromoteFully, Abort, Verb::Pause]),
            (Situation::OnTrial, Resume, Some(Hold::Pause), &[Abort, Verb::Resume]),
            (Situation::OnTrial, Resume, Some(Hold::Field("paused")), &[Abort]),
            (promoting, Drain, None, &[Abort]),
        ] {
            let view = Overview {
                situation,
                held_by,
                ..view(Outcome::Underway, "", Some((reason, false)))
            };
            assert_eq!(commands(&view), verbs, "{view:?}");
        }
        let failed = view(Outcome::Failed(String::new()), "", None);
        assert_eq!(commands(&Overview { situation: Situation::Failed, ..failed.clone() }), [Retry]);
        assert_eq!(commands(&Overview { situation: Situation::RollingBack, ..failed }), []);
    }
}
