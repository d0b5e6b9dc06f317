use futures::future::join_all;
use penstock_lab::kit::manifests::ingress_route;
use penstock_lab::kit::{Answer, Load, Operator, Webhooks};

use super::*;
use crate::shop::{canary, graceful_pods, has_own_cluster, merge, only};

/// Where Flagger is stopped, and on which router.
const STOPS: [&str; 14] = [
    "initialized",
    "waiting",
    "progressing",
    "waiting-promotion",
    "promoting",
    "finalising",
    "succeeded",
    "failed",
    "blue-green",
    "autoscaled",
    "daemon-set",
    "istio-sticky",
    "gateway",
    "contour-a-b",
];
const GATES: [&str; 5] =
    ["confirm-rollout", "rollout", "confirm-traffic-increase", "confirm-promotion", "post-rollout"];

struct Stop {
    name: &'static str,
    ns: Namespace,
    hooks: Webhooks,
    load: Option<Load>,
    /// The image that ends up promoted.
    ends_on: &'static str,
}

/// A workload with all that Flagger rewrites in its copy.
pub async fn apply(ns: &Namespace, hooks: &Webhooks, stop: &str) -> Kind<'static> {
    let mut workload = graceful_pods();
    let apart = json!([{"maxSkew": 5, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": {"app": "shop"}}}]);
    let pod = json!({"topologySpreadConstraints": apart, "volumes": [{"name": "settings", "configMap": {"name": "settings"}}]});
    merge(
        &mut workload["spec"]["template"],
        &json!({"metadata": {"annotations": {"team": "a", "kustomize.toolkit.fluxcd.io/checksum": "1"}}, "spec": pod}),
    );
    let hook = |kind: &str| json!({"name": kind, "type": kind, "url": hooks.url(&format!("/{kind}")), "metadata": {"team": "a"}});
    let usual =
        json!({"analysis": {"interval": "10s", "threshold": 1, "webhooks": GATES.map(hook)}});
    let changes = match stop {
        "promoting" => json!({"analysis": {"stepWeightPromotion": 20}}),
        "blue-green" => {
            json!({"analysis": {"stepWeight": null, "maxWeight": null, "iterations": 3}})
        }
        "autoscaled" => {
            json!({"autoscalerRef": {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "name": "shop"}})
        }
        "daemon-set" => json!({"targetRef": {"kind": "DaemonSet"}}),
        "istio-sticky" => {
            json!({"provider": "istio", "service": {"timeout": "5s"}, "analysis": {"sessionAffinity": {"cookieName": "beta"}}})
        }
        "gateway" => {
            json!({"provider": "gatewayapi:v1", "service": {"hosts": [ns.host()], "gatewayRefs": [{"name": "traefik", "namespace": "default"}]}})
        }
        "contour-a-b" => {
            json!({"provider": "contour", "analysis": {"stepWeight": null, "maxWeight": null, "iterations": 3, "match": [{"headers": {"x-beta": {"exact": "yes"}}}]}})
        }
        _ => json!({}),
    };
    if stop == "daemon-set" {
        merge(&mut workload, &json!({"kind": "DaemonSet", "spec": {"replicas": null}}));
    } else if stop == "autoscaled" {
        let spec = json!({"minReplicas": 2, "maxReplicas": 4, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}});
        ns.apply(&json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "shop"}, "spec": spec})).await;
    }
    ns.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"mode": "<a>"}})).await;
    ns.apply(&workload).await;
    if changes["provider"].is_null() {
        ns.apply(&ingress_route("shop", &ns.host())).await;
    }
    ns.apply(&canary("shop", &[usual, changes])).await;
    if stop == "daemon-set" { DAEMON_SET } else { DEPLOYMENT }
}

