use serde_json::{Value, json};

use crate::shop::*;

fn using(pod: Value) -> Value {
    json!({"spec": {"template": {"spec": pod}}})
}

pub fn configured(spec: Value) -> Shop {
    let mut shop = Shop::applied(spec);
    shop.patch("ConfigMap", "app", &json!({"data": {"mode": "a", "old": "x"}}));
    shop.patch("Secret", "keys", &json!({"type": "Opaque", "data": {"key": "aHVudGVyMg=="}}));
    let volumes = json!([{"configMap": {"name": "app"}}, {"secret": {"secretName": "keys"}}]);
    shop.patch("Deployment", "shop", &using(json!({"volumes": volumes})));
    shop.until_phase("Initialized");
    shop
}

fn primary_pod(shop: &Shop, name: &str) -> Value {
    shop.get("Deployment", &format!("{name}-primary"))["spec"]["template"]["spec"].clone()
}

#[test]
fn a_change_of_configuration_is_a_release_and_reaches_the_primary_only_by_promotion() {
    for (kind, name, change) in [
        ("ConfigMap", "app", json!({"data": {"mode": "b", "old": null}})),
        ("ConfigMap", "app", json!({"binaryData": {"blob": "AA=="}})),
        ("Secret", "keys", json!({"data": {"key": "c3dvcmRmaXNo"}})),
    ] {
        let mut shop = configured(json!({}));
        let content = |shop: &Shop, name: &str| {
            ["data", "binaryData", "type"].map(|part| shop.get(kind, name)[part].clone())
        };
        let (copy, before) = (format!("{name}-primary"), content(&shop, name));
        shop.patch(kind, name, &change);
        shop.until_share(30);
        assert_eq!(content(&shop, &copy), before);
        shop.rests_as("Succeeded", "shop:1");
        assert_eq!(
            (content(&shop, &copy), shop.pods_started("shop-primary")),
            (content(&shop, name), 4)
        );
        let told = format!("{:?} {:?}", shop.history("state"), shop.events());
        assert!(!told.contains("aHVudGVyMg") && !told.contains("c3dvcmRmaXNo"));
    }
}

#[test]
fn every_kind_of_reference_is_tracked_but_for_those_that_opt_out() {
    let mut shop = Shop::applied(json!({}));
    for name in ["projected", "env", "from"] {
        shop.patch("ConfigMap", name, &json!({"data": {}}));
        shop.patch("Secret", name, &json!({"data": {}}));
    }
    shop.patch(
        "ConfigMap",
        "live",
        &json!({"metadata": {"annotations": {"flagger.app/config-tracking": "disabled"}}}),
    );
    shop.patch("Secret", "token", &json!({"type": "kubernetes.io/service-account-token"}));
    let pod = |suffix: &str| {
        let named = |name: &str| json!({"name": format!("{name}{suffix}")});
        json!({
            "volumes": [
                {"projected": {"sources": [{"configMap": named("projected")}, {"secret": named("projected")}]}},
                {"configMap": {"name": "live"}},
                {"configMap": {"name": "absent", "optional": true}},
                {"secret": {"secretName": "token"}},
            ],
            "initContainers": [{"envFrom": [{"configMapRef": named("from")}, {"secretRef": named("from")}]}],
            "containers": [{
                "image": "shop:1",
                "env": [{"valueFrom": {"configMapKeyRef": named("env")}}, {"valueFrom": {"secretKeyRef": named("env")}}],
            }],
        })
    };
    shop.patch("Deployment", "shop", &using(pod("")));
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(primary_pod(&shop, "shop"), pod("-primary"));
    assert_eq!(shop.status()["trackedConfigs"].as_object().unwrap().len(), 6);
    assert_eq!(shop.status()["trackedConfigs"]["secret/env"], "74234e98afe7498f");
}

