//! `penstock restart`.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::edit::template_in;
use super::{Target, TargetFlags, name_of};
use crate::base::time::parse_duration;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json};
use crate::kinds::{RESTARTED_AT, Restart, TemplatePlace};
use crate::release::overview::Outcome;
use crate::runtime::now;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Restart a Rollout this long from now
    #[arg(long = "in", short = 'i', value_name = "DURATION", value_parser = parse_duration)]
    delay: Option<Duration>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn restart(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let restart = Restart::of(target.release, &target.found)
        .map_err(|why| format!("{}: {why}", target.name()))?;
    let starts_release = matches!(restart, Restart::AsRelease(_));
    if flags.delay.is_some() && starts_release {
        return Err("only a Rollout can restart later: leave out --in".into());
    }
    let (at, patch) = restart.patch(now() + flags.delay.unwrap_or_default());
    let view = target.console.edit(restart.key(), |holder| {
        let view = target.stored_view(holder);
        if let Restart::AsRelease(place) = &restart {
            template_in(holder, place)?;
            if let Some(harm) = restart.harm(&view) {
                let (name, cure) = (target.name(), cure(&target, place));
                return Err(format!("a restart of {name} would {harm}. {cure}").into());
            }
        }
        Ok::<_, Box<dyn Error>>((Some(patch.clone()), view))
    })?;
    let changed = name_of(restart.key());
    if screen.is_json {
        print_json(&json!({"object": changed, "restartAt": at, "startsRelease": starts_release}))?;
    } else if starts_release {
        let done = format!("{changed} has a new {RESTARTED_AT} in its pod template");
        print(&screen.lines(&[vec![done], target.outlook(&view)].concat()))?;
    } else {
        let mut lines = vec![
            format!("{changed} restarts at {at}"),
            "Pods from before then are replaced within maxUnavailable, with no release.".to_owned(),
        ];
        if let Outcome::Refused(cause) = view.outcome {
            lines.push(format!("Its spec is refused: {cause}"));
        }
        print(&screen.lines(&lines))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn cure(target: &Target, place: &TemplatePlace) -> String {
    if place.key == target.key {
        return "First put the promoted template back".to_owned();
    }
    let (workload, flags) = (name_of(&place.key), &target.flags);
    format!("To restart the pods that serve: kubectl rollout restart {workload}-primary{flags}")
}
