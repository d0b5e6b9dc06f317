//! `penstock promote`, `abort`, `pause`, `resume` and `retry`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::TargetFlags;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json, span_of};
use crate::model::command::{self, Verb};
use crate::model::time::parse_duration;
use crate::runtime::now;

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
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let (mut follower, name) = (target.console.follow()?, target.name());
    let (_, view) = target.look(&mut follower)?;
    let revision = flags.revision.clone().unwrap_or(view.revision);
    if revision.is_empty() {
        return Err(format!(
            "{name} has no revision yet. See why: penstock explain {name}{}",
            target.flags
        )
        .into());
    }
    let given = format!("{verb} {revision} {}", now());
    target.console.annotate(&target.key, command::ANNOTATION, &given)?;

    let (end, mut was_seen) = (Instant::now() + flags.timeout, false);
    let owner = loop {
        let (owner, _) = target.look(&mut follower)?;
        let stands = owner.annotation(command::ANNOTATION) == Some(&given);
        if owner.text("/status/lastCommand/given") == given {
            break owner;
        } else if std::mem::replace(&mut was_seen, stands) && !stands {
            return Err(format!(
                "another command replaced this one. See: penstock status {name}{}",
                target.flags
            )
            .into());
        } else if end <= Instant::now() {
            let waited = span_of(flags.timeout);
            return Err(format!(
                "no reply in {waited}: check that the operator runs. The command stays, for revision {revision} only. To withdraw it: kubectl annotate {name}{} {}-",
                target.flags,
                command::ANNOTATION
            )
            .into());
        }
        follower.wait(end);
    };
    if let Some(why) = owner.at("/status/lastCommand/refusal").as_str() {
        return Err(format!("cannot {verb} {name}: {why}").into());
    }
    let done = match verb {
        Verb::Promote => "promoted by one step",
        Verb::PromoteFully => "promoted in full",
        Verb::Abort => "aborted",
        Verb::Pause => "paused",
        Verb::Resume => "resumed",
        Verb::Retry => "retried",
    };
    match screen.is_json {
        true => print_json(&json!({"command": verb.to_string(), "revision": revision}))?,
        false => print(&screen.line(&[format!("{name} {done}, revision {revision}").into()]))?,
    }
    Ok(ExitCode::SUCCESS)
}
