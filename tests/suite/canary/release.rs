use penstock::sim::{DRAIN_DELAY, POD_START, Reply};
use serde_json::{Value, json};

use crate::shop::*;

#[test]
fn a_good_revision_is_promoted_step_by_step() {
    let mut shop = Shop::initialized(json!({}));
    shop.pass(MINUTE);
    let began = shop.elapsed();
    shop.deploy("shop:2");
    shop.until_phase("Succeeded");
    let unavoidable = 3 * MINUTE + 2 * POD_START.as_secs() + DRAIN_DELAY.as_secs();
    assert_eq!((shop.elapsed() - began).as_secs(), unavoidable);
    assert_eq!(
        shop.history("phase"),
        ["Initializing", "Initialized", "Progressing", "Promoting", "Finalising", "Succeeded"]
    );
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 0]);
    assert_eq!(
        shop.events().iter().map(|event| event.message.as_str()).collect::<Vec<_>>(),
        [
            "Initialization done! shop.default",
            "New revision detected! Scaling up shop.default",
            "Starting canary analysis for shop.default",
            "Advance shop.default canary weight 10",
            "Advance shop.default canary weight 20",
            "Advance shop.default canary weight 30",
            "Copying shop.default template spec to shop-primary.default",
            "Routing all traffic to primary",
            "Promotion completed! Scaling down shop.default",
        ]
    );
    assert_eq!(shop.queries().len(), 6);
    assert_eq!(shop.condition("Promoted")["status"], "True");
    assert_eq!(shop.status()["lastAppliedSpec"], shop.status()["lastPromotedSpec"]);
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(
        shop.status()["observedTargetGeneration"],
        shop.get("Deployment", "shop")["metadata"]["generation"]
    );
}

#[test]
fn a_step_takes_two_status_writes_and_only_a_slow_check_shows_as_a_wait() {
    let reasons = |shop: &Shop, from: usize| {
        let statuses = shop.writes()[from..].iter().filter(|write| write.kind == "Canary");
        Vec::from_iter(statuses.map(|it| it.object["status"]["waitingFor"]["reason"].clone()))
    };
    let mut shop = Shop::at_weight(hooks(&["rollout"]), "shop:2", 10);
    let from = shop.writes().len();
    shop.pass(MINUTE + 1);
    assert_eq!(shop.status()["canaryWeight"], 20);
    assert_eq!(reasons(&shop, from), ["Route", "Interval"]);

    shop.set_reply("/rollout", Reply::Silence);
    let from = shop.writes().len();
    shop.pass(MINUTE + 1);
    assert_eq!(reasons(&shop, from), ["Checks"]);
}

#[test]
fn every_status_says_what_it_waits_for_unless_it_is_at_rest() {
    let mut shop =
        Shop::at_weight(hooks(&["confirm-rollout", "pre-rollout", "rollout"]), "shop:2", 10);
    shop.until_phase("Succeeded");
    for write in shop.writes().iter().filter(|write| write.kind == "Canary") {
        let status = &write.object["status"];
        let resting = status["phase"] == "Initialized" || status["phase"] == "Succeeded";
        assert_eq!(text(&status["waitingFor"]["message"]).is_empty(), resting, "{status:#}");
    }
}

#[test]
fn weights_follow_the_spec() {
    for (analysis, weights) in [
        (json!({"stepWeight": 15, "maxWeight": 50}), vec![0, 15, 30, 45, 60, 0]),
        (json!({"stepWeight": 40, "maxWeight": null}), vec![0, 40, 80, 100, 0]),
        (json!({"stepWeight": null, "stepWeights": [1, 5, 80]}), vec![0, 1, 5, 80, 0]),
        (json!({"stepWeightPromotion": 12}), vec![0, 10, 20, 30, 18, 6, 0]),
    ] {
        let mut shop = Shop::initialized(json!({"analysis": analysis}));
        shop.deploy("shop:2");
        shop.rests_as("Succeeded", "shop:2");
        assert_eq!(shop.history("canaryWeight"), weights);
    }
}

#[test]
fn editing_the_steps_goes_on_from_the_current_weight() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.edit(json!({"analysis": {"stepWeight": null, "stepWeights": [5, 25, 40]}}));
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 25, 40, 0]);
}

#[test]
fn an_interval_of_one_second_is_honoured_even_when_set_mid_release() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    let began = shop.elapsed();
    shop.edit(json!({"analysis": {"interval": "1s"}}));
    shop.until_phase("Promoting");
    assert_eq!((shop.elapsed() - began).as_secs(), 3);
}

#[test]
fn the_kubernetes_provider_counts_iterations_and_routes_nothing() {
    let mut shop = Shop::initialized(
        json!({"provider": "kubernetes", "analysis": {"stepWeight": null, "iterations": 3}}),
    );
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("iterations"), [0, 1, 2, 3, 0]);
    assert_eq!(shop.history("canaryWeight"), [0]);
    assert_eq!((shop.queries().len(), shop.writes_to("TraefikService", "shop")), (6, 0));
}

#[test]
fn the_kubernetes_provider_turns_weights_into_ten_iterations_and_says_so() {
    let mut shop = Shop::initialized(json!({"provider": "kubernetes"}));
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(
        (shop.said("canary iteration"), shop.warned("Progressive traffic is not supported")),
        (10, 1)
    );
}

#[test]
fn blue_green_behind_a_router_ends_with_all_traffic_on_the_canary() {
    let mut shop = Shop::initialized(json!({"analysis": {"stepWeight": null, "iterations": 2}}));
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 100, 0]);
}

