//! ExtendedDaemonSets on a small fleet that changes under them.

use super::*;
use crate::daemonset::{Agent, ERS, condition, image, is_ready, name, node, text};
use crate::shop::hooks;

const NODES: usize = 4;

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

    fn holds(&self) -> Outcome {
        // The first revision, also that of an object made again, has no canary.
        let mut sets = self
            .writes()
            .iter()
            .filter(|write| write.kind == ERS && image_of(&write.object).contains("crash"));
        let was_canary = sets
            .by_ref()
            .map(|write| &write.object["status"]["status"])
            .skip_while(|status| *status != "canary");
        let promoted =
            was_canary.take_while(|status| !status.is_null()).any(|status| status == "active");
        ensure(!promoted, "a canary that crashes is promoted")
    }

    fn heal(&mut self) {
        (0..NODES).for_each(|index| self.add_node(index));
        let spare: Vec<String> = self
            .list("Pod")
            .iter()
            .filter(|pod| {
                pod["spec"]["nodeName"] == node(NODES) || !is_ready(pod) && !is_bad(&image(pod))
            })
            .map(name)
            .collect();
        self.delete("Node", &node(NODES));
        spare.iter().for_each(|pod| self.delete("Pod", pod));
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
