//! `cargo lab bench`: one workload under Penstock and, if it is given, under an upstream controller.
//!
//! `docs/design/performance.md` has the method.

mod contender;
mod dashboard;
mod population;
mod reactions;
mod report;
mod scenarios;
mod shards;
mod workloads;

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::{
    contender::Contender, population::Population, report::Report, scenarios::Trial,
    workloads::Workload,
};
use crate::{api::Api, cluster::stop_file, sandbox::RunFolder};

#[derive(clap::Args)]
pub struct Args {
    workload: Workload,
    /// How many objects, or for a daemonset how many nodes
    #[arg(long, default_value_t = 1000)]
    size: usize,
    /// The binary of that kind's upstream controller
    #[arg(long, value_name = "PATH")]
    upstream: Option<PathBuf>,
    /// A penstock binary, in place of a release build of this checkout
    #[arg(long, value_name = "PATH")]
    pub operator: Option<PathBuf>,
    /// Another penstock binary, whose memory at rest is set against this one's
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// What to measure, in this order
    #[arg(long, value_delimiter = ',', default_value = "rest,burst,single,reaction,unrelated")]
    measure: Vec<Measure>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Measure {
    /// Requests and CPU in a quiet minute
    Rest,
    /// A tenth of the objects, or at least 100, are released at once, or the whole fleet
    Burst,
    /// Penstock's reaction to aborts in the middle of such a burst
    Crowd,
    /// One release of five steps
    Single,
    /// The time to the first corrective write
    Reaction,
    /// Penstock's memory once 20,000 unrelated objects have been added
    Unrelated,
    /// Penstock's memory over 2,000 releases
    Soak,
    /// The memory of each of four shards, against one operator's
    Shards,
    /// The dashboard with twenty viewers, while up to 100 objects are released
    Dashboard,
}

pub async fn run(folder: &RunFolder, args: Args) -> Result<ExitCode> {
    ensure!(args.size >= 20, "--size must be 20 or more");
    // No request is sent, and its reloads would take a core from what is being measured.
    fs::write(folder.state(&stop_file("traefik")), "").context("cannot stop Traefik")?;
    let api = Api::connect(&folder.kubeconfig(), "default").await?;
    let population = Population::create(api, args.workload, args.size).await?;

    let penstock = Contender::penstock(folder, args.workload, args.operator)?;
    let upstream = args.upstream.map(|binary| Contender::upstream(folder, args.workload, binary));
    let mut contenders: Vec<Contender> = [penstock].into_iter().chain(upstream).collect();
    // Flagger would analyse again whatever it had not promoted itself.
    if args.workload == Workload::Canary {
        contenders.reverse();
    }
    let mut report = Report::new(format!("{:?}", args.workload), args.size);
    let mut outcome = Ok(());
    for (turn, contender) in contenders.iter_mut().enumerate() {
        let mut trial = Trial::new(folder, &population, contender, turn, &mut report).await;
        outcome = outcome.and(trial.run(&args.measure).await);
        contender.stop();
    }
    // These would weigh on whoever came next.
    if outcome.is_ok()
        && let Some(penstock) = contenders.iter_mut().find(|it| it.is_penstock())
    {
        outcome = Trial::new(folder, &population, penstock, 2, &mut report)
            .await
            .run_last(&args.measure, args.baseline)
            .await;
    }
    println!("\n{report}\n{}", report.json());
    outcome.map(|()| ExitCode::SUCCESS)
}
