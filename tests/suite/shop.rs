//! One application in the simulator: two pods, steps of 10 up to 30, a check a minute.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

pub const MANIFESTS: &str = include_str!("../data/shop.yaml");
pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 3600;

#[derive(Clone)]
pub struct Shop(pub Sim);

impl Deref for Shop {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.0
    }
}

impl DerefMut for Shop {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.0
    }
}

/// A hook of each type, named after it and served at `/<type>`.
pub fn hooks(types: &[&str]) -> Value {
    let hook =
        |kind: &&str| json!({"name": kind, "type": kind, "url": format!("http://hooks/{kind}")});
    json!({"analysis": {"webhooks": types.iter().map(hook).collect::<Vec<_>>()}})
}

/// For pods that have no `preStop` hook.
pub fn with_image(image: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"name": "shop", "image": image}]}}}})
}

/// The shop's own template with another image.
pub fn running(image: &str) -> Value {
    let mut patch = with_image(image);
    patch["spec"]["template"]["spec"]["containers"][0]["lifecycle"] =
        json!({"preStop": {"sleep": {"seconds": 5}}});
    patch
}

impl Shop {
    /// Applied with these changes to the Canary's spec. No time has passed.
    pub fn applied(spec: Value) -> Self {
        let mut shop = Self(Sim::default());
        shop.apply(MANIFESTS).unwrap();
        shop.edit(spec);
        shop
    }

    pub fn initialized(spec: Value) -> Self {
        let mut shop = Self::applied(spec);
        shop.until_phase("Initialized");
        shop
    }

    /// With `image` on its way, at this weight.
    pub fn at_weight(spec: Value, image: &str, weight: u32) -> Self {
        let mut shop = Self::initialized(spec);
        shop.deploy(image);
        shop.until_share(weight);
        shop
    }

    /// `shop`, unless it has been renamed.
    pub fn canary_name(&self) -> String {
        let stays = |name: &&str| {
            let metadata = self.get("Canary", name)["metadata"].take();
            !metadata.is_null() && metadata["deletionTimestamp"].is_null()
        };
        ["shop", "store"].into_iter().find(stays).unwrap_or("shop").to_owned()
    }

    pub fn edit(&mut self, spec: Value) {
        let name = self.canary_name();
        self.patch("Canary", &name, &json!({"spec": spec}));
    }

    pub fn deploy(&mut self, image: &str) {
        self.patch("Deployment", "shop", &running(image));
        self.pass(0);
    }

    #[track_caller]
    pub fn abort(&mut self) {
        let (name, revision) = (self.canary_name(), text(&self.status()["lastAppliedSpec"]));
        let given = self.give("Canary", &name, "abort", &revision);
        self.pass(0);
        assert_eq!(self.status()["lastCommand"], json!({"given": given}));
    }

    pub fn scale(&mut self, workload: &str, replicas: u32) {
        self.patch("Deployment", workload, &json!({"spec": {"replicas": replicas}}));
    }

    #[track_caller]
    pub fn pass(&mut self, seconds: u64) {
        self.run_for(Duration::from_secs(seconds)).unwrap();
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, done: impl Fn(&Sim) -> bool) {
        let reached = self.run_until(Duration::from_secs(HOUR), done).unwrap();
        assert!(reached, "never saw {what}: {:#}\n{:#?}", self.status(), self.events());
    }

    #[track_caller]
    pub fn until_phase(&mut self, phase: &str) {
        self.until(phase, |sim| sim.get("Canary", "shop")["status"]["phase"] == phase);
    }

    #[track_caller]
    pub fn until_share(&mut self, weight: u32) {
        self.until(&format!("weight {weight}"), |sim| sim.share("shop", "shop") == weight);
    }

    /// Lets it settle, and checks that it then does nothing at all.
    #[track_caller]
    pub fn rests_as(&mut self, phase: &str, image: &str) {
        self.pass(HOUR);
        assert_eq!(
            (self.phase().as_str(), self.primary_image().as_str()),
            (phase, image),
            "{:#}",
            self.status()
        );
        assert_eq!((self.canary_share(), self.replicas("shop")), (0, 0));
        assert_eq!(self.status()["waitingFor"], Value::Null);
        let activity = |shop: &Self| {
            (shop.writes().len(), shop.events().len(), shop.calls().len(), shop.queries().len())
        };
        let before = activity(self);
        self.restart_operator();
        self.pass(HOUR);
        assert_eq!(activity(self), before);
    }

    pub fn status(&self) -> Value {
        self.get("Canary", &self.canary_name())["status"].take()
    }

    pub fn phase(&self) -> String {
        text(&self.status()["phase"])
    }

    pub fn waiting_for(&self) -> String {
        text(&self.status()["waitingFor"]["message"])
    }

    pub fn condition(&self, kind: &str) -> Value {
        let status = self.status();
        status["conditions"].as_array().unwrap().iter().find(|c| c["type"] == kind).unwrap().clone()
    }

    pub fn canary_share(&self) -> u32 {
        self.share(&self.canary_name(), "shop")
    }

    pub fn replicas(&self, workload: &str) -> u64 {
        self.get("Deployment", workload)["spec"]["replicas"].as_u64().unwrap()
    }

    pub fn primary_image(&self) -> String {
        text(
            &self.get("Deployment", "shop-primary")["spec"]["template"]["spec"]["containers"][0]["image"],
        )
    }

    /// Each value that a field of the status has had, in order.
    pub fn history(&self, field: &str) -> Vec<Value> {
        let statuses = self.writes().iter().filter(|write| write.kind == "Canary");
        let mut values: Vec<Value> =
            statuses.map(|write| write.object["status"][field].clone()).collect();
        values.dedup();
        values
    }

    pub fn writes_to(&self, kind: &str, name: &str) -> usize {
        self.writes().iter().filter(|write| write.kind == kind && write.name == name).count()
    }

    pub fn said(&self, part: &str) -> usize {
        self.events().iter().filter(|event| event.message.contains(part)).count()
    }

    pub fn warned(&self, part: &str) -> usize {
        self.events().iter().filter(|event| event.warning && event.message.contains(part)).count()
    }

    /// The payloads sent to the hook of this type.
    pub fn called(&self, kind: &str) -> Vec<Value> {
        let calls = self.calls().iter().filter(|call| call.path == format!("/{kind}"));
        calls.map(|call| call.payload.clone()).collect()
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
