//! Pods as evidence: a revision whose containers keep restarting is rolled back, and no other.

use std::time::Duration;

use penstock::sim::{PodAccess, Sim};
use serde_json::{Value, json};

use crate::daemonset::{Agent, EDS};
use crate::rollout::{App, blue_green, image, routed};
use crate::shop::{HOUR, MINUTE, Shop, running, text};

/// A release of `shop` with no metric.
struct Release {
    sim: Sim,
    kind: &'static str,
}

fn canary(spec: Value) -> Release {
    let mut shop = Shop::applied(json!({"analysis": {"metrics": null}}));
    shop.edit(spec);
    Release::at_rest(shop.0, "Canary")
}

fn rollout(replicas: u32, strategy: Value) -> Release {
    Release::at_rest(App::applied(replicas, strategy).sim, "Rollout")
}

/// Each takes three minutes.
fn each(test: impl Fn(Release)) {
    let steps = json!([{"setWeight": 50}, {"pause": {"duration": "3m"}}]);
    let delayed = json!({"autoPromotionEnabled": true, "autoPromotionSeconds": 180});
    for (name, release) in [
        ("Canary", canary(json!({}))),
        ("routed", rollout(2, routed(json!({"steps": steps})))),
        ("basic", rollout(4, json!({"canary": {"steps": steps}}))),
        ("blue-green", rollout(2, blue_green(delayed))),
    ] {
        println!("{name}");
        test(release);
    }
}

impl Release {
    fn at_rest(sim: Sim, kind: &'static str) -> Self {
        let mut release = Self { sim, kind };
        assert_eq!(release.after(2 * MINUTE), "Succeeded");
        release
    }

    fn status(&self) -> Value {
        self.sim.status_of(self.kind, "shop")
    }

    /// The result.
    #[track_caller]
    fn after(&mut self, seconds: u64) -> String {
        self.sim.run_for(Duration::from_secs(seconds)).unwrap();
        text(&self.status()["result"])
    }

    fn deploy(&mut self, image: &str) {
        let kind = if self.kind == "Canary" { "Deployment" } else { self.kind };
        self.sim.patch(kind, "shop", &running(image));
        self.after(0);
    }

    #[track_caller]
    fn give(&mut self, verb: &str) {
        self.sim.give(self.kind, "shop", verb, &text(&self.status()["revision"]));
        self.after(0);
        assert_eq!(
            self.sim.get(self.kind, "shop")["status"]["lastCommand"]["refusal"],
            json!(null)
        );
    }

    fn workload(&self, of: &str) -> String {
        let sets = self.sim.list("ReplicaSet").into_iter();
        // Backwards, since a parked target has its primary's image.
        let mut all = sets.chain(self.sim.list("Deployment")).rev();
        text(&all.find(|it| image(it) == of).unwrap()["metadata"]["name"])
    }

    /// Restarts the containers of all these images' pods, ten seconds apart.
    fn restart(&mut self, images: &[&str], times: usize) {
        for _ in 0..times {
            for image in images {
                self.sim.restart_containers(&self.workload(image), usize::MAX);
            }
            self.after(10);
        }
    }

    fn ignore_restarts(&mut self) {
        let annotations = json!({"penstock.dev/ignore-restarts": "true"});
        self.sim.patch(self.kind, "shop", &json!({"metadata": {"annotations": annotations}}));
    }

    fn promoted(&self) -> String {
        let hash = &self.sim.get(self.kind, "shop")["status"]["stableRS"];
        image(&match self.kind {
            "Canary" => self.sim.get("Deployment", "shop-primary"),
            _ => crate::rollout::revision(&self.sim, hash),
        })
    }

    #[track_caller]
    fn has_failed(&self, words: &str) {
        let status = self.status();
        assert!(
            status["result"] == "Failed" && text(&status["cause"]).contains(words),
            "{status:#}"
        );
        assert_eq!(self.promoted(), "shop:1");
    }

    #[track_caller]
    fn ends_on(&mut self, image: &str) {
        assert_eq!(self.after(15 * MINUTE), "Succeeded", "{:#}", self.status());
        assert_eq!(self.promoted(), image);
    }
}

#[test]
fn a_revision_that_is_killed_for_memory_is_rolled_back_with_the_reason() {
    each(|mut release| {
        release.deploy("shop:2-oom");
        assert_eq!(release.after(59), "Underway");
        release.after(4);
        let pods = format!("container shop of pod {}-", release.workload("shop:2-oom"));
        release.has_failed(&pods);
        release.has_failed("shop:2-oom restarted 3 times, last after OOMKilled with exit code 137");
        assert_eq!(release.sim.pod_watches(), 0);
    });
}

#[test]
fn a_crash_loop_does_not_wait_for_the_deadline() {
    each(|mut release| {
        release.deploy("shop:2-crash");
        release.after(33);
        release.has_failed("restarted 3 times, last after Error with exit code 1");
    });
}

