//! Comparisons on Traefik's real counters.

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{deployment, with_pre_stop};
use serde_json::{Value, json};

use crate::rollout;
use crate::shop::{Shop, graceful_pods, merge, message};

fn quick() -> Value {
    json!({"scrapeInterval": "1s", "minRequests": 20, "deadline": "15s"})
}

fn compared(floor: u32) -> Value {
    json!({"analysis": {"interval": "4s", "stepWeight": null, "maxWeight": null, "stepWeights": [30, 40, 50, 60], "metrics": [
        {"name": "request-success-rate", "thresholdRange": {"min": floor}, "compare": quick()},
        {"name": "request-duration", "thresholdRange": {"max": 1200}, "compare": quick()},
    ]}})
}

#[tokio::test]
async fn a_regression_inside_the_limit_is_caught_and_an_equal_version_is_promoted() {
    let shop = Shop::new("compared").await;
    shop.initialize(graceful_pods(), &[compared(50)]).await;
    let load = shop.load().await;

    shop.deploy("shop:v2-fail30").await;
    let status = shop.rests_as("Failed").await;
    let cause = message(&status, "Promoted");
    assert!(
        cause.contains("request-success-rate: the canary is worse than the primary"),
        "{cause}"
    );
    assert_eq!(shop.said("alone is below").await, 0);

    shop.deploy("shop:v3").await;
    let status = shop.rests_as("Succeeded").await;
    let recent = status["state"]["metrics"][0]["recent"].as_array().unwrap();
    assert!(
        recent.iter().all(|it| it["mark"] != "Failed")
            && recent.last().unwrap()["value"] == "100.00% vs 100.00%",
        "{recent:?}"
    );
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn an_outage_of_both_versions_holds_the_release_and_blames_neither() {
    let shop = Shop::new("outage").await;
    shop.initialize(with_pre_stop(deployment("shop", "shop:v1-fail30", 2), 4), &[compared(99)])
        .await;
    let _load = shop.load().await;

    shop.deploy("shop:v2-fail30").await;
    let is_held =
        |status: &Value| status["waitingFor"].to_string().contains("both versions are below 99%");
    let held = shop.until("the outage to be named", is_held).await;
    assert_eq!((&held["canaryWeight"], &held["failedChecks"]), (&json!(30), &json!(0)));
    let status = shop.rests_as("Failed").await;
    let cause = message(&status, "Promoted");
    assert!(cause.contains("until its deadline, both versions are below 99%"), "{cause}");
}

#[tokio::test]
async fn a_rollout_compares_through_its_plugin() {
    let shop = Shop::serving("rollout", "plugin").await;
    let mut template: Value =
        serde_saphyr::from_str(include_str!("../../../examples/metrics/comparison.yaml")).unwrap();
    let metric = &mut template["spec"]["metrics"][0];
    merge(
        metric,
        &json!({"interval": "3s", "provider": {"plugin": {"penstock/compare": quick()}}}),
    );
    metric["provider"]["plugin"]["penstock/compare"]["min"] = json!(50);
    shop.apply(&template).await;
    let service =
        |side: &str| json!({"name": side, "value": format!("{}-shop-{side}-80", shop.name())});
    let args = json!([service("canary"), service("stable"), {"name": "prometheus", "value": "http://127.0.0.1:9090"}]);
    let steps = json!([{"setWeight": 50}, {"analysis": {"templates": [{"templateName": "no-worse"}], "args": args}}]);
    rollout::running(&shop, "traefik", json!({"strategy": {"canary": {"steps": steps}}})).await;
    let _load = shop.load().await;

    shop.set_image(ROLLOUT, "shop", "shop:v2-fail30").await;
    let status = rollout::until(&shop, "an abort", |status| status["abort"] == true).await;
    assert!(
        status["message"].to_string().contains("the canary is worse than the primary"),
        "{status:#}"
    );
}
