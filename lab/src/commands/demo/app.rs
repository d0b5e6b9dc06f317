//! An application of any kind, made from the examples and paced for watching.

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::api::Patch;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::example;
use crate::{
    api::{self, Api, Kind},
    kit::{Load, Webhooks, kinds, prometheus},
    wait,
};

pub const MANAGER: &str = "demo";

pub struct App {
    pub namespace: &'static str,
    pub name: &'static str,
    pub kind: Kind<'static>,
    pub is_gated: bool,
    /// The words for the tags of its releases, over and over. With none, it stays at rest.
    pub faults: &'static [&'static str],
}

pub const fn app(
    namespace: &'static str,
    name: &'static str,
    kind: Kind<'static>,
    faults: &'static [&'static str],
) -> App {
    App { namespace, name, kind, is_gated: false, faults }
}

impl App {
    /// Gives the number of its first release, once that has ended.
    pub async fn install(&self, api: &Api, hooks: &Webhooks) -> Result<u64> {
        for object in self.objects()? {
            api.apply(MANAGER, &object).await?;
        }
        api.patch(self.kind, self.name, &Patch::Merge(json!({"spec": self.pace(hooks)}))).await?;
        self.until_it_has_ended(api, 0).await
    }

    pub async fn load(&self) -> Result<Load> {
        Load::start(&format!("{}.example.com", self.name), &[]).await
    }

    /// Gives the whole name of the image.
    pub async fn deploy(&self, api: &Api, tag: &str) -> Result<String> {
        let holder = if self.kind == kinds::CANARY { kinds::DEPLOYMENT } else { self.kind };
        let image = format!("example.com/{}:{tag}", self.name);
        api.set_image(holder, self.name, &image).await?;
        Ok(image)
    }

    /// Gives the number of a release later than `after`.
    pub async fn until_it_has_ended(&self, api: &Api, after: u64) -> Result<u64> {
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
                    false => json!({"replicas": "10%", "duration": "30s"}),
                };
                let update = json!({"maxUnavailable": 2, "slowStartAdditiveIncrease": "100%"});
                json!({"strategy": {"canary": canary, "rollingUpdate": update, "reconcileFrequency": "2s"}})
            }
        }
    }
}
