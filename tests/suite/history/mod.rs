//! The history, undo and the guard mean the same for all three kinds, so each test runs on all.

mod configs;
mod guard;
mod undo;

use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

use crate::daemonset::Agent;
use crate::rollout::{App, Manifests, blue_green, check, routed};
use crate::shop::{HOUR, MINUTE, Shop, text};

/// With a metric, and steps that take more than [`QUICK`] and less than [`RELEASE`].
struct Release {
    sim: Sim,
    kind: &'static str,
    name: &'static str,
}

const QUICK: u64 = 45;
const RELEASE: u64 = 5 * MINUTE;

fn rollout(strategy: Value) -> Sim {
    let provider = json!({"prometheus": {"address": "http://prometheus", "query": "success"}});
    let metric = json!({"name": "success", "interval": "30s", "count": 3, "failureLimit": 1, "successCondition": "result[0] > 99", "provider": provider});
    let check = json!({"metrics": [metric]});
    App::of(Manifests { strategy, check, spec: json!({"replicas": 2}), ..Manifests::default() }).sim
}

fn each(test: impl Fn(Release)) {
    let metric =
        json!({"name": "request-success-rate", "interval": "30s", "thresholdRange": {"min": 99}});
    let analysis = json!({"interval": "30s", "threshold": 2, "stepWeight": 30, "maxWeight": 60, "metrics": [metric]});
    let steps = json!([{"setWeight": 50}, {"analysis": check()}]);
    let up = json!({"name": "up", "query": "up", "interval": "30s", "thresholdRange": {"min": 99}});
    let canary = json!({"duration": "70s", "analysis": {"interval": "30s", "threshold": 2, "metrics": [up]}});
    let fleet = json!({"canary": canary, "reconcileFrequency": "1s"});
    let switch = json!({"autoPromotionEnabled": true, "prePromotionAnalysis": check()});
    for (sim, kind, name) in [
        (Shop::applied(json!({"analysis": analysis})).0, "Canary", "shop"),
        (rollout(routed(json!({"steps": steps}))), "Rollout", "shop"),
        (rollout(json!({"canary": {"steps": steps}})), "Rollout", "shop"),
        (rollout(blue_green(switch)), "Rollout", "shop"),
        (Agent::applied(4, fleet).0, "ExtendedDaemonSet", "agent"),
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

    fn stored(&self) -> Value {
        self.sim.get(self.kind, self.name)["status"].take()
    }

    #[track_caller]
    fn after(&mut self, seconds: u64) -> Value {
        self.sim.run_for(Duration::from_secs(seconds)).unwrap();
        self.status()
    }

    fn holder(&self) -> &'static str {
        if self.kind == "Canary" { "Deployment" } else { self.kind }
    }

    fn apply(&mut self, tag: &str) {
        let mut template = self.sim.get(self.holder(), self.name)["spec"]["template"].take();
        template["spec"]["containers"][0]["image"] = json!(format!("{}:{tag}", self.name));
        self.sim.patch(self.holder(), self.name, &json!({"spec": {"template": template}}));
    }

    #[track_caller]
    fn release(&mut self, tag: &str) {
        self.apply(tag);
        self.after(RELEASE);
    }

    /// Returns the refusal, if there is one.
    #[track_caller]
    fn give(&mut self, verb: &str) -> String {
        let given = self.sim.give(self.kind, self.name, verb, &text(&self.status()["revision"]));
        self.after(0);
        let reply = self.stored()["lastCommand"].take();
        assert_eq!(reply["given"], given);
        text(&reply["refusal"])
    }

    /// The tag that the promoted pods have, once all of them are ready.
    fn live(&self) -> String {
        let status = self.status();
        let is_promoted =
            |it: &&Value| ["primary", "stable", "active"].contains(&&*text(&it["role"]));
        let group = status["pods"].as_array().unwrap().iter().find(is_promoted);
        let whole = group.filter(|group| group["ready"] == group["wanted"]);
        whole
            .map(|it| text(&it["images"][0]).split(':').nth(1).unwrap().to_owned())
            .unwrap_or_default()
    }

    /// It has one revision, and then does nothing more, not even after a restart.
    #[track_caller]
    fn rests_as(&mut self, result: &str, tag: &str) {
        let status = self.after(HOUR);
        assert!(status["result"] == result && self.live() == tag, "{status:#}");
        assert_eq!(status["pods"].as_array().unwrap().len(), 1, "{status:#}");
        let (writes, queries) = (self.sim.writes().len(), self.sim.queries().len());
        self.sim.restart_operator();
        self.after(HOUR);
        assert_eq!((self.sim.writes().len(), self.sim.queries().len()), (writes, queries));
    }

    /// Oldest first.
    fn results(&self) -> Vec<String> {
        let history = self.stored()["history"].take();
        let earlier = history["earlier"].as_array().into_iter().flatten();
        earlier.chain([&history["latest"]]).map(|row| text(&row["result"])).collect()
    }

    /// From the record of the release after it.
    fn archived(&self, number: u64) -> Value {
        let records = self.sim.list("ControllerRevision");
        let record = records.iter().find(|it| it["revision"] == number + 1).unwrap();
        let mut release: Value = serde_json::from_str(&text(&record["data"]["release"])).unwrap();
        release["earlier"][0].take()
    }

    fn said(&self, part: &str) -> usize {
        self.sim.events().iter().filter(|event| event.message.contains(part)).count()
    }
}

