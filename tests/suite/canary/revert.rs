use penstock::sim::{DRAIN_DELAY, Reply};
use serde_json::json;

use super::configs::configured;
use crate::shop::*;

#[track_caller]
fn deletes_leaving(shop: &mut Shop, image: &str) {
    shop.delete("Canary", "shop");
    shop.until("the Canary to go", |sim| sim.get("Canary", "shop").is_null());
    let target = shop.get("Deployment", "shop");
    assert_eq!(
        (
            &target["spec"]["template"]["spec"]["containers"][0]["image"],
            &target["status"]["availableReplicas"]
        ),
        (&json!(image), &json!(2))
    );
    assert_eq!(target["spec"]["template"]["metadata"]["labels"], json!({"app": "shop"}));
    let (service, route) = (shop.get("Service", "shop"), shop.get("TraefikService", "shop"));
    assert_eq!(
        (&service["spec"]["selector"], &route["spec"]["weighted"]["services"][0]["name"]),
        (&json!({"app": "shop"}), &json!("shop"))
    );
    assert_eq!(
        (&service["metadata"]["annotations"], &route["metadata"]["annotations"]),
        (&json!({}), &json!({}))
    );
    assert!(
        shop.get("Deployment", "shop-primary").is_null()
            && shop.get("Service", "shop-canary").is_null()
    );
}

#[test]
fn deletion_in_any_phase_leaves_the_last_good_version_serving() {
    for (image, phase, left) in [
        ("shop:1", "Initialized", "shop:1"),
        ("shop:2", "Progressing", "shop:1"),
        ("shop:2", "WaitingPromotion", "shop:1"),
        ("shop:2-fail", "Failed", "shop:1"),
        ("shop:2", "Promoting", "shop:2"),
        ("shop:2", "Succeeded", "shop:2"),
    ] {
        let mut shop = Shop::initialized(json!({}));
        shop.edit(hooks(&["confirm-promotion"]));
        shop.set_reply(
            "/confirm-promotion",
            if phase == "WaitingPromotion" { Reply::No } else { Reply::Yes },
        );
        shop.deploy(image);
        shop.until_phase(phase);
        deletes_leaving(&mut shop, left);
    }
}

#[test]
fn the_primary_stays_until_the_target_is_ready_and_the_drain_is_over() {
    let mut shop = Shop::initialized(json!({}));
    shop.edit(json!({"suspend": true}));
    shop.limit_ready_pods("shop", Some(1));
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    assert_eq!((shop.phase().as_str(), shop.canary_share()), ("Terminating", 0));
    assert!(shop.waiting_for().contains("set spec.revertOnDeletion to false"));
    shop.limit_ready_pods("shop", None);
    shop.until_share(100);
    shop.pass(DRAIN_DELAY.as_secs() - 1);
    assert_eq!(shop.replicas("shop-primary"), 2);
    shop.pass(1);
    assert!(shop.get("Canary", "shop").is_null());
}

#[test]
fn after_a_failed_promotion_the_serving_canary_is_kept() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 30);
    shop.until_phase("Promoting");
    shop.limit_ready_pods("shop-primary", Some(0));
    shop.until_share(100);
    deletes_leaving(&mut shop, "shop:2");
}

#[test]
fn configuration_that_failed_is_not_what_the_target_goes_back_to() {
    let mut shop = configured(json!({}));
    shop.patch("ConfigMap", "app", &json!({"data": {"mode": "bad"}}));
    shop.until_share(10);
    deletes_leaving(&mut shop, "shop:1");
    let used = shop.get("Deployment", "shop")["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"].clone();
    assert_eq!(shop.get("ConfigMap", &text(&used))["data"]["mode"], "a");
    assert_eq!(shop.get("ConfigMap", "app")["data"]["mode"], "bad");
}

#[test]
fn a_revert_that_cannot_finish_has_two_ways_out() {
    let ways: [fn(&mut Shop); 2] = [
        |shop| shop.edit(json!({"revertOnDeletion": false})),
        |shop| shop.delete("Deployment", "shop"),
    ];
    for way_out in ways {
        let mut shop = Shop::initialized(json!({}));
        shop.limit_ready_pods("shop", Some(0));
        shop.delete("Canary", "shop");
        shop.pass(HOUR);
        assert!(shop.waiting_for().contains("pods of shop"));
        way_out(&mut shop);
        shop.pass(0);
        assert!(shop.get("Canary", "shop").is_null());
    }
}

#[test]
fn when_it_is_turned_off_there_is_no_finalizer() {
    let mut shop = Shop::initialized(json!({}));
    assert_eq!(
        shop.get("Canary", "shop")["metadata"]["finalizers"],
        json!(["finalizer.flagger.app"])
    );
    shop.edit(json!({"revertOnDeletion": false}));
    shop.pass(0);
    assert_eq!(shop.get("Canary", "shop")["metadata"]["finalizers"], json!([]));
}

#[test]
fn every_router_that_has_a_route_of_its_own_leaves_it_pointing_at_the_main_service() {
    let parents = json!({"gatewayRefs": [{"name": "gateway"}]});
    for (provider, kind, service) in [
        ("contour", "HTTPProxy", json!({})),
        ("istio", "VirtualService", json!({})),
        ("gatewayapi:v1", "HTTPRoute", parents),
    ] {
        let mut shop =
            Shop::at_weight(json!({"provider": provider, "service": service}), "shop:2", 10);
        shop.delete("Canary", "shop");
        shop.until("the Canary to go", |sim| sim.get("Canary", "shop").is_null());
        let route = shop.get(kind, "shop")["spec"].to_string();
        assert!(
            route.contains("\"shop\"")
                && !route.contains("shop-primary")
                && !route.contains("shop-canary"),
            "{route}"
        );
    }
}

#[test]
fn a_refused_canary_is_handed_back_too() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.edit(json!({"provider": "kuma", "targetRef": {"name": "typo"}}));
    deletes_leaving(&mut shop, "shop:1");
}

#[test]
fn a_copy_that_the_state_does_not_name_outlives_the_canary_too() {
    let mut shop = configured(json!({}));
    shop.patch("Deployment", "shop", &json!({"spec": {"template": {"spec": {"volumes": null}}}}));
    shop.until_share(10);
    shop.patch("Canary", "shop", &json!({"status": {"state": {"copies": null}}}));
    let owner = shop.get("Secret", "keys-primary")["metadata"]["ownerReferences"][0].take();
    shop.patch("Secret", "keys-primary", &json!({"metadata": {"ownerReferences": [owner]}}));
    deletes_leaving(&mut shop, "shop:1");
    assert_eq!(shop.get("Secret", "keys-primary")["metadata"]["ownerReferences"], json!([]));
}
