//! Prometheus series, the dashboard that shows them, and the JSON log.

use penstock_lab::kit::kinds::*;

use super::*;
use crate::cli::says;
use crate::daemonset::add_nodes;
use crate::shop::Shop;

#[tokio::test]
async fn upstreams_series_follow_releases_and_go_with_their_objects() {
    let shop = Shop::with(json!({"logFormat": "json", "drainDelay": "0s"}), "series").await;
    prometheus::scrape(&shop.operator.url("/metrics"), json!({"namespace": "penstock"})).await;
    add_nodes(&shop, 0..2).await;
    shop.apply(&judge()).await;
    shop.apply(&rollout("ro", json!([judged(), {"pause": {}}]))).await;
    let mut agent = agent(&shop, json!({"validationMode": "manual"}));
    agent["metadata"]["labels"] = json!({"name": "clash", "a.b/c": "d"});
    shop.apply(&agent).await;
    let metric = json!({"name": "answer", "query": "vector(42)", "interval": "1s", "thresholdRange": {"max": 50}});
    shop.initialize(abrupt_pods(), &[json!({"analysis": {"metrics": [metric]}})]).await;
    for (kind, name) in [(ROLLOUT, "ro"), (EDS, "agent")] {
        stands(&shop, kind, name, "Ready").await;
        shop.set_image(kind, name, "app:v2").await;
    }
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;
    shop.patch(CANARY, "shop", json!({"spec": {"progressDeadlineSeconds": 1}})).await;
    shop.deploy("shop:v3-crash").await;
    shop.rests_as("Failed").await;

    let expected = r#"flagger_canary_total{NS} 1
        flagger_canary_status{name="shop",NS} 2
        flagger_canary_weight{NS,workload="shop-primary"} 100
        flagger_canary_metric_analysis{metric="answer",name="shop",NS} 42
        flagger_canary_successes_total{analysis_status="completed",deployment_strategy="canary",name="shop",NS} 1
        flagger_canary_failures_total{analysis_status="completed",deployment_strategy="canary",name="shop",NS} 1
        flagger_canary_duration_seconds_count{name="shop",NS}
        rollout_info{name="ro",NS,phase="Paused",strategy="canary",traffic_router=""} 1
        rollout_phase{name="ro",NS,strategy="canary",phase="Completed"} 0
        rollout_info_replicas_desired{name="ro",NS} 1
        rollout_events_total{name="ro",NS,reason="RolloutPaused",type="Normal"} 1
        rollout_reconcile_bucket{name="ro",NS,le="0.15"}
        NS,metric="one",type="Prometheus",dry_run="false",phase="Successful"} 1
        eds_status_desired{name="agent",NS} 2
        eds_status_canary_node_number{name="agent",NS} 1
        eds_labels{name="agent",NS,a_b_c="d"} 1
        NS,status="canary"} 1
        penstock_releases_total{name="shop",NS,kind="Canary",result="succeeded"} 1
        penstock_releases_total{name="shop",NS,kind="Canary",result="failed"} 1
        penstock_releases_total{name="ro",NS,kind="Rollout",result="failed"} 0
        penstock_recoveries_total{name="agent",NS,kind="ExtendedDaemonSet"} 0
        penstock_api_served{kind="Rollout"} 1
        penstock_stalled{name="shop",NS,kind="Canary",reason="Failed"} 1
        penstock_waiting_since_seconds{name="agent",NS,kind="ExtendedDaemonSet",reason="Approval"}"#;
    let namespace = format!(r#"namespace="{}""#, shop.name());
    let has_all = async || {
        let metrics = shop.operator.metrics().await;
        let missing = expected
            .lines()
            .map(|line| line.trim().replace("NS", &namespace))
            .find(|line| !metrics.contains(line));
        missing.inspect(|line| println!("no {line}")).is_none()
    };
    shop.wait_for("every series", has_all).await;
    for release in ["ro/ro", "eds/agent"] {
        says(&shop, &format!("abort {release}"), 0, &[]).await;
    }
    every_query_of_the_dashboard_has_had_data(&shop).await;

    for (kind, name) in [(CANARY, "shop"), (ROLLOUT, "ro"), (EDS, "agent")] {
        shop.delete(kind, name).await;
    }
    shop.wait_for("the series to go", async || !shop.operator.metrics().await.contains(&namespace))
        .await;
    let lines: Vec<Value> =
        shop.operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["level"] == "WARN"
            && line["object"] == format!("Canary shop.{}", shop.name()))
    );
}

async fn every_query_of_the_dashboard_has_had_data(shop: &Shop) {
    let dashboard: Value =
        serde_json::from_str(&read("charts/penstock/files/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "10s");
        let query = query.replace("$__range", "1m");
        // The fallback would answer for a series that does not exist.
        let query = query.replace(" or vector(0)", "");
        let ever = format!("count_over_time(({query})[3m:500ms])");
        shop.wait_for(&query, async || prometheus::query(&ever).await.unwrap().is_some()).await;
    }
}
