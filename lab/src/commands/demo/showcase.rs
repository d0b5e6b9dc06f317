//! `cargo lab demo --dashboard`: releases of every kind, one after another, until it is stopped.

use std::{env, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::example;
use crate::{
    addresses::DASHBOARD,
    api::{self, Api, Kind},
    kit::{Answer, Dashboard, Load, Namespace, Operator, Webhooks, kinds, prometheus},
    nodes,
    sandbox::RunFolder,
    wait,
};

/// The address at which the launcher takes connections for the dashboard.
pub const DOOR: &str = "PENSTOCK_LAB_DOOR";
const MANAGER: &str = "demo";
const NODES: usize = 24;
/// How long a result stays on the screen.
const REST: Duration = Duration::from_secs(40);
const GOOD: &[&str] = &[""];

struct App {
    namespace: &'static str,
    name: &'static str,
    kind: Kind<'static>,
    is_gated: bool,
    /// The words for the tags of its releases, over and over. With none, it stays at rest.
    faults: &'static [&'static str],
}

const fn app(
    namespace: &'static str,
    name: &'static str,
    kind: Kind<'static>,
    faults: &'static [&'static str],
) -> App {
    App { namespace, name, kind, is_gated: false, faults }
}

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
        for object in self.objects()? {
            api.apply(MANAGER, &object).await?;
        }
        api.patch(self.kind, self.name, &Patch::Merge(json!({"spec": self.pace(hooks)}))).await?;
        let mut release = self.until_it_has_ended(&api, 0).await?;
        let needs_load = self.kind != kinds::EDS && !self.faults.is_empty();
        let host = format!("{}.example.com", self.name);
        let _load = if needs_load { Some(Load::start(&host, &[]).await?) } else { None };
        let holder = if self.kind == kinds::CANARY { kinds::DEPLOYMENT } else { self.kind };
        for (version, fault) in (2..).zip(self.faults.iter().cycle()) {
            api.set_image(
                holder,
                self.name,
                &format!("example.com/{}:v{version}{fault}", self.name),
            )
            .await?;
            self.until_it_has_ended(&api, release).await?;
            sleep(REST).await;
            // Someone may have retried or undone it meanwhile.
            release = self.until_it_has_ended(&api, release).await?;
        }
        Ok(())
    }

    /// Gives the number of a release later than `after`.
    async fn until_it_has_ended(&self, api: &Api, after: u64) -> Result<u64> {
        let attempt = async || {
            sleep(Duration::from_secs(1)).await;
            let latest = api.get(self.kind, self.name).await?["status"]["history"]["latest"].take();
            let number = latest["number"].as_u64().unwrap_or_default();
            ensure!(number > after && !latest["ended"].is_null(), "it goes on");
            Ok(number)
        };
        wait::until("a release to end", Duration::MAX, attempt).await
    }

    /// The examples, under its own name.
    fn objects(&self) -> Result<Vec<Value>> {
        let files: &[&str] = match self.kind {
            kinds::CANARY => &["traefik/deployment", "traefik/ingress-route", "traefik/canary"],
            kinds::ROLLOUT => &["metrics/comparison", "rollouts/traefik"],
            _ => &["daemonsets/agent"],
        };
        let texts = files.iter().map(|file| example(file)).collect::<Result<Vec<_>>>()?;
        let text = (texts
            .join("---\n")
            .replace("agent:v1", "example.com/shop:v1")
            .replace("agent", "shop"))
        .replace("shop", self.name)
        .replace("http://prometheus.monitoring:9090", &prometheus::url())
        .replace("interval: 1m", "interval: 5s")
        .replace(
            "min: 99\n            canary:",
            "min: 99\n            scrapeInterval: 1s\n            canary:",
        );
        let mut objects = api::parse(&text)?;
        objects.retain(|it| it["kind"] != "ExtendedDaemonsetSetting");
        Ok(objects)
    }

    /// The part of its spec that makes a release take about a minute, or wait for a person.
    fn pace(&self, hooks: &Webhooks) -> Value {
        match self.kind {
            kinds::CANARY => {
                let gate = json!({"name": "change-board", "type": "confirm-promotion", "url": hooks.url("/gate")});
                let webhooks = Vec::from_iter(self.is_gated.then_some(gate));
                json!({"analysis": {"interval": "8s", "stepWeight": 10, "maxWeight": 50, "webhooks": webhooks}})
            }
            kinds::ROLLOUT => {
                let side = |name: &str| json!({"name": name, "value": format!("{}-{}-{name}-80", self.namespace, self.name)});
                let analysis = json!({"templates": [{"templateName": "no-worse"}], "args": [side("canary"), side("stable")]});
                let pause = if self.is_gated { json!({}) } else { json!({"duration": "20s"}) };
                let steps = json!([{"setWeight": 25}, {"analysis": analysis}, {"setWeight": 50}, {"pause": pause}, {"setWeight": 75}]);
                json!({"strategy": {"canary": {"steps": steps, "scaleDownDelaySeconds": 5}}})
            }
            _ => {
                let canary = match self.is_gated {
                    true => {
                        json!({"replicas": 3, "validationMode": "manual", "duration": null, "autoFail": null})
                    }
                    false => json!({"replicas": 3, "duration": "30s"}),
                };
                let update = json!({"maxUnavailable": 2, "slowStartAdditiveIncrease": "100%"});
                json!({"strategy": {"canary": canary, "rollingUpdate": update, "reconcileFrequency": "2s"}})
            }
        }
    }
}