#[test]
fn skipping_analysis_never_skips_readiness() {
    let mut shop = Shop::initialized(json!({"skipAnalysis": true}));
    shop.deploy("shop:2-crash");
    shop.rests_as("Failed", "shop:1");
    shop.deploy("shop:3");
    shop.rests_as("Succeeded", "shop:3");
    assert_eq!((shop.queries().len(), shop.said("Canary analysis was skipped")), (0, 1));
}

#[test]
fn suspending_freezes_everything_and_stops_the_clocks() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.edit(json!({"suspend": true}));
    shop.pass(1);
    let frozen = (shop.writes().len(), shop.queries().len());
    shop.delete("TraefikService", "shop");
    shop.pass(HOUR);
    assert_eq!((shop.writes().len(), shop.queries().len()), frozen);
    assert!(shop.waiting_for().contains("spec.suspend"));
    shop.edit(json!({"suspend": false}));
    shop.pass(MINUTE - 1);
    assert_eq!((shop.canary_share(), shop.queries().len()), (20, frozen.1));
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn a_ready_threshold_lets_a_release_go_on_with_fewer_pods_but_never_with_none() {
    let mut shop = Shop::initialized(json!({"analysis": {"canaryReadyThreshold": 1}}));
    shop.limit_ready_pods("shop", Some(0));
    shop.deploy("shop:2");
    shop.pass(MINUTE);
    assert_eq!(
        shop.waiting_for(),
        "pods of shop: 0 of the 1 needed are ready. Pod shop-3 with image shop:2 runs, and is not ready"
    );
    shop.limit_ready_pods("shop", Some(1));
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn an_unready_primary_holds_the_release_unless_its_threshold_allows() {
    let mut shop = Shop::initialized(json!({"analysis": {"primaryReadyThreshold": 100}}));
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.deploy("shop:2");
    shop.pass(5 * MINUTE);
    assert!(shop.waiting_for().starts_with("pods of shop-primary: 1 of the 2 needed are ready"));
    shop.edit(json!({"analysis": {"primaryReadyThreshold": 50}}));
    shop.until_share(20);
}

#[test]
fn a_primary_that_is_recreated_is_cleared_of_traffic_first() {
    let mut shop = Shop::initialized(json!({}));
    shop.patch("Deployment", "shop", &json!({"spec": {"strategy": {"type": "Recreate"}}}));
    shop.deploy("shop:2");
    shop.until_share(100);
    shop.pass(DRAIN_DELAY.as_secs() - 1);
    assert_eq!(shop.primary_image(), "shop:1");
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn a_crash_after_any_write_changes_nothing() {
    let spec = || {
        let mut spec =
            hooks(&["confirm-rollout", "pre-rollout", "confirm-traffic-increase", "post-rollout"]);
        spec["analysis"]["stepWeightPromotion"] = json!(20);
        spec
    };
    for (image, phase, promoted) in
        [("shop:2", "Succeeded", "shop:2"), ("shop:2-fail", "Failed", "shop:1")]
    {
        let run = |crash_after: usize| {
            let mut shop = Shop::applied(spec());
            shop.restart_operator_after(crash_after);
            shop.until_phase("Initialized");
            shop.deploy(image);
            shop.rests_as(phase, promoted);
            assert!(!shop.called("post-rollout").is_empty());
            (shop.history("canaryWeight"), shop.pods_started("shop-primary"), shop.writes().len())
        };
        let (weights, pods, writes) = run(usize::MAX);
        for crash_after in 1..=writes {
            let (weights_seen, pods_seen, _) = run(crash_after);
            assert_eq!((&weights_seen, pods_seen), (&weights, pods), "after write {crash_after}");
        }
    }
}

fn abrupt(spec: Value) -> Shop {
    let mut shop = Shop::applied(spec);
    shop.patch("Deployment", "shop", &with_image("shop:1"));
    shop.until_phase("Initialized");
    shop
}

#[test]
fn pods_with_no_pre_stop_hook_are_cleared_of_traffic_before_they_are_replaced() {
    let mut shop = abrupt(json!({}));
    shop.deploy("shop:2");
    shop.until_share(100);
    shop.pass(DRAIN_DELAY.as_secs() - 1);
    assert_eq!(shop.primary_image(), "shop:1");
    shop.rests_as("Succeeded", "shop:2");
    // The primary's pods have one now.
    shop.deploy("shop:3");
    shop.rests_as("Succeeded", "shop:3");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 100, 0, 10, 20, 30, 0]);
}

#[test]
fn but_never_onto_a_canary_that_is_too_small() {
    let hpa = "HorizontalPodAutoscaler";
    let scaler = json!({"apiVersion": "autoscaling/v2", "kind": hpa, "name": "shop", "primaryScalerReplicas": {"maxReplicas": 9}});
    for (most, room) in [(3, None), (9, Some(3))] {
        let mut shop = abrupt(json!({}));
        let spec =
            json!({"scaleTargetRef": {"kind": "Deployment", "name": "shop"}, "maxReplicas": most});
        shop.patch(hpa, "shop", &json!({"spec": spec}));
        shop.edit(json!({"autoscalerRef": scaler}));
        shop.scale("shop-primary", 8);
        shop.limit_ready_pods("shop", room);
        shop.deploy("shop:2");
        shop.rests_as("Succeeded", "shop:2");
        assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 0]);
    }
}
