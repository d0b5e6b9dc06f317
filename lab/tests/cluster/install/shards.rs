//! Releases that move from one shard to another, and what each shard holds.

use penstock_lab::kit::Operator;
use penstock_lab::kit::kinds::*;

use super::*;
use crate::daemonset::add_nodes;
use crate::rollout;
use crate::shop::{Shop, graceful_pods, only};

/// The shop's own operator serves what has no shard, and the other serves shard `b`.
async fn two_shards(api: &str, test: &str) -> (Shop, Operator) {
    let values = |selector: &str| json!({"apis": only(api), "shardSelector": selector});
    let shop = Shop::with(values("!shard"), test).await;
    let other = shop.ns.operator(values("shard=b")).await;
    (shop, other)
}

async fn move_to_b(shop: &Shop, kind: Kind<'_>, name: &str) {
    shop.patch(kind, name, json!({"metadata": {"labels": {"shard": "b"}}})).await;
}

async fn holds_nothing(shop: &Shop, operator: &Operator, kind: &str) {
    let has_only_stubs = async || {
        let metrics = operator.metrics().await;
        let mut whole = metrics.lines().filter(|it| it.contains("objects{form=\"whole\""));
        // Every shard has the cluster-scoped kinds, which other tests fill.
        whole.all(|it| it.ends_with(" 0") || it.contains("Node") || it.contains("ReleasePolicy"))
            && metrics.contains(&format!("{{form=\"stub\",kind=\"{kind}\"}} 1\n"))
    };
    shop.wait_for("a shard to hold only stubs", has_only_stubs).await;
}

#[tokio::test]
async fn a_rollout_moves_with_its_run_and_its_services_and_drops_no_request() {
    let (mut shop, other) = two_shards("rollout", "shard-rollout").await;
    let mut judge = judge();
    merge(&mut judge["spec"]["metrics"][0], &json!({"interval": "1s"}));
    shop.apply(&judge).await;
    let canary = json!({"analysis": judged()["analysis"], "scaleDownDelaySeconds": 0});
    rollout::running(&shop, "traefik", json!({"strategy": {"canary": canary}})).await;
    let load = shop.load().await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    rollout::paused(&shop).await;
    holds_nothing(&shop, &other, "Rollout").await;

    move_to_b(&shop, ROLLOUT, "shop").await;
    holds_nothing(&shop, &shop.operator, "Rollout").await;
    shop.operator.kill();
    shop.patch_status(ROLLOUT, "shop", json!({"status": {"pauseConditions": null}})).await;
    rollout::rests(&shop, "Healthy").await;
    assert_eq!(load.next(50).await.served_by("shop:v2"), 50);
    load.stop().await.assert_no_drops();
    let runs = shop.list(Kind(ROLLOUT.0, "AnalysisRun"), "shard=b").await;
    assert_eq!(Vec::from_iter(runs.iter().map(|it| &it["status"]["phase"])), ["Successful"]);

    shop.delete(ROLLOUT, "shop").await;
    let is_given_back = |service: &Value| service["spec"]["selector"] == json!({"app": "shop"});
    shop.wait_for_object(SERVICE, "shop-stable", "its selector", is_given_back).await;
}

#[tokio::test]
async fn a_canary_moves_and_drops_no_request() {
    let (mut shop, other) = two_shards("canary", "shard-canary").await;
    let gate = shop.with_hooks(&["confirm-promotion"]);
    shop.hooks.answer("/confirm-promotion", penstock_lab::kit::Answer::status(403));
    shop.initialize(graceful_pods(), &[gate]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.until_at("WaitingPromotion", 50).await;
    holds_nothing(&shop, &other, "Canary").await;

    move_to_b(&shop, CANARY, "shop").await;
    holds_nothing(&shop, &shop.operator, "Canary").await;
    shop.operator.kill();
    assert_eq!(shop.weights().await, [50, 50]);
    shop.hooks.answer("/confirm-promotion", penstock_lab::kit::Answer::status(200));
    shop.rests_as("Succeeded").await;
    assert_eq!(load.next(50).await.served_by("shop:v2"), 50);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_fleet_moves_and_keeps_its_pods() {
    let (shop, other) = two_shards("daemonset", "shard-fleet").await;
    // More pods than are worth fetching one by one.
    add_nodes(&shop, 0..25).await;
    shop.apply(&agent(&shop, Value::Null)).await;
    stands(&shop, EDS, "agent", "Ready").await;
    let uids = async || {
        let pods = shop.list(POD, "").await;
        Vec::from_iter(pods.iter().map(|pod| pod["metadata"]["uid"].clone()))
    };
    let (before, audit) = (uids().await, shop.audit_log());

    move_to_b(&shop, EDS, "agent").await;
    holds_nothing(&shop, &shop.operator, "ExtendedDaemonSet").await;
    let holds_all = async || other.metrics().await.contains("{form=\"whole\",kind=\"Pod\"} 25\n");
    shop.wait_for("the other shard to hold the pods", holds_all).await;
    assert_eq!(uids().await, before);
    assert!(audit.by(other.user()).iter().all(|it| !it.is_write()));
}
