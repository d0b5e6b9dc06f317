//! Each command means the same for all three kinds, so each test runs on all of them.

mod queue;

use std::time::Duration;

use penstock::sim::{Reply, Sim, WriteFault};
use serde_json::{Value, json};

use crate::daemonset::Agent;
use crate::rollout::{App, blue_green, check, routed};
use crate::shop::{HOUR, MINUTE, Shop, hooks, text, with_image};

/// Two steps of ten minutes, and a gate before the promotion.
struct Release {
    sim: Sim,
    kind: &'static str,
    name: &'static str,
}

pub fn give(sim: &mut Sim, kind: &str, name: &str, verb: &str, revision: &str) {
    sim.give(kind, name, verb, revision);
}

fn each(test: impl Fn(Release)) {
    let mut shop = Shop::applied(hooks(&["confirm-promotion"]));
    shop.edit(json!({"analysis": {"interval": "10m", "maxWeight": 20}}));
    let gate = json!({"plugin": {"name": "penstock/gate", "config": {"url": "http://hooks/confirm-promotion", "interval": "10m"}}});
    let pause = json!({"pause": {"duration": "10m"}});
    let steps = json!([{"setWeight": 10}, pause, {"setWeight": 20}, pause, gate]);
    let mut canary = hooks(&["confirm-promotion"]);
    canary["duration"] = json!("20m");
    for (sim, kind, name) in [
        (shop.0, "Canary", "shop"),
        (App::applied(2, routed(json!({"steps": steps}))).sim, "Rollout", "shop"),
        (
            App::applied(
                2,
                blue_green(json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 1200})),
            )
            .sim,
            "Rollout",
            "shop",
        ),
        (Agent::applied(4, json!({"canary": canary})).0, "ExtendedDaemonSet", "agent"),
    ] {
        println!("{kind}");
        let mut release = Release { sim, kind, name };
        assert_eq!(release.after(MINUTE)["result"], "Succeeded");
        test(release);
    }
}

impl Release {
    fn status(&self) -> Value {
        self.sim.status_of(self.kind, self.name)
    }

    #[track_caller]
    fn after(&mut self, seconds: u64) -> Value {
        self.sim.run_for(Duration::from_secs(seconds)).unwrap();
        self.status()
    }

    fn apply(&mut self, image: &str) {
        let kind = if self.kind == "Canary" { "Deployment" } else { self.kind };
        self.sim.patch(kind, self.name, &with_image(image));
    }

    fn deploy(&mut self, image: &str) -> Value {
        self.apply(image);
        self.after(MINUTE)
    }

    /// Returns the refusal, if there is one.
    fn give_for(&mut self, verb: &str, revision: &Value) -> String {
        let given = self.sim.give(self.kind, self.name, verb, &text(revision));
        self.after(0);
        let reply = &self.sim.get(self.kind, self.name)["status"]["lastCommand"];
        assert_eq!(reply["given"], given);
        text(&reply["refusal"])
    }

    fn give(&mut self, verb: &str) -> String {
        self.give_for(verb, &self.status()["revision"])
    }

    fn said(&self, reason: &str) -> usize {
        self.sim.events().iter().filter(|event| event.reason == reason).count()
    }

    #[track_caller]
    fn ends_as(&mut self, result: &str, image: &str) {
        let status = self.after(2 * HOUR);
        let groups = status["pods"].as_array().unwrap();
        assert!(status["result"] == result && groups.len() == 1, "{status:#}");
        assert!(text(&groups[0]["images"][0]).ends_with(image), "{status:#}");
    }
}

#[test]
fn an_abort_rolls_back_until_a_retry() {
    each(|mut release| {
        release.deploy("app:2");
        assert_eq!(release.give("abort"), "");
        release.ends_as("Failed", ":1");
        assert!(text(&release.status()["cause"]).contains("aborted by a command"));
        assert!(release.give("promote-full").contains("retry it"));
        assert_eq!(release.give("retry"), "");
        assert_eq!(release.after(MINUTE)["result"], "Underway");
        release.ends_as("Succeeded", ":2");
        assert_eq!((release.said("CommandTaken"), release.said("CommandRefused")), (2, 1));
    });
}

