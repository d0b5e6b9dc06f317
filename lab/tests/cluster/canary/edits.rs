//! What people do to a Canary, under load and against the real garbage collector.

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{deployment, with_pre_stop};
use penstock_lab::kit::{Namespace, Webhooks};
use serde_json::{Value, json};

use crate::shop::*;

/// It stays at its first step.
fn slow() -> Value {
    json!({"analysis": {"interval": "1h"}})
}

async fn abort(shop: &Shop) {
    let revision = shop.get(CANARY, "shop").await["status"]["lastAppliedSpec"].take();
    let given = format!("abort {} now", revision.as_str().unwrap());
    let annotations = json!({"penstock.dev/command": given});
    shop.patch(CANARY, "shop", json!({"metadata": {"annotations": annotations}})).await;
}

async fn is_deleted_with(flag: &'static str) {
    let shop = Shop::new("deletion").await;
    shop.initialize(deployment("shop", "shop:v1", 3), &[slow()]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.until_at("Progressing", 25).await;

    kubectl(&shop, &["delete", "canary", "shop", "--wait=false", flag], "");
    shop.wait_for("the Canary and its primary to go", async || {
        shop.find(CANARY, "shop").await.is_none() && shop.primary_pods().await.is_empty()
    })
    .await;
    assert_eq!(load.next(150).await.served_by("shop:v1"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(shop.replicas("shop").await, 3);
    shop.wait_for("only the main Service to be left", async || {
        shop.list(SERVICE, "").await.len() == 1
    })
    .await;
}

#[tokio::test]
async fn deleting_a_canary_drops_no_request() {
    is_deleted_with("--cascade=background").await;
}

#[tokio::test]
async fn deleting_it_in_the_foreground_drops_no_request() {
    is_deleted_with("--cascade=foreground").await;
}

#[tokio::test]
async fn deleting_the_whole_application_leaves_nothing_and_does_not_hang() {
    for flag in ["--cascade=background", "--cascade=foreground"] {
        let shop = Shop::new("whole").await;
        shop.initialize(abrupt_pods(), &[]).await;
        kubectl(&shop, &["delete", "canary/shop", "deployment/shop", "--wait=false", flag], "");
        for kind in [CANARY, DEPLOYMENT, SERVICE, TRAEFIK_SERVICE, POD] {
            shop.wait_for(kind.1, async || shop.list(kind, "").await.is_empty()).await;
        }
    }
}

#[tokio::test]
async fn deleting_its_namespace_does_not_hang() {
    let (home, ns) = (Namespace::new("home").await, Namespace::new("doomed").await);
    let watched = format!("{},{}", home.name(), ns.name());
    let operator = home.operator(json!({"apis": only("canary"), "namespace": watched})).await;
    let shop = Shop { ns, operator, hooks: Webhooks::start().await };
    shop.initialize(abrupt_pods(), &[slow()]).await;
    shop.deploy("shop:v2").await;
    shop.until_at("Progressing", 25).await;
    kubectl(&shop, &["delete", "namespace", shop.name(), "--wait=false"], "");
    home.wait_for("the namespace to go", async || {
        home.find(NAMESPACE, shop.name()).await.is_none()
    })
    .await;
}

#[tokio::test]
async fn renaming_a_canary_moves_no_pod_and_drops_no_request() {
    let shop = Shop::new("rename").await;
    shop.initialize(deployment("shop", "shop:v1", 6), &[slow()]).await;
    let (load, pods) = (shop.load().await, shop.primary_pods().await);
    shop.deploy("shop:v2").await;
    shop.until_at("Progressing", 25).await;

    let mut renamed = canary("shop", &[slow()]);
    renamed["metadata"]["name"] = json!("store");
    shop.apply(&renamed).await;
    shop.delete(CANARY, "shop").await;
    shop.wait_for_object(DEPLOYMENT, "shop-primary", "its new owner", |primary| {
        primary["metadata"]["ownerReferences"][0]["name"] == "store"
    })
    .await;
    assert!(load.next(300).await.served_by("shop:v2") > 0);
    assert_eq!((shop.weights().await, shop.primary_pods().await), (vec![75, 25], pods));

    shop.patch(CANARY, "store", json!({"spec": {"analysis": {"interval": "1s"}}})).await;
    shop.wait_for_object(CANARY, "store", "a promotion", |it| it["status"]["phase"] == "Succeeded")
        .await;
    assert_eq!(load.next(150).await.served_by("shop:v2"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(shop.replicas("shop-primary").await, 6);
}

#[tokio::test]
async fn an_abort_works_under_a_refused_spec_and_under_a_suspension() {
    let shop = Shop::new("held").await;
    shop.initialize(abrupt_pods(), &[slow()]).await;
    let load = shop.load().await;
    let holds = [json!({"analysis": {"stepWeights": [5, 50]}}), json!({"suspend": true})];
    for (image, hold) in ["shop:v2", "shop:v3"].into_iter().zip(holds) {
        shop.apply(&canary("shop", &[slow()])).await;
        shop.deploy(image).await;
        shop.until_at("Progressing", 25).await;
        shop.apply(&canary("shop", &[slow(), hold])).await;
        abort(&shop).await;
        shop.until_at("Failed", 0).await;
        shop.wait_for("its pods to go", async || shop.list(POD, "app=shop").await.is_empty()).await;
        assert_eq!(load.next(150).await.served_by("shop:v1"), 150);
    }
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn an_abort_takes_back_a_promotion_that_has_begun() {
    let shop = Shop::new("retract").await;
    shop.initialize(with_pre_stop(deployment("shop", "shop:v1", 3), 4), &[]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2-slowstart5").await;
    shop.wait_for_object(DEPLOYMENT, "shop-primary", "a new pod", |primary| {
        primary["status"]["replicas"] == 4 && primary["status"]["updatedReplicas"] == 2
    })
    .await;
    abort(&shop).await;
    shop.rests_as("Failed").await;
    shop.wait_for("the new pods to go", async || shop.primary_pods().await.len() == 3).await;
    assert_eq!(load.next(150).await.served_by("shop:v1"), 150);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn promoting_pods_that_stop_at_once_drops_no_request() {
    let shop = Shop::new("abrupt").await;
    shop.initialize(abrupt_pods(), &[]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;
    assert_eq!(load.next(150).await.served_by("shop:v2"), 150);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn the_route_that_a_canary_leaves_goes_on_serving() {
    let shop = Shop::new("reroute").await;
    shop.initialize(graceful_pods(), &[slow()]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.until_at("Progressing", 25).await;
    let unrouted =
        json!({"provider": "kubernetes", "analysis": {"stepWeight": null, "iterations": 1}});
    shop.apply(&canary("shop", &[unrouted])).await;
    shop.rests_as("Succeeded").await;
    shop.delete(CANARY, "shop").await;
    shop.wait_for("the primary to go", async || shop.primary_pods().await.is_empty()).await;
    assert_eq!(load.next(150).await.served_by("shop:v2"), 150);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_stateful_set_gets_past_a_pod_that_never_starts() {
    let shop = Shop::new("stuck").await;
    let mut workload = with_pre_stop(deployment("shop", "shop:v1-crash", 2), 1);
    merge(&mut workload, &json!({"kind": "StatefulSet", "spec": {"serviceName": "shop"}}));
    shop.apply(&workload).await;
    shop.apply(&canary("shop", &[json!({"targetRef": {"kind": "StatefulSet"}})])).await;
    shop.wait_for("the primary's first pod", async || !shop.primary_pods().await.is_empty()).await;
    shop.set_image(STATEFUL_SET, "shop", "shop:v2").await;
    shop.rests_as("Initialized").await;

    shop.set_image(STATEFUL_SET, "shop", "shop:v3-crash").await;
    shop.wait_for("a canary pod", async || !shop.list(POD, "app=shop").await.is_empty()).await;
    shop.set_image(STATEFUL_SET, "shop", "shop:v4").await;
    shop.rests_as("Succeeded").await;
}
