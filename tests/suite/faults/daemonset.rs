//! ExtendedDaemonSets on a small fleet that changes under them.

use super::*;
use crate::daemonset::{Agent, EDS, ERS, condition, image, is_ready, name, node, text};
use crate::shop::hooks;

const NODES: usize = 4;
const SETTING: &str = "ExtendedDaemonsetSetting";

fn strategy(name: &str) -> Value {
    let canary = json!({"replicas": 2, "duration": "20s", "noRestartsDuration": "5s", "autoFail": {"maxRestarts": 3}});
    let mut judged = hooks(&["confirm-rollout", "confirm-promotion"]);
    judged["analysis"]["interval"] = json!("10s");
    judged["analysis"]["metrics"] =
        json!([{"name": "up", "query": "up", "interval": "10s", "thresholdRange": {"min": 99}}]);
    judged["duration"] = json!("15s");
    match name {
        "one-by-one" => json!({"reconcileFrequency": "1s"}),
        "by-halves" => {
            json!({"rollingUpdate": {"maxUnavailable": "50%", "maxPodSchedulerFailure": 1, "slowStartAdditiveIncrease": 1}})
        }
        "canary" => json!({"canary": canary, "reconcileFrequency": "1s"}),
        "judged" => {
            json!({"canary": judged, "rollingUpdate": {"maxUnavailable": 2, "maxParallelPodCreation": 2}})
        }
        other => panic!("{other}"),
    }
}

fn can_be_failed(agent: &Agent) -> bool {
    let canary = agent.get(ERS, &text(&agent.status()["canary"]["replicaSet"]));
    !canary.is_null() && condition(&canary, "Canary-Failed").is_null()
}

/// Typos, and names of things that are not there.
fn mistakes() -> [Value; 7] {
    let absent = json!([{"name": "up", "templateRef": {"name": "absent"}}]);
    [
        json!({"strategy": {"rollingUpdate": {"maxUnavailable": "0%"}}}),
        json!({"strategy": {"reconcileFrequency": "1d"}}),
        json!({"strategy": {"canary": {"validationMode": "never"}}}),
        json!({"strategy": {"canary": {"analysis": {"metrics": absent}}}}),
        json!({"selector": {"matchLabels": {"app": "agent"}}}),
        json!({"template": {"spec": {"nodeSelector": {"zone": "nowhere"}}}}),
        json!({"template": {"spec": {"nodeSelector": {"zone": true}}}}),
    ]
}

/// Takes out each of those that the spec has.
fn mend(agent: &mut Agent) {
    /// The patch that removes what a mistake set.
    fn undo(mistake: &Value, live: &Value) -> Option<Value> {
        let Some((field, inner)) = mistake.as_object().and_then(|it| it.iter().next()) else {
            return (mistake == live).then_some(Value::Null);
        };
        Some(json!({field: undo(inner, &live[field])?}))
    }
    let spec = agent.get(EDS, "agent")["spec"].take();
    mistakes().iter().filter_map(|mistake| undo(mistake, &spec)).for_each(|it| agent.edit(it));
    agent.edit(json!({"selector": null, "template": {"spec": {"nodeSelector": null}}}));
}

fn rename(agent: &mut Agent, from: &str, to: &str) {
    let spec = agent.get(EDS, from)["spec"].take();
    agent.patch(EDS, to, &json!({"spec": spec}));
    agent.delete(EDS, from);
}

/// While a release is under way, the template that the fleet had before it.
fn last_good(agent: &Agent) -> Option<Value> {
    let status = agent.status();
    let before = match &status["canary"] {
        Value::Null => &status["record"]["update"]["fallback"],
        _ => &status["activeReplicaSet"],
    };
    let spec = agent.get(ERS, before.as_str()?)["spec"].take();
    // The first revision may have been a mistake itself, and have had no pod.
    let selects_all =
        spec["selector"].is_null() && spec["template"]["spec"]["nodeSelector"].is_null();
    Some(spec["template"].clone()).filter(|it| selects_all && !it.is_null())
}

/// Says whether there was a template to go back to.
fn revert(agent: &mut Agent) -> bool {
    let Some(template) = last_good(agent) else { return false };
    agent.edit(json!({"template": null}));
    agent.edit(json!({"template": template}));
    true
}

