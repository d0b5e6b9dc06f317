//! Rollouts, whose analyses are judged on the pods of their revision.

mod edits;

use super::*;
use crate::rollout::{App, Manifests, ROUTERS, blue_green, check, revision, routed, text};

fn strategy(name: &str) -> Value {
    let gate = json!({"plugin": {"name": "penstock/gate", "config": {"url": "http://hooks/gate"}}});
    let steps = json!([{"setWeight": 30}, {"analysis": check()}, {"setWeight": 60}, {"pause": {"duration": 10}}, gate]);
    match name {
        "basic" => json!({"canary": {"steps": steps}}),
        "unrouted" => routed(json!({"steps": steps, "trafficRouting": null})),
        "ping-pong" => {
            let pair = json!({"pingService": "live", "pongService": "next"});
            routed(
                json!({"steps": steps, "pingPong": pair, "stableService": null, "canaryService": null}),
            )
        }
        "routed" | "by-reference" => routed(json!({"steps": steps, "scaleDownDelaySeconds": 5})),
        "dynamic" => routed(json!({"steps": steps, "dynamicStableScale": true})),
        "blue-green" => blue_green(
            json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 10, "previewReplicaCount": 1, "prePromotionAnalysis": check()}),
        ),
        "verified" => blue_green(
            json!({"autoPromotionEnabled": true, "postPromotionAnalysis": check(), "scaleDownDelaySeconds": 5}),
        ),
        router if ROUTERS.contains(&router) => strategy("routed"),
        other => panic!("{other}"),
    }
}

