//! `penstock explain`. It puts what the operator stored into words, and decides nothing itself.

use std::process::ExitCode;

use clap::Args;
use serde::Serialize;

use super::picture::{headline, points};
use super::{Target, TargetFlags};
use crate::api::WaitingFor;
use crate::base::Time;
use crate::base::time::span_of;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Row, Screen, Span, Tone, print, print_json};
use crate::release::explanation::{actions, next};
use crate::release::overview::{Outcome, Overview};
use crate::release::words::step_of;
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
    let (target, screen) = (flags.target.open_with_groups()?, flags.output.screen());
    let (_, view) = target.look(&mut target.console.follow(false)?)?;
    let explanation =
        Explanation { next: next(&view, now()), commands: commands(&view, &target), view };
    match screen.is_json {
        true => print_json(&explanation)?,
        false => print(&explanation.text(&screen, &target.name(), now()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn commands(view: &Overview, target: &Target) -> Vec<Suggestion> {
    let (name, flags) = (target.name(), &target.flags);
    actions(view)
        .into_iter()
        .map(|(it, effect)| Suggestion { command: it.typed(&name, flags), effect })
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
