//! `penstock diff`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::TargetFlags;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Screen, Tone, print, print_json, warn};
use crate::release::history::Row;
use crate::release::history::changes::{self, Change, Line};
use crate::release::overview::Outcome;

const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// A release's number, or its revision [default: the live one]
    #[arg(long, value_name = "RELEASE")]
    from: Option<String>,
    /// The same [default: the one that was last applied]. If that is live, and --from is not given,
    /// its own release's changes are shown
    #[arg(long, value_name = "RELEASE")]
    to: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn diff(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let ((view, report), name) = (target.whole_report()?, target.name());
    if flags.to.is_none() && matches!(view.outcome, Outcome::Unseen | Outcome::Refused(_)) {
        warn("the operator has not taken up what was last applied, so that is left out");
    }
    let named =
        |word: &Option<String>| word.as_ref().map(|it| target.find(&report, it)).transpose();
    let (from, to, live) = (named(&flags.from)?, named(&flags.to)?, report.history.live_row());
    let Some((from, to)) = report.pair(from, to, view.went_back_to.is_some()) else {
        return Err(format!("the history of {name} has no two revisions to compare yet").into());
    };
    let content = |row: &Row| {
        report.content(row).ok_or_else(|| format!("release {} of {name} has no record", row.number))
    };
    let changes = changes::between(content(from)?, content(to)?);
    if screen.is_json {
        let side = |row: &Row| json!({"number": row.number, "revision": row.revision});
        print_json(&json!({"from": side(from), "to": side(to), "changes": changes}))?;
        return Ok(ExitCode::SUCCESS);
    }
    let heading = |sign: &str, row: &Row| {
        let is_live = if live == Some(row) { ", live" } else { "" };
        let text = format!("{sign} release {}, revision {}{is_live}", row.number, row.revision);
        screen.line(&[Tone::Strong.on(text)])
    };
    let mut text = heading("---", from) + &heading("+++", to);
    text.extend(changes.iter().map(|change| lines(&screen, change)));
    print(&(text + if changes.is_empty() { "No difference.\n" } else { "" }))?;
    Ok(ExitCode::SUCCESS)
}

fn lines(screen: &Screen, change: &Change) -> String {
    let line = |line: Line| match line {
        Line::Removed(text) => Tone::Bad.on(format!("- {text}")),
        Line::Added(text) => Tone::Good.on(format!("+ {text}")),
        Line::Same(text) => Tone::Faint.on(format!("  {text}")),
        Line::Remark(text) => format!("  {text}").into(),
    };
    let spans = change.lines(PATIENCE).into_iter().map(line);
    [Tone::Strong.on(&change.field)].into_iter().chain(spans).map(|it| screen.line(&[it])).collect()
}
