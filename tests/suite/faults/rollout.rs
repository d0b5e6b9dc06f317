//! Rollouts, whose analyses are judged on the pods of their revision.

use super::*;
use crate::rollout::{App, blue_green, check, routed, text, with_image};

fn strategy(name: &str) -> Value {
    let gate = json!({"plugin": {"name": "penstock/gate", "config": {"url": "http://hooks/gate"}}});
    let steps = json!([{"setWeight": 30}, {"analysis": check()}, {"setWeight": 60}, {"pause": {"duration": 10}}, gate]);
    match name {
        "basic" => json!({"canary": {"steps": steps}}),
        "routed" => routed(json!({"steps": steps, "scaleDownDelaySeconds": 5})),
        "dynamic" => routed(json!({"steps": steps, "dynamicStableScale": true})),
        "blue-green" => blue_green(
            json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 10, "previewReplicaCount": 1, "prePromotionAnalysis": check()}),
        ),
        "verified" => blue_green(
            json!({"autoPromotionEnabled": true, "postPromotionAnalysis": check(), "scaleDownDelaySeconds": 5}),
        ),
        other => panic!("{other}"),
    }
}

fn sets(app: &App) -> Vec<String> {
    app.list("ReplicaSet")
        .iter()
        .map(|set| set["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

impl Subject for App {
    const KIND: &str = "Rollout";
    const NAME: &str = "shop";
    const STRATEGIES: &[&str] = &["basic", "routed", "dynamic", "blue-green", "verified"];
    const WATCHED: &[&str] = &[
        "Rollout",
        "ReplicaSet",
        "ReplicaSet",
        "AnalysisRun",
        "EndpointSlice",
        "Service",
        "TraefikService",
    ];
    const GATES: &[&str] = &["/gate"];
    const MOST_PASSES: usize = 200;

    fn applied(name: &str) -> Self {
        let mut app = Self::applied(2, strategy(name));
        app.edit(json!({"progressDeadlineSeconds": 90, "progressDeadlineAbort": true}));
        let provider = json!({"prometheus": {"address": "http://prometheus", "query": "success"}});
        let metric = json!({"name": "success", "initialDelay": "5s", "successCondition": "result[0] > 99", "consecutiveErrorLimit": 1, "provider": provider});
        app.patch("AnalysisTemplate", "check", &json!({"spec": {"metrics": [metric]}}));
        app
    }

    fn deploy(&mut self, tag: &str) {
        self.patch("Rollout", "shop", &with_image(&format!("shop:{tag}")));
    }

    fn promoted(sim: &Sim) -> String {
        let stable = format!("shop-{}", text(&sim.get("Rollout", "shop")["status"]["stableRS"]));
        image_of(&sim.get("ReplicaSet", &stable)).to_owned()
    }

    fn disturbance(dice: &mut Dice) -> Action<Self> {
        let image = format!("shop:{}", dice.pick(&["1", "2", "3"]));
        match dice.below(12) {
            0..3 => {
                let ready = dice.pick(&[Some(0), Some(1), None]);
                action(format!("{image} has {ready:?} ready pods"), move |it: &mut Self| {
                    let set = it.set_name(&image);
                    it.limit_ready_pods(&set, ready);
                })
            }
            3..6 => {
                let commands = [
                    json!({"abort": true}),
                    json!({"abort": true}),
                    json!({"abort": false}),
                    json!({"promoteFull": true}),
                    json!({"pauseConditions": null}),
                ];
                patch("Rollout", "shop", json!({"status": dice.pick(&commands)}))
            }
            6 | 7 => {
                patch("Rollout", "shop", json!({"spec": {"replicas": dice.pick(&[1, 2, 3, 4])}}))
            }
            8 => patch("Rollout", "shop", json!({"spec": {"paused": dice.below(2) == 0}})),
            9 => {
                let services = json!([{"name": "live", "port": 80, "weight": 100}, {"name": "next", "port": 80, "weight": dice.pick(&[0, 100])}]);
                patch(
                    "TraefikService",
                    "shop",
                    json!({"spec": {"weighted": {"services": services}}}),
                )
            }
            10 => action(
                format!("delete the ReplicaSet of {image}, unless it is stable"),
                move |it: &mut Self| {
                    let set = it.set_name(&image);
                    if it.status()["stableRS"].as_str().is_some_and(|stable| !set.ends_with(stable))
                    {
                        it.delete("ReplicaSet", &set);
                    }
                },
            ),
            _ => {
                let (kind, name) = dice.pick(&[
                    ("Service", "live"),
                    ("Service", "next"),
                    ("TraefikService", "shop"),
                    ("Rollout", "shop"),
                ]);
                recreate(kind, name)
            }
        }
    }

    fn heal(&mut self) {
        let all: Vec<String> = self
            .writes()
            .iter()
            .filter(|it| it.kind == "ReplicaSet")
            .map(|it| it.name.clone())
            .chain(sets(self))
            .collect();
        all.iter().for_each(|set| self.limit_ready_pods(set, None));
        self.edit(json!({"paused": false}));
    }

    fn ends_well(&mut self, dice: &mut Dice) -> Outcome {
        let stable = |app: &Self| {
            app.get(
                "ReplicaSet",
                &format!("shop-{}", app.status()["stableRS"].as_str().unwrap_or_default()),
            )
        };
        let releases = dice.below(2) == 0;
        if releases {
            Subject::deploy(self, "good");
        }
        self.settle()?;
        let (stable, status) = (stable(self), self.status());
        ensure(
            !releases || image_of(&stable) == "shop:good" && status["phase"] == "Healthy",
            "a good revision is not promoted",
        )?;
        // Without an analysis that stops it, a first revision or a full promotion can be bad.
        if stable.is_null() || image_of(&stable).contains("crash") || status["phase"] == "Paused" {
            return ensure(!status["waitingFor"].is_null(), "it does not say what it waits for");
        }
        let replicas = self.get("Rollout", "shop")["spec"]["replicas"].take();
        let running =
            self.list("ReplicaSet").iter().filter(|set| set["spec"]["replicas"] != 0).count();
        ensure(
            stable["status"]["readyReplicas"] == replicas && running == 1,
            "the stable revision is not whole and alone",
        )?;
        let has_route =
            self.get("Rollout", "shop")["spec"]["strategy"].to_string().contains("Service");
        ensure(
            !has_route || self.traffic(image_of(&stable)) == 100,
            "traffic is not all on the stable revision",
        )?;
        ensure(
            status["phase"] == "Healthy" || status["abort"] == true,
            "it is neither healthy nor aborted",
        )
    }
}
