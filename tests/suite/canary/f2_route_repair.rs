//! F2: outputs are never inputs.

use serde_json::{Value, json};

use crate::shop::*;

fn half_and_half() -> Value {
    let services = json!([
        {"name": "shop-canary", "port": 80, "weight": 100, "scheme": "h2c"},
        {"name": "shop-primary", "port": 80, "weight": 100},
    ]);
    json!({"metadata": {"annotations": {"team": "x"}}, "spec": {"weighted": {"services": services, "sticky": {"cookie": {}}}}})
}

#[test]
fn f2_a_damaged_route_is_back_at_its_step_at_once_and_the_release_ends() {
    let damages: [fn(&mut Shop); 3] = [
        |shop| shop.patch("TraefikService", "shop", &half_and_half()),
        |shop| {
            shop.patch(
                "TraefikService",
                "shop",
                &json!({"metadata": {"annotations": {"team": "x"}}}),
            )
        },
        |shop| shop.delete("TraefikService", "shop"),
    ];
    for damage in damages {
        let mut shop =
            Shop::at_weight(json!({"analysis": {"stepWeightPromotion": 10}}), "shop:2", 20);
        for (phase, weight) in [("Progressing", 20), ("Promoting", 10)] {
            shop.until_phase(phase);
            shop.until_share(weight);
            damage(&mut shop);
            shop.pass(0);
            assert_eq!((shop.phase().as_str(), shop.canary_share()), (phase, weight));
        }
        shop.rests_as("Succeeded", "shop:2");
        assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 20, 10, 0]);
    }
}

#[test]
fn f2_repair_keeps_foreign_fields_and_names_the_writer() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.patch("TraefikService", "shop", &half_and_half());
    shop.until_share(30);
    let route = shop.get("TraefikService", "shop");
    assert_eq!(route["metadata"]["annotations"]["team"], "x");
    assert_eq!(route["spec"]["weighted"]["sticky"], json!({"cookie": {}}));
    assert_eq!(route["spec"]["weighted"]["services"][1]["scheme"], "h2c");
    assert_eq!(shop.warned("TraefikService shop.default was changed by user"), 1);
}

#[test]
fn f2_a_rival_that_never_stops_neither_stalls_a_release_nor_floods_events() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    for _ in 0..5 * MINUTE {
        shop.patch("TraefikService", "shop", &half_and_half());
        shop.pass(1);
    }
    assert_eq!((shop.phase().as_str(), shop.warned("was changed by")), ("Succeeded", 5));
}

#[test]
fn a_service_pointed_back_at_the_parked_target_is_repaired_at_once() {
    let mut shop = Shop::initialized(json!({}));
    shop.patch("Service", "shop", &json!({"spec": {"selector": {"app": "shop", "extra": "x"}}}));
    shop.pass(0);
    assert_eq!(shop.get("Service", "shop")["spec"]["selector"], json!({"app": "shop-primary"}));
    assert_eq!(shop.warned("Service shop.default was changed by user"), 1);
    shop.rests_as("Initialized", "shop:1");
}