/// Its stable ReplicaSet, or null.
fn stable(app: &App) -> Value {
    let (rollout, sets) = (app.rollout(), app.list("ReplicaSet"));
    let is_it = |set: &Value| {
        set["metadata"]["labels"]["rollouts-pod-template-hash"] == rollout["status"]["stableRS"]
            && set["metadata"]["ownerReferences"][0]["uid"] == rollout["metadata"]["uid"]
    };
    sets.into_iter().find(is_it).unwrap_or_default()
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
    const STRATEGIES: &[&str] = &[
        "basic",
        "routed",
        "dynamic",
        "blue-green",
        "verified",
        "ping-pong",
        "by-reference",
        "istio",
        "subsets",
        "nginx",
        "contour",
        "gateway",
        "alb",
    ];
    const SCRIPTED: &[&str] = &["basic", "routed", "dynamic", "blue-green", "verified"];
    const WATCHED: &[&str] = &[
        "Rollout",
        "ReplicaSet",
        "ReplicaSet",
        "AnalysisRun",
        "EndpointSlice",
        "Service",
        "TraefikService",
        "VirtualService",
        "DestinationRule",
        "Ingress",
        "HTTPProxy",
        "HTTPRoute",
        "Pod",
        "Deployment",
    ];
    const GATES: &[&str] = &["/gate"];
    const MOST_PASSES: usize = 200;

    fn applied(name: &str) -> Self {
        let provider = json!({"prometheus": {"address": "http://prometheus", "query": "success"}});
        let metric = json!({"name": "success", "initialDelay": "5s", "successCondition": "result[0] > 99", "consecutiveErrorLimit": 1, "provider": provider});
        Self::of(Manifests {
            strategy: strategy(name),
            router: ROUTERS.into_iter().find(|router| *router == name).unwrap_or("traefik"),
            route: "route-a",
            by_reference: name == "by-reference",
            spec: json!({"replicas": 2, "progressDeadlineSeconds": 90, "progressDeadlineAbort": true}),
            check: json!({"metrics": [metric]}),
            ..Manifests::default()
        })
    }

    fn deploy(&mut self, tag: &str) {
        self.push(&format!("shop:{tag}"));
    }

    fn promoted(sim: &Sim) -> String {
        image_of(&revision(sim, &sim.get("Rollout", "shop")["status"]["stableRS"])).to_owned()
    }

    /// After a rename, the old Rollout is pruned as soon as the operator could have seen the new.
    fn wait(&mut self, seconds: u64) -> Outcome {
        let names = self.list("Rollout").into_iter().map(|it| text(&it["metadata"]["name"]));
        for name in names.filter(|name| name != self.manifests.name).collect::<Vec<_>>() {
            self.run_for(Duration::ZERO).map_err(|violation| violation.to_string())?;
            if self.get("Rollout", &name)["metadata"]["deletionTimestamp"].is_null() {
                self.delete("Rollout", &name);
            }
        }
        self.run_for(Duration::from_secs(seconds)).map_err(|violation| violation.to_string())
    }

    fn manifest_edit(dice: &mut Dice) -> Action<Self> {
        edits::any(dice)
    }

    fn stops(&mut self, how: Stop) -> Outcome {
        edits::stop(self, how)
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
                let patch = json!({"status": dice.pick(&commands)});
                action(format!("patch the Rollout {patch}"), move |it: &mut Self| {
                    let name = it.manifests.name;
                    if !it.rollout().is_null() {
                        it.patch("Rollout", name, &patch);
                    }
                })
            }
            6..9 => {
                let counts = ("replicas", json!(dice.pick(&[1, 2, 3, 4])));
                let (field, value) = dice.pick(&[
                    counts.clone(),
                    counts,
                    ("paused", json!(true)),
                    ("paused", json!(false)),
                ]);
                action(format!("set {field} to {value}"), move |it: &mut Self| {
                    it.commit(field, value.clone())
                })
            }
            9 => {
                let weight = format!("\"weight\":{}", dice.pick(&[0, 100]));
                action(format!("a rival gives the canary {weight}"), move |it: &mut Self| {
                    let ((kind, route, _), name) = (it.manifests.routing(), it.manifests.route);
                    // Only a route that is being steered can be repaired.
                    let is_steered = it.manifests.is_routed()
                        && it.status()["phase"] != "Degraded"
                        && !it.status()["canary"]["weights"].is_null()
                        && it.status()["state"]["leavingSince"].is_null();
                    if is_steered && !it.get(kind, name).is_null() {
                        let route = route.to_string().replace("\"weight\":0", &weight);
                        it.set_spec(kind, name, &serde_json::from_str(&route).unwrap());
                    }
                })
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
                let index = dice.below(4);
                action(format!("recreate object {index}"), move |it: &mut Self| {
                    let git = &it.manifests;
                    let (kind, name) = [
                        ("Service", git.services[0]),
                        ("Service", git.services[1]),
                        (git.routing().0, git.route),
                        ("Rollout", git.name),
                    ][index];
                    // One with a finalizer is still there, and cannot be created again.
                    if it.get(kind, name)["metadata"]["finalizers"].is_null() {
                        (recreate(kind, name).act)(it);
                    }
                })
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
        self.commit("paused", json!(false));
    }

    fn ends_well(&mut self, dice: &mut Dice) -> Outcome {
        if self.list("Rollout").iter().any(|it| !it["metadata"]["deletionTimestamp"].is_null()) {
            // A Deployment that takes over needs pods that start.
            Subject::deploy(self, "3");
            self.wait(600)?;
            let is_gone = |it: &Value| it["metadata"]["deletionTimestamp"].is_null();
            ensure(self.list("Rollout").iter().all(is_gone), "a deleted Rollout does not go")?;
        }
        self.sync();
        self.wait(0)?;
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
        let replicas = self.rollout()["spec"]["replicas"].take();
        let running =
            self.list("ReplicaSet").iter().filter(|set| set["spec"]["replicas"] != 0).count();
        ensure(
            stable["status"]["readyReplicas"] == replicas && running == 1,
            "the stable revision is not whole and alone",
        )?;
        edits::leaves_no_route_shifted(self)?;
        let has_route =
            self.manifests.is_routed() || self.manifests.strategy["blueGreen"].is_object();
        ensure(
            !has_route
                || self.rollout_share(self.manifests.name, &text(&stable["metadata"]["name"]))
                    == 100,
            "traffic is not all on the stable revision",
        )?;
        ensure(
            status["phase"] == "Healthy" || status["abort"] == true || status["undo"].is_object(),
            "it is neither healthy, aborted nor undone",
        )
    }
}
