//! The application outlives its Canary.

use serde_json::{Value, json};

use super::configs::configured;
use crate::shop::*;

fn create_store(shop: &mut Shop) {
    let spec = shop.get("Canary", "shop")["spec"].take();
    shop.patch("Canary", "store", &json!({"spec": spec}));
    shop.pass(5);
}

fn generated(shop: &Shop) -> Vec<Value> {
    shop.objects()
        .into_iter()
        .filter(|it| it["metadata"]["ownerReferences"][0]["kind"] == "Canary")
        .filter(|it| it["kind"] != "ControllerRevision")
        .collect()
}

#[test]
fn a_renamed_canary_carries_on_and_moves_no_pod() {
    for (image, phase, end, promoted) in [
        ("shop:1", "Initialized", "Initialized", "shop:1"),
        ("shop:2", "Progressing", "Succeeded", "shop:2"),
        ("shop:2-fail", "Failed", "Failed", "shop:1"),
    ] {
        for delete in [penstock::sim::Sim::delete, penstock::sim::Sim::delete_in_foreground] {
            let mut shop = configured(json!({}));
            shop.scale("shop", 6);
            shop.deploy(image);
            shop.pass(90);
            shop.until_phase(phase);
            create_store(&mut shop);
            let seen = |shop: &Shop| {
                (
                    shop.canary_share(),
                    shop.pods_started("shop"),
                    shop.pods_started("shop-primary"),
                    generated(shop).len(),
                )
            };
            let before = seen(&shop);
            delete(&mut shop, "Canary", "shop");
            shop.pass(0);
            assert_eq!((shop.list("Canary").len(), seen(&shop)), (1, before));
            shop.rests_as(end, promoted);
            assert_eq!(shop.replicas("shop-primary"), 6);
            assert!(shop.said("Starting canary analysis") <= 1);
        }
    }
}

#[test]
fn an_abort_that_is_queued_on_the_old_canary_is_not_lost() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    shop.stop_operator_for(std::time::Duration::from_secs(10));
    shop.give("Canary", "shop", "abort", "latest");
    create_store(&mut shop);
    shop.delete("Canary", "shop");
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.canary_name(), "store");
}

#[test]
fn one_that_comes_after_the_deletion_adopts_the_application_at_its_size() {
    let mut shop = Shop::initialized(json!({}));
    shop.scale("shop-primary", 6);
    shop.delete("Canary", "shop");
    shop.pass(1);
    create_store(&mut shop);
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(shop.replicas("shop-primary"), 6);
}

#[test]
fn a_canary_that_vanishes_leaves_the_primary_serving_until_the_target_goes() {
    let mut shop = configured(json!({}));
    shop.patch("Canary", "shop", &json!({"metadata": {"finalizers": null}}));
    shop.delete("Canary", "shop");
    shop.pass(HOUR);
    assert_eq!(shop.get("Deployment", "shop-primary")["status"]["availableReplicas"], 2);
    assert_eq!((shop.list("Service").len(), shop.list("Secret").len()), (3, 2));
    shop.delete("Deployment", "shop");
    assert!(
        ["Deployment", "Service", "TraefikService"].iter().all(|kind| shop.list(kind).is_empty())
    );
}

#[test]
fn deleting_the_whole_application_leaves_nothing_and_does_not_hang() {
    for order in [["Canary", "Deployment"], ["Deployment", "Canary"]] {
        let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
        for kind in order {
            shop.delete(kind, "shop");
            shop.pass(0);
        }
        assert_eq!(shop.objects(), Vec::<Value>::new());
    }
}

#[test]
fn deleting_the_canary_of_an_application_that_is_down_does_not_hang() {
    let mut shop = Shop::initialized(json!({}));
    ["shop", "shop-primary"].iter().for_each(|name| shop.limit_ready_pods(name, Some(0)));
    shop.delete("Canary", "shop");
    shop.pass(MINUTE);
    assert_eq!((shop.list("Canary").len(), shop.replicas("shop")), (0, 2));
}
