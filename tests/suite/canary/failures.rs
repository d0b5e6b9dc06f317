use penstock::sim::{DRAIN_DELAY, Prometheus};
use serde_json::json;

use crate::shop::*;

#[test]
fn a_bad_revision_is_rolled_back_at_the_threshold_and_drained() {
    for (image, cause) in [
        ("shop:2-fail", "success rate 0.00% < 99%"),
        ("shop:2-slow", "request duration 1000ms > 500ms"),
    ] {
        let mut shop = Shop::at_weight(json!({}), image, 10);
        shop.until_phase("Failed");
        assert_eq!(
            (shop.canary_share(), shop.warned(&format!("Halt shop.default advancement {cause}"))),
            (0, 3)
        );
        shop.pass(DRAIN_DELAY.as_secs() - 1);
        assert_eq!(shop.replicas("shop"), 2);
        shop.rests_as("Failed", "shop:1");
        assert_eq!(shop.history("failedChecks"), [0, 1, 2, 0]);
        assert_eq!(shop.condition("Promoted")["status"], "False");
        assert!(text(&shop.condition("Promoted")["message"]).contains(cause));
    }
}

#[test]
fn missing_data_never_passes_and_each_cause_has_its_own_message() {
    let causes = [
        (Prometheus::NoTraffic, "no traffic"),
        (Prometheus::NoSeries, "no such series"),
        (Prometheus::Down, "is unavailable"),
    ];
    for (prometheus, _) in causes {
        let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
        shop.set_prometheus(prometheus);
        shop.rests_as("Failed", "shop:1");
        assert_eq!(shop.history("canaryWeight"), [0, 10, 0]);
        for (other, message) in causes {
            let own = std::mem::discriminant(&other) == std::mem::discriminant(&prometheus);
            assert_eq!(shop.warned(message), if own { 3 } else { 0 }, "{prometheus:?}");
        }
    }
}

#[test]
fn missing_data_is_no_failure_until_the_first_window_is_full() {
    let mut shop = Shop::at_weight(json!({"analysis": {"interval": "10s"}}), "shop:2", 10);
    shop.set_prometheus(Prometheus::NoSeries);
    shop.pass(55);
    assert_eq!((shop.canary_share(), &shop.status()["failedChecks"]), (10, &json!(0)));
    assert!(shop.waiting_for().contains("no such series"));
    shop.pass(10);
    assert_eq!(shop.status()["failedChecks"], 1);
}

#[test]
fn a_query_names_the_service_and_never_reaches_back_before_the_first_step() {
    let spec = json!({"service": {"name": "web"}, "analysis": {"interval": "20s"}});
    let mut shop = Shop::at_weight(spec, "shop:2", 20);
    assert!(
        shop.queries()[0]
            .contains(r#"{service=~"(default-web-canary-(80|http)|.+_default_web-canary_(80|http))@kubernetescrd"}[20s]"#),
        "{}",
        shop.queries()[0]
    );
    shop.until_phase("Promoting");
    assert!(shop.queries().last().unwrap().contains("[60s]"));
}

#[test]
fn pods_that_never_start_fail_at_the_deadline_with_no_traffic() {
    let mut shop = Shop::initialized(json!({"progressDeadlineSeconds": 90}));
    shop.deploy("shop:2-unready");
    shop.pass(89);
    assert_eq!(shop.status()["waitingFor"]["reason"], "CanaryPods");
    shop.pass(1);
    assert_eq!(shop.warned("progress deadline exceeded waiting for pods of shop"), 1);
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.history("canaryWeight"), [0]);
}

#[test]
fn the_deadline_measures_time_without_progress() {
    let mut shop = Shop::initialized(json!({"progressDeadlineSeconds": 90}));
    shop.limit_ready_pods("shop", Some(0));
    shop.deploy("shop:2");
    for ready in [1, 2] {
        shop.pass(80);
        shop.limit_ready_pods("shop", Some(ready));
    }
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn flapping_pods_cannot_outlast_the_deadline() {
    let mut shop = Shop::at_weight(json!({"progressDeadlineSeconds": 90}), "shop:2", 10);
    for ready in [Some(0), None].repeat(10) {
        shop.limit_ready_pods("shop", ready);
        shop.pass(10);
    }
    assert_eq!(shop.phase(), "Failed");
}

#[test]
fn a_half_ready_canary_is_still_judged_but_not_advanced() {
    for (image, phase) in [("shop:2-fail", "Failed"), ("shop:2", "Progressing")] {
        let mut shop = Shop::at_weight(json!({}), image, 10);
        shop.limit_ready_pods("shop", Some(1));
        shop.pass(5 * MINUTE);
        assert_eq!(shop.phase(), phase);
        assert!(shop.queries().len() >= 6 && !shop.history("canaryWeight").contains(&json!(20)));
    }
}

#[test]
fn a_rollback_waits_for_the_primary_but_not_for_ever() {
    let mut shop = Shop::at_weight(json!({"analysis": {"threshold": 1}}), "shop:2-fail", 10);
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.until_phase("Failed");
    shop.pass(59);
    assert_eq!(
        (shop.canary_share(), &shop.status()["waitingFor"]["reason"]),
        (10, &json!("PrimaryPods"))
    );
    shop.pass(1);
    assert_eq!(shop.canary_share(), 0);
}

#[test]
fn a_route_that_cannot_be_written_is_named_and_fails_the_release() {
    let mut shop = Shop::initialized(json!({}));
    shop.refuse_writes("TraefikService", "shop", true);
    shop.deploy("shop:2");
    shop.pass(MINUTE);
    assert!(
        shop.waiting_for().contains("cannot write TraefikService shop.default: denied"),
        "{}",
        shop.waiting_for()
    );
    shop.rests_as("Failed", "shop:1");
    assert!(shop.queries().is_empty());
}

#[test]
fn a_canary_is_not_parked_while_its_route_cannot_be_taken_away() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.refuse_writes("TraefikService", "shop", true);
    shop.pass(HOUR);
    assert_eq!((shop.phase().as_str(), shop.replicas("shop")), ("Failed", 2));
    shop.refuse_writes("TraefikService", "shop", false);
    shop.rests_as("Failed", "shop:1");
}

