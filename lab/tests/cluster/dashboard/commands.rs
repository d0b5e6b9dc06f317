//! An action is about what was on the screen, and a page says when that is out of date.

use std::{env, fs};

use penstock_lab::addresses::API_SERVER;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Dashboard, Tunnel};
use serde_json::Value;

use super::{gated, has, page, to_gate};
use crate::cli::says;
use crate::shop::Shop;

#[tokio::test]
async fn an_action_reaches_no_other_revision_or_step_and_waits_for_an_absent_operator() {
    let mut shop = Shop::serving("rollout", "web-commands").await;
    gated(&shop, "cart").await;
    let dashboard =
        shop.dashboard(None, &["-n", shop.name(), "--operator-namespace", shop.name()]).await;
    let cart = page(&shop, "ro/cart");
    let post = async |form: String| dashboard.post(&cart, &[], &form).await;
    let stale = to_gate(&shop, "cart", "cart:v2").await;
    let revision = to_gate(&shop, "cart", "cart:v3").await;
    let mut updates = dashboard.follow(&cart, &[]).await;
    updates.until(&format!(r#"data-revision=\"{revision}\" data-step=\"1-Paused\""#)).await;

    for action in ["promote", "abort", "restart"] {
        let reply = post(format!("action={action}&revision={stale}&step=1-Paused")).await;
        has(&reply, 409, &format!("the revision is now {revision}"));
    }
    has(&post(format!("action=abort&revision={revision}+by%3Droot")).await, 400, "name an action");
    has(&post(format!("action=delete&revision={revision}")).await, 400, "name an action");
    has(
        &post(format!("action=retry&revision={revision}")).await,
        409,
        "The operator refused to retry",
    );

    // Two people approve the same gate at once, and a third a moment later.
    let promote = || post(format!("action=promote&revision={revision}&step=1-Paused"));
    let (one, other) = tokio::join!(promote(), promote());
    let mut codes = [one.0, other.0];
    codes.sort();
    assert_eq!(codes, [200, 409], "{one:?} {other:?}");
    has(&promote().await, 409, "left the step that you saw");
    assert_eq!(shop.get(ROLLOUT, "cart").await["status"]["currentStepIndex"], 2);

    shop.operator.terminate().await;
    updates.until("The operator is not running").await;
    has(&post(format!("action=abort&revision={revision}")).await, 202, "stays queued");
    updates.until("Queued: ").await;
    shop.operator.restart().await;
    let is_aborted = |it: &Value| it["status"]["abort"] == true;
    shop.wait_for_object(ROLLOUT, "cart", "aborted", is_aborted).await;
    assert!(!updates.until(r#"data-action=\"retry"#).await.to_string().contains("not running"));
    says(&shop, "retry ro/cart", 0, &[]).await;
    says(&shop, "history ro/cart", 0, &["promote by admin, abort by admin, retry by admin"]).await;
}

#[tokio::test]
async fn a_page_says_while_the_cluster_is_out_of_reach_and_then_catches_up() {
    let shop = Shop::serving("rollout", "web-outage").await;
    gated(&shop, "cart").await;
    let near = Dashboard::spare_address();
    let tunnel = Tunnel::open(near, API_SERVER.into()).await;
    let direct = env::var("KUBECONFIG").unwrap();
    let (kubeconfig, text) =
        (format!("{direct}.{}", shop.name()), fs::read_to_string(direct).unwrap());
    fs::write(&kubeconfig, text.replace(&API_SERVER.to_string(), &near.to_string())).unwrap();
    let dashboard = shop.dashboard(None, &["-n", shop.name(), "--kubeconfig", &kubeconfig]).await;
    let mut list = dashboard.follow("/", &[]).await;
    assert!(!list.until("shop:v1").await.to_string().contains("does not answer"));

    drop(tunnel);
    list.until("The cluster does not answer").await;
    let revision = to_gate(&shop, "cart", "cart:v2").await;
    let abort = format!("action=abort&revision={revision}");
    has(&dashboard.post(&page(&shop, "ro/cart"), &[], &abort).await, 502, "did not answer");
    let _tunnel = Tunnel::open(near, API_SERVER.into()).await;
    list.until("cart:v2").await;
    let is_clear = async || !dashboard.get("/", &[]).await.1.contains("does not answer");
    shop.wait_for("the banner to go", is_clear).await;
}
