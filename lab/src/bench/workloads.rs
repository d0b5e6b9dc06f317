//! The objects that are measured, and all that differs between their kinds.

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::{
    api::Kind,
    kit::{kinds, manifests, prometheus},
};

pub const STEPS: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Workload {
    Canary,
    Rollout,
    Daemonset,
}

/// An application with a sidecar, probes, environment and a ConfigMap.
pub fn template(name: &str, tag: &str) -> Value {
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "http"}, "periodSeconds": 10, "timeoutSeconds": 2});
    let resources =
        json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}});
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let app = json!({
        "name": "app",
        "image": format!("example.com/{name}:{tag}"),
        "args": ["--port=8080", "--level=info"],
        "ports": [{"name": "http", "containerPort": manifests::PORT}],
        "env": [
            {"name": "SERVICE_NAME", "value": name},
            {"name": "DATABASE_URL", "value": format!("postgres://db.example.com:5432/{name}")},
            {"name": "TRACE_SAMPLE_RATE", "value": "0.05"},
            field("POD_NAME", "metadata.name"),
            field("NODE_NAME", "spec.nodeName"),
        ],
        "envFrom": [{"configMapRef": {"name": name}}],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": resources,
    });
    let sidecar = json!({
        "name": "logs",
        "image": "example.com/log-shipper:v3",
        "env": [{"name": "SINK", "value": "https://logs.example.com"}, field("POD_NAME", "metadata.name")],
        "resources": resources,
    });
    let metadata = json!({"labels": {"app": name, "team": "shop"}, "annotations": {"prometheus.io/scrape": "true"}});
    json!({"metadata": metadata, "spec": {"containers": [app, sidecar]}})
}

pub fn object(Kind(version, kind): Kind<'_>, name: &str, mut body: Value) -> Value {
    (body["apiVersion"], body["kind"]) = (json!(version), json!(kind));
    body["metadata"] = json!({"name": name, "labels": {"bench": name}});
    body
}

impl Workload {
    pub fn kind(self) -> Kind<'static> {
        match self {
            Self::Canary => kinds::CANARY,
            Self::Rollout => kinds::ROLLOUT,
            Self::Daemonset => kinds::EDS,
        }
    }

    /// The kind that has the pod template.
    pub fn carrier(self) -> Kind<'static> {
        if self == Self::Canary { kinds::DEPLOYMENT } else { self.kind() }
    }

    /// Whether its latest release did not get through.
    pub fn has_failed(self, object: &Value) -> bool {
        ["Failed", "Degraded"].iter().any(|phase| object["status"]["phase"] == *phase)
    }

    /// What each namespace has once.
    pub fn shared(self) -> Option<Value> {
        let provider = json!({"type": "prometheus", "address": prometheus::url()});
        let spec = json!({"spec": {"provider": provider, "query": "vector(100)"}});
        (self == Self::Canary)
            .then(|| object(Kind(kinds::CANARY.0, "MetricTemplate"), "healthy", spec))
    }

    /// Services are headless, since the API server reads all addresses in use to hand out one.
    pub fn objects(self, name: &str, shard: usize) -> Vec<Value> {
        let settings = json!({"data": {"FEATURES": "search,cart", "REGION": "eu-west-1", "CACHE_SECONDS": "300"}});
        let pods = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template(name, "v1")});
        let mut objects = vec![object(kinds::CONFIG_MAP, name, settings)];
        let mut spec = self.paced("60s");
        match self {
            Self::Canary => {
                objects.push(object(kinds::DEPLOYMENT, name, json!({"spec": pods})));
                spec["provider"] = json!("traefik");
                spec["targetRef"] =
                    json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
                spec["service"] =
                    json!({"port": 80, "targetPort": manifests::PORT, "headless": true});
            }
            Self::Rollout => {
                let [stable, canary] = ["stable", "canary"].map(|side| format!("{name}-{side}"));
                let mut headless = manifests::service(name);
                headless["spec"]["clusterIP"] = json!("None");
                for service in [&stable, &canary] {
                    objects.push(object(kinds::SERVICE, service, headless.clone()));
                }
                objects.push(manifests::traefik_service(name, &[(&stable, 100), (&canary, 0)]));
                let strategy = &mut spec["strategy"]["canary"];
                (strategy["stableService"], strategy["canaryService"]) =
                    (json!(stable), json!(canary));
                strategy["trafficRouting"] =
                    json!({"traefik": {"weightedTraefikServiceName": name}});
                ["replicas", "selector", "template"]
                    .into_iter()
                    .for_each(|part| spec[part] = pods[part].clone());
            }
            Self::Daemonset => spec["template"] = template(name, "v1"),
        }
        let mut release = object(self.kind(), name, json!({"spec": spec}));
        release["metadata"]["labels"]["shard"] = json!(shard.to_string());
        objects.push(release);
        objects
    }

    /// The part of a spec that gives it five steps of this length.
    pub fn paced(self, interval: &str) -> Value {
        match self {
            Self::Canary => {
                let metric = json!({"name": "healthy", "templateRef": {"name": "healthy"}, "thresholdRange": {"min": 99}});
                json!({"analysis": {"interval": interval, "threshold": 1, "stepWeight": 10, "maxWeight": 10 * STEPS, "metrics": [metric]}})
            }
            Self::Rollout => {
                let step = |number: u64| {
                    [json!({"setWeight": 10 * number}), json!({"pause": {"duration": interval}})]
                };
                json!({"strategy": {"canary": {"steps": (1..=STEPS).flat_map(step).collect::<Value>()}}})
            }
            Self::Daemonset => {
                json!({"strategy": {"rollingUpdate": {"maxUnavailable": "25%", "slowStartAdditiveIncrease": "100%"}}})
            }
        }
    }

    /// The part of a spec that gives it one step of a second.
    pub fn brief(self) -> Value {
        let steps = json!([{"setWeight": 10}, {"pause": {"duration": "1s"}}]);
        match self {
            Self::Canary => json!({"analysis": {"interval": "1s", "maxWeight": 10}}),
            Self::Rollout => {
                json!({"strategy": {"canary": {"steps": steps, "scaleDownDelaySeconds": 1}}})
            }
            Self::Daemonset => self.paced("1s"),
        }
    }

    /// The revision of an object that is at rest.
    pub fn resting_revision(self, object: &Value) -> Option<&str> {
        let status = &object["status"];
        let (is_at_rest, revision) = match self {
            Self::Canary => (
                ["Initialized", "Succeeded", "Failed"]
                    .iter()
                    .any(|phase| status["phase"] == *phase),
                "lastAppliedSpec",
            ),
            Self::Rollout => (
                ["Healthy", "Degraded"].iter().any(|phase| status["phase"] == *phase)
                    && status["replicas"] == 1,
                "currentPodHash",
            ),
            Self::Daemonset => (
                status["desired"].as_u64() > Some(0)
                    && ["ready", "upToDate", "current"]
                        .iter()
                        .all(|count| status[count] == status["desired"]),
                "activeReplicaSet",
            ),
        };
        // Upstream leaves this field of Penstock's as it finds it. An aborted Rollout waits for a retry.
        let is_busy = status["waitingFor"]["reason"].as_str().is_some_and(|it| it != "Resume");
        status[revision].as_str().filter(|_| is_at_rest && !is_busy)
    }
}
