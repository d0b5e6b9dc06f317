//! `penstock explain`. It puts what the operator stored into words, and decides nothing itself.

use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::picture::{headline, points, step_of};
use super::{Target, TargetFlags};
use crate::api::WaitingFor;
use crate::base::Time;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Row, Screen, Span, Tone, print, print_json, span_of};
use crate::release::overview::{Hold, Outcome, Overview};
use crate::runtime::now;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Serialize)]
struct Explanation {
    #[serde(flatten)]
    view: Overview,
    next: String,
    commands: Vec<Suggestion>,
}

#[derive(Serialize)]
struct Suggestion {
    command: String,
    effect: &'static str,
}

pub fn explain(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let (_, view) = target.look(&mut target.console.follow()?)?;
    let explanation =
        Explanation { next: next(&view, now()), commands: commands(&view, &target), view };
    match screen.is_json {
        true => print_json(&explanation)?,
        false => print(&explanation.text(&screen, &target.name(), now()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn next(view: &Overview, now: Time) -> String {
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
    match (wait.reason.as_str(), end) {
        ("Interval", Some(end)) => format!("That is at {end}. If all is well by then, {then}."),
        ("Pause", Some(end)) => format!("At {end}, {then}."),
        ("Drain" | "Backoff", Some(end)) => format!("That ends by itself at {end}."),
        (_, Some(end)) => format!("It goes on as soon as that is so, and stops waiting at {end}."),
        ("Approval", None) => format!("No deadline. Once it is approved, {then}."),
        ("Checks", None) => format!("If the checks pass, {then}."),
        ("Pause" | "Resume" | "Correction" | "Drift", None) => {
            "Nothing, until someone acts.".to_owned()
        }
        (_, None) => "It goes on as soon as that is so.".to_owned(),
    }
}

fn commands(view: &Overview, target: &Target) -> Vec<Suggestion> {
    let suggest = |start: &str, more: &str, effect: &'static str| Suggestion {
        command: format!("{start} {}{}{more}", target.name(), target.flags),
        effect,
    };
    let reason = view.waiting_for.as_ref().map_or("", |wait| &wait.reason);
    // An ExtendedDaemonSet's last step, and a Canary's, is the promotion itself.
    let is_on_trial = view.kind == "Rollout" && view.step != Some(view.steps.len())
        || view.step.is_none_or(|at| at + 1 < view.steps.len()) && view.phase != "Initializing";
    let onward = match (&view.outcome, &view.held_by, reason) {
        (Outcome::Refused(_), ..) => Some(suggest("kubectl edit", "", "to correct it")),
        (_, Some(Hold::Field(field)), _) => Some(suggest(
            "kubectl patch",
            &format!(r#" --type merge -p '{{"spec":{{"{field}":false}}}}'"#),
            "to go on",
        )),
        (_, Some(Hold::Annotation(key)), _) => {
            Some(suggest("kubectl annotate", &format!(" --overwrite {key}=false"), "to go on"))
        }
        (_, Some(Hold::Pause), _) => Some(suggest("penstock resume", "", "to go on")),
        (Outcome::Drifted(_), ..) => {
            Some(suggest("penstock retry", "", "to release this revision again"))
        }
        (Outcome::Failed(_), ..) if view.step.is_none() => {
            Some(suggest("penstock retry", "", "to try this revision again"))
        }
        (Outcome::Underway, _, "Approval" | "Pause" | "Interval" | "Checks") if is_on_trial => {
            Some(suggest("penstock promote", "", "to end this step now"))
        }
        (Outcome::Underway | Outcome::Failed(_), _, "CanaryPods" | "PrimaryPods") => {
            Some(Suggestion {
                command: format!("kubectl get pods{}", target.flags),
                effect: "to see the pods",
            })
        }
        _ => None,
    };
    let is_under_way = match view.outcome {
        Outcome::Underway => !["Initialized", "Succeeded"].contains(&&*view.phase),
        Outcome::Refused(_) => view.step.is_some(),
        Outcome::Failed(_) => view.step.is_some(),
        Outcome::Unseen | Outcome::Succeeded | Outcome::Drifted(_) => false,
    };
    let can_abort = is_under_way && (is_on_trial || view.has_fallback);
    onward
        .into_iter()
        .chain(can_abort.then(|| suggest("penstock abort", "", "to roll back")))
        .collect()
}

impl Explanation {
    fn text(&self, screen: &Screen, name: &str, now: Time) -> String {
        let (view, mut rows) = (&self.view, Vec::<Row>::new());
        let mut add =
            |title: &str, line: Vec<Span>| rows.push(vec![vec![Tone::Strong.on(title)], line]);
        if let Some((step, at)) = step_of(view).zip(view.step.and_then(|at| view.steps.get(at))) {
            add("Step", vec![format!("{step}: {at}").into()]);
        }
        if !view.images.is_empty() {
            add("Images", vec![view.images.join(", ").into()]);
        }
        match (&view.outcome, &view.waiting_for) {
            (Outcome::Failed(cause) | Outcome::Refused(cause), _) => {
                add("Cause", vec![Tone::Bad.on(cause)])
            }
            (_, Some(WaitingFor { message, since, .. })) => {
                add("Waiting", vec![format!("for {message}").into()]);
                let ago =
                    Time::parse(since).map(|since| format!(" ({} ago)", span_of(now.since(since))));
                add("Since", vec![since.into(), ago.unwrap_or_default().into()]);
            }
            _ => {}
        }
        for metric in &view.metrics {
            add(
                "Metric",
                [
                    vec![format!("{}, limit {}:  ", metric.name, metric.limit).into()],
                    points(metric),
                ]
                .concat(),
            );
            if !metric.query.is_empty() {
                add("", vec![Tone::Faint.on(&metric.query)]);
            }
        }
        add("Next", vec![(&self.next).into()]);
        for (index, Suggestion { command, effect }) in self.commands.iter().enumerate() {
            add(
                if index == 0 { "Run" } else { "" },
                vec![command.into(), Tone::Faint.on(format!("  # {effect}"))],
            );
        }
        screen.line(&headline(name, view)) + &screen.table(&rows)
    }
}