#[test]
fn each_release_is_remembered_with_how_it_ended() {
    each(|mut release| {
        release.release("2");
        release.release("fail");
        release.apply("3");
        release.after(10);
        assert_eq!(release.give("pause"), "");
        release.release("4");
        assert_eq!(
            release.results(),
            ["Succeeded", "Succeeded", "Failed", "Superseded", "Succeeded"]
        );
        let (good, bad) = (release.archived(2), release.archived(3));
        assert!(text(&good["images"][0]).ends_with(":2") && good["from"] == 1, "{good:#}");
        assert!(good["timeline"].as_array().unwrap().len() > 2, "{good:#}");
        assert!(bad["step"].is_string() && bad["cause"].is_string(), "{bad:#}");
        assert!(bad["metrics"].to_string().contains("Failed"), "{bad:#}");
        assert_eq!(release.archived(4)["commands"][0]["command"], "pause");
        let totals = release.stored()["history"]["totals"].take();
        assert_eq!([&totals["succeeded"], &totals["failed"], &totals["superseded"]], [2, 1, 1]);
        assert!((2 * QUICK..2 * RELEASE).contains(&totals["seconds"].as_u64().unwrap()));
        release.rests_as("Succeeded", "4");
    });
}

#[test]
fn the_history_is_bounded_and_failures_do_not_push_out_the_way_back() {
    each(|mut release| {
        ["2", "3", "4"].into_iter().for_each(|tag| release.release(tag));
        for attempt in 0..11 {
            release.apply(&format!("next{attempt}"));
            release.after(1);
            assert_eq!(release.give("abort"), "");
        }
        release.after(RELEASE);
        assert_eq!(release.results().len(), 12);
        assert_eq!(release.sim.list("ControllerRevision").len(), 12);
        assert!(release.give("undo to=2").contains("has no release"));
        assert_eq!(release.give("undo to=3"), "");
        release.rests_as("Failed", "3");
    });
}

#[test]
fn a_record_that_cannot_be_written_holds_no_release_up() {
    each(|mut release| {
        release.apply("2");
        let mut ahead = release.sim.clone();
        ahead.run_for(Duration::ZERO).unwrap();
        let record = ahead.list("ControllerRevision").into_iter().find(|it| it["revision"] == 2);
        let name = text(&record.unwrap()["metadata"]["name"]);
        release.sim.refuse_writes("ControllerRevision", &name, true);
        let status = release.after(RELEASE);
        assert!(status["result"] == "Succeeded" && status["waitingFor"].is_null(), "{status:#}");
        assert!(release.said("cannot write ControllerRevision") > 0);
        release.release("3");
        assert!(release.give("undo").contains("is gone"));
        assert_eq!(release.archived(2)["number"], 1, "the next record has what that one missed");
    });
}
