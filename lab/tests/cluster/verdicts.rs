//! Verdicts on what the real Prometheus gives.

use serde_json::json;

use crate::shop::{Shop, graceful_pods, measured, message};

#[tokio::test]
async fn a_limit_between_two_buckets_is_not_judged_on_an_interpolation() {
    let shop = Shop::new("buckets").await;
    shop.initialize(graceful_pods(), &[measured(), json!({"analysis": {"interval": "3s"}})]).await;
    let _load = shop.load().await;
    shop.deploy("shop:v2-slow310").await;
    let status = shop.rests_as("Failed").await;
    let cause = message(&status, "Promoted");
    let words =
        "cannot tell whether the 99th percentile meets 500ms, only that it is 300ms to 1200ms";
    assert!(cause.contains(words), "{cause}");
}

#[tokio::test]
async fn errors_that_can_never_be_counted_are_told_from_none_so_far() {
    let shop = Shop::new("witness").await;
    let counting = |metric: &str| {
        let side = |side: &str| {
            let service = format!(r#"service="{}-shop-{side}-80@kubernetescrd""#, shop.name());
            json!({
                "requests": format!("traefik_service_requests_total{{{service}}}"),
                "errors": format!(r#"{metric}{{{service},code=~"5.."}}"#),
            })
        };
        let compare = json!({"scrapeInterval": "1s", "minRequests": 20, "canary": side("canary"), "primary": side("primary")});
        json!({"analysis": {"interval": "4s", "metrics": [{"name": "errors", "compare": compare}]}})
    };
    shop.initialize(graceful_pods(), &[counting("traefik_service_requests_total")]).await;
    let _load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;

    shop.apply(&crate::shop::canary("shop", &[counting("traefik_service_request_total")])).await;
    shop.deploy("shop:v3-fail50").await;
    let status = shop.rests_as("Failed").await;
    assert!(message(&status, "Promoted").contains("errors can never be counted"), "{status:#}");
}
