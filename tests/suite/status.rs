//! What the status of each kind says when nothing runs.

use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

use crate::daemonset::{Agent, condition};
use crate::rollout::{App, paused_at, routed};
use crate::shop::{HOUR, MINUTE, Shop, text, with_image};

struct Release(Sim, &'static str, &'static str);

impl Release {
    fn after(&mut self, seconds: u64) -> Value {
        self.0.run_for(Duration::from_secs(seconds)).unwrap();
        self.0.get(self.1, self.2)
    }

    fn overview(&self) -> Value {
        self.0.status_of(self.1, self.2)
    }
}

fn each(test: impl Fn(Release)) {
    let mut app = App::applied(2, routed(json!({"steps": paused_at(&[50])})));
    app.edit(json!({"progressDeadlineAbort": true}));
    let canary = json!({"canary": {"autoPause": {"enabled": false}}});
    for mut release in [
        Release(Shop::applied(json!({})).0, "Canary", "shop"),
        Release(app.sim, "Rollout", "shop"),
        Release(Agent::applied(3, canary).0, "ExtendedDaemonSet", "agent"),
    ] {
        println!("{}", release.1);
        assert_eq!(condition(&release.after(5 * MINUTE), "Ready")["status"], "True");
        test(release);
    }
}

#[test]
fn each_condition_names_the_generation_that_it_is_about() {
    each(|mut release| {
        release.0.stop_operator_for(Duration::from_secs(MINUTE));
        release.0.patch(release.1, release.2, &json!({"spec": {"revisionHistoryLimit": 3}}));
        for (seconds, is_current) in [(1, false), (MINUTE, true)] {
            let object = release.after(seconds);
            for it in object["status"]["conditions"].as_array().unwrap() {
                assert!(it["observedGeneration"].is_i64(), "{it}");
                assert_eq!(
                    it["observedGeneration"] == object["metadata"]["generation"],
                    is_current
                );
            }
        }
    });
}

#[test]
fn the_reason_and_the_image_of_pods_that_do_not_start_outlast_the_failure() {
    each(|mut release| {
        let kind = if release.1 == "Canary" { "Deployment" } else { release.1 };
        release.0.patch(kind, release.2, &with_image("app:crash"));
        let words = "with image app:crash is in CrashLoopBackOff";
        let wait = release.after(20)["status"]["waitingFor"].take();
        assert!(text(&wait["cause"]).contains(words), "{wait}");
        release.after(HOUR);
        let view = release.overview();
        assert!(text(&view["cause"]).contains(words), "{view:#}");
        assert_eq!((&view["result"], &view["images"]), (&json!("Failed"), &json!(["app:crash"])));
    });
}

#[test]
fn a_new_revision_inherits_neither_the_wait_nor_the_cause_of_the_one_before() {
    each(|mut release| {
        let kind = if release.1 == "Canary" { "Deployment" } else { release.1 };
        release.0.patch(kind, release.2, &with_image("app:crash-1"));
        let before = release.after(20)["status"]["waitingFor"].take();
        assert!(text(&before["cause"]).contains("app:crash-1"), "{before}");

        release.0.patch(kind, release.2, &with_image("app:crash-2"));
        let wait = release.after(1)["status"]["waitingFor"].take();
        assert_eq!(wait["reason"], before["reason"]);
        assert!(text(&wait["since"]) > text(&before["since"]), "{wait}");
        assert!(!wait.to_string().contains("app:crash-1"), "{wait}");
        let later = release.after(19)["status"]["waitingFor"].take();
        assert!(text(&later["cause"]).contains("app:crash-2"), "{later}");
        assert_eq!(later["since"], wait["since"]);
    });
}

#[test]
fn a_release_at_rest_is_not_ready_while_its_pods_are_down() {
    let mut shop = Shop::initialized(json!({}));
    shop.limit_ready_pods("shop-primary", Some(0));
    let mut app = App::healthy(2, routed(json!({})));
    app.limit("shop:1", Some(0));
    for mut release in [Release(shop.0, "Canary", "shop"), Release(app.sim, "Rollout", "shop")] {
        let ready = condition(&release.after(2 * MINUTE), "Ready");
        assert_eq!(ready["status"], "False");
        assert!(text(&ready["message"]).contains("0 of the 2 needed"), "{ready}");
        assert_ne!(release.overview()["result"], "Succeeded");

        release.after(24 * HOUR);
        let passes = release.0.passes();
        release.after(24 * HOUR);
        assert_eq!(release.0.passes(), passes);
    }
}

#[test]
fn a_primary_that_was_scaled_to_nothing_is_not_ready_suspended_or_not() {
    let mut shop = Shop::initialized(json!({}));
    shop.scale("shop-primary", 0);
    shop.pass(MINUTE);
    assert!(shop.waiting_for().contains("has been scaled to 0"));
    for suspend in [false, true] {
        shop.edit(json!({"suspend": suspend}));
        shop.pass(MINUTE);
        assert_eq!(shop.condition("Ready")["status"], "False");
        assert_eq!(shop.status_of("Canary", "shop")["result"], "Underway");
    }
}

#[test]
fn a_daemon_set_with_no_node_says_so_and_holds_up_no_install() {
    let mut release = Release(Agent::applied(0, json!({})).0, "ExtendedDaemonSet", "agent");
    let object = release.after(MINUTE);
    assert!(text(&object["status"]["waitingFor"]["message"]).starts_with("a node that fits"));
    assert_eq!(condition(&object, "Ready")["reason"], "NoEligibleNode");
    assert_eq!(release.overview()["result"], "Succeeded");
}

#[test]
fn a_rollout_that_upstream_runs_shows_upstreams_weight() {
    let mut app = App::updating(10, routed(json!({"steps": paused_at(&[70])})));
    app.patch("Rollout", "shop", &json!({"status": {"state": null}}));
    assert_eq!(app.status_of("Rollout", "shop")["share"]["percent"], 70);
}
