//! A group of one release of each kind, under freezes and approvals.

use super::*;
use crate::rules::{GROUP, POLICY, Site};

const NAMES: [&str; 3] = ["api", "agent", "web"];

/// The sort of each member, the waves, and what a failure takes back.
fn layout(name: &str) -> ([&'static str; 3], &'static [&'static [&'static str]], &'static str) {
    match name {
        "chain" => (["routed", "eds", "canary"], &[&["api"], &["agent"], &["web"]], "Underway"),
        "all" => (["basic", "eds", "canary"], &[&["web"], &["api"], &["agent"]], "All"),
        "lockstep" => (["routed", "eds", "canary"], &[&["api", "web"], &["agent"]], "All"),
        "blue-green" => {
            (["blue-green", "eds", "canary-blue-green"], &[&["agent"], &["api", "web"]], "All")
        }
        "together" => (["basic", "eds", "canary"], &[&["api", "agent", "web"]], "Underway"),
        _ => (["rollout-bare", "eds-bare", "canary-bare"], &[&["api"], &["agent", "web"]], "All"),
    }
}

fn relabel(site: &mut Site, name: &str, wave: Value) {
    site.edit(name, json!({"metadata": {"labels": {"wave": wave}}}));
}

impl Subject for Site {
    const KIND: &str = GROUP;
    const NAME: &str = "shop";
    const STRATEGIES: &[&str] = &["chain", "all", "lockstep", "blue-green", "together", "bare"];
    const WATCHED: &[&str] = &[
        GROUP,
        GROUP,
        POLICY,
        "ReleaseApproval",
        "Canary",
        "Rollout",
        "ExtendedDaemonSet",
        "Deployment",
        "ReplicaSet",
    ];
    const GATES: &[&str] = &["/unused"];
    const MOST_PASSES: usize = 1500;

    fn applied(name: &str) -> Self {
        let (mut site, (sorts, waves, rollback)) = (Self::default(), layout(name));
        NAMES.into_iter().zip(sorts).for_each(|(name, sort)| site.add(name, sort));
        site.group(waves, json!({"rollback": rollback, "settleTime": "15s"}));
        site
    }

    /// To all at once. Only one gets a bad revision.
    fn deploy(&mut self, tag: &str) {
        let unlucky = NAMES[self.elapsed().as_secs() as usize % NAMES.len()];
        for name in NAMES {
            self.push(name, if is_bad(tag) && name != unlucky { "4" } else { tag });
        }
    }

    fn promoted(sim: &Sim) -> String {
        image_of(&sim.get("Deployment", "web-primary")).to_owned()
    }

    fn disturbance(dice: &mut Dice) -> Action<Self> {
        let name = dice.pick(&NAMES);
        match dice.below(10) {
            0..3 => {
                let tag = dice.pick(&["1", "2", "3", "5", "5", "fail", "leak"]);
                action(format!("deploy {name}:{tag}"), move |it: &mut Self| it.push(name, tag))
            }
            3 | 4 => action("freeze", |it: &mut Self| {
                it.rule("freeze", json!({"freeze": {"reason": "test"}}))
            }),
            5 => action("unfreeze", |it: &mut Self| it.delete(POLICY, "freeze")),
            6 => {
                let through = dice.below(2) == 0;
                action(format!("approve {name}, through: {through}"), move |it: &mut Self| {
                    it.approve(name, through)
                })
            }
            _ => {
                let verb =
                    dice.pick(&["abort", "promote", "promote-full", "pause", "retry", "undo"]);
                action(format!("penstock {verb} {name}"), move |it: &mut Self| {
                    it.queue(it.kind(name), name, verb)
                })
            }
        }
    }

    fn manifest_edit(dice: &mut Dice) -> Action<Self> {
        let name = dice.pick(&NAMES);
        match dice.below(12) {
            0 => {
                let rule = json!({"approval": {"before": dice.pick(&["Traffic", "Promotion"])}});
                action(format!("apply the policy {rule}"), move |it: &mut Self| {
                    it.rule("approval", rule.clone())
                })
            }
            1 => action("guard all", |it: &mut Self| {
                it.rule("guard", json!({"defaults": {"guard": "40s"}}))
            }),
            2 => {
                let wave = dice.pick(&[json!("0"), json!("1"), Value::Null]);
                action(format!("move {name} to wave {wave}"), move |it: &mut Self| {
                    relabel(it, name, wave.clone())
                })
            }
            3 => {
                let spec = json!({"waves": [{"selector": {"matchLabels": {"app": name}}}]});
                action(format!("put {name} in a second group"), move |it: &mut Self| {
                    it.patch(GROUP, "other", &json!({"spec": spec}))
                })
            }
            4 => recreate(GROUP, "shop"),
            5 => action("delete the ExtendedDaemonSet", |it: &mut Self| {
                it.delete("ExtendedDaemonSet", "agent")
            }),
            6 => patch(
                GROUP,
                "shop",
                json!({"spec": {"rollback": dice.pick(&["All", "Underway", "Some"])}}),
            ),
            7 => patch("Canary", "web", json!({"spec": {"suspend": dice.below(2) == 0}})),
            8 => patch("Rollout", "api", json!({"spec": {"replicas": dice.pick(&[2, 4])}})),
            _ => Self::disturbance(dice),
        }
    }

    fn stops(&mut self, how: Stop) -> Outcome {
        if how == Stop::Revert {
            self.deploy("1");
            return self.wait(20);
        }
        self.wait(11)?;
        let was_on = ["Progressing", "Paused"]
            .map(Value::from)
            .contains(&self.get(GROUP, "shop")["status"]["phase"]);
        let round = self.get(GROUP, "shop")["status"]["round"].take();
        give(self, "abort");
        self.wait(0)?;
        let status = self.get(GROUP, "shop")["status"].take();
        let is_off = status["phase"] != "Progressing" || status["round"] != round;
        ensure(!was_on || is_off, "an abort does not stop the round")
    }

    fn heal(&mut self) {
        ["freeze", "approval"].iter().for_each(|name| self.delete(POLICY, name));
        self.delete(GROUP, "other");
        if self.get(GROUP, "shop")["spec"]["rollback"] == "Some" {
            self.patch(GROUP, "shop", &json!({"spec": {"rollback": "All"}}));
        }
        self.edit("web", json!({"spec": {"suspend": false}}));
        if self.get("ExtendedDaemonSet", "agent").is_null() {
            let sort = self.members.iter().find(|it| it.0 == "agent").unwrap().1;
            self.add("agent", sort);
            relabel(self, "agent", json!("0"));
        }
        NAMES.iter().for_each(|name| self.queue(self.kind(name), name, "resume"));
    }

    /// Whatever went before, a good sync goes out with no command.
    fn ends_well(&mut self, _: &mut Dice) -> Outcome {
        self.wait(600)?;
        self.deploy("good");
        self.settle()?;
        let is_out = NAMES.iter().all(|name| self.tags(name) == "good");
        let is_ready = self.status_of(GROUP, "shop")["result"] == "Succeeded";
        ensure(is_out && is_ready, &format!("a good sync does not go out: {}", self.report()))
    }
}