impl Stop {
    /// Has Flagger get there, and kills it.
    async fn reach(name: &'static str) -> Self {
        let (ns, hooks) = (Namespace::new(&format!("fl-{name}")).await, Webhooks::start().await);
        let (upstream, kind) = (flagger(&ns), apply(&ns, &hooks, name).await);
        let reaches = async |phase: &str, field: &str, value: u32| {
            until(&ns, CANARY, "shop", |it| {
                it["phase"] == phase && (field.is_empty() || it[field] == value)
            })
            .await
        };
        reaches("Initialized", "", 0).await;
        let (closed, phase, field, value) = match name {
            "initialized" => ("", "Initialized", "", 0),
            "waiting" => ("/confirm-rollout", "Waiting", "", 0),
            "waiting-promotion" => ("/confirm-promotion", "WaitingPromotion", "", 0),
            "promoting" => ("", "Promoting", "canaryWeight", 30),
            "finalising" => ("", "Finalising", "", 0),
            "succeeded" => ("", "Succeeded", "", 0),
            "failed" => ("/rollout", "Failed", "", 0),
            "blue-green" | "contour-a-b" => ("", "Progressing", "iterations", 2),
            _ => ("", "Progressing", "canaryWeight", 25),
        };
        hooks.answer(closed, Answer::status(403));
        if name != "initialized" {
            ns.set_image(kind, "shop", "shop:v2").await;
        }
        reaches(phase, field, value).await;
        drop(upstream);
        let ends_on = if ["initialized", "failed"].contains(&name) { "shop:v1" } else { "shop:v2" };
        Self { name, ns, hooks, load: None, ends_on }
    }

    async fn traffic(&self) -> Value {
        let status = &self.ns.get(CANARY, "shop").await["status"];
        json!([
            weight(&self.ns).await,
            status["phase"],
            (self.name != "waiting").then(|| &status["lastAppliedSpec"]),
            status["sessionAffinityCookie"]
        ])
    }

    async fn take_over(&mut self) -> Operator {
        if !["istio-sticky", "contour-a-b"].contains(&self.name) {
            self.load = Some(self.ns.load().await);
        }
        let (ns, before) = (&self.ns, (pods(&self.ns).await, self.traffic().await));
        let checksum = self.hooks.all_calls().last().map(|call| call.body["checksum"].clone());
        let mut operator =
            ns.idle_operator(json!({"apis": only("canary"), "drainDelay": "10s"})).await;
        operator.launch();
        until(ns, CANARY, "shop", |status| !status["state"].is_null()).await;
        // A promotion goes on at once, and the others after an interval.
        if self.name != "promoting" {
            stays(ns, 3, &before, async || self.traffic().await).await;
        }
        GATES.iter().for_each(|gate| self.hooks.answer(&format!("/{gate}"), Answer::status(200)));
        until(ns, CANARY, "shop", |status| {
            ["Initialized", "Succeeded", "Failed"].contains(&status["phase"].as_str().unwrap())
                && status["waitingFor"].is_null()
        })
        .await;
        ns.wait_for("the canary's pods to go", async || ns.list(POD, "app=shop").await.is_empty())
            .await;
        let running: BTreeSet<String> = ns
            .list(POD, "")
            .await
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .map(|pod| pod["spec"]["containers"][0]["image"].to_string())
            .collect();
        assert_eq!(running, [json!(self.ends_on).to_string()].into(), "{}", self.name);
        if self.name != "waiting" {
            assert_eq!(
                self.hooks.all_calls().last().map(|call| call.body["checksum"].clone()),
                checksum,
                "{}",
                self.name
            );
        }
        operator
    }
}

#[tokio::test]
#[ignore = "needs Flagger"]
async fn flagger_is_taken_over_in_each_phase_and_takes_back() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    install_upstream_crds();
    let mut stops = join_all(STOPS.map(Stop::reach)).await;
    for stop in &stops {
        record(&stop.ns, &format!("Canary-{}", stop.name), stop.ends_on).await;
        let (is_clear, report) = migrate(&stop.ns);
        println!("{report}");
        assert!(is_clear, "{}", stop.name);
    }
    upgrade_crds();
    for some in stops.chunks_mut(5) {
        join_all(some.iter_mut().map(async |stop| {
            drop(stop.take_over().await);
            // Only for a revision that Flagger has seen is its hash known.
            if stop.name != "waiting" {
                let (before, _upstream) =
                    ((pods(&stop.ns).await, stop.traffic().await), flagger(&stop.ns));
                stays(&stop.ns, 25, &before, async || stop.traffic().await).await;
            }
            if let Some(load) = stop.load.take() {
                let tally = load.stop().await;
                println!("{}: {} requests", stop.name, tally.total());
                tally.assert_no_drops();
            }
        }))
        .await;
    }
}
