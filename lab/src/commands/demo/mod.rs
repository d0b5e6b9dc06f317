//! `cargo lab demo`: releases of a Canary, a Rollout and an ExtendedDaemonSet.

mod app;
mod canary;
mod others;
mod showcase;

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result};

use crate::{
    api::Api,
    kit::{Namespace, Operator, Tally},
    sandbox::RunFolder,
    workspace,
};

#[derive(clap::Args)]
pub struct Args {
    /// Keep releases of every kind going instead, and serve the dashboard to this machine
    #[arg(long)]
    dashboard: bool,
    /// The dashboard's port [default: a free one]
    #[arg(long, requires = "dashboard")]
    port: Option<u16>,
}

impl Args {
    /// Where a browser outside the lab connects, if one is to. `lab` is told the address.
    pub fn door(&self, lab: &mut Command) -> Result<Option<TcpListener>> {
        if !self.dashboard {
            return Ok(None);
        }
        let door = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port.unwrap_or_default()))
            .context("cannot listen for a browser: choose another --port")?;
        lab.env(showcase::DOOR, door.local_addr()?.to_string());
        Ok(Some(door))
    }
}

pub async fn run(folder: &RunFolder, args: Args) -> Result<ExitCode> {
    if args.dashboard {
        return showcase::run(folder).await;
    }
    let api = Api::connect(&folder.kubeconfig(), "demo").await?;
    Namespace::create(&api).await?;
    let _operator = Operator::start(folder, &api, &serde_json::json!({})).await?;

    canary::run(api.clone()).await?;
    others::run(&api).await?;
    Ok(ExitCode::SUCCESS)
}

fn example(name: &str) -> Result<String> {
    let path = workspace::path(&format!("examples/{name}.yaml"));
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn describe(tally: &Tally) -> String {
    let served = tally.served.iter().map(|((image, status), count)| {
        let tag = image.rsplit(':').next().unwrap_or(image);
        match status {
            200 => format!("{count} by {tag}, "),
            _ => format!("{count} by {tag} ({status}), "),
        }
    });
    format!("{}{} dropped", served.collect::<String>(), tally.drops.len())
}
