//! `penstock promote`, `abort`, `pause`, `resume` and `retry`.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::{Target, TargetFlags};
use crate::base::fields;
use crate::base::time::parse_duration;
use crate::base::time::span_of;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json};
use crate::engine::command::{self, Command, Fate, Ticket, Verb};
use crate::object::Object;
use crate::release::overview::{Outcome, Overview};
use crate::runtime::{Failure, Follower, now};

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Refuse the command if this is no longer the revision [default: the one that status shows]
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// How long to wait for the operator's reply
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn give(verb: Verb, flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open_with_groups()?, flags.output.screen());
    let (mut follower, name) = (target.console.follow(false)?, target.name());
    let (owner, view) = target.look(&mut follower)?;
    let revision = match &flags.revision {
        Some(revision) => revision.clone(),
        // The status may name the revision before, which the operator would refuse to abort.
        None if verb == Verb::Abort && has_unseen_edit(&target, &owner, &mut follower)? => {
            command::LATEST.to_owned()
        }
        None => view.revision,
    };
    if revision.is_empty() {
        return Err(format!(
            "{name} has no revision yet. See why: penstock explain {name}{}",
            target.flags
        )
        .into());
    }
    target.send(&mut follower, &owner, Command::new(verb, &revision), flags.timeout)?;
    let done = verb.done();
    match screen.is_json {
        true => print_json(&json!({"command": verb.to_string(), "revision": revision}))?,
        false => print(&screen.line(&[format!("{name} {done}, revision {revision}").into()]))?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Target {
    /// Queues a command in this user's name, and gives the release as it was once that was carried
    /// out.
    pub(super) fn send(
        &self,
        follower: &mut Follower<'_>,
        owner: &Object,
        command: Command,
        timeout: Duration,
    ) -> Result<Object, Box<dyn Error>> {
        let (name, flags) = (self.name(), &self.flags);
        let command = Command { by: self.console.user(), ..command };
        let (ticket, patch) = Ticket::issue(owner, &command, now());
        let (Command { verb, revision, .. }, key) = (command, &ticket.key);
        let unknown = |failure: Failure| match failure {
            Failure::Unreachable(_) => format!(
                "{failure}. The command may have been given. See: penstock status {name}{flags}"
            ),
            _ => failure.to_string(),
        };
        self.console.patch(&self.key, &patch).map_err(unknown)?;

        let (end, mut was_seen) = (Instant::now() + timeout, false);
        let problem = loop {
            let (owner, view) = self.look(follower).map_err(unknown)?;
            match ticket.fate(&owner) {
                Fate::Taken => return Ok(owner),
                Fate::Refused(why) => break format!("cannot {verb} {name}: {why}"),
                Fate::Cleared => {
                    break format!(
                        "it was answered, and a later command has cleared the reply. See: kubectl events --for {name}{flags}"
                    );
                }
                Fate::Absent if was_seen => {
                    break format!("someone removed the annotation {key}, which withdrew it");
                }
                Fate::Absent => {}
                Fate::Queued => was_seen = true,
            }
            if end <= Instant::now() {
                let (waited, hindrance) = (span_of(timeout), hindrance(&view));
                break format!(
                    "no reply in {waited}: {hindrance}. The command stays queued, for revision {revision} only. To withdraw it: kubectl annotate {name}{flags} {key}-"
                );
            }
            follower.wait(end);
        };
        Err(problem.into())
    }
}

/// Whether the operator has yet to take in something other than commands.
fn has_unseen_edit(
    target: &Target,
    owner: &Object,
    follower: &mut Follower<'_>,
) -> Result<bool, Failure> {
    let plain = fields::keeping(&json!({"metadata": {"annotations": null}}), owner.json()).into();
    let view = follower.look(|cluster| (target.release.overview)(&plain, cluster))?;
    Ok(view.outcome == Outcome::Unseen)
}

fn hindrance(view: &Overview) -> String {
    match &view.outcome {
        Outcome::Refused(cause) => {
            format!("check that the operator runs, and correct this: {cause}")
        }
        _ => "check that the operator runs".to_owned(),
    }
}
