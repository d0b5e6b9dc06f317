//! A new revision in every phase.

use penstock::sim::Reply;
use serde_json::json;

use crate::shop::*;

const GATES: [&str; 3] = ["confirm-rollout", "confirm-traffic-increase", "confirm-promotion"];

#[test]
fn a_new_revision_is_analysed_afresh_whatever_the_phase() {
    let phases = [
        ("Waiting", "confirm-rollout", "shop:1"),
        ("Progressing", "", "shop:1"),
        ("WaitingTrafficIncrease", "confirm-traffic-increase", "shop:1"),
        ("WaitingPromotion", "confirm-promotion", "shop:1"),
        ("Promoting", "", "shop:2"),
        ("Finalising", "", "shop:2"),
        ("Succeeded", "", "shop:2"),
    ];
    for (phase, closed, promoted) in phases {
        for (image, ending, result) in
            [("shop:3", "Succeeded", "shop:3"), ("shop:3-fail", "Failed", promoted)]
        {
            let mut shop = Shop::initialized(hooks(&GATES));
            shop.set_reply(&format!("/{closed}"), Reply::No);
            shop.deploy("shop:2");
            shop.until_phase(phase);
            shop.deploy(image);
            assert_eq!(shop.canary_share(), 0, "{phase}");
            shop.set_reply(&format!("/{closed}"), Reply::Yes);
            shop.rests_as(ending, result);
            let asked = shop.called("confirm-rollout");
            assert_eq!(
                asked.last().unwrap()["checksum"],
                shop.status()["lastAppliedSpec"],
                "{phase}"
            );
        }
    }
}

#[test]
fn a_fix_during_initialization_goes_straight_to_the_primary() {
    let mut shop = Shop::applied(json!({}));
    shop.deploy("shop:1-crash");
    shop.pass(HOUR);
    assert_eq!(
        shop.waiting_for(),
        "pods of shop-primary: 0 of the 2 needed are ready. Pod shop-primary-1 with image shop:1-crash is in CrashLoopBackOff"
    );
    shop.deploy("shop:2");
    shop.rests_as("Initialized", "shop:2");
}

#[test]
fn a_new_revision_clears_the_failed_checks() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.pass(2 * MINUTE + 1);
    assert_eq!(shop.status()["failedChecks"], 2);
    shop.deploy("shop:3");
    assert_eq!((&shop.status()["failedChecks"], shop.said("Restarting analysis")), (&json!(0), 1));
    shop.rests_as("Succeeded", "shop:3");
}

#[test]
fn an_edit_between_the_verdict_and_the_copy_is_not_promoted() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 30);
    shop.refuse_writes("Deployment", "shop-primary", true);
    shop.until_phase("Promoting");
    shop.refuse_writes("Deployment", "shop-primary", false);
    shop.deploy("shop:3-fail");
    shop.rests_as("Failed", "shop:1");
}

#[test]
fn going_back_to_the_promoted_revision_cancels_the_release() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.deploy("shop:1");
    assert_eq!(shop.canary_share(), 0);
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!((shop.pods_started("shop-primary"), shop.said("Promotion completed")), (2, 0));
}

#[test]
fn a_failed_revision_is_tried_again_only_when_it_is_pushed_again() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.rests_as("Failed", "shop:1");
    shop.deploy("shop:1");
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!(shop.said("Starting canary analysis"), 1);
    shop.deploy("shop:2-fail");
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.said("Starting canary analysis"), 2);
}

#[test]
fn promotion_removes_what_the_new_template_lacks() {
    let mut shop = Shop::applied(json!({}));
    let containers = json!([{"name": "shop", "image": "shop:1", "env": [{"name": "A"}]}]);
    shop.patch(
        "Deployment",
        "shop",
        &json!({"spec": {"template": {"spec": {"containers": containers, "hostPID": true}}}}),
    );
    shop.until_phase("Initialized");
    shop.patch("Deployment", "shop", &json!({"spec": {"template": {"spec": {"hostPID": null}}}}));
    shop.deploy("shop:1");
    shop.rests_as("Succeeded", "shop:1");
    let pod = |name: &str| shop.get("Deployment", name)["spec"]["template"]["spec"].clone();
    assert_eq!(pod("shop-primary"), pod("shop"));
}

#[test]
fn even_an_empty_map_is_promoted() {
    let term = |selector: serde_json::Value| {
        let terms = json!([{"topologyKey": "zone", "namespaceSelector": selector}]);
        let affinity =
            json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        json!({"spec": {"template": {"spec": {"affinity": affinity}}}})
    };
    let mut shop = Shop::applied(json!({}));
    shop.patch("Deployment", "shop", &term(json!(null)));
    shop.until_phase("Initialized");
    shop.patch("Deployment", "shop", &term(json!({})));
    shop.rests_as("Succeeded", "shop:1");
    assert!(shop.get("Deployment", "shop-primary").to_string().contains("namespaceSelector"));
}

#[test]
fn a_target_recreated_with_another_selector_does_not_cut_off_the_primary() {
    let mut shop = Shop::initialized(json!({}));
    let labels = json!({"tier": "web"});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    shop.patch("Deployment", "shop", &json!({"spec": spec}));
    shop.pass(0);
    assert_eq!(shop.get("Service", "shop")["spec"]["selector"], json!({"app": "shop-primary"}));
    shop.rests_as("Succeeded", "shop:1");
}

#[test]
fn a_fix_pushed_while_the_primary_is_briefly_unready_is_not_lost() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.rests_as("Failed", "shop:1");
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.deploy("shop:3");
    shop.pass(2 * MINUTE);
    shop.limit_ready_pods("shop-primary", None);
    shop.rests_as("Succeeded", "shop:3");
}