#[test]
fn pods_that_started_on_other_configuration_are_replaced_before_they_are_judged() {
    let mut shop = configured(json!({}));
    shop.deploy("shop:2");
    shop.until_share(20);
    let started = shop.pods_started("shop");
    shop.patch("ConfigMap", "app", &json!({"data": {"mode": "b"}}));
    shop.until_share(0);
    shop.until_share(10);
    assert_eq!(shop.pods_started("shop"), started + 2);
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn the_primary_never_starts_before_its_configuration_is_there() {
    let mut shop = configured(json!({"skipAnalysis": true}));
    shop.refuse_writes("ConfigMap", "app-primary", true);
    shop.patch("ConfigMap", "app", &json!({"data": {"mode": "b"}}));
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.pods_started("shop-primary"), 2);
}

#[test]
fn a_deleted_copy_is_restored() {
    let mut shop = configured(json!({}));
    shop.delete("ConfigMap", "app-primary");
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(shop.get("ConfigMap", "app-primary")["data"]["mode"], "a");
}

#[test]
fn canaries_that_share_a_config_map_each_get_their_own_copy() {
    let mut shop = configured(json!({}));
    shop.apply(&MANIFESTS.replace("shop:1", "cart:1-fail").replace("shop", "cart")).unwrap();
    shop.patch("Deployment", "cart", &using(json!({"volumes": [{"configMap": {"name": "app"}}]})));
    shop.pass(MINUTE);
    shop.patch("ConfigMap", "app", &json!({"data": {"mode": "b"}}));
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!(shop.get("Canary", "cart")["status"]["phase"], "Failed");
    assert_eq!(primary_pod(&shop, "cart")["volumes"][0]["configMap"]["name"], "app-cart-primary");
    let modes = ["app-primary", "app-cart-primary"]
        .map(|name| shop.get("ConfigMap", name)["data"]["mode"].clone());
    assert_eq!(modes, ["b", "a"]);
}

#[test]
fn a_missing_secret_is_named_and_starts_nothing() {
    let mut shop = configured(json!({}));
    shop.delete("Secret", "keys");
    shop.pass(HOUR);
    assert!(
        shop.waiting_for().contains("whose pods need Secret keys.default, which does not exist")
    );
    assert_eq!((shop.phase().as_str(), shop.replicas("shop")), ("Initialized", 0));
}

#[test]
fn copies_are_pruned_once_no_pod_can_need_them() {
    let secrets = |shop: &Shop| {
        Vec::from_iter(shop.list("Secret").iter().map(|it| text(&it["metadata"]["name"])))
    };
    let mut shop = configured(json!({}));
    for (old, new) in [("keys", "keys-2"), ("keys-2", "keys-3")] {
        shop.patch("Secret", new, &json!({"type": "Opaque", "data": {"key": "bmV3"}}));
        shop.patch(
            "Deployment",
            "shop",
            &using(json!({"volumes": [{"secret": {"secretName": new}}]})),
        );
        shop.delete("Secret", old);
        shop.until_phase("Finalising");
        assert!(secrets(&shop).contains(&format!("{old}-primary")));
        shop.rests_as("Succeeded", "shop:1");
        assert_eq!(secrets(&shop), [new.to_owned(), format!("{new}-primary")]);
    }
    shop.patch("Secret", "keys-3", &json!({"data": {"key": "b2xk"}}));
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!(secrets(&shop), ["keys-3", "keys-3-primary"]);
}

#[test]
fn the_copy_that_the_primary_uses_outlives_a_failed_rotation() {
    let mut shop = configured(json!({}));
    shop.patch("Deployment", "shop", &using(json!({"volumes": null})));
    shop.delete("Secret", "keys");
    shop.deploy("shop:2-fail");
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.get("Secret", "keys-primary")["data"]["key"], "aHVudGVyMg==");
}

#[test]
fn a_copy_that_flagger_made_is_never_pruned() {
    let mut shop = configured(json!({}));
    shop.patch("Secret", "keys-primary", &json!({"metadata": {"annotations": null}}));
    shop.patch("Deployment", "shop", &using(json!({"volumes": null})));
    shop.rests_as("Succeeded", "shop:1");
    assert!(shop.get("ConfigMap", "app-primary").is_null());
    assert!(!shop.get("Secret", "keys-primary").is_null());
}
