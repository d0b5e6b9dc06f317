//! `penstock status`: once, live, or until the release has a result.

use std::io;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::picture::{headline, picture};
use super::{Target, TargetFlags};
use crate::base::time::parse_duration;
use crate::base::time::span_of;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Screen, print, print_json};
use crate::object::Kind;
use crate::object::kind::{ANALYSIS_RUN, CONFIG_MAP, EXPERIMENT, SECRET};
use crate::release::overview::{Outcome, Overview};
use crate::release::words::{guarding, is_being_checked, news, share_of, step_of};
use crate::runtime::now;

pub const TIMED_OUT: u8 = 3;
/// One apply makes its objects one by one, so a refusal may be about one that is on its way.
const SETTLING: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Keep the view up to date
    #[arg(long, short)]
    watch: bool,
    /// Wait for the result of the revision that was last applied. The exit code is 0 if it is
    /// promoted, 1 if it fails, is refused, is replaced or has drifted, and 3 at the timeout
    #[arg(long)]
    wait: bool,
    /// Go on waiting until its guard has ended too
    #[arg(long, requires = "wait")]
    guard: bool,
    /// How long to wait [default: for ever]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "wait")]
    timeout: Option<Duration>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn status(flags: &Flags) -> Exit {
    let end =
        flags.timeout.filter(|timeout| !timeout.is_zero()).map(|timeout| Instant::now() + timeout);
    let (target, screen) = (flags.target.open_with_groups()?, flags.output.screen());
    let mut follower = target.console.follow(false)?;
    let (mut shown, mut vigil, mut unread) = (String::new(), Vigil::default(), 0);
    loop {
        let (_, view) = target.look(&mut follower)?;
        if std::mem::replace(&mut unread, follower.forbidden.len()) < unread {
            follower.forbidden.iter().try_for_each(|kind| mind_rights(kind, flags.wait))?;
        }
        if !flags.watch && !flags.wait {
            match screen.is_json {
                true => print_json(&view)?,
                false => print(&picture(&screen, &target.name(), &view, Some(now())))?,
            }
            return Ok(ExitCode::SUCCESS);
        }
        show(&screen, &target, &view, flags.watch, &mut shown)?;
        let is_over =
            |result: &Result<_, _>| result.is_err() || !flags.guard || view.guard.is_none();
        if let Some(result) = vigil.result(&view).filter(|it| flags.wait && is_over(it)) {
            return result
                .map(|()| ExitCode::SUCCESS)
                .map_err(|why| format!("{}: {why}", target.name()).into());
        }
        if end.is_some_and(|end| end <= Instant::now()) {
            let (name, waited) = (target.name(), span_of(flags.timeout.unwrap_or_default()));
            eprintln!(
                "error: {name} has no result after {waited}, and goes on. See why: penstock explain {name}{}",
                target.flags
            );
            return Ok(TIMED_OUT.into());
        }
        let tick = Instant::now() + Duration::from_secs(1);
        follower.wait(end.map_or(tick, |end| end.min(tick)));
    }
}

/// Without sight of the workload, an earlier revision's result could pass for this one's.
fn mind_rights(kind: &Kind, waits: bool) -> Result<(), String> {
    let missing = format!("you may not list and watch {}", kind.plural);
    let is_workload =
        ["Deployment", "DaemonSet", "StatefulSet", "Service", "PodTemplate"].contains(&kind.name);
    match kind {
        _ if waits && (is_workload || kind.is_on_demand() && kind.name == "ReplicaSet") => {
            return Err(format!(
                "{missing}, so which revision was applied cannot be told: ask for those rights"
            ));
        }
        _ if [&CONFIG_MAP, &SECRET].contains(&kind) => {
            eprintln!(
                "warning: {missing}, so a change to those alone shows only once the operator has seen it"
            )
        }
        _ if waits && [&ANALYSIS_RUN, &EXPERIMENT].contains(&kind) => {}
        _ => eprintln!("warning: {missing}, so those are left out"),
    }
    Ok(())
}

/// Prints only what differs from what was `shown` last.
fn show(
    screen: &Screen,
    target: &Target,
    view: &Overview,
    whole: bool,
    shown: &mut String,
) -> io::Result<()> {
    const CLEAR: &str = "\x1b[H\x1b[J";
    let text = match (screen.is_json, whole) {
        (true, _) => format!("{}\n", json!(view)),
        (_, true) if screen.is_terminal => {
            CLEAR.to_owned() + &picture(screen, &target.name(), view, Some(now()))
        }
        (_, true) => picture(screen, &target.name(), view, None) + "\n",
        (_, false) if is_being_checked(view) => return Ok(()),
        (_, false) if view.outcome == Outcome::Unseen => screen.line(&[format!(
            "{} waits for the operator to take up what was applied",
            target.name()
        )
        .into()]),
        (_, false) => {
            let step = step_of(view).map(|step| format!(", step {step}"));
            let share = view.share.map(|share| format!(", {}", share_of(share)));
            let wait = view.waiting_for.as_ref().filter(|_| news(view, None).0 == "Waiting");
            let guard = view.guard.as_ref().map(|it| format!(", guarded {}", guarding(it, None)));
            let more =
                [step, share, guard, wait.map(|wait| format!(", waiting for {}", wait.message))];
            screen.line(
                &[
                    headline(&target.name(), view),
                    more.into_iter().flatten().map(Into::into).collect(),
                ]
                .concat(),
            )
        }
    };
    if text != *shown {
        print(&text)?;
        *shown = text;
    }
    Ok(())
}

/// Follows one revision to its result.
#[derive(Default)]
struct Vigil {
    revision: Option<String>,
    refused_since: Option<Instant>,
}

impl Vigil {
    fn result(&mut self, view: &Overview) -> Option<Result<(), String>> {
        if let Outcome::Refused(cause) = &view.outcome {
            let since = self.refused_since.get_or_insert_with(Instant::now);
            return (since.elapsed() >= SETTLING).then(|| Err(format!("it is refused: {cause}")));
        }
        self.refused_since = None;
        if view.outcome == Outcome::Unseen {
            return None;
        }
        let revision = self.revision.get_or_insert_with(|| view.revision.clone());
        match &view.outcome {
            _ if *revision != view.revision && view.went_back_to.is_none() => Some(Err(format!(
                "revision {revision} was replaced by {} before it had a result",
                view.revision
            ))),
            Outcome::Failed(cause) if view.went_back_to.is_some() => {
                Some(Err(format!("the revision that was last applied is not live: {cause}")))
            }
            Outcome::Failed(cause) => Some(Err(format!("revision {revision} failed: {cause}"))),
            Outcome::Drifted(cause) => {
                Some(Err(format!("revision {revision} has drifted: {cause}")))
            }
            Outcome::Succeeded => Some(Ok(())),
            _ => None,
        }
    }
}