#[test]
fn a_pause_holds_its_step_across_a_restart_until_a_resume() {
    each(|mut release| {
        let before = release.deploy("app:2");
        assert!(release.give("resume").contains("not paused"));
        assert_eq!(release.give("pause"), "");
        release.sim.restart_operator();
        let held = release.after(2 * HOUR);
        assert_eq!((&held["step"], &held["share"]), (&before["step"], &before["share"]));
        assert_eq!(
            (&held["heldBy"], &held["waitingFor"]["reason"]),
            (&json!("pause"), &json!("Resume"))
        );
        assert_eq!(release.give("resume"), "");
        release.ends_as("Succeeded", ":2");
    });
}

#[test]
fn each_promote_ends_one_step_also_at_a_closed_gate() {
    each(|mut release| {
        release.sim.set_reply("/confirm-promotion", Reply::No);
        let mut steps = vec![release.deploy("app:2")["step"].clone()];
        while release.status()["result"] == "Underway" {
            assert_eq!(release.give("promote"), "");
            steps.push(release.after(2 * MINUTE)["step"].clone());
        }
        let expected = match (release.kind, release.status()["steps"][0].as_str()) {
            ("Canary", _) => json!([0, 1, 3]),
            ("Rollout", Some("preview")) => json!([1, 3]),
            ("Rollout", _) => json!([1, 3, 4, 6]),
            _ => json!([0, 2]),
        };
        assert_eq!(json!(steps), expected);
        release.ends_as("Succeeded", ":2");
    });
}

#[test]
fn a_full_promotion_skips_every_gate_but_never_readiness() {
    each(|mut release| {
        release.sim.set_reply("/confirm-promotion", Reply::No);
        release.deploy("app:unready");
        assert!(release.give("promote").contains("not ready"));
        assert_eq!(release.give("promote-full"), "");
        let status = release.after(HOUR);
        assert!(
            text(&status["pods"][0]["images"][0]).ends_with(":1")
                && status["result"] != "Succeeded"
        );

        release.deploy("app:2");
        assert_eq!(release.after(5 * MINUTE)["result"], "Underway", "it was for one revision");
        assert_eq!(release.give("promote-full"), "");
        assert_eq!(release.after(3 * MINUTE)["result"], "Succeeded");
    });
}

#[test]
fn a_command_belongs_to_one_revision() {
    each(|mut release| {
        assert!(release.give("abort").contains("no release is under way"));
        let second = release.deploy("app:2")["revision"].clone();
        assert_eq!(release.give("pause"), "");
        // The operator sees the new revision and the command for the old one together.
        release.apply("app:3");
        assert!(release.give_for("promote-full", &second).contains("the revision is now"));
        assert!(release.give_for("halt", &second).contains("cannot be read"));
        assert_eq!(release.after(5 * MINUTE)["result"], "Underway");
        release.ends_as("Succeeded", ":3");
    });
}

#[test]
fn a_command_is_carried_out_once_whatever_becomes_of_its_write() {
    for fault in [WriteFault::Conflict, WriteFault::LostReply, WriteFault::Crash] {
        each(|mut release| {
            release.deploy("app:2");
            release.give("abort");
            release.sim.spoil_write(0, fault);
            let revision = text(&release.status()["revision"]);
            give(&mut release.sim, release.kind, release.name, "retry", &revision);
            assert_eq!(release.after(2 * MINUTE)["result"], "Underway");
            assert_eq!(release.said("CommandRefused"), 0);
        });
    }
}

#[test]
fn a_command_left_on_a_restored_object_is_not_carried_out() {
    each(|mut release| {
        release.deploy("app:2");
        let revision = text(&release.status()["revision"]);
        give(&mut release.sim, release.kind, release.name, "promote-full", &revision);
        let state = if release.kind == "ExtendedDaemonSet" { "record" } else { "state" };
        release.sim.patch(release.kind, release.name, &json!({"status": {state: null}}));
        assert_eq!(release.after(5 * MINUTE)["result"], "Underway");
        assert_eq!(release.said("CommandRefused"), 1);
    });
}