fn stranded() -> Shop {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 30);
    shop.until_phase("Promoting");
    shop.limit_ready_pods("shop-primary", Some(0));
    shop.pass(HOUR);
    assert_eq!(
        (shop.phase().as_str(), shop.canary_share(), shop.replicas("shop")),
        ("Failed", 100, 2)
    );
    assert_eq!(shop.status()["canaryWeight"], 100);
    shop
}

#[test]
fn a_failed_promotion_is_finished_when_the_primary_recovers() {
    let mut shop = stranded();
    shop.limit_ready_pods("shop-primary", None);
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn a_failed_promotion_accepts_a_fix_and_keeps_serving_meanwhile() {
    for fix in ["shop:3", "shop:1"] {
        let mut shop = stranded();
        shop.deploy(fix);
        shop.until("the fix in the primary", |sim| {
            assert_eq!(sim.share("shop", "shop"), 100);
            sim.get("Deployment", "shop-primary").to_string().contains(fix)
        });
        shop.limit_ready_pods("shop-primary", None);
        shop.rests_as("Succeeded", fix);
    }
}

#[test]
fn a_slow_but_steady_promotion_is_no_failure() {
    let mut shop = Shop::applied(json!({"progressDeadlineSeconds": 60}));
    shop.scale("shop", 6);
    shop.until_phase("Initialized");
    shop.deploy("shop:2");
    shop.until_phase("Promoting");
    shop.limit_ready_pods("shop-primary", Some(0));
    for ready in 1..=6 {
        shop.pass(40);
        shop.limit_ready_pods("shop-primary", Some(ready));
    }
    shop.rests_as("Succeeded", "shop:2");
    assert!(!shop.history("phase").contains(&json!("Failed")));
}

#[test]
fn a_healthy_interval_does_not_count_towards_the_deadline() {
    for workload in ["shop", "shop-primary"] {
        let mut shop = Shop::at_weight(json!({"progressDeadlineSeconds": 30}), "shop:2", 10);
        shop.pass(59);
        shop.limit_ready_pods(workload, Some(1));
        shop.pass(2);
        shop.limit_ready_pods(workload, None);
        shop.rests_as("Succeeded", "shop:2");
    }
}

#[test]
fn a_dead_canary_leaves_the_route_even_while_the_canary_is_frozen() {
    for freeze in [
        json!({"suspend": true}),
        json!({"analysis": {"interval": "soon"}}),
        json!({"provider": "kuma"}),
    ] {
        let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
        shop.edit(freeze);
        shop.pass(MINUTE);
        assert_eq!(shop.canary_share(), 10);
        shop.limit_ready_pods("shop", Some(0));
        shop.pass(0);
        assert_eq!((shop.share("shop", "shop-primary"), shop.replicas("shop")), (100, 2));
    }
}

#[test]
fn a_broken_primary_that_is_serving_is_no_reason_to_skip_steps() {
    let mut shop = stranded();
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.deploy("shop:3-fail");
    shop.until("the fix to be parked", |sim| {
        sim.get("Deployment", "shop")["spec"]["replicas"] == 0
    });
    shop.deploy("shop:4-fail");
    shop.until("traffic", |sim| sim.share("shop", "shop") > 0);
    assert_eq!(shop.canary_share(), 10);
}

#[test]
fn a_cancelled_release_that_cannot_drain_still_takes_a_fix() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    shop.limit_ready_pods("shop-primary", Some(0));
    shop.deploy("shop:1");
    shop.pass(HOUR);
    assert_eq!(shop.phase(), "Finalising");
    shop.edit(json!({"skipAnalysis": true}));
    shop.deploy("shop:3");
    shop.until_phase("Promoting");
}

#[test]
fn a_canary_with_traffic_stands_in_until_a_dead_primary_can_carry_its_share_again() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    for (ready, share) in [(Some(0), 100), (Some(1), 100), (None, 10)] {
        shop.limit_ready_pods("shop-primary", ready);
        shop.pass(5);
        assert_eq!((shop.canary_share(), &shop.status()["canaryWeight"]), (share, &json!(share)));
    }
    shop.rests_as("Succeeded", "shop:2");
}
