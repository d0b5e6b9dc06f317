//! One application behind Traefik, with a Canary and an operator of its own.

use std::io::Write;
use std::ops::Deref;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{PORT, deployment, ingress_route, with_pre_stop};
use penstock_lab::kit::{ApiRequest, Namespace, Operator, Webhooks};
use serde_json::{Value, json};

pub struct Shop {
    pub ns: Namespace,
    pub operator: Operator,
    pub hooks: Webhooks,
}

impl Deref for Shop {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}

/// The chart's `apis` with one switched on, so that a test finds a right that is missing for it.
pub fn only(api: &str) -> Value {
    ["canary", "rollout", "daemonset"].into_iter().map(|name| (name, name == api)).collect()
}

/// Pods that stop at once, so that a missing drain shows as dropped requests.
pub fn abrupt_pods() -> Value {
    deployment("shop", "shop:v1", 2)
}

/// Pods that outlive Traefik's view of them, as a rolling update needs.
pub fn graceful_pods() -> Value {
    with_pre_stop(abrupt_pods(), 4)
}

/// Judged on real metrics, so it needs load.
pub fn measured() -> Value {
    json!({"analysis": {"metrics": [
        {"name": "request-success-rate", "interval": "10s", "thresholdRange": {"min": 99}},
        {"name": "request-duration", "interval": "10s", "thresholdRange": {"max": 500}},
    ]}})
}

/// Steps of 25 up to 50, a second apart, with `changes` merged into the spec.
pub fn canary(name: &str, changes: &[Value]) -> Value {
    let mut spec = json!({
        "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "service": {"port": 80, "targetPort": PORT},
        "analysis": {"interval": "1s", "threshold": 2, "stepWeight": 25, "maxWeight": 50},
    });
    changes.iter().for_each(|change| merge(&mut spec, change));
    json!({"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": name}, "spec": spec})
}

pub fn merge(into: &mut Value, change: &Value) {
    match (into, change) {
        (Value::Object(into), Value::Object(change)) => {
            for (key, value) in change {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
            into.retain(|_, value| !value.is_null());
        }
        (into, _) => *into = change.clone(),
    }
}

impl Shop {
    pub async fn new(test: &str) -> Self {
        Self::serving("canary", test).await
    }

    pub async fn serving(api: &str, test: &str) -> Self {
        Self::with(json!({"apis": only(api)}), test).await
    }

    pub async fn with(values: Value, test: &str) -> Self {
        let ns = Namespace::new(test).await;
        Self { operator: ns.operator(values).await, hooks: Webhooks::start().await, ns }
    }

    pub async fn initialize(&self, workload: Value, changes: &[Value]) {
        self.apply(&workload).await;
        self.apply(&ingress_route("shop", &self.host())).await;
        self.apply(&canary("shop", changes)).await;
        self.rests_as("Initialized").await;
    }

    pub async fn stays_quiet(&self, seconds: u64) {
        stays_quiet(self, &self.operator, seconds).await;
    }

    /// A hook of each type, named after it and served at `/<type>`.
    pub fn with_hooks(&self, types: &[&str]) -> Value {
        let hook = |kind: &&str| json!({"name": kind, "type": kind, "url": self.hooks.url(&format!("/{kind}"))});
        json!({"analysis": {"webhooks": types.iter().map(hook).collect::<Vec<_>>()}})
    }

    pub async fn deploy(&self, image: &str) {
        let generation =
            self.set_image(DEPLOYMENT, "shop", image).await["metadata"]["generation"].as_i64();
        self.until("the revision to be noticed", |status| {
            status["observedTargetGeneration"].as_i64() >= generation
        })
        .await;
    }

    pub async fn until(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        self.wait_for_object(CANARY, "shop", what, |canary| condition(&canary["status"])).await["status"].clone()
    }

    pub async fn until_at(&self, phase: &str, weight: u32) -> Value {
        self.until(&format!("{phase} at {weight}"), |status| {
            status["phase"] == phase && status["canaryWeight"] == weight
        })
        .await
    }

    /// Waits for the phase, and for the target's pods to be gone.
    pub async fn rests_as(&self, phase: &str) -> Value {
        self.until(phase, |status| status["phase"] == phase && status["waitingFor"].is_null())
            .await;
        self.wait_for("the target's pods to go", async || {
            self.list(POD, "app=shop").await.is_empty()
        })
        .await;
        self.get(CANARY, "shop").await["status"].clone()
    }

    /// The weights in the TraefikService, primary first.
    pub async fn weights(&self) -> Vec<u64> {
        let route = self.find(TRAEFIK_SERVICE, "shop").await.unwrap_or_default();
        let services =
            route["spec"]["weighted"]["services"].as_array().cloned().unwrap_or_default();
        services.iter().map(|service| service["weight"].as_u64().unwrap()).collect()
    }

    pub async fn replicas(&self, workload: &str) -> Value {
        self.get(DEPLOYMENT, workload).await["spec"]["replicas"].clone()
    }

    pub async fn primary_pods(&self) -> Vec<Value> {
        self.list(POD, "app=shop-primary")
            .await
            .iter()
            .map(|pod| pod["metadata"]["uid"].clone())
            .collect()
    }

    pub async fn said(&self, part: &str) -> usize {
        self.events(CANARY, "shop")
            .await
            .iter()
            .filter(|event| event.message.contains(part))
            .count()
    }

    pub async fn until_said(&self, part: &str) {
        self.wait_for(&format!("an event with {part:?}"), async || self.said(part).await > 0).await;
    }

    /// Waits for this many more calls of the hook of a type.
    pub async fn until_called(&self, kind: &str, times: usize) {
        let calls = || self.hooks.calls(&format!("/{kind}")).len();
        let wanted = calls() + times;
        self.wait_for(&format!("{times} calls of {kind}"), async || calls() >= wanted).await;
    }
}

/// Checks that the operator makes no request for a while, once its last status is written.
pub async fn stays_quiet(ns: &Namespace, operator: &Operator, seconds: u64) {
    let (audit, from) = (ns.audit_log(), jiff::Timestamp::now());
    let counts = |request: &ApiRequest| request.received > from && !request.is_watch();
    let quiet = async || !audit.by(operator.user()).iter().any(counts);
    ns.holds_for(Duration::from_secs(seconds), "no request", quiet).await;
}

pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn message<'a>(status: &'a Value, kind: &str) -> &'a str {
    condition(status, kind)["message"].as_str().unwrap_or_default()
}

pub fn kubectl(ns: &Namespace, args: &[&str], input: &str) {
    let mut kubectl = Command::new("kubectl");
    let mut child = kubectl
        .args(["-n", ns.name()])
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "kubectl {args:?}");
}

/// Whether this is the run of the test that has a cluster to itself, started with `flags`. If
/// not, that run has just passed.
pub fn has_own_cluster(flags: &[&str]) -> bool {
    const MARK: &str = "PENSTOCK_LAB_OWN_CLUSTER";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let output = Command::new(env!("CARGO_BIN_EXE_penstock-lab"))
        .args(["shell", "--no-operator"])
        .args(flags)
        .arg("--")
        .arg(env::current_exe().unwrap())
        .args(["--include-ignored", "--nocapture", "--exact", thread::current().name().unwrap()])
        .env(MARK, "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{printed}");
    assert!(output.status.success() && printed.contains("1 passed"));
    false
}
