use std::time::Duration;

use penstock_lab::kit::Load;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{ingress_route, service, traefik_service};
use serde_json::json;

use crate::shop::*;

#[tokio::test]
async fn adopting_a_live_deployment_drops_no_request() {
    let shop = Shop::new("adopt").await;
    shop.apply(&abrupt_pods()).await;
    shop.apply(&service("shop")).await;
    shop.apply(&traefik_service("shop", &[("shop", 1)])).await;
    shop.apply(&ingress_route("shop", &shop.host())).await;
    let load = shop.load().await;

    shop.apply(&canary("shop", &[])).await;
    shop.rests_as("Initialized").await;
    assert_eq!(load.next(150).await.served_by("shop:v1"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(shop.get(SERVICE, "shop").await["spec"]["selector"], json!({"app": "shop-primary"}));
}

#[tokio::test]
async fn a_good_revision_is_promoted_on_real_metrics_and_drops_no_request() {
    let shop = Shop::new("promote").await;
    shop.initialize(graceful_pods(), &[measured(), json!({"analysis": {"interval": "3s"}})]).await;
    let (load, record) = (shop.load().await, shop.record(CANARY, "shop").await);

    shop.deploy("shop:v2").await;
    shop.until_at("Promoting", 50).await;
    let status = shop.rests_as("Succeeded").await;
    assert_eq!(load.next(150).await.served_by("shop:v2"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(
        record.values("/status/phase"),
        ["Initialized", "Progressing", "Promoting", "Finalising", "Succeeded"]
    );
    assert_eq!(record.values("/status/canaryWeight"), [0, 25, 50, 0]);
    assert_eq!(condition(&status, "Promoted")["status"], "True");
    assert_eq!(shop.said("Promotion completed! Scaling down shop.").await, 1);
    assert!(
        shop.operator
            .metrics()
            .await
            .contains(r#"penstock_probes_total{result="ok",type="metric"}"#)
    );
}

#[tokio::test]
async fn bad_revisions_are_rolled_back_on_real_metrics_and_drop_no_request() {
    let shop = Shop::new("rollback").await;
    shop.initialize(abrupt_pods(), &[measured()]).await;
    let (load, pods) = (shop.load().await, shop.primary_pods().await);

    for (image, cause) in
        [("shop:v2-fail", "success rate 0.00% < 99%"), ("shop:v3-slow", "request duration")]
    {
        shop.deploy(image).await;
        let status = shop.rests_as("Failed").await;
        assert!(message(&status, "Promoted").contains(cause), "{status:#}");
        assert!(load.tally().served_by(image) > 0);
    }
    assert_eq!(load.next(150).await.served_by("shop:v1"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(shop.primary_pods().await, pods);
}

#[tokio::test]
async fn pods_that_cannot_start_get_no_traffic_and_fail_at_the_deadline() {
    let shop = Shop::new("deadline").await;
    shop.initialize(abrupt_pods(), &[json!({"progressDeadlineSeconds": 4})]).await;
    let load = shop.load().await;
    for image in ["shop:v2-missing", "shop:v3-crash"] {
        shop.deploy(image).await;
        let status = shop.rests_as("Failed").await;
        assert!(
            message(&status, "Promoted")
                .contains("progress deadline exceeded waiting for pods of shop")
        );
    }
    load.stop().await.assert_no_drops();
    assert_eq!(shop.said("Advance").await, 0);
}

#[tokio::test]
async fn no_series_no_traffic_and_no_prometheus_each_fail_in_their_own_words() {
    let shop = Shop::new("no-data").await;
    let metric = json!({"name": "request-success-rate", "interval": "3s", "threshold": 99});
    shop.initialize(abrupt_pods(), &[json!({"analysis": {"metrics": [metric]}})]).await;
    let fails_with = async |image: &str, cause: &str| {
        shop.deploy(image).await;
        let status = shop.rests_as("Failed").await;
        assert!(message(&status, "Promoted").contains(cause), "{status:#}");
    };
    fails_with("shop:v2", "no such series").await;

    // Requests make Traefik count the canary, and then they stop.
    let load = Load::start(&shop.host(), &[]).await.unwrap();
    shop.patch(CANARY, "shop", json!({"spec": {"analysis": {"interval": "1h"}}})).await;
    shop.deploy("shop:v3").await;
    shop.wait_for("the canary to serve", async || load.tally().served_by("shop:v3") > 0).await;
    load.stop().await;
    shop.patch(CANARY, "shop", json!({"spec": {"analysis": {"interval": "5s", "threshold": 1}}}))
        .await;
    let status = shop.rests_as("Failed").await;
    assert!(message(&status, "Promoted").contains("no traffic"), "{status:#}");

    shop.patch(
        CANARY,
        "shop",
        json!({"spec": {"metricsServer": "http://127.0.0.1:1", "analysis": {"interval": "1s"}}}),
    )
    .await;
    fails_with("shop:v4", "http://127.0.0.1:1 is unavailable").await;
    assert_eq!(shop.said("weight 50").await, 0);
}

#[tokio::test]
async fn the_kubernetes_provider_judges_the_canarys_own_metrics() {
    let shop = Shop::new("blue-green").await;
    let spec = json!({"provider": "kubernetes", "analysis": {"stepWeight": null, "iterations": 3}});
    shop.initialize(graceful_pods(), &[measured(), spec]).await;
    // The load test goes to the canary's Service, as a load tester's would.
    shop.apply(&traefik_service("shop", &[("shop-canary", 1)])).await;

    for (image, phase) in [("shop:v2-fail", "Failed"), ("shop:v3", "Succeeded")] {
        shop.deploy(image).await;
        let _load = shop.load().await;
        shop.rests_as(phase).await;
    }
    assert_eq!(
        (shop.said("success rate 0.00%").await, shop.said("canary iteration 3/3").await),
        (2, 1)
    );
}

#[tokio::test]
async fn a_killed_operator_resumes_its_release() {
    let mut shop = Shop::new("restart").await;
    shop.initialize(graceful_pods(), &[json!({"analysis": {"interval": "3s"}})]).await;
    let (load, record) = (shop.load().await, shop.record(CANARY, "shop").await);
    shop.deploy("shop:v2").await;
    for (phase, weight) in [("Progressing", 25), ("Progressing", 50), ("Finalising", 0)] {
        shop.until_at(phase, weight).await;
        shop.operator.restart().await;
    }
    shop.rests_as("Succeeded").await;
    load.stop().await.assert_no_drops();
    assert_eq!(record.values("/status/canaryWeight"), [0, 25, 50, 0]);
}

#[tokio::test]
async fn an_idle_canary_causes_no_api_request_and_a_restart_no_write() {
    let mut shop = Shop::new("idle").await;
    shop.initialize(abrupt_pods(), &[]).await;
    for (image, phase) in [("shop:v2", "Succeeded"), ("shop:v3-crash", "Failed")] {
        let audit = shop.audit_log();
        if phase == "Failed" {
            shop.patch(CANARY, "shop", json!({"spec": {"progressDeadlineSeconds": 2}})).await;
        }
        shop.deploy(image).await;
        shop.rests_as(phase).await;
        shop.until_said(if phase == "Failed" { "Canary failed!" } else { "Promotion completed!" })
            .await;
        let generation = shop.get(DEPLOYMENT, "shop").await["metadata"]["generation"].clone();
        shop.until("the last status", |status| status["observedTargetGeneration"] == generation)
            .await;
        assert!(audit.by(shop.operator.user()).iter().any(|request| request.is_write()));
        // The interval is a second, so a poll would show ten times over.
        shop.stays_quiet(10).await;
    }
    let audit = shop.audit_log();
    shop.operator.restart().await;
    let only_reads =
        async || !audit.by(shop.operator.user()).iter().any(|request| request.is_write());
    shop.holds_for(Duration::from_secs(5), "no write", only_reads).await;
}
