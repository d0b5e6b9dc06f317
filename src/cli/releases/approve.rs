//! `penstock approve`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::TargetFlags;
use crate::base::time::{parse_duration, span_of};
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json};
use crate::object::kind::RELEASE_APPROVAL;
use crate::release::history::History;
use crate::release::overview::{Hold, Outcome};
use crate::release::rules::approval::{self, Approval};

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Also let it through the freezes that are in force, and outside the windows
    #[arg(long)]
    through_freeze: bool,
    /// Refuse if this is no longer the revision [default: the one that status shows]
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// How long to wait for the operator
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn approve(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let (mut follower, name) = (target.console.follow(false)?, target.name());
    let (end, (mut owner, mut view)) =
        (Instant::now() + flags.timeout, target.look(&mut follower)?);
    while view.outcome == Outcome::Unseen && Instant::now() < end {
        follower.wait(end);
        (owner, view) = target.look(&mut follower)?;
    }
    let (revision, user) = (view.revision.clone(), target.console.user());
    if flags.revision.as_ref().is_some_and(|meant| *meant != revision) {
        return Err(format!(
            "cannot approve {name}: the revision is now {revision}. Look at it again"
        )
        .into());
    }
    let request =
        approval::request(target.key.kind, (&owner, &view), user.as_deref(), flags.through_freeze);
    let request = request.map_err(|why| format!("cannot approve {name}: {why}"))?;
    let created = target.console.create(&RELEASE_APPROVAL, &request)?;
    let is_in = |owner| {
        Approval::of(&created)
            .zip(History::of(&owner))
            .is_some_and(|(it, history)| it.is_in(&history))
    };
    while !is_in(owner.clone()) {
        if view.revision != revision {
            return Err(format!(
                "revision {revision} of {name} was replaced by {}, which is not approved",
                view.revision
            )
            .into());
        } else if end <= Instant::now() {
            let (waited, flags) = (span_of(flags.timeout), &target.flags);
            return Err(format!(
                "no reply in {waited}: check that the operator runs. The approval stands, for revision {revision} only. To withdraw it: kubectl delete releaseapproval {}{flags}",
                created.name()
            ).into());
        }
        follower.wait(end);
        (owner, view) = target.look(&mut follower)?;
    }
    let wait = view.waiting_for.filter(|_| matches!(view.held_by, Some(Hold::Rule(_))));
    let still =
        wait.map(|wait| format!(". It still waits for {}", wait.message)).unwrap_or_default();
    match screen.is_json {
        true => print_json(&json!({"command": "approve", "revision": revision, "by": user}))?,
        false => {
            print(&screen.line(&[format!("{name} approved, revision {revision}{still}").into()]))?
        }
    }
    Ok(ExitCode::SUCCESS)
}
