//! Edits and deletions under load, with the real garbage collector.

use super::*;

async fn weights(shop: &Shop) -> [Value; 2] {
    let route = shop.get(TRAEFIK_SERVICE, "shop").await;
    [0, 1].map(|side| route["spec"]["weighted"]["services"][side]["weight"].clone())
}

/// With `shop:v2` paused at 40%, and serving.
async fn at_forty(test: &str) -> (Shop, Load) {
    let shop = Shop::serving("rollout", test).await;
    let steps = json!([{"setWeight": 40}, {"pause": {}}]);
    let canary = json!({"steps": steps, "abortScaleDownDelaySeconds": 1});
    running(&shop, "traefik", json!({"replicas": 2, "strategy": {"canary": canary}})).await;
    let load = shop.load().await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    paused(&shop).await;
    shop.wait_for("its first request", async || load.tally().served_by("shop:v2") > 0).await;
    (shop, load)
}

async fn is_gone(shop: &Shop, kind: Kind<'_>, name: &str) {
    shop.wait_for("it to go", async || shop.find(kind, name).await.is_none()).await;
}

#[tokio::test]
async fn a_canary_at_40_percent_that_becomes_blue_green_gives_its_preview_no_traffic() {
    let (shop, load) = at_forty("ro-to-blue-green").await;
    let mut spec = shop.get(ROLLOUT, "shop").await["spec"].take();
    spec["template"]["spec"]["containers"][0]["image"] = json!("shop:v3-slowstart");
    let blue_green = json!({"activeService": "shop-stable", "previewService": "shop-canary", "autoPromotionEnabled": false});
    spec["strategy"] = json!({"canary": null, "blueGreen": blue_green});
    shop.patch(ROLLOUT, "shop", json!({"spec": spec})).await;
    let status = until(&shop, "the preview", |status| status["message"] == "BlueGreenPause").await;
    assert_eq!(status["blueGreen"]["previewSelector"], status["currentPodHash"]);
    assert_eq!(weights(&shop).await, [100, 0]);
    assert_eq!(load.next(200).await.served_by("example.com/shop:v1"), 200);
    let all = load.stop().await;
    assert_eq!(all.served_by("shop:v3-slowstart"), 0);
    all.assert_no_drops();
}

#[tokio::test]
async fn an_abort_and_a_change_of_replicas_work_under_a_refused_spec() {
    let (shop, load) = at_forty("ro-refused").await;
    let steps = json!([{"setWeight": 40}, {"pause": {"duration": "1d"}}]);
    shop.patch(ROLLOUT, "shop", json!({"spec": {"strategy": {"canary": {"steps": steps}}}})).await;
    until(&shop, "the refusal", |status| status["waitingFor"]["reason"] == "Correction").await;
    kubectl(&shop, &["scale", "rollout/shop", "--replicas=3"], "");
    until(&shop, "both revisions to grow", |status| status["availableReplicas"] == 5).await;
    shop.patch_status(ROLLOUT, "shop", json!({"status": {"abort": true}})).await;
    until(&shop, "the canary to go", |status| status["replicas"] == 3).await;
    assert_eq!(load.next(200).await.served_by("example.com/shop:v1"), 200);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_deleted_rollout_puts_its_route_back_however_it_is_deleted() {
    let each = ["background", "foreground"].map(async |cascade| {
        let (shop, _load) = at_forty(&format!("ro-{cascade}")).await;
        kubectl(
            &shop,
            &["delete", "rollout/shop", "--wait=false", &format!("--cascade={cascade}")],
            "",
        );
        is_gone(&shop, ROLLOUT, "shop").await;
        assert_eq!(weights(&shop).await, [100, 0]);
        shop.wait_for("its pods to go", async || shop.list(POD, "").await.is_empty()).await;
    });
    futures::future::join_all(each).await;
}

#[tokio::test]
async fn deleting_a_whole_application_in_mid_release_does_not_hang() {
    let shop = Shop::serving("rollout", "ro-everything").await;
    running(&shop, "traefik", json!({"replicas": 2})).await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    paused(&shop).await;
    let kinds = "services,traefikservices.traefik.io,rollouts,replicasets";
    kubectl(&shop, &["delete", kinds, "--all", "--wait=false"], "");
    is_gone(&shop, ROLLOUT, "shop").await;
}

#[tokio::test]
async fn a_renamed_rollout_keeps_its_pods_and_drops_no_request() {
    let (shop, load) = at_forty("ro-rename").await;
    let old = shop.get(ROLLOUT, "shop").await;
    let stable =
        format!("rollouts-pod-template-hash={}", old["status"]["stableRS"].as_str().unwrap());
    let pods = async || -> Vec<Value> {
        shop.list(POD, &stable).await.iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
    };
    let before = pods().await;
    shop.apply(&json!({"apiVersion": ROLLOUT.0, "kind": ROLLOUT.1, "metadata": {"name": "store"}, "spec": old["spec"]})).await;
    shop.delete(ROLLOUT, "shop").await;
    shop.wait_for_object(ROLLOUT, "store", "its pause", |it| it["status"]["phase"] == "Paused")
        .await;
    load.next(150).await;
    assert_eq!((pods().await, weights(&shop).await), (before, [60, 40].map(Value::from)));
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_deployment_that_was_scaled_down_takes_over_again_and_no_request_is_dropped() {
    let shop = Shop::serving("rollout", "ro-hand-back").await;
    shop.apply(&graceful_pods()).await;
    let reference = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop", "scaleDown": "onsuccess"});
    running(&shop, "traefik", json!({"replicas": 2, "template": null, "workloadRef": reference}))
        .await;
    shop.wait_for_object(DEPLOYMENT, "shop", "no pods", |it| it["spec"]["replicas"] == 0).await;
    let load = shop.load().await;
    shop.delete(ROLLOUT, "shop").await;
    is_gone(&shop, ROLLOUT, "shop").await;
    let own = "rollouts-pod-template-hash";
    shop.wait_for("its pods to go", async || shop.list(POD, own).await.is_empty()).await;
    load.next(150).await;
    assert_eq!(shop.get(DEPLOYMENT, "shop").await["status"]["availableReplicas"], 2);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn the_restart_of_an_only_pod_drops_no_request() {
    let shop = Shop::serving("rollout", "ro-one-pod").await;
    let mut template = graceful_pods()["spec"]["template"].take();
    template["spec"]["containers"][0]["image"] = json!("shop:v1-slowstart");
    let strategy = json!({"canary": {"maxUnavailable": 0}});
    running(&shop, "traefik", json!({"replicas": 1, "template": template, "strategy": strategy}))
        .await;
    let (load, before) = (shop.load().await, shop.list(POD, "").await.remove(0));
    let now = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap();
    shop.patch(ROLLOUT, "shop", json!({"spec": {"restartAt": now}})).await;
    until(&shop, "the restart to end", |status| status["restartedAt"] == json!(now)).await;
    is_gone(&shop, POD, before["metadata"]["name"].as_str().unwrap()).await;
    load.next(150).await;
    assert_eq!(rests(&shop, "Healthy").await["replicas"], 1);
    load.stop().await.assert_no_drops();
}
