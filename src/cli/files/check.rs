//! `penstock check`.

use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use super::{FileFlags, line_of};
use crate::base::text::counted;
use crate::cli::Exit;
use crate::cli::screen::{OutputFlag, print, print_json};
use crate::manifests::Level;

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    files: FileFlags,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn check(flags: &Flags) -> Exit {
    let (reviewed, screen) = (flags.files.review()?, flags.output.screen());
    let [errors, warnings] = [Level::Error, Level::Warning].map(|level| reviewed.at(level).count());
    if screen.is_json {
        print_json(&json!({"checked": reviewed.count, "findings": reviewed.findings}))?;
    } else {
        let lines: String =
            reviewed.findings.iter().map(|finding| line_of(&screen, finding)).collect();
        let [objects, errors, warnings] =
            [(reviewed.count, "object"), (errors, "error"), (warnings, "warning")]
                .map(|(count, noun)| counted(count, noun));
        print(&format!("{lines}Checked {objects} of Penstock's kinds: {errors}, {warnings}.\n"))?;
    }
    Ok(if errors > 0 || flags.strict && warnings > 0 {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
