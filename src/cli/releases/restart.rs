//! `penstock restart`.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::edit::template_in;
use super::{Target, TargetFlags, name_of};
use crate::base::Time;
use crate::base::time::parse_duration;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json};
use crate::kinds::TemplatePlace;
use crate::object::Key;
use crate::object::kind::ROLLOUT;
use crate::release::overview::Outcome;
use crate::runtime::now;

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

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
    let is_rollout = *target.key.kind == ROLLOUT;
    if flags.delay.is_some() && !is_rollout {
        return Err("only a Rollout can restart later: leave out --in".into());
    }
    let at = now() + flags.delay.unwrap_or_default();
    let (at, (changed, lines)) = match is_rollout {
        true => (at.whole_seconds(), in_place(&target, at.whole_seconds())?),
        // With its fraction, so that two restarts within a second are two revisions.
        false => (at, as_release(&target, at)?),
    };
    match screen.is_json {
        true => print_json(&json!({
            "object": name_of(&changed),
            "restartAt": at.to_string(),
            "startsRelease": !is_rollout,
        }))?,
        false => print(&screen.lines(&lines))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The object that was changed, and what to say.
type Restart = Result<(Key, Vec<String>), Box<dyn Error>>;

fn in_place(target: &Target, at: Time) -> Restart {
    let patch = json!({"spec": {"restartAt": at.to_string()}});
    let view = target.console.edit(&target.key, |found| {
        Ok::<_, Box<dyn Error>>((Some(patch.clone()), target.stored_view(found)))
    })?;
    let mut lines = vec![
        format!("{} restarts at {at}", target.name()),
        "Pods from before then are replaced within maxUnavailable, with no release.".to_owned(),
    ];
    if let Outcome::Refused(cause) = view.outcome {
        lines.push(format!("Its spec is refused: {cause}"));
    }
    Ok((target.key.clone(), lines))
}

fn as_release(target: &Target, at: Time) -> Restart {
    let place = target.template()?;
    let patch = place.patch(json!({"metadata": {"annotations": {RESTARTED_AT: at.to_string()}}}));
    let view = target.console.edit(&place.key, |holder| {
        template_in(holder, &place)?;
        let view = target.stored_view(holder);
        let harm = match view.outcome {
            Outcome::Failed(_) => "release the revision that failed again",
            Outcome::Drifted(_) => "overwrite what was edited on its primary",
            _ => return Ok::<_, Box<dyn Error>>((Some(patch.clone()), view)),
        };
        Err(format!("a restart of {} would {harm}. {}", target.name(), cure(target, &place)).into())
    })?;
    let done = format!("{} has a new {RESTARTED_AT} in its pod template", name_of(&place.key));
    Ok((place.key, [vec![done], target.outlook(&view)].concat()))
}

fn cure(target: &Target, place: &TemplatePlace) -> String {
    if place.key == target.key {
        return "First put the promoted template back".to_owned();
    }
    let (workload, flags) = (name_of(&place.key), &target.flags);
    format!("To restart the pods that serve: kubectl rollout restart {workload}-primary{flags}")
}
