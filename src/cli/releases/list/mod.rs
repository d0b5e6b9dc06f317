//! `penstock list`.

mod item;
mod watch;

use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use self::item::{Columns, Item};
use super::ClusterFlags;
use crate::cli::Exit;
use crate::cli::screen::{Screen, print, print_json, warn};
use crate::kinds::{RELEASES, Release};
use crate::runtime::Failure;

#[derive(Args)]
pub struct Flags {
    /// List those of all namespaces
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// List only those with these labels, as in team=shop,tier!=test
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<String>,
    /// Go on, with a new line whenever a release changes
    #[arg(long, short)]
    watch: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Print JSON in place of text, or with wide, more columns
    #[arg(long, short, value_name = "FORMAT", value_parser = ["json", "wide"])]
    output: Option<String>,
}

pub fn list(flags: &Flags) -> Exit {
    let (console, format) = (flags.cluster.open()?, flags.output.as_deref());
    let (everywhere, selector) = (flags.all_namespaces, flags.selector.as_deref().unwrap_or(""));
    let screen = Screen::new(format == Some("json"));
    let columns = Columns { has_namespace: everywhere, is_wide: format == Some("wide") };
    let (mut items, mut kinds, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for release in Release::all() {
        match console.list_labelled(release.kind, everywhere, selector) {
            Ok(objects) => {
                items.extend(objects.iter().filter_map(|owner| Item::of(release, owner)));
                kinds.push(release.kind);
            }
            // Where nobody uses groups, nobody has been given the right to them.
            Err(Failure::Refused(_)) if release.is_group() => {}
            Err(refusal @ Failure::Refused(_)) if refusals.len() + 1 < RELEASES.len() => {
                refusals.push(refusal)
            }
            Err(failure) => return Err(failure.into()),
        }
    }
    refusals.iter().for_each(|refusal| warn(&refusal.to_string()));
    items.sort_by(|a, b| a.key.namespace.cmp(&b.key.namespace));
    if items.is_empty() && !screen.is_json {
        let place = match everywhere {
            true => "any namespace".to_owned(),
            false => format!("namespace {}", console.namespace),
        };
        let labelled = if selector.is_empty() { "" } else { " with those labels" };
        eprintln!("No Canary, Rollout or ExtendedDaemonSet{labelled} found in {place}.");
    }
    if flags.watch {
        return watch::watch(screen, columns, items, console.watch(&kinds, everywhere, selector));
    } else if screen.is_json {
        print_json(&json!({"items": items}))?;
    } else if !items.is_empty() {
        print(&screen.table(&columns.rows(&items, true)))?;
    }
    Ok(ExitCode::SUCCESS)
}
