//! Canaries, with each strategy on a router that has it.

use super::*;
use crate::shop::{Shop, hooks, with_image};

fn strategy(name: &str) -> Value {
    let header = json!([{"headers": {"x-beta": {"exact": "yes"}}}]);
    match name {
        "weights" | "recreate" | "configured" => json!({}),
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
    ];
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
        let mut shop = Self::applied(json!({"progressDeadlineSeconds": 90, "analysis": analysis}));
        shop.edit(strategy(name));
        if name == "recreate" {
            shop.patch("Deployment", "shop", &json!({"spec": {"strategy": {"type": "Recreate"}}}));
        } else if name == "configured" {
            shop.patch("ConfigMap", "settings", &json!({"data": {"mode": "a"}}));
            let volume = json!({"name": "settings", "configMap": {"name": "settings"}});
            shop.patch(
                "Deployment",
                "shop",
                &json!({"spec": {"template": {"spec": {"volumes": [volume]}}}}),
            );
        }
        shop
    }

    fn deploy(&mut self, tag: &str) {
        self.patch("Deployment", "shop", &with_image(&format!("shop:{tag}")));
    }

    fn promoted(sim: &Sim) -> String {
        image_of(&sim.get("Deployment", "shop-primary")).to_owned()
    }

    fn disturbance(dice: &mut Dice) -> Action<Self> {
        let spec = |spec: Value| patch("Canary", "shop", json!({"spec": spec}));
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
            3 | 4 => patch("Deployment", "shop", json!({"spec": {"replicas": dice.below(4)}})),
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
                patch(
                    "TraefikService",
                    "shop",
                    json!({"spec": {"weighted": {"services": services}}}),
                )
            }
            8 => patch("Service", "shop", json!({"spec": {"selector": {"app": "shop"}}})),
            9 => patch("ConfigMap", "settings", json!({"data": {"mode": dice.pick(&["a", "b"])}})),
            10 => {
                let (kind, name) = dice.pick(&[
                    ("TraefikService", "shop"),
                    ("Service", "shop-canary"),
                    ("Service", "shop-primary"),
                ]);
                action(format!("delete {kind} {name}"), move |it: &mut Self| it.delete(kind, name))
            }
            _ => recreate(dice.pick(&["Deployment", "Deployment", "Service", "Canary"]), "shop"),
        }
    }

    fn heal(&mut self) {
        ["shop", "shop-primary"]
            .into_iter()
            .for_each(|workload| self.limit_ready_pods(workload, None));
        self.edit(json!({"suspend": false, "skipAnalysis": false}));
    }

    fn ends_well(&mut self, dice: &mut Dice) -> Outcome {
        // A first revision that never comes up is waited for, until there is another.
        let is_stuck = is_bad(&self.primary_image())
            || is_bad(image_of(&self.get("Deployment", "shop"))) && self.phase() == "Initializing";
        match dice.below(3) {
            0 if !is_stuck => {
                self.settle()?;
                self.scale("shop", 5);
                self.settle()?;
                ensure(
                    self.replicas("shop-primary") == 5,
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
                ensure(self.primary_image() == "shop:good", "a good revision is not promoted")?;
            }
        }
        let (primary, status) = (self.get("Deployment", "shop-primary"), self.status());
        ensure(
            primary["status"]["readyReplicas"] == primary["spec"]["replicas"],
            "the primary is not whole",
        )?;
        ensure(
            self.share("shop", "shop-primary") == 100 && self.canary_share() == 0,
            "traffic is not all on the primary",
        )?;
        ensure(status["waitingFor"].is_null(), "it is still waiting")
    }
}
