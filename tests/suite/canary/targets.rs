//! Targets other than a Deployment.

use penstock::sim::Sim;
use serde_json::{Value, json};

use crate::shop::*;

fn shop_of(kind: &str, spec: Value) -> Shop {
    let mut shop = Shop(Sim::default());
    shop.apply(&MANIFESTS.replace("Deployment", kind)).unwrap();
    shop.patch(kind, "shop", &json!({"spec": spec}));
    shop
}

fn released(shop: &mut Shop, kind: &str, image: &str) -> (String, String, u64) {
    shop.patch(kind, "shop", &running(image));
    shop.pass(HOUR);
    let template = &shop.get(kind, "shop-primary")["spec"]["template"];
    let status = &shop.get(kind, "shop")["status"];
    let running =
        status["replicas"].as_u64().or(status["currentNumberScheduled"].as_u64()).unwrap();
    (shop.phase(), text(&template["spec"]["containers"][0]["image"]), running)
}

#[test]
fn daemon_sets_and_stateful_sets_are_promoted_rolled_back_and_parked() {
    for (kind, spec) in
        [("DaemonSet", json!({"replicas": null})), ("StatefulSet", json!({"serviceName": "shop"}))]
    {
        let mut shop = shop_of(kind, spec);
        shop.until_phase("Initialized");
        assert_eq!(released(&mut shop, kind, "shop:2"), ("Succeeded".into(), "shop:2".into(), 0));
        assert_eq!(released(&mut shop, kind, "shop:3-fail"), ("Failed".into(), "shop:2".into(), 0));
        assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 0, 10, 0]);
        let primary = &shop.get(kind, "shop-primary")["spec"];
        assert_eq!(primary["serviceName"], shop.get(kind, "shop")["spec"]["serviceName"]);
        assert!(!primary.to_string().contains("scale-to-zero"));
    }
}

#[test]
fn a_lone_stateful_pod_is_cleared_of_traffic_before_it_is_replaced() {
    let mut shop = shop_of("StatefulSet", json!({"replicas": 1}));
    shop.until_phase("Initialized");
    released(&mut shop, "StatefulSet", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 100, 0]);
}

#[test]
fn volume_claims_are_refused_until_the_canary_opts_in() {
    let claims = json!([{"metadata": {"name": "data"}}]);
    let mut shop = shop_of("StatefulSet", json!({"volumeClaimTemplates": claims}));
    shop.pass(HOUR);
    assert!(
        shop.waiting_for().contains("would serve from new, empty volumes")
            && shop.writes().len() == 1
    );
    shop.patch(
        "Canary",
        "shop",
        &json!({"metadata": {"annotations": {"penstock.dev/allow-empty-volumes": "true"}}}),
    );
    shop.until_phase("Initialized");
    assert_eq!(shop.get("StatefulSet", "shop-primary")["spec"]["volumeClaimTemplates"], claims);
}

#[test]
fn a_target_that_would_never_update_is_refused() {
    for strategy in [json!({"type": "OnDelete"}), json!({"rollingUpdate": {"partition": 1}})] {
        let mut shop = shop_of("StatefulSet", json!({"updateStrategy": strategy}));
        shop.pass(1);
        assert!(shop.waiting_for().contains("use RollingUpdate with no partition"));
    }
}

#[test]
fn a_service_is_released_by_changing_what_it_selects() {
    let mut shop = Shop(Sim::default());
    let (deployment, canary) = MANIFESTS.split_once("---").unwrap();
    for version in ["blue", "green"] {
        shop.apply(&deployment.replace("shop", version)).unwrap();
    }
    let select = |app: &str| json!({"spec": {"selector": {"app": app}, "ports": [{"port": 80, "nodePort": 30080}]}});
    shop.patch("Service", "shop", &select("blue"));
    shop.apply(&canary.replace("apps/v1, kind: Deployment", "v1, kind: Service")).unwrap();
    shop.edit(json!({"analysis": {"metrics": []}, "revertOnDeletion": true}));
    shop.until_phase("Initialized");

    shop.patch("Service", "shop", &select("green"));
    shop.until("a step", |sim| sim.share("shop", "green") == 20 && sim.share("shop", "blue") == 80);
    shop.until_phase("Succeeded");
    assert_eq!(
        shop.get("Service", "shop-primary")["spec"],
        json!({"selector": {"app": "green"}, "ports": [{"port": 80}]})
    );

    shop.patch("Service", "shop", &select("nothing"));
    shop.until_phase("Failed");
    assert_eq!((shop.share("shop", "green"), shop.writes_to("Service", "shop")), (100, 0));

    shop.delete("Canary", "shop");
    shop.until("the Canary to go", |sim| sim.get("Canary", "shop").is_null());
    assert_eq!(shop.get("Service", "shop")["spec"]["selector"], json!({"app": "green"}));
}