fn heal_nodes(agent: &mut Agent) {
    (0..NODES).for_each(|index| agent.add_node(index));
    let is_spare = |pod: &&Value| {
        pod["spec"]["nodeName"] == node(NODES) || !is_ready(pod) && !is_bad(&image(pod))
    };
    let spare: Vec<String> = agent.list("Pod").iter().filter(is_spare).map(name).collect();
    agent.delete("Node", &node(NODES));
    spare.iter().for_each(|pod| agent.delete("Pod", pod));
}

impl Subject for Agent {
    const KIND: &str = "ExtendedDaemonSet";
    const NAME: &str = "agent";
    const STRATEGIES: &[&str] = &["one-by-one", "by-halves", "canary", "canary", "judged"];
    const WATCHED: &[&str] = &["ExtendedDaemonSet", ERS, "Pod", "Pod", "Node"];
    const GATES: &[&str] = &["/confirm-rollout", "/confirm-promotion"];
    const MOST_PASSES: usize = 200;

    fn applied(name: &str) -> Self {
        Self::applied(NODES, strategy(name))
    }

    fn deploy(&mut self, tag: &str) {
        self.deploy(&format!("agent:{tag}"));
    }

    fn promoted(sim: &Sim) -> String {
        image_of(&sim.get(ERS, &text(&sim.get(Self::KIND, "agent")["status"]["activeReplicaSet"])))
            .to_owned()
    }

    fn disturbance(dice: &mut Dice) -> Action<Self> {
        let (index, yes) = (dice.below(NODES + 1), dice.below(2) == 0);
        let on_node = |said: &str, act: fn(&mut Self, usize, bool)| {
            action(format!("{said} on {} ({yes})", node(index)), move |it: &mut Self| {
                if !it.get("Node", &node(index)).is_null() {
                    act(it, index, yes);
                }
            })
        };
        let on_pod = |said: &str, act: fn(&mut Self, usize)| {
            action(format!("the pod on {} {said}", node(index)), move |it: &mut Self| {
                if !it.pod(index).is_null() {
                    act(it, index);
                }
            })
        };
        match dice.below(13) {
            0 => on_node("a deletion", |it, index, _| it.delete("Node", &node(index))),
            1 => action(format!("add {}", node(index)), move |it: &mut Self| it.add_node(index)),
            2 => on_node("up", |it, index, up| it.set_node_up(index, up)),
            3 => on_node("a taint that evicts", |it, index, evicts| {
                it.taint(index, "theirs", if evicts { "NoExecute" } else { "NoSchedule" })
            }),
            4 => on_pod("turns unready", |it, index| it.break_pod(index)),
            5 => on_pod("ends", |it, index| it.set_pod_status(index, json!({"phase": "Failed"}))),
            6 => on_pod("is deleted", |it, index| {
                let pod = name(&it.pod(index));
                it.delete("Pod", &pod);
            }),
            7 | 8 => {
                action("fail the canary", |it: &mut Self| _ = can_be_failed(it).then(|| it.fail()))
            }
            9 => action(format!("pause the canary: {yes}"), move |it: &mut Self| it.pause(yes)),
            10 => {
                let switch = dice.pick(&["rolling-update-paused", "rollout-frozen"]);
                action(format!("{switch}: {yes}"), move |it: &mut Self| {
                    it.annotate(switch, &yes.to_string())
                })
            }
            11 => {
                action(format!("retry {index}"), move |it: &mut Self| it.retry(&index.to_string()))
            }
            _ => recreate(Self::KIND, "agent"),
        }
    }

