//! Canaries, with each strategy on a router that has it.

mod edits;

use penstock::sim::Written;

use self::edits::{HPA, spec, target_kind};
use super::*;
use crate::shop::{MANIFESTS, Shop, hooks, running, text, with_image};

const TAGS: [&str; 7] = ["1", "2", "3", "fail", "crash", "good", "leak"];

fn strategy(name: &str) -> Value {
    let header = json!([{"headers": {"x-beta": {"exact": "yes"}}}]);
    match name {
        "weights" | "recreate" | "configured" | "abrupt" | "daemon-set" | "stateful-set"
        | "service" => json!({}),
        "ingress" => {
            json!({"provider": "nginx", "ingressRef": {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "name": "front"}})
        }
        "alb" => {
            json!({"provider": "alb", "ingressRef": {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "name": "front"}})
        }
        "hpa" => {
            json!({"autoscalerRef": {"apiVersion": "autoscaling/v2", "kind": HPA, "name": "shop"}})
        }
        "keda" => {
            json!({"autoscalerRef": {"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "shop"}})
        }
        "gated" => hooks(&[
            "confirm-rollout",
            "pre-rollout",
            "rollout",
            "confirm-traffic-increase",
            "confirm-promotion",
            "post-rollout",
        ]),
        "compared" => {
            let compare = json!({"scrapeInterval": "2s"});
            json!({"analysis": {"metrics": [{"name": "request-success-rate", "thresholdRange": {"min": 99}, "compare": compare}]}})
        }
        "stepped-promotion" => json!({"analysis": {"stepWeightPromotion": 30}}),
        "blue-green" => json!({"analysis": {"stepWeight": null, "iterations": 2}}),
        "services-only" => {
            json!({"provider": "kubernetes", "analysis": {"stepWeight": null, "iterations": 2}})
        }
        "a-b" => {
            json!({"provider": "contour", "analysis": {"stepWeight": null, "iterations": 2, "match": header}})
        }
        "mirrored" => json!({"provider": "istio", "analysis": {"mirror": true}}),
        "sticky" => {
            json!({"provider": "gatewayapi:v1", "service": {"gatewayRefs": [{"name": "edge"}]}, "analysis": {"sessionAffinity": {"cookieName": "beta"}}})
        }
        other => panic!("{other}"),
    }
}

/// With a target of the kind that the strategy is about.
fn cluster(strategy: &str) -> Shop {
    let mut shop = Shop(Sim::default());
    let (deployment, canary) = MANIFESTS.split_once("---").unwrap();
    let manifests = match strategy {
        "daemon-set" => MANIFESTS.replace("Deployment", "DaemonSet").replace("replicas: 2", ""),
        "stateful-set" => MANIFESTS.replace("Deployment", "StatefulSet"),
        "service" => {
            for tag in TAGS {
                let version = deployment.replace("shop:1", &format!("SHOP:{tag}"));
                shop.apply(&version.replace("shop", &format!("v{tag}")).replace("SHOP", "shop"))
                    .unwrap();
            }
            let spec = json!({"selector": {"app": "v1"}, "ports": [{"port": 80}]});
            shop.patch("Service", "shop", &json!({"spec": spec}));
            canary.replace("apps/v1, kind: Deployment", "v1, kind: Service")
        }
        _ => MANIFESTS.to_owned(),
    };
    shop.apply(&manifests).unwrap();
    shop
}

/// What a strategy needs besides the Canary and its target.
fn companions(shop: &mut Shop, strategy: &str) {
    let scaled = json!({"kind": "Deployment", "name": "shop"});
    let (kind, name, spec) = match strategy {
        "recreate" => ("Deployment", "shop", json!({"strategy": {"type": "Recreate"}})),
        "abrupt" => ("Deployment", "shop", with_image("shop:1")["spec"].take()),
        "configured" => {
            shop.patch("ConfigMap", "settings", &json!({"data": {"mode": "a"}}));
            let volume = json!({"name": "settings", "configMap": {"name": "settings"}});
            ("Deployment", "shop", json!({"template": {"spec": {"volumes": [volume]}}}))
        }
        "ingress" => {
            let path = json!({"path": "/", "backend": {"service": {"name": "shop"}}});
            ("Ingress", "front", json!({"rules": [{"http": {"paths": [path]}}]}))
        }
        "alb" => {
            let annotations = json!({"alb.ingress.kubernetes.io/target-type": "ip"});
            shop.patch("Ingress", "front", &json!({"metadata": {"annotations": annotations}}));
            let backend = json!({"service": {"name": "shop", "port": {"name": "use-annotation"}}});
            (
                "Ingress",
                "front",
                json!({"rules": [{"http": {"paths": [{"path": "/", "backend": backend}]}}]}),
            )
        }
        "hpa" => {
            (HPA, "shop", json!({"scaleTargetRef": scaled, "minReplicas": 1, "maxReplicas": 4}))
        }
        "keda" => ("ScaledObject", "shop", json!({"scaleTargetRef": scaled, "maxReplicaCount": 4})),
        _ => return,
    };
    shop.patch(kind, name, &json!({"spec": spec}));
}

/// The workload that runs the pods of the target or of the primary.
fn workload(sim: &Sim, name: &str) -> Value {
    match target_kind(sim) {
        "Service" => {
            sim.get("Deployment", &text(&sim.get("Service", name)["spec"]["selector"]["app"]))
        }
        kind => sim.get(kind, name),
    }
}

impl Subject for Shop {
    const KIND: &str = "Canary";
    const NAME: &str = "shop";
    const STRATEGIES: &[&str] = &[
        "weights",
        "gated",
        "gated",
        "stepped-promotion",
        "recreate",
        "configured",
        "blue-green",
        "services-only",
        "a-b",
        "mirrored",
        "sticky",
        "compared",
        "ingress",
        "alb",
        "abrupt",
        "hpa",
        "keda",
        "daemon-set",
        "stateful-set",
        "service",
    ];
    const SCRIPTED: &[&str] = Self::STRATEGIES.split_at(15).0;
    const WATCHED: &[&str] =
        &["Canary", "Deployment", "Deployment", "EndpointSlice", "Service", "TraefikService"];
    const GATES: &[&str] = &[
        "/confirm-rollout",
        "/rollout",
        "/confirm-traffic-increase",
        "/confirm-promotion",
        "/post-rollout",
    ];
    const MOST_PASSES: usize = 200;

    fn applied(name: &str) -> Self {
        let metric = json!({"name": "request-success-rate", "interval": "10s", "thresholdRange": {"min": 99}});
        let analysis = json!({"interval": "10s", "threshold": 2, "stepWeight": 30, "maxWeight": 60, "metrics": [metric]});
        let mut shop = cluster(name);
        shop.edit(json!({"progressDeadlineSeconds": 90, "analysis": analysis}));
        shop.edit(strategy(name));
        companions(&mut shop, name);
        edits::commit(&mut shop);
        shop
    }

    fn name(&self) -> String {
        self.canary_name()
    }

    fn deploy(&mut self, tag: &str) {
        let (kind, image) = (target_kind(self), format!("shop:{tag}"));
        let target = self.get(kind, "shop");
        let patch = match kind {
            _ if target.is_null() => return,
            "Service" => json!({"spec": {"selector": {"app": format!("v{tag}")}}}),
            _ if target["spec"].to_string().contains("preStop") => running(&image),
            _ => with_image(&image),
        };
        self.patch(kind, "shop", &patch);
    }

    fn promoted(sim: &Sim) -> String {
        image_of(&workload(sim, "shop-primary")).to_owned()
    }

    fn manifest_edit(dice: &mut Dice) -> Action<Self> {
        edits::any(dice)
    }

    fn stops(&mut self, how: Stop) -> Outcome {
        edits::stop(self, how)
    }

    fn disturbance(dice: &mut Dice) -> Action<Self> {
        match dice.below(12) {
            0..3 => {
                let (workload, ready) = (
                    dice.pick(&["shop", "shop", "shop-primary"]),
                    dice.pick(&[Some(0), Some(1), None]),
                );
                action(format!("{workload} has {ready:?} ready pods"), move |it: &mut Self| {
                    it.limit_ready_pods(workload, ready)
                })
            }
            3 | 4 => edits::target(json!({"replicas": dice.below(4)})),
            5 => spec(json!({"suspend": dice.below(3) == 0})),
            6 => spec(dice.pick(&[
                json!({"skipAnalysis": true}),
                json!({"analysis": {"interval": "5s"}}),
                json!({"analysis": {"maxWeight": 30}}),
            ])),
            7 => {
                let weights = dice.pick(&[[100, 0], [100, 100], [0, 100]]);
                let services = [("shop-primary", weights[0]), ("shop-canary", weights[1])]
                    .map(|(name, weight)| json!({"name": name, "port": 80, "weight": weight}));
                let rival = patch(
                    "TraefikService",
                    "shop",
                    json!({"spec": {"weighted": {"services": services}}}),
                );
                // A route that has been put back is the user's to break.
                action(rival.said.clone(), move |it: &mut Self| {
                    let metadata = it.get("TraefikService", "shop")["metadata"].take();
                    let is_kept = metadata["annotations"].to_string().contains("fluxcd")
                        && it.status()["state"]["binding"]["provider"] == "traefik";
                    is_kept.then(|| (rival.act)(it));
                })
            }
            8 => {
                let reset =
                    patch("Service", "shop", json!({"spec": {"selector": {"app": "shop"}}}));
                action(reset.said.clone(), move |it: &mut Self| {
                    (target_kind(it) != "Service").then(|| (reset.act)(it));
                })
            }
            9 => patch("ConfigMap", "settings", json!({"data": {"mode": dice.pick(&["a", "b"])}})),
            10 => {
                let (kind, name) = dice.pick(&[
                    ("TraefikService", "shop"),
                    ("Service", "shop-canary"),
                    ("Service", "shop-primary"),
                ]);
                action(format!("delete {kind} {name}"), move |it: &mut Self| it.delete(kind, name))
            }
            _ => {
                recreate(dice.pick(&["Deployment", "DaemonSet", "StatefulSet", "Service"]), "shop")
            }
        }
    }

    fn heal(&mut self) {
        ["shop", "shop-primary"]
            .into_iter()
            .for_each(|workload| self.limit_ready_pods(workload, None));
        edits::mend(self);
    }

    fn ends_well(&mut self, dice: &mut Dice) -> Outcome {
        let is_leaving = |sim: &Sim| {
            sim.list("Canary").iter().any(|it| !it["metadata"]["deletionTimestamp"].is_null())
        };
        if is_leaving(self) || self.list("Canary").is_empty() {
            self.wait(300)?;
            // A target whose pods never start is waited for, until it has others.
            Subject::deploy(self, "good");
            self.settle()?;
            ensure(!is_leaving(self), "a deletion hangs")?;
            edits::mend(self);
            self.wait(60)?;
        }
        // So is a first revision.
        let is_stuck = is_bad(&Self::promoted(self))
            || is_bad(image_of(&workload(self, "shop"))) && self.phase() == "Initializing";
        let kind = target_kind(self);
        let has_count = ["Deployment", "StatefulSet"].contains(&kind)
            && self.get("Canary", &self.name())["spec"]["autoscalerRef"].is_null();
        match dice.below(3) {
            0 if !is_stuck && has_count => {
                self.settle()?;
                self.patch(kind, "shop", &json!({"spec": {"replicas": 5}}));
                self.settle()?;
                ensure(
                    workload(self, "shop-primary")["spec"]["replicas"] == 5,
                    "a new count does not reach the primary",
                )?;
            }
            ending => {
                self.set_reply(
                    "/confirm-traffic-increase",
                    if ending == 1 { Reply::No } else { Reply::Yes },
                );
                Subject::deploy(self, "good");
                let started = self.said("Starting canary analysis");
                self.wait(90)?;
                self.set_reply("/confirm-traffic-increase", Reply::Yes);
                self.settle()?;
                ensure(
                    self.said("Starting canary analysis") <= started + 1,
                    "one revision is analysed twice",
                )?;
                ensure(Self::promoted(self) == "shop:good", "a good revision is not promoted")?;
            }
        }
        let (primary, status) = (workload(self, "shop-primary"), self.status());
        ensure(
            primary["status"]["readyReplicas"] == primary["spec"]["replicas"],
            "the primary is not whole",
        )?;
        let share = self.share(&self.name(), &text(&primary["metadata"]["name"]));
        ensure(share == 100 && self.canary_share() == 0, "traffic is not all on the primary")?;
        ensure(status["waitingFor"].is_null(), "it is still waiting")
    }
}
