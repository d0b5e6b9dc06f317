use penstock_lab::kit::Answer;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::traefik_service;
use serde_json::json;

use crate::shop::*;

const GATE: &str = "confirm-traffic-increase";

#[tokio::test]
async fn f1_a_gate_closed_at_weight_zero_checks_nothing_and_fails_nothing() {
    let mut shop = Shop::new("f1-zero").await;
    shop.hooks.answer(&format!("/{GATE}"), Answer::status(403).body("not yet"));
    shop.initialize(graceful_pods(), &[measured(), shop.with_hooks(&["pre-rollout", GATE])]).await;
    shop.deploy("shop:v2").await;
    shop.until_at("WaitingTrafficIncrease", 0).await;
    shop.until_called(GATE, 4).await;
    assert!(!shop.operator.metrics().await.contains(r#"type="metric""#));
    shop.operator.restart().await;
    shop.until_called(GATE, 4).await;

    let status = shop.until_at("WaitingTrafficIncrease", 0).await;
    assert_eq!((&status["failedChecks"], shop.weights().await), (&json!(0), vec![100]));
    assert!(status["waitingFor"]["message"].as_str().unwrap().ends_with("HTTP 403: not yet"));
    assert!(!shop.operator.metrics().await.contains(r#"type="metric""#));

    let load = shop.load().await;
    shop.hooks.answer(&format!("/{GATE}"), Answer::status(200));
    shop.rests_as("Succeeded").await;
    load.stop().await.assert_no_drops();
    assert_eq!(
        (shop.hooks.calls("/pre-rollout").len(), shop.said("Starting canary analysis").await),
        (1, 1)
    );
}

#[tokio::test]
async fn f1_a_gate_closed_above_zero_holds_the_weight_and_still_rolls_back() {
    let shop = Shop::new("f1-above").await;
    let slow = json!({"analysis": {"interval": "1h"}});
    shop.initialize(abrupt_pods(), &[measured(), shop.with_hooks(&[GATE]), slow]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2-fail20").await;
    shop.until_at("Progressing", 25).await;
    shop.hooks.answer(&format!("/{GATE}"), Answer::status(403));
    let limit = |min: u32| {
        let metric = json!({"name": "request-success-rate", "interval": "10s", "thresholdRange": {"min": min}});
        json!({"spec": {"analysis": {"interval": "1s", "metrics": [metric]}}})
    };
    shop.patch(CANARY, "shop", limit(0)).await;
    shop.until_called(GATE, 3).await;
    shop.until_at("WaitingTrafficIncrease", 25).await;
    let share = load.next(400).await.served_by("shop:v2-fail20");
    assert!((80..=120).contains(&share), "{share} of 400");

    shop.patch(CANARY, "shop", limit(99)).await;
    assert!(message(&shop.rests_as("Failed").await, "Promoted").contains("success rate"));
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn f2_a_damaged_route_is_back_at_its_step_and_the_release_ends() {
    let shop = Shop::new("f2").await;
    // Nothing but a watch can repair the route while the next check is an hour away.
    let interval = |time: &str| json!({"analysis": {"interval": time}});
    let steps = json!({"analysis": {"stepWeight": 40, "maxWeight": 40, "stepWeightPromotion": 15}});
    shop.hooks.answer("/confirm-promotion", Answer::status(403));
    shop.initialize(
        graceful_pods(),
        &[steps, interval("1h"), shop.with_hooks(&["confirm-promotion"])],
    )
    .await;
    shop.deploy("shop:v2-slowstart2").await;

    for (phase, weight) in [("Progressing", 40), ("Promoting", 25)] {
        let repaired = async || shop.weights().await == [100 - u64::from(weight), weight.into()];
        shop.until_at(phase, weight).await;
        shop.wait_for("the step", repaired).await;
        let mut damaged = traefik_service("shop", &[("shop-primary", 100), ("shop-canary", 100)]);
        damaged["metadata"]["annotations"] = json!({"team": "x"});
        shop.apply_as("rival", &damaged).await;
        shop.wait_for("repair of the weights", repaired).await;
        assert_eq!(shop.get(TRAEFIK_SERVICE, "shop").await["metadata"]["annotations"]["team"], "x");
        shop.delete(TRAEFIK_SERVICE, "shop").await;
        shop.wait_for("a new route", repaired).await;
        shop.until_at(phase, weight).await;

        shop.patch(CANARY, "shop", json!({"spec": interval("1s")})).await;
        if phase == "Progressing" {
            shop.hooks.answer("/confirm-promotion", Answer::status(200));
            shop.until_at("Promoting", 40).await;
            shop.patch(CANARY, "shop", json!({"spec": interval("1h")})).await;
        }
    }
    shop.rests_as("Succeeded").await;
    assert_eq!(shop.weights().await, [100]);
    assert!(shop.said("was changed by rival").await > 0);
}

#[tokio::test]
async fn f3_replica_counts_reach_the_primary_and_start_no_fight() {
    let shop = Shop::new("f3").await;
    shop.initialize(abrupt_pods(), &[]).await;
    let from_git = async |image: &str, replicas: u32| {
        shop.apply_as("flux", &penstock_lab::kit::manifests::deployment("shop", image, replicas))
            .await;
    };
    let primary_has = async |count: usize| {
        shop.wait_for(&format!("{count} primary pods"), async || {
            shop.primary_pods().await.len() == count
        })
        .await;
    };

    let first_pods = shop.primary_pods().await;
    from_git("shop:v1", 3).await;
    primary_has(3).await;
    shop.rests_as("Initialized").await;
    let pods = shop.primary_pods().await;
    assert!(first_pods.iter().all(|pod| pods.contains(pod)));
    from_git("shop:v1", 1).await;
    primary_has(1).await;
    shop.rests_as("Initialized").await;
    assert!(pods.contains(&shop.primary_pods().await[0]));
    assert_eq!(shop.said("New revision").await, 0);

    from_git("shop:v2", 4).await;
    shop.rests_as("Succeeded").await;
    assert_eq!(
        (shop.replicas("shop-primary").await, shop.replicas("shop").await),
        (json!(4), json!(0))
    );
    shop.deploy("shop:v3").await;
    shop.until_at("Progressing", 25).await;
    assert_eq!(shop.replicas("shop").await, 4);
    shop.patch(DEPLOYMENT, "shop", json!({"spec": {"replicas": 0}})).await;
    shop.rests_as("Succeeded").await;
    assert_eq!(shop.replicas("shop-primary").await, 4);

    let audit = shop.audit_log();
    from_git("shop:v3", 4).await;
    shop.until_said("scaled up again by flux").await;
    shop.wait_for_rollout("shop").await;
    from_git("shop:v3", 4).await;
    assert!(
        !audit.by(shop.operator.user()).iter().any(|request| request.resource == "deployments")
    );
    assert_eq!(shop.weights().await, [100]);
}

#[tokio::test]
async fn f3_removing_the_count_from_a_manifest_is_not_a_request_for_one_pod() {
    let shop = Shop::new("f3-omit").await;
    shop.initialize(abrupt_pods(), &[]).await;
    let manifest = |replicas: Option<u32>| {
        let mut manifest = abrupt_pods();
        merge(&mut manifest, &json!({"spec": {"replicas": replicas}}));
        manifest.to_string()
    };
    let ways = [
        (3, &["--server-side", "--force-conflicts", "--field-manager=flux"][..]),
        (4, &["--field-manager=argocd"]),
    ];
    for (count, way) in ways {
        let apply =
            |replicas| kubectl(&shop, &[&["apply", "-f", "-"], way].concat(), &manifest(replicas));
        apply(Some(count));
        shop.wait_for("parking", async || shop.replicas("shop").await == 0).await;
        apply(Some(count));
        shop.wait_for("tolerance", async || {
            shop.said("scaled up again").await == count as usize - 2
        })
        .await;
        apply(None);
        shop.wait_for("parking", async || shop.replicas("shop").await == 0).await;
        assert_eq!(shop.replicas("shop-primary").await, count);
    }
    kubectl(&shop, &["scale", "deployment/shop", "--replicas=1"], "");
    shop.wait_for("one primary pod", async || shop.replicas("shop-primary").await == 1).await;
}