#[test]
fn a_slow_leak_holds_the_promotion_until_it_is_clear_also_across_a_restart() {
    each(|mut release| {
        release.deploy("shop:2-oom130");
        assert_eq!(release.after(5 * MINUTE), "Underway");
        let wait = release.status()["waitingFor"].to_string();
        assert!(wait.contains("restarts to end") && wait.contains("restarted 2 times"), "{wait}");
        release.sim.restart_operator();
        release.after(95);
        release.has_failed("OOMKilled");
    });
}

#[test]
fn with_no_analysis_what_is_seen_by_the_time_that_all_pods_are_ready_counts() {
    for mut release in [
        canary(json!({"skipAnalysis": true})),
        rollout(2, routed(json!({}))),
        rollout(2, blue_green(json!({"autoPromotionEnabled": true}))),
    ] {
        release.deploy("shop:2-oom");
        let workload = release.workload("shop:2-oom");
        release.sim.limit_ready_pods(&workload, Some(1));
        release.after(25);
        release.sim.limit_ready_pods(&workload, None);
        release.after(40);
        release.has_failed("OOMKilled");
    }
}

#[test]
fn two_restarts_at_the_start_that_settle_cost_nothing() {
    each(|mut release| {
        release.deploy("shop:2");
        release.restart(&["shop:2"], 2);
        release.after(170);
        assert_eq!(release.promoted(), "shop:2");
    });
}

#[test]
fn the_old_pods_earlier_restarts_excuse_nothing() {
    each(|mut release| {
        release.restart(&["shop:1"], 9);
        release.deploy("shop:2-oom");
        release.after(63);
        release.has_failed("OOMKilled");
    });
}

#[test]
fn one_restart_of_the_old_pods_only_puts_the_verdict_off() {
    each(|mut release| {
        release.deploy("shop:2-oom");
        release.after(30);
        release.restart(&["shop:1"], 1);
        assert_eq!(release.after(4 * MINUTE), "Underway");
        release.after(2 * MINUTE);
        release.has_failed("OOMKilled");
    });
}

#[test]
fn one_bad_pod_among_many_old_ones_excuses_nothing() {
    let mut release = rollout(10, routed(json!({"steps": [{"setWeight": 20}, {"pause": {}}]})));
    release.deploy("shop:2-oom");
    for _ in 0..7 {
        release.sim.restart_containers(&release.workload("shop:1"), 1);
        release.after(9);
    }
    release.has_failed("OOMKilled");
}

#[test]
fn an_outage_that_both_revisions_share_is_not_held_against_the_new_one() {
    each(|mut release| {
        release.deploy("shop:2");
        release.after(10);
        release.restart(&["shop:2"], 2);
        release.restart(&["shop:1", "shop:2"], 5);
        release.after(40);
        release.restart(&["shop:2"], 1);
        release.ends_on("shop:2");
    });
}

#[test]
fn a_fix_that_restarts_as_the_stable_revision_does_is_promoted() {
    each(|mut release| {
        release.restart(&["shop:1"], 5);
        release.deploy("shop:2");
        release.restart(&["shop:1", "shop:2"], 18);
        release.after(5);
        assert_eq!(release.promoted(), "shop:2");
    });
}

#[test]
fn an_annotation_turns_it_off() {
    each(|mut release| {
        release.ignore_restarts();
        release.deploy("shop:2");
        release.restart(&["shop:2"], 18);
        release.after(5);
        assert_eq!((release.promoted().as_str(), release.sim.pod_requests()), ("shop:2", 0));
    });
}

#[test]
fn nothing_goes_back_to_a_revision_that_has_no_ready_pod() {
    each(|mut release| {
        release.sim.limit_ready_pods(&release.workload("shop:1"), Some(0));
        release.deploy("shop:2-crash");
        assert_eq!(release.after(2 * MINUTE), "Underway");
    });
}

#[test]
fn a_retry_is_not_judged_by_the_attempt_before() {
    each(|mut release| {
        release.deploy("shop:2");
        release.after(40);
        release.restart(&["shop:2"], 2);
        release.sim.restart_containers(&release.workload("shop:2"), usize::MAX);
        release.after(3);
        release.has_failed("restarted 3 times");
        release.give("retry");
        release.restart(&["shop:2"], 1);
        release.ends_on("shop:2");
    });
}

#[test]
fn pods_of_the_revision_before_are_not_held_against_its_fix() {
    let mut release = canary(json!({}));
    release.deploy("shop:2");
    release.after(MINUTE);
    // One old pod stays for as long as the new ones are not ready.
    release.sim.limit_ready_pods("shop", Some(1));
    release.deploy("shop:3");
    for _ in 0..5 {
        release.sim.restart_containers("shop", 1);
        assert_eq!(release.after(10), "Underway");
    }
    assert_eq!(release.sim.get("Deployment", "shop")["status"]["replicas"], 3);
    release.sim.limit_ready_pods("shop", None);
    release.ends_on("shop:3");
}

#[test]
fn a_crash_loop_is_seen_beside_pods_of_the_revision_before() {
    let mut release = canary(json!({}));
    release.deploy("shop:2");
    release.after(MINUTE);
    release.deploy("shop:3-crash");
    release.after(33);
    release.has_failed("shop:3-crash restarted 3 times");
}

