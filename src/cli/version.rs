//! `penstock version`.

use std::error::Error;
use std::process::ExitCode;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::releases::ClusterFlags;
use super::screen::{OutputFlag, print, print_json};
use crate::object::Object;
use crate::runtime::{self, Failure, LEASE, VERSION_ANNOTATION, lease_selector};

const CLIENT: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.help("The operator's namespace [default: all]")))]
pub struct Flags {
    /// Ask no cluster
    #[arg(long)]
    client: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    output: OutputFlag,
}

/// The leader of one installation or shard.
#[derive(Serialize)]
struct Operator {
    version: String,
    namespace: String,
    lease: String,
}

pub fn version(flags: &Flags) -> Exit {
    let screen = flags.output.screen();
    let found = if flags.client { Ok(Vec::new()) } else { operators(&flags.cluster) };
    let operators = found.as_deref().unwrap_or_default();
    if screen.is_json {
        print_json(&json!({"client": CLIENT, "operators": operators}))?;
    } else {
        let line = |Operator { version, namespace, lease }: &Operator| {
            screen.line(&[format!("Operator  {version} (Lease {namespace}/{lease})").into()])
        };
        print(&format!("Client    {CLIENT}\n{}", operators.iter().map(line).collect::<String>()))?;
    }
    found.map(|_| ExitCode::SUCCESS)
}

fn operators(cluster: &ClusterFlags) -> Result<Vec<Operator>, Box<dyn Error>> {
    let (console, selector) = (cluster.open()?, lease_selector());
    let leases = match console.list_labelled(&LEASE, cluster.namespace.is_none(), &selector) {
        Err(refused @ Failure::Refused(_)) => {
            return Err(format!("{refused}. Name the operator's namespace with -n").into());
        }
        leases => leases?,
    };
    let operators: Vec<Operator> = leases.iter().filter_map(leader).collect();
    if operators.is_empty() {
        return Err("no operator holds a Lease that names its version: check -n, --context and \
            the operator's pods. One with --leader-elect=false logs its version as it starts"
            .into());
    }
    Ok(operators)
}

fn leader(lease: &Object) -> Option<Operator> {
    let is_held = runtime::is_held(lease, runtime::now());
    Some(Operator {
        version: lease.annotation(VERSION_ANNOTATION).filter(|_| is_held)?.to_owned(),
        namespace: lease.namespace().to_owned(),
        lease: lease.name().to_owned(),
    })
}
