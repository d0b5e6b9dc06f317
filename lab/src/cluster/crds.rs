//! Installs the routers' CRDs and Penstock's own.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::{
    api::{self, Api},
    kit::kinds,
    process, programs,
    sandbox::RunFolder,
    wait, workspace,
};

const VARIABLE: &str = "PENSTOCK_LAB_CRDS";

#[derive(Clone, Copy, PartialEq)]
pub enum Crds {
    All,
    RoutersOnly,
}

pub async fn install(folder: &RunFolder, api: &Api, crds: Crds) -> Result<()> {
    let routers = match env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from) {
        Some(named) => {
            ensure!(
                named.is_dir(),
                "{VARIABLE} names {}, which is not a folder; correct or unset it",
                named.display()
            );
            named
        }
        None => workspace::path("lab/crds"),
    };
    let own = Some(workspace::path("crds")).filter(|_| crds == Crds::All);

    for source in [routers].into_iter().chain(own) {
        // Real CRDs are megabytes of YAML, which kubectl reads faster than a debug build does.
        let mut kubectl = Command::new(programs::folder()?.join("kubectl"));
        kubectl
            .args(["apply", "--server-side", "--validate=false", "--filename"])
            .arg(&source)
            .env("KUBECONFIG", folder.kubeconfig())
            .env("KUBECACHEDIR", folder.state("kubectl"));
        process::output(&mut kubectl)
            .await
            .with_context(|| format!("cannot install the CRDs in {}", source.display()))?;
    }

    wait::until("the CRDs", wait::TIMEOUT, async || {
        for crd in api.list(kinds::CRD, "").await? {
            ensure!(
                api::has_condition(&crd, "Established"),
                "{} is not established",
                crd["metadata"]["name"]
            );
        }
        Ok(())
    })
    .await
}
