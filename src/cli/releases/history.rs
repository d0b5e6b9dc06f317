//! `penstock history`.

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;

use super::picture::points;
use super::{Target, TargetFlags};
use crate::base::time::span_of;
use crate::base::{Time, text};
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Row, Screen, Span, Tone, cells, print, print_json, warn};
use crate::object::Object;
use crate::object::kind::{CONTROLLER_REVISION, HISTORY_OF};
use crate::release::history::report::{Item, Report};
use crate::release::history::{self, Outcome};
use crate::release::overview::Overview;
use crate::runtime::{Failure, now};

const RECORD_DUE: Duration = Duration::from_secs(10);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    target: TargetFlags,
    /// Show one release, with its timeline and measurements: its number, or its revision
    #[arg(long, value_name = "RELEASE")]
    revision: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
}

impl Target {
    pub(super) fn report(&self, owner: &Object, view: &Overview) -> Result<Report, Box<dyn Error>> {
        self.report_from(owner, view, &self.records()?.unwrap_or_default())
    }

    /// A record is written last, so this waits for that of a release that has only just begun.
    pub(super) fn whole_report(&self) -> Result<(Overview, Report), Box<dyn Error>> {
        let (mut follower, end) = (self.console.follow(false)?, Instant::now() + RECORD_DUE);
        loop {
            let (owner, view) = self.look(&mut follower)?;
            let records = self.records()?;
            let report = self.report_from(&owner, &view, records.as_deref().unwrap_or_default())?;
            let is_due = report.unrecorded_since().is_some_and(|it| now() < it + RECORD_DUE);
            if !is_due || records.is_none() || Instant::now() >= end {
                return Ok((view, report));
            }
            follower.wait(Instant::now() + BETWEEN_LOOKS);
        }
    }

    /// None if the user may not list them.
    fn records(&self) -> Result<Option<Vec<Object>>, Failure> {
        let selector = format!("{HISTORY_OF}={}", self.found.uid());
        match self.console.list_labelled(&CONTROLLER_REVISION, false, &selector) {
            Err(Failure::Refused(_)) => {
                warn("you may not list controllerrevisions, so what those hold is left out");
                Ok(None)
            }
            records => records.map(Some),
        }
    }

    fn report_from(
        &self,
        owner: &Object,
        view: &Overview,
        records: &[Object],
    ) -> Result<Report, Box<dyn Error>> {
        let newer = || {
            format!("a newer Penstock keeps the history of {}: upgrade this program", self.name())
        };
        Ok(Report::of(owner, records, &view.metrics).ok_or_else(newer)?)
    }

    pub(super) fn find<'r>(
        &self,
        report: &'r Report,
        word: &str,
    ) -> Result<&'r history::Row, String> {
        report.history.find(word).ok_or_else(|| {
            let (name, flags) = (self.name(), &self.flags);
            format!("{name} has no release {word:?}. See: penstock history {name}{flags}")
        })
    }
}

pub fn history(flags: &Flags) -> Exit {
    let (target, screen) = (flags.target.open()?, flags.output.screen());
    let (_, report) = target.whole_report()?;
    let one = flags.revision.as_ref().map(|word| target.find(&report, word)).transpose()?;
    match (one.map(|row| report.item(row)), report.items()) {
        (Some(item), _) if screen.is_json => print_json(&item)?,
        (Some(item), _) => print(&details(&screen, &item))?,
        (None, items) if screen.is_json => print_json(&json!({"items": items}))?,
        (None, items) if items.is_empty() => {
            let (name, flags) = (target.name(), &target.flags);
            eprintln!("{name} has no history yet. See why: penstock explain {name}{flags}");
        }
        (None, items) => {
            let heading =
                cells(["#", "REVISION", "IMAGES", "CHANGED", "STARTED", "TOOK", "RESULT", "NOTES"]);
            let rows: Vec<Row> = [heading].into_iter().chain(items.iter().map(row)).collect();
            print(&screen.table(&rows))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(item: &Item) -> Row {
    let started = item.started.map(|at| format!("{} ago", span_of(now().since(at))));
    let commands: Vec<String> = item.commands.iter().map(ToString::to_string).collect();
    let commands = (!commands.is_empty()).then(|| format!("commands: {}", commands.join(", ")));
    let failure = item.failure().map(|it| text::excerpt(&it, 100));
    let notes = [item.origin().map(str::to_owned), failure, commands];
    let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
    let mut row = cells([
        &item.number.to_string(),
        &item.revision,
        &or_dash(item.images.join(", ")),
        &or_dash(text::excerpt(&item.changed.join(", "), 50)),
        &or_dash(started.unwrap_or_default()),
        &or_dash(item.length(now()).unwrap_or_default()),
        "",
        &notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]);
    row[6] = result(item);
    row
}

fn result(item: &Item) -> Vec<Span> {
    let tone = match item.result {
        Outcome::Succeeded => Tone::Good,
        Outcome::Failed | Outcome::Undone => Tone::Bad,
        Outcome::Underway => Tone::Busy,
        Outcome::Superseded => Tone::Faint,
    };
    vec![tone.on(item.result.to_string()), Tone::Strong.on(if item.live { ", live" } else { "" })]
}

fn details(screen: &Screen, item: &Item) -> String {
    let mut rows: Vec<Row> = Vec::new();
    let mut section = |title: &str, lines: Vec<Vec<Span>>| {
        for (index, line) in lines.into_iter().enumerate() {
            rows.push(vec![vec![Tone::Strong.on(if index == 0 { title } else { "" })], line]);
        }
    };
    let plain = |text: Option<String>| -> Vec<Vec<Span>> {
        text.filter(|it| !it.is_empty()).map(|it| vec![it.into()]).into_iter().collect()
    };
    let dated = |at: Time, text: &str| vec![Tone::Faint.on(format!("{at}  ")), text.into()];
    section("Images", plain(Some(item.images.join(", "))));
    section("Changed", plain(Some(item.changed.join(", "))));
    section("Origin", plain(item.origin().map(str::to_owned)));
    section("Started", plain(item.started.map(|at| at.to_string())));
    section("Took", plain(item.length(now())));
    section("Failed", plain(item.failure()));
    section("Commands", item.commands.iter().map(|it| dated(it.at, &it.to_string())).collect());
    let metrics = item.metrics.iter().map(|it| {
        [vec![format!("{}, limit {}:  ", it.name, it.limit).into()], points(it)].concat()
    });
    section("Metrics", metrics.collect());
    section("Timeline", item.timeline.iter().map(|it| dated(it.at, &it.message)).collect());
    let title = Tone::Strong.on(format!("Release {}, revision {}: ", item.number, item.revision));
    screen.line(&[vec![title], result(item)].concat()) + &screen.table(&rows)
}
