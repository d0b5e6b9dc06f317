//! `restart`, `set image` and `list --watch`, on real releases.

use penstock_lab::kit::Answer;
use penstock_lab::kit::kinds::*;
use serde_json::{Value, json};

use crate::cli::{says, start, until_printed};
use crate::daemonset::{POOL, add_nodes};
use crate::rollout;
use crate::shop::{Shop, graceful_pods};

const WAIT: &str = "--wait --timeout 1m";

/// Whether none of the pods from `before` is left running.
fn are_new(pods: &[Value], before: &[Value]) -> bool {
    let mut live =
        pods.iter().filter(|it| it["metadata"]["deletionTimestamp"].is_null()).peekable();
    let is_new =
        |pod: &Value| before.iter().all(|it| it["metadata"]["uid"] != pod["metadata"]["uid"]);
    !before.is_empty() && live.peek().is_some() && live.all(is_new)
}

#[tokio::test]
async fn a_canary_restarts_as_a_release_but_not_into_a_failed_revision() {
    let shop = Shop::new("restart").await;
    let one_step = json!({"analysis": {"stepWeight": 50}});
    shop.initialize(graceful_pods(), &[one_step, shop.with_hooks(&["confirm-rollout"])]).await;
    let (load, before) = (shop.load().await, shop.list(POD, "app=shop-primary").await);
    let mut watch = start(&shop, "list -w -o json");
    until_printed(&mut watch, r#""phase":"Initialized""#).await;

    says(&shop, "restart canary/shop", 0, &["goes out as a release of canary/shop"]).await;
    until_printed(&mut watch, r#""phase":"Progressing""#).await;
    says(&shop, &format!("status canary/shop {WAIT}"), 0, &["is Succeeded"]).await;
    assert!(are_new(&shop.list(POD, "app=shop-primary").await, &before));
    load.stop().await.assert_no_drops();

    shop.hooks.answer("/confirm-rollout", Answer::status(403));
    says(&shop, "set image canary/shop *=shop:v2", 0, &["from shop:v1 to shop:v2"]).await;
    shop.until("the gate", |status| status["phase"] == "Waiting").await;
    says(&shop, "abort canary/shop", 0, &[]).await;
    says(&shop, &format!("status canary/shop {WAIT}"), 1, &["aborted"]).await;
    says(&shop, "restart canary/shop", 1, &["rollout restart deployment/shop-primary"]).await;
}

#[tokio::test]
async fn a_rollout_and_a_fleet_restart_and_take_an_image() {
    let apis = json!({"canary": false, "rollout": true, "daemonset": true});
    let shop = Shop::with(json!({"apis": apis}), "set-image").await;
    add_nodes(&shop, 0..1).await;
    let pod = json!({"nodeSelector": {POOL: shop.name()}, "tolerations": [{"key": POOL, "operator": "Exists"}], "containers": [{"name": "agent", "image": "agent:v1"}]});
    let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": pod});
    let metadata = json!({"name": "agent", "labels": {"team": "nodes"}});
    shop.apply(&json!({"apiVersion": EDS.0, "kind": EDS.1, "metadata": metadata, "spec": {"strategy": {}, "template": template}})).await;
    rollout::running(&shop, "traefik", json!({"replicas": 1})).await;
    says(&shop, &format!("status eds/agent {WAIT}"), 0, &[]).await;

    let before = shop.list(POD, "").await;
    says(&shop, "restart ro/shop --in 2s", 0, &["rollout/shop restarts at"]).await;
    says(&shop, "restart eds/agent", 0, &["a release of eds/agent"]).await;
    shop.wait_for("new pods", async || {
        are_new(&shop.list(POD, "app=shop").await, &before)
            && are_new(&shop.list(POD, "app=agent").await, &before)
    })
    .await;

    says(&shop, "set image eds/agent agent=agent:v2", 0, &[]).await;
    says(&shop, "set image ro/shop *=shop:v2", 0, &[]).await;
    says(&shop, "list", 0, &["AGE IMAGES", "s shop:v2", "s agent:v2"]).await;
    assert!(!says(&shop, "list -l team=nodes", 0, &["eds/agent"]).await.contains("rollout/"));
}
