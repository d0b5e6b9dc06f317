//! `penstock list`.

use clap::Args;
use serde_json::json;

use super::ClusterFlags;
use super::picture::{news, phase_of, share_of, step_of, tone_of};
use crate::base::text;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, Row, cells, print, print_json};
use crate::kinds::RELEASES;
use crate::object::{Cluster, Key, Kind, Object, Unreadable};
use crate::release::overview::{Overview, Whole};
use crate::runtime::{Failure, now};

#[derive(Args)]
pub struct Flags {
    /// List those of all namespaces
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    output: OutputFlag,
}

/// A list costs one request for each kind, and so shows only what the releases themselves store.
struct Unread;

impl Cluster for Unread {
    fn get(&self, _: &Key) -> Result<Option<Object>, Unreadable> {
        Ok(None)
    }

    fn related(&self, _: &'static Kind, _: &str, _: &str) -> Result<Vec<Object>, Unreadable> {
        Ok(Vec::new())
    }
}

pub fn list(flags: &Flags) -> Exit {
    let (console, screen) = (flags.cluster.open()?, flags.output.screen());
    let (mut views, mut refusals) = (Vec::new(), Vec::new());
    for release in &RELEASES {
        match console.list(release.kind, flags.all_namespaces) {
            Ok(objects) => {
                let found =
                    objects.iter().filter_map(|owner| (release.overview)(owner, &Unread).ok());
                views.extend(found.map(|view| (release.name, view)));
            }
            Err(refusal @ Failure::Refused(_)) if refusals.len() + 1 < RELEASES.len() => {
                refusals.push(refusal)
            }
            Err(failure) => return Err(failure.into()),
        }
    }
    refusals.iter().for_each(|refusal| eprintln!("warning: {refusal}"));
    views.iter_mut().for_each(|(_, view)| _ = view.share.take_if(|share| share.of == Whole::Pods));
    views.sort_by(|(_, a), (_, b)| a.namespace.cmp(&b.namespace));
    if screen.is_json {
        print_json(&json!({"items": views.iter().map(|(_, view)| view).collect::<Vec<_>>()}))?;
    } else if views.is_empty() {
        let place = if flags.all_namespaces {
            "any namespace".to_owned()
        } else {
            format!("namespace {}", console.namespace)
        };
        eprintln!("No Canary, Rollout or ExtendedDaemonSet found in {place}.");
    } else {
        let heading = cells(["NAMESPACE", "NAME", "PHASE", "STEP", "NEW REVISION", "MESSAGE"]);
        let mut rows: Vec<Row> =
            [heading].into_iter().chain(views.iter().map(|(kind, view)| row(kind, view))).collect();
        rows.iter_mut().filter(|_| !flags.all_namespaces).for_each(|row| _ = row.remove(0));
        print(&screen.table(&rows))?;
    }
    Ok(std::process::ExitCode::SUCCESS)
}

fn row(kind: &str, view: &Overview) -> Row {
    let message = match news(view, Some(now())) {
        ("Waiting", Some(wait)) => format!("waiting {wait}"),
        (_, cause) => cause.unwrap_or_default(),
    };
    let [step, share] =
        [step_of(view), view.share.map(share_of)].map(|it| it.unwrap_or_else(|| "-".to_owned()));
    let name = format!("{kind}/{}", view.name);
    let mut row = cells([&view.namespace, &name, "", &step, &share, &text::excerpt(&message, 80)]);
    row[2] = vec![tone_of(view).on(phase_of(view))];
    row
}