#[test]
fn pods_that_cannot_be_listed_neither_hold_nor_fail_a_release() {
    each(|mut release| {
        release.sim.set_pod_access(PodAccess::Forbidden);
        release.deploy("shop:2");
        release.after(190);
        assert_eq!(release.promoted(), "shop:2");
        assert!(release.sim.events().iter().any(|event| event.reason == "PodsUnseen"));
        release.ends_on("shop:2");

        release.deploy("shop:3-oom");
        release.after(10);
        release.sim.set_pod_access(PodAccess::Working);
        assert_eq!(release.after(MINUTE), "Failed");
    });
}

#[test]
fn the_last_look_does_not_rely_on_the_watch() {
    each(|mut release| {
        release.sim.set_pod_access(PodAccess::SilentWatches);
        release.deploy("shop:2");
        release.after(140);
        release.restart(&["shop:2"], 4);
        assert_eq!(release.after(0), "Underway");
        release.after(10);
        release.has_failed("restarted 4 times");
    });
}

#[test]
fn a_full_promotion_overrules_the_restarts() {
    each(|mut release| {
        release.deploy("shop:2-oom100");
        assert_eq!(release.after(210), "Underway");
        release.give("promote-full");
        release.after(MINUTE);
        assert_eq!(release.promoted(), "shop:2-oom100");
    });
}

#[test]
fn a_fast_rollback_is_not_judged() {
    let mut release = rollout(2, routed(json!({})));
    release.sim.patch("Rollout", "shop", &json!({"spec": {"rollbackWindow": {"revisions": 2}}}));
    for image in ["shop:2", "shop:3"] {
        release.deploy(image);
        release.ends_on(image);
    }
    release.deploy("shop:2");
    release.sim.limit_ready_pods(&release.workload("shop:2"), Some(1));
    release.restart(&["shop:2"], 5);
    release.sim.limit_ready_pods(&release.workload("shop:2"), None);
    release.ends_on("shop:2");
}

#[test]
fn a_good_release_costs_a_list_a_watch_and_its_last_looks_and_rest_costs_nothing() {
    each(|mut release| {
        assert_eq!(release.sim.pod_requests(), 0);
        release.deploy("shop:2");
        release.after(MINUTE);
        assert_eq!(release.sim.pod_watches(), 1);
        release.ends_on("shop:2");
        release.restart(&["shop:2"], 5);
        release.after(HOUR);
        let strategy = &release.sim.get(release.kind, "shop")["spec"]["strategy"];
        let looks = if strategy["blueGreen"].is_null() { 1 } else { 2 };
        assert_eq!((release.sim.pod_requests(), release.sim.pod_watches()), (2 + looks, 0));
    });
}

#[test]
fn a_good_release_costs_a_canary_no_write_and_a_rollout_one_for_each_look() {
    each(|judged| {
        let mut ignored = Release { sim: judged.sim.clone(), kind: judged.kind };
        ignored.ignore_restarts();
        let most = if judged.kind == "Canary" { 0 } else { 2 };
        let [with, without] = [judged, ignored].map(|mut release| {
            release.after(0);
            let before = release.sim.writes().len();
            release.deploy("shop:2");
            release.ends_on("shop:2");
            release.sim.writes().len() - before
        });
        println!("{with} writes, against {without}");
        assert!(with <= without + most);
    });
}

fn node_canary(canary: Value, image: &str) -> Agent {
    let mut agent = Agent::applied(3, json!({"canary": canary}));
    agent.pass(MINUTE);
    agent.deploy(image);
    agent
}

#[test]
fn a_node_canary_with_a_slow_leak_is_held_and_fails_at_its_own_limit() {
    // It is killed less often than `noRestartsDuration` looks back.
    let mut agent = node_canary(json!({}), "agent:2-oom400");
    agent.pass(750);
    assert!(agent.waiting_for().starts_with("restarts to end"), "{:#}", agent.status());
    agent.pass(1000);
    assert_eq!(agent.state(), "Canary Paused");
    agent.pass(700);
    let cause = text(&agent.status_of(EDS, "agent")["cause"]);
    assert!(cause.contains("container shop of pod agent-"), "{cause}");
    assert!(cause.contains("restarted 6 times, last after OOMKilled"), "{cause}");
}

#[test]
fn a_node_canary_with_auto_fail_off_is_not_held() {
    let mut agent = node_canary(json!({"autoFail": {"enabled": false}}), "agent:2-oom400");
    agent.pass(750);
    assert_eq!((agent.state().as_str(), agent.pod_requests()), ("Running", 0));
}

#[test]
fn a_node_canarys_last_look_does_not_rely_on_the_cache() {
    let mut agent = node_canary(json!({"duration": "1m"}), "agent:2-oom50");
    agent.pass(10);
    agent.lag("Pod", Duration::from_secs(45));
    agent.pass(60);
    assert!(agent.waiting_for().contains("restarted once after OOMKilled"), "{:#}", agent.status());
}
