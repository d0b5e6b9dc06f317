//! `penstock diff`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use super::TargetFlags;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Screen, Tone, print, print_json, warn};
use crate::release::history::Row;
use crate::release::history::changes::{self, Change};
use crate::release::history::report::Report;
use crate::release::overview::Outcome;

/// Unchanged lines around each change in a file.
const CONTEXT: usize = 2;
/// After this, the lines that differ are still all shown, and some others with them.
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
    let (owner, view) = target.look(&mut target.console.follow(false)?)?;
    let (report, name) = (target.report(&owner, &view)?, target.name());
    if flags.to.is_none() && matches!(view.outcome, Outcome::Unseen | Outcome::Refused(_)) {
        warn("the operator has not taken up what was last applied, so that is left out");
    }
    let named =
        |word: &Option<String>| word.as_ref().map(|it| target.find(&report, it)).transpose();
    let to = named(&flags.to)?.or(applied(&report, view.went_back_to.is_some()));
    let live = report.history.live_row();
    let from =
        named(&flags.from)?.or(if live == to { to.and_then(|to| report.before(to)) } else { live });
    let Some((from, to)) = from.zip(to) else {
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

/// The latest release of the revision in the spec.
fn applied(report: &Report, is_undone: bool) -> Option<&Row> {
    let items = report.items();
    let is_asked_for = |row: &&Row| match items.iter().find(|it| it.number == row.number) {
        Some(item) if is_undone => item.trigger.is_none_or(|trigger| !trigger.stands_in()),
        _ => is_undone || row.revision == report.history.wanted,
    };
    report.history.rows().find(is_asked_for)
}

fn lines(screen: &Screen, Change { field, from, to, .. }: &Change) -> String {
    let mut text = screen.line(&[Tone::Strong.on(field)]);
    if from.is_none() && to.is_none() {
        return text + "  differs, and its values are not kept\n";
    }
    // So that a last line with no break after it still matches itself.
    let [from, to] =
        [from, to].map(|it| it.as_ref().map(|it| format!("{it}\n")).unwrap_or_default());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&from, &to);
    for (index, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        text += if index > 0 { "  ...\n" } else { "" };
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (tone, sign) = match change.tag() {
                ChangeTag::Delete => (Tone::Bad, '-'),
                ChangeTag::Insert => (Tone::Good, '+'),
                ChangeTag::Equal => (Tone::Faint, ' '),
            };
            text += &screen
                .line(&[tone.on(format!("{sign} {}", change.value().trim_end_matches('\n')))]);
        }
    }
    text
}
