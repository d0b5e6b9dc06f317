//! Rollouts in the simulator, which also checks the invariants after every write.

mod analysis;
mod bad_input;
mod blue_green;
mod canary;
mod common;
mod duration;
mod f5_preview_size;
mod rivals;
mod routed;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

pub use crate::shop::{HOUR, MINUTE, text, with_image};

/// A Rollout called `shop`, with the Services `live` and `next`.
#[derive(Clone)]
pub struct App(pub Sim);

impl Deref for App {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl DerefMut for App {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.0
    }
}

fn joined(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// With manual promotion, unless `more` says otherwise.
pub fn blue_green(more: Value) -> Value {
    json!({"blueGreen": joined(json!({"activeService": "live", "previewService": "next", "autoPromotionEnabled": false}), more)})
}

pub fn routed(more: Value) -> Value {
    let routing = json!({"traefik": {"weightedTraefikServiceName": "shop"}});
    json!({"canary": joined(json!({"stableService": "live", "canaryService": "next", "trafficRouting": routing}), more)})
}

/// Each weight, followed by a pause.
pub fn paused_at(weights: &[u32]) -> Value {
    weights.iter().flat_map(|weight| [json!({"setWeight": weight}), json!({"pause": {}})]).collect()
}

pub fn check() -> Value {
    json!({"templates": [{"templateName": "check"}]})
}

impl App {
    pub fn applied(replicas: u32, strategy: Value) -> Self {
        let mut app = Self(Sim::default());
        app.apply(include_str!("../../data/rollout.yaml")).unwrap();
        app.edit(json!({"replicas": replicas, "strategy": strategy}));
        app
    }

    pub fn healthy(replicas: u32, strategy: Value) -> Self {
        let mut app = Self::applied(replicas, strategy);
        app.pass(MINUTE);
        assert_eq!(app.phase(), "Healthy", "{:#}", app.status());
        app
    }

    /// With `shop:2` as far as it gets by itself.
    pub fn updating(replicas: u32, strategy: Value) -> Self {
        let mut app = Self::healthy(replicas, strategy);
        app.deploy("shop:2");
        app.pass(2 * MINUTE);
        app
    }

    pub fn edit(&mut self, spec: Value) {
        self.patch("Rollout", "shop", &json!({"spec": spec}));
    }

    pub fn deploy(&mut self, image: &str) {
        self.patch("Rollout", "shop", &with_image(image));
        self.pass(0);
    }

    /// A patch of the status, as upstream's clients send it.
    pub fn command(&mut self, status: Value) {
        self.patch("Rollout", "shop", &json!({"status": status}));
        self.pass(0);
    }

    pub fn promote(&mut self) {
        self.command(json!({"pauseConditions": null}));
    }

    /// Ends the one run that is under way.
    #[track_caller]
    pub fn judge(&mut self, phase: &str) -> String {
        let mut runs = self.list("AnalysisRun");
        runs.retain(|run| {
            ["", "Pending", "Running"].contains(&text(&run["status"]["phase"]).as_str())
                && run["spec"]["terminate"] != true
        });
        assert_eq!(runs.len(), 1, "{:#}", self.status());
        let name = text(&runs[0]["metadata"]["name"]);
        self.patch(
            "AnalysisRun",
            &name,
            &json!({"status": {"phase": phase, "message": "as judged"}}),
        );
        self.pass(0);
        name
    }

    #[track_caller]
    pub fn pass(&mut self, seconds: u64) {
        self.run_for(Duration::from_secs(seconds)).unwrap();
    }

    /// Lets it settle, and checks that it then writes nothing, even across a restart.
    #[track_caller]
    pub fn rests_as(&mut self, phase: &str, sizes: &[(&str, u64)]) {
        self.pass(5 * MINUTE);
        assert_eq!(self.phase(), phase, "{:#}", self.status());
        let mut running: Vec<(String, u64)> = self
            .list("ReplicaSet")
            .iter()
            .map(|set| (image(set), set["spec"]["replicas"].as_u64().unwrap()))
            .collect();
        running.retain(|(_, size)| *size > 0);
        running.sort();
        assert_eq!(
            running,
            sizes.iter().map(|(image, size)| (image.to_string(), *size)).collect::<Vec<_>>(),
            "{:#}",
            self.status()
        );
        let writes = self.writes().len();
        self.restart_operator();
        self.pass(HOUR);
        assert_eq!(self.writes().len(), writes, "{:#?}", self.writes().last());
    }

    pub fn status(&self) -> Value {
        self.get("Rollout", "shop")["status"].clone()
    }

    pub fn phase(&self) -> String {
        text(&self.status()["phase"])
    }

    pub fn message(&self) -> String {
        text(&self.status()["message"])
    }

    pub fn set(&self, of: &str) -> Value {
        self.list("ReplicaSet").into_iter().find(|set| image(set) == of).unwrap_or_default()
    }

    pub fn set_name(&self, of: &str) -> String {
        text(&self.set(of)["metadata"]["name"])
    }

    pub fn size(&self, of: &str) -> u64 {
        self.set(of)["spec"]["replicas"].as_u64().unwrap()
    }

    /// Every size that has been written to a revision.
    pub fn sizes(&self, of: &str) -> Vec<u64> {
        let writes = self
            .writes()
            .iter()
            .filter(|write| write.kind == "ReplicaSet" && image(&write.object) == of);
        let mut sizes: Vec<u64> =
            writes.map(|write| write.object["spec"]["replicas"].as_u64().unwrap()).collect();
        sizes.dedup();
        sizes
    }

    pub fn traffic(&self, of: &str) -> u32 {
        self.rollout_share("shop", &self.set_name(of))
    }

    /// The image of the revision that a Service selects.
    pub fn selects(&self, service: &str) -> String {
        let hash =
            self.get("Service", service)["spec"]["selector"]["rollouts-pod-template-hash"].clone();
        image(&self.get("ReplicaSet", &format!("shop-{}", text(&hash))))
    }

    pub fn limit(&mut self, of: &str, ready: Option<usize>) {
        let name = self.set_name(of);
        self.limit_ready_pods(&name, ready);
        self.pass(0);
    }

    pub fn said(&self, reason: &str) -> usize {
        self.events().iter().filter(|event| event.reason == reason).count()
    }
}

pub fn image(set: &Value) -> String {
    text(&set["spec"]["template"]["spec"]["containers"][0]["image"])
}
