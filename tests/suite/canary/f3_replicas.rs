//! F3: everything converges in every phase.

use serde_json::json;

use crate::shop::*;

#[test]
fn f3_a_new_count_alone_resizes_the_primary_with_no_release_and_no_restart() {
    let mut shop = Shop::initialized(json!({}));
    for count in [5, 3] {
        shop.scale("shop", count);
        shop.pass(0);
        assert_eq!(shop.replicas("shop-primary"), u64::from(count));
        shop.rests_as("Initialized", "shop:1");
    }
    assert_eq!(
        (shop.pods_started("shop-primary"), shop.said("Scaling shop-primary.default to")),
        (5, 2)
    );
}

#[test]
fn f3_a_count_given_with_an_image_holds_for_that_release_and_later_ones() {
    let mut shop = Shop::initialized(json!({}));
    shop.scale("shop", 4);
    shop.deploy("shop:2");
    assert_eq!((shop.replicas("shop"), shop.replicas("shop-primary")), (4, 4));
    shop.rests_as("Succeeded", "shop:2");
    shop.deploy("shop:3");
    assert_eq!(shop.replicas("shop"), 4);
    shop.rests_as("Succeeded", "shop:3");
    assert_eq!(shop.replicas("shop-primary"), 4);
}

#[test]
fn f3_a_decrease_given_with_an_image_waits_for_a_promotion_and_survives_a_failure() {
    let mut shop = Shop::initialized(json!({}));
    shop.scale("shop", 1);
    shop.deploy("shop:2-fail");
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.replicas("shop-primary"), 2);
    shop.deploy("shop:3");
    assert_eq!(shop.replicas("shop"), 1);
    shop.rests_as("Succeeded", "shop:3");
    assert_eq!(shop.replicas("shop-primary"), 1);
}

#[test]
fn f3_a_new_count_mid_release_resizes_both_and_keeps_the_step() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.scale("shop", 6);
    shop.pass(0);
    assert_eq!((shop.replicas("shop-primary"), shop.canary_share()), (6, 20));
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 0]);
}

#[test]
fn f3_zero_never_reaches_the_primary() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.scale("shop", 0);
    shop.pass(0);
    assert_eq!(
        (shop.canary_share(), shop.replicas("shop"), shop.warned("scaled to zero by user")),
        (0, 2, 1)
    );
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 0, 20, 30, 0]);
    assert_eq!(shop.replicas("shop-primary"), 2);
}

#[test]
fn f3_a_zero_that_keeps_coming_fails_the_release_at_the_deadline() {
    let mut shop = Shop::at_weight(json!({"progressDeadlineSeconds": 60}), "shop:2", 20);
    for _ in 0..10 {
        shop.scale("shop", 0);
        shop.pass(10);
    }
    assert_eq!(shop.phase(), "Failed");
    shop.rests_as("Failed", "shop:1");
}

#[test]
fn f3_a_gitops_tool_that_reapplies_its_count_starts_no_fight() {
    let mut shop = Shop::initialized(json!({}));
    shop.scale("shop-primary", 9);
    let writes =
        (shop.writes_to("Deployment", "shop"), shop.writes_to("Deployment", "shop-primary"));
    for _ in 0..100 {
        shop.scale("shop", 2);
        shop.pass(5);
    }
    assert_eq!(
        (shop.writes_to("Deployment", "shop"), shop.writes_to("Deployment", "shop-primary")),
        writes
    );
    assert_eq!((shop.replicas("shop-primary"), shop.canary_share()), (9, 0));
    assert_eq!(shop.warned("scaled up again by user"), 1);
}

#[test]
fn f3_a_rival_quicker_than_the_next_pass_starts_no_fight_either() {
    let mut shop = Shop::initialized(json!({}));
    shop.refuse_writes("Deployment", "shop", true);
    shop.scale("shop", 3);
    shop.pass(0);
    // What the operator finds if its write lands and is undone between two passes.
    shop.scale("shop", 0);
    shop.scale("shop", 3);
    shop.refuse_writes("Deployment", "shop", false);
    shop.pass(HOUR);
    assert_eq!((shop.replicas("shop"), shop.warned("scaled up again")), (3, 1));
}

#[test]
fn f3_a_failed_revision_is_parked_again_ever_more_slowly() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.rests_as("Failed", "shop:1");
    let before = shop.writes_to("Deployment", "shop");
    for _ in 0..HOUR / 5 {
        shop.scale("shop", 2);
        shop.pass(5);
    }
    assert_eq!(shop.writes_to("Deployment", "shop") - before, 6);
    shop.rests_as("Failed", "shop:1");
}

#[test]
fn f3_scaling_the_primary_by_hand_stands_through_a_release() {
    for count in [7, 0] {
        let mut shop = Shop::initialized(json!({}));
        shop.scale("shop-primary", count);
        shop.deploy("shop:2");
        assert_eq!(shop.replicas("shop"), u64::from(count.max(1)));
        shop.pass(HOUR);
        assert_eq!((shop.phase(), shop.primary_image()), ("Succeeded".into(), "shop:2".into()));
        assert_eq!((shop.replicas("shop-primary"), shop.replicas("shop")), (count.into(), 0));
    }
}

#[test]
fn f3_a_hand_made_autoscaler_keeps_its_say() {
    for scaled in ["shop", "shop-primary"] {
        let mut shop = Shop::initialized(json!({}));
        let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": scaled}});
        shop.patch("HorizontalPodAutoscaler", "mine", &json!({"spec": spec}));
        shop.deploy("shop:2");
        shop.scale("shop", 8);
        shop.rests_as("Succeeded", "shop:2");
        assert_eq!(shop.replicas("shop-primary"), 2, "{scaled}");
    }
}

#[test]
fn f3_settings_that_restart_no_pod_reach_the_primary_at_once() {
    let mut shop = Shop::initialized(json!({}));
    shop.patch("Deployment", "shop", &json!({"spec": {"minReadySeconds": 7}}));
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(shop.get("Deployment", "shop-primary")["spec"]["minReadySeconds"], 7);
}