#[test]
fn a_result_is_never_that_of_the_revision_before() {
    each(|mut release| {
        release.apply("app:2");
        assert_eq!(release.status()["result"], "Unseen");
        release.after(MINUTE);
        release.give("abort");
        release.apply("app:3");
        assert_eq!(release.status()["result"], "Unseen");
        assert_eq!(release.after(0)["result"], "Underway");
    });

    let mut shop = Shop::applied(json!({}));
    shop.patch("ConfigMap", "settings", &json!({"data": {"mode": "a"}}));
    let volumes = json!([{"name": "settings", "configMap": {"name": "settings"}}]);
    shop.patch(
        "Deployment",
        "shop",
        &json!({"spec": {"template": {"spec": {"volumes": volumes}}}}),
    );
    shop.until_phase("Initialized");
    assert_eq!(shop.status_of("Canary", "shop")["result"], "Succeeded");
    shop.patch("ConfigMap", "settings", &json!({"data": {"mode": "b"}}));
    assert_eq!(shop.status_of("Canary", "shop")["result"], "Unseen");
}

#[test]
fn a_paused_canary_is_still_judged() {
    let mut shop = Shop::at_weight(json!({}), "shop:fail", 10);
    let revision = text(&shop.status()["lastAppliedSpec"]);
    give(&mut shop, "Canary", "shop", "pause", &revision);
    shop.rests_as("Failed", "shop:1");
    let metric = &shop.status_of("Canary", "shop")["metrics"][0];
    assert_eq!((&metric["limit"], &metric["recent"][2]["value"]), (&json!(">= 99%"), &json!("0%")));
}

#[test]
fn a_pause_also_holds_a_fleets_rolling_update() {
    let mut release =
        Release { sim: Agent::applied(8, json!({})).0, kind: "ExtendedDaemonSet", name: "agent" };
    release.after(MINUTE);
    release.apply("agent:2");
    release.after(15);
    assert!(release.give("promote").contains("past its last step"));
    assert_eq!(release.give("pause"), "");
    assert_eq!(release.after(HOUR)["share"], json!({"percent": 25, "of": "nodes"}));
    assert_eq!(release.give("resume"), "");
    release.ends_as("Succeeded", ":2");
}

#[test]
fn going_back_from_a_paused_update_sends_it_to_no_further_node() {
    let agent = Agent::applied(8, json!({"canary": {"duration": "1m"}}));
    let mut release = Release { sim: agent.0, kind: "ExtendedDaemonSet", name: "agent" };
    release.after(MINUTE);
    release.apply("agent:bad");
    release.after(MINUTE + 15);
    assert_eq!(release.give("pause"), "");
    release.after(MINUTE);
    let before = release.sim.writes().len();
    release.apply("agent:1");
    release.ends_as("Succeeded", ":1");
    let is_new =
        |pod: &Value| pod["status"].is_null() && crate::daemonset::image(pod) == "agent:bad";
    assert!(
        !release.sim.writes()[before..].iter().any(|it| it.kind == "Pod" && is_new(&it.object))
    );
}

#[test]
fn in_blue_green_a_promote_ends_the_analysis_alone_and_a_pause_holds_after_the_switch() {
    let strategy =
        blue_green(json!({"prePromotionAnalysis": check(), "postPromotionAnalysis": check()}));
    let mut release =
        Release { sim: App::updating(2, strategy).sim, kind: "Rollout", name: "shop" };
    for (step, percent) in [("pause", 0), ("analysis", 100)] {
        assert_eq!(release.give("promote"), "");
        let status = release.after(MINUTE);
        let at = &status["steps"][status["step"].as_u64().unwrap() as usize];
        assert_eq!((at, &status["share"]["percent"]), (&json!(step), &json!(percent)));
    }
    assert_eq!(release.give("pause"), "");
    let mut app = App { sim: release.sim, ..App::default() };
    app.judge("Successful");
    release.sim = app.sim;
    assert_eq!(release.after(HOUR)["result"], "Underway");
    assert_eq!(release.give("abort"), "");
    release.ends_as("Failed", ":1");
}
