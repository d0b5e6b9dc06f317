//! The flags for the log, under all the names that upstream has for them.

use std::io;

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LogFlags {
    /// error, warn, info, debug or trace
    #[arg(long, alias = "loglevel", value_name = "LEVEL", default_value = "info", value_parser = level)]
    log_level: Level,
    #[arg(long, aliases = ["logformat", "zap-encoding", "logEncoder"], value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(aliases = ["console", ""])]
    Text,
    Json,
}

fn level(name: &str) -> Result<Level, &'static str> {
    match name.to_lowercase().as_str() {
        "warning" => Ok(Level::WARN),
        "dpanic" | "panic" | "fatal" => Ok(Level::ERROR),
        name => name.parse().map_err(|_| "use error, warn, info, debug or trace"),
    }
}

impl LogFlags {
    pub fn start(&self) {
        // Libraries log whole requests at their lower levels, tokens included.
        let filter = Targets::new()
            .with_default(Level::WARN.min(self.log_level))
            .with_target("penstock", self.log_level);
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(filter).init();
    }
}
