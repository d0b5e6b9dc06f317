//! `penstock undo`.
//!
//! The operator goes back and writes no spec. Once it has, a template that no tool manages is put
//! back too, so that the next edit does not start from the bad one.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::status::TIMED_OUT;
use super::{Target, TargetFlags, name_of};
use crate::base::fields;
use crate::base::time::{parse_duration, span_of};
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json, warn};
use crate::engine::command::{Command, Verb};
use crate::kinds::canary::PARKED;
use crate::object::Object;
use crate::object::tracking::deployer;
use crate::release::history::{Content, History, Outcome};
use crate::release::past::{Undo, identity};
use crate::runtime::Follower;

const REPLY: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// A release's number, or its revision, from `penstock history` [default: the revision before]
    #[arg(long, value_name = "RELEASE")]
    to_revision: Option<String>,
    /// Refuse the command if this is no longer the revision [default: the one that status shows]
    #[arg(long, value_name = "REVISION")]
    revision: Option<String>,
    /// Leave the pod template as it is, even if no tool manages it
    #[arg(long)]
    keep_template: bool,
    /// How long to wait until the earlier revision is live. The exit code is 3 after that, and the
    /// undo goes on. With 0s, it waits only for the operator's reply
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    output: OutputFlag,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Undone {
    command: String,
    /// The one that it went back from.
    revision: String,
    to: String,
    /// The ConfigMaps and Secrets that keep their present values.
    not_restored: Vec<String>,
    template_restored: bool,
}

pub fn undo(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let (mut follower, name) = (target.console.follow(false)?, target.name());
    let (owner, view) = target.look(&mut follower)?;
    let report = target.report(&owner, &view)?;
    let to = report.history.way_back(flags.to_revision.as_deref());
    let to = to.map_err(|why| format!("cannot undo {name}: {why}"))?;
    let applied = target
        .template()
        .ok()
        .and_then(|place| Some(as_written(target.console.get(&place.key).ok()?.at(place.pointer))));
    let revision = flags.revision.clone().unwrap_or(view.revision);
    let command =
        Command { to: Some(to.number.to_string()), ..Command::new(Verb::Undo, &revision) };
    let answered = target.send(&mut follower, &owner, command, REPLY)?;

    let say = |line: String| if screen.is_json { Ok(()) } else { print(&screen.lines(&[line])) };
    let (content, undo) = (report.content(to), Undo::of(&answered));
    let mut done = Undone {
        command: Verb::Undo.to_string(),
        revision,
        to: to.revision.clone(),
        not_restored: Vec::new(),
        template_restored: false,
    };
    let mut code = ExitCode::SUCCESS;
    if let Some(undo) = undo {
        let images = report.item(to).images.join(", ");
        say(format!(
            "{name} goes back to release {}, revision {}: {images}",
            to.number, to.revision
        ))?;
        let others = content.map(|it| it.other_configs(owner.namespace())).unwrap_or_default();
        done.not_restored =
            undo.unrestored.iter().cloned().chain(others.keys().map(name_of)).collect();
        let configs = done.not_restored.iter().map(|it| format!("{it}, ")).collect::<String>();
        say(format!(
            "Not restored: {configs}the replica count, other objects, and any data that it wrote."
        ))?;
        if flags.timeout.is_zero() {
            say(format!("It was {}.", undo.message))?;
        } else if target.wait_until_back(&mut follower, flags.timeout)? {
            let wanted = content.filter(|_| !flags.keep_template).zip(applied);
            let put_back = wanted.map(|(content, applied)| target.put_back(content, &applied));
            done.template_restored = put_back.transpose().unwrap_or_else(|error| {
                warn(&format!("the template is left as it is: {error}"));
                None
            }) == Some(true);
            say(match done.template_restored {
                true => format!("Revision {} is live, and its template is back.", to.revision),
                false => format!("Done. It was {}.", undo.message),
            })?;
        } else {
            let (waited, flags) = (span_of(flags.timeout), &target.flags);
            eprintln!(
                "error: {name} is not back after {waited}, and goes on. See why: penstock explain {name}{flags}"
            );
            code = TIMED_OUT.into();
        }
    } else {
        say(format!(
            "{name} aborted, revision {}. Revision {} stays.",
            done.revision, to.revision
        ))?;
    }
    if screen.is_json {
        print_json(&done)?;
    }
    Ok(code)
}

/// Tells a template from others, whether or not its workload is parked.
fn as_written(template: &Value) -> String {
    let unparked = json!({"spec": {"nodeSelector": {PARKED: null}}});
    identity(&fields::without_nulls(fields::keeping(&unparked, template)))
}

impl Target {
    /// False at the timeout.
    fn wait_until_back(
        &self,
        follower: &mut Follower<'_>,
        timeout: Duration,
    ) -> Result<bool, Box<dyn Error>> {
        let end = Instant::now() + timeout;
        while Instant::now() < end {
            let (owner, _) = self.look(follower)?;
            let latest = History::of(&owner).and_then(|history| history.latest);
            let Some(undo) = Undo::of(&owner) else {
                return Err("a retry or another template has ended the undo".into());
            };
            match latest.filter(|it| it.row.number > undo.after && it.row.ended.is_some()) {
                Some(it) if it.row.result == Outcome::Succeeded => return Ok(true),
                Some(it) => {
                    return Err(
                        format!("it could not go back: {}", it.cause.unwrap_or_default()).into()
                    );
                }
                None => follower.wait(end),
            }
        }
        Ok(false)
    }

    /// Gives the template `content`'s, unless that would start a fight or a release. `applied` tells
    /// the template that was undone.
    fn put_back(&self, content: &Content, applied: &str) -> Result<bool, Box<dyn Error>> {
        let (place, tracked) = (self.template()?, self.found.labels_at("/status/trackedConfigs"));
        let has_same_configs = content.checksums() == tracked;
        self.console.edit(&place.key, |holder: &Object| {
            let live = holder.at(place.pointer);
            let is_due =
                has_same_configs && deployer(holder).is_none() && as_written(live) == applied;
            let mut template = content.template.clone();
            if let Some(parked) = live["spec"]["nodeSelector"].get(PARKED) {
                fields::overlay(&mut template, json!({"spec": {"nodeSelector": {PARKED: parked}}}));
            }
            let patch = is_due.then(|| place.patch(fields::replacement(&template, live)));
            Ok::<_, Box<dyn Error>>((patch, is_due))
        })
    }
}
