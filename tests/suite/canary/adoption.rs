use penstock::sim::DRAIN_DELAY;
use serde_json::json;

use crate::shop::*;

#[test]
fn a_live_service_moves_to_the_primary_before_the_target_is_parked() {
    let mut shop = Shop::applied(json!({}));
    let ports = json!([{"name": "web", "port": 80, "targetPort": 8080, "nodePort": 30080}]);
    shop.patch(
        "Service",
        "shop",
        &json!({"spec": {"type": "NodePort", "selector": {"app": "shop"}, "ports": ports}}),
    );
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.pass(HOUR);
    assert_eq!(
        (shop.phase().as_str(), shop.canary_share(), shop.replicas("shop")),
        ("Initializing", 100, 2)
    );
    shop.limit_ready_pods("shop-primary", None);
    shop.until_share(0);
    shop.pass(DRAIN_DELAY.as_secs() - 1);
    assert_eq!(shop.replicas("shop"), 2);
    shop.rests_as("Initialized", "shop:1");

    let service = shop.get("Service", "shop");
    assert_eq!(service["spec"]["selector"], json!({"app": "shop-primary"}));
    assert_eq!(
        (&service["spec"]["type"], &service["spec"]["ports"][0]["nodePort"]),
        (&json!("NodePort"), &json!(30080))
    );
    assert_eq!(service["spec"]["ports"][0]["name"], "web");
    assert!(service["metadata"]["ownerReferences"].is_null());
}

#[test]
fn generated_objects_have_flaggers_names_and_labels() {
    let mut shop = Shop::applied(json!({"service": {"name": "web"}}));
    let labels = json!({"app": "shop", "instance": "a"});
    let term = json!({"labelSelector": {"matchLabels": {"app": "shop"}}, "topologyKey": "zone"});
    shop.patch(
        "Deployment",
        "shop",
        &json!({
            "metadata": {"annotations": {"team": "x", "argocd.argoproj.io/tracking-id": "y"}},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": {"fromTheFuture": 1, "topologySpreadConstraints": [term]},
                },
            },
        }),
    );
    shop.rests_as("Initialized", "shop:1");

    let primary = shop.get("Deployment", "shop-primary");
    let selector = json!({"app": "shop-primary", "instance": "a"});
    assert_eq!(primary["spec"]["selector"]["matchLabels"], selector);
    assert_eq!(primary["metadata"]["labels"], json!({"app": "shop-primary"}));
    assert_eq!(primary["metadata"]["annotations"]["team"], "x");
    assert!(primary["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"].is_null());
    let pod = &primary["spec"]["template"]["spec"];
    assert_eq!(pod["fromTheFuture"], 1);
    assert_eq!(
        pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]["app"],
        "shop-primary"
    );
    for (name, selector) in
        [("web", &selector), ("web-primary", &selector), ("web-canary", &labels)]
    {
        let service = shop.get("Service", name);
        assert_eq!(&service["spec"]["selector"], selector);
        assert_eq!(
            service["spec"]["ports"],
            json!([{"name": "http", "port": 80, "protocol": "TCP", "targetPort": 8080}])
        );
        assert_eq!(service["metadata"]["labels"]["app"], name);
        assert_eq!(service["metadata"]["ownerReferences"][0]["kind"], "Canary");
    }
    assert_eq!(
        shop.get("TraefikService", "web")["spec"]["weighted"]["services"],
        json!([{"name": "web-primary", "namespace": "default", "port": 80, "weight": 100}])
    );
}

#[test]
fn a_deleted_primary_is_rebuilt_only_from_a_promoted_revision() {
    let mut shop = Shop::initialized(json!({}));
    shop.delete("Deployment", "shop-primary");
    shop.rests_as("Initialized", "shop:1");

    shop.deploy("shop:2-fail");
    shop.rests_as("Failed", "shop:1");
    shop.delete("Deployment", "shop-primary");
    shop.rests_as("Failed", "shop:1");
    shop.deploy("shop:1");
    shop.rests_as("Succeeded", "shop:1");
    assert_eq!(shop.replicas("shop-primary"), 2);
}

#[test]
fn a_fix_is_analysed_and_rebuilds_a_deleted_primary() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.rests_as("Failed", "shop:1");
    // As in a state of version 1, which does not keep the primary's template.
    shop.patch("Canary", "shop", &json!({"status": {"state": {"previous": null}}}));
    shop.delete("Deployment", "shop-primary");
    shop.pass(HOUR);
    assert!(shop.get("Deployment", "shop-primary").is_null());
    assert!(shop.waiting_for().contains("restore the target's promoted template"));
    shop.deploy("shop:3");
    shop.rests_as("Succeeded", "shop:3");
    assert_eq!((shop.said("Starting canary analysis"), shop.replicas("shop-primary")), (2, 2));
}

#[test]
fn a_canary_restored_without_its_status_restarts_no_pod() {
    let mut shop = Shop::initialized(json!({}));
    shop.patch("Canary", "shop", &json!({"status": null}));
    shop.rests_as("Initialized", "shop:1");
    assert_eq!((shop.pods_started("shop-primary"), shop.replicas("shop-primary")), (2, 2));
}

#[test]
fn the_revision_recipe_is_pinned() {
    // If this changes, an upgrade of the operator starts a release of every Canary.
    let mut shop = Shop::applied(json!({}));
    shop.patch("Deployment", "shop", &with_image("shop:1"));
    shop.pass(0);
    assert_eq!(shop.status()["lastAppliedSpec"], "v1-bc402c901181198a");
}

#[test]
fn skipping_analysis_does_not_park_the_target_before_the_primary_is_ready() {
    let mut shop = Shop::applied(json!({"skipAnalysis": true}));
    shop.limit_ready_pods("shop-primary", Some(0));
    shop.pass(HOUR);
    assert_eq!((shop.phase().as_str(), shop.replicas("shop")), ("Initializing", 2));
}