    fn manifest_edit(dice: &mut Dice) -> Action<Self> {
        let edit = |spec: Value| patch(Self::KIND, "agent", json!({"spec": spec}));
        let other = strategy(dice.pick(Self::STRATEGIES));
        match dice.below(18) {
            0..4 => edit(dice.pick(&mistakes())),
            4 | 5 => action("mend the spec", mend),
            6 => edit(json!({"strategy": {"canary": null}})),
            7 => action(format!("the strategy becomes {other}"), move |it: &mut Self| {
                it.edit(json!({"strategy": null}));
                it.edit(json!({"strategy": other}));
            }),
            8 => edit(json!({"strategy": {"canary": {"replicas": dice.pick(&[1, 3])}}})),
            9 => {
                let field = dice.pick(&[
                    "/activeReplicaSet",
                    "/canary/replicaSet",
                    "/record/update/fallback",
                ]);
                action(format!("delete the replica set of {field}"), move |it: &mut Self| {
                    let set = it.status().pointer(field).map(text).unwrap_or_default();
                    it.delete(ERS, &set);
                })
            }
            10 => {
                action("delete the PodTemplate", |it: &mut Self| it.delete("PodTemplate", "agent"))
            }
            11 => {
                let switch =
                    dice.pick(&["rolling-update-paused", "rollout-frozen", "canary-paused"]);
                action(format!("{switch}: true"), move |it: &mut Self| it.annotate(switch, "true"))
            }
            12 => action("put the template before back", |it: &mut Self| _ = revert(it)),
            13 => action("rename it, and 5s later rename it back", |it: &mut Self| {
                rename(it, "agent", "renamed");
                it.pass(5);
                rename(it, "renamed", "agent");
            }),
            14 => {
                let stamp = json!({"kubectl.kubernetes.io/restartedAt": dice.below(2).to_string()});
                edit(json!({"template": {"metadata": {"annotations": stamp}}}))
            }
            15 => {
                let name = dice.pick(&["agent", "agent", "absent"]);
                let resources = json!({"limits": {"cpu": dice.pick(&["1", "2"])}});
                let spec = json!({"reference": {"kind": "ExtendedDaemonset", "name": name}, "containers": [{"name": "shop", "resources": resources}]});
                action(format!("the Setting becomes {spec}"), move |it: &mut Self| {
                    it.patch(SETTING, "sizes", &json!({"spec": spec}))
                })
            }
            16 => action("delete the Setting", |it: &mut Self| it.delete(SETTING, "sizes")),
            _ => action("promote it, and let 12s pass", |it: &mut Self| {
                give(it, "promote-full");
                it.pass(12);
            }),
        }
    }

    fn stops(&mut self, how: Stop) -> Outcome {
        self.wait(0)?;
        let Some(good) = last_good(self) else { return Ok(()) };
        let stopped = text(&self.status_of(Self::KIND, "agent")["revision"]);
        let is_back = how == Stop::Revert && revert(self);
        if !is_back {
            give(self, "abort");
        }
        // One of two leaders takes half a second to answer the other.
        self.wait(1)?;
        let active = self.get(ERS, &text(&self.status()["activeReplicaSet"]));
        ensure(name(&active) != stopped, "the revision that was stopped is the active one")?;
        ensure(self.status()["canary"].is_null(), "a canary outlasts the stop")?;
        ensure(!is_back || active["spec"]["template"] == good, "it does not go back")?;

        // Nodes that are down hold the budget, and so does a revision before that never gets ready.
        heal_nodes(self);
        self.wait(900)?;
        let pods = self.list("Pod");
        let is_stopped = |pod: &Value| pod["metadata"]["ownerReferences"][0]["name"] == stopped;
        let is_frozen = self.get(Self::KIND, "agent")["metadata"]["annotations"]["extendeddaemonset.datadoghq.com/rollout-frozen"]
            == "true";
        ensure(is_frozen || pods.len() == NODES, "a node is left without a pod")?;
        ensure(
            is_bad(image_of(&active)) || !pods.iter().any(is_stopped),
            "the revision that was stopped keeps a node",
        )
    }

    fn heal(&mut self) {
        heal_nodes(self);
        mend(self);
        ["rolling-update-paused", "rollout-frozen"]
            .into_iter()
            .for_each(|switch| self.annotate(switch, "false"));
        self.pause(false);
    }

    fn ends_well(&mut self, dice: &mut Dice) -> Outcome {
        Subject::deploy(self, "good");
        self.settle()?;
        let has_canary = !self.get(Self::KIND, "agent")["spec"]["strategy"]["canary"].is_null();
        if has_canary && dice.below(3) == 0 {
            // No more than one window's creations.
            self.edit(json!({"strategy": {"canary": {"replicas": 2}}}));
            Subject::deploy(self, "missing");
            self.wait(20)?;
            self.fail();
            self.wait(4)?;
        }
        let pods = self.list("Pod");
        let are_good = pods.len() == NODES
            && pods.iter().all(|pod| image(pod) == "agent:good" && is_ready(pod));
        ensure(are_good, "not every node has a ready pod of the good revision")
    }
}
