//! `cargo lab demo --dashboard`: releases of every kind, one after another, until it is stopped.

use std::{env, process::ExitCode, time::Duration};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;

use super::app::{App, MANAGER, app};
use crate::{
    addresses::DASHBOARD,
    api::Api,
    kit::{Answer, Dashboard, Namespace, Operator, Webhooks, kinds},
    nodes,
    sandbox::RunFolder,
};

/// The address at which the launcher takes connections for the dashboard.
pub const DOOR: &str = "PENSTOCK_LAB_DOOR";
const NODES: usize = 24;
/// How long a result stays on the screen.
const REST: Duration = Duration::from_secs(40);
const GOOD: &[&str] = &[""];

const APPS: [App; 9] = [
    app("store", "storefront", kinds::CANARY, GOOD),
    app("store", "search", kinds::CANARY, &["-fail30", "", "-slow400"]),
    app("store", "catalog", kinds::ROLLOUT, &["", "-fail20"]),
    app("store", "reviews", kinds::CANARY, &[]),
    App { is_gated: true, ..app("payments", "checkout", kinds::CANARY, GOOD) },
    App { is_gated: true, ..app("payments", "ledger", kinds::ROLLOUT, GOOD) },
    app("payments", "invoices", kinds::ROLLOUT, &[]),
    app("platform", "log-agent", kinds::EDS, &["", "-crash"]),
    App { is_gated: true, ..app("platform", "node-exporter", kinds::EDS, GOOD) },
];

pub async fn run(folder: &RunFolder) -> Result<ExitCode> {
    let api = Api::connect(&folder.kubeconfig(), "demo").await?;
    Namespace::create(&api).await?;
    let _operator = Operator::start(folder, &api, &json!({})).await?;
    for number in 4..=NODES {
        api.apply(MANAGER, &nodes::node(&format!("node-{number}"))).await?;
    }
    let hooks = Webhooks::start().await;
    hooks.answer("/gate", Answer::status(403).body("change CHG-1042 has no sign-off yet"));
    let arguments = [&format!("--port={}", DASHBOARD.port()), "--cluster-name=lab"];
    let dashboard = Dashboard::local(folder, &folder.kubeconfig(), &arguments).await?;
    let url = dashboard.url.replace(&DASHBOARD.to_string(), &env::var(DOOR)?);
    println!("\nThe dashboard is at {url}/");
    println!(
        "checkout, ledger and node-exporter wait for you to promote them. Ctrl-C ends the lab."
    );
    try_join_all(APPS.iter().map(|app| app.keep_releasing(api.within(app.namespace), &hooks)))
        .await?;
    Ok(ExitCode::SUCCESS)
}

impl App {
    async fn keep_releasing(&self, api: Api, hooks: &Webhooks) -> Result<()> {
        Namespace::create(&api).await?;
        let mut release = self.install(&api, hooks).await?;
        let needs_load = self.kind != kinds::EDS && !self.faults.is_empty();
        let _load = if needs_load { Some(self.load().await?) } else { None };
        for (version, fault) in (2..).zip(self.faults.iter().cycle()) {
            self.deploy(&api, &format!("v{version}{fault}")).await?;
            self.until_it_has_ended(&api, release).await?;
            sleep(REST).await;
            // Someone may have retried or undone it meanwhile.
            release = self.until_it_has_ended(&api, release).await?;
        }
        Ok(())
    }
}
