//! The history, undo and the guard, under load, on pods that stop at once.

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Kind, Load};
use serde_json::{Value, json};

use crate::cli::says;
use crate::rollout;
use crate::shop::{Shop, abrupt_pods, graceful_pods, measured};

async fn guard(shop: &Shop, kind: Kind<'_>) {
    let annotations = json!({"penstock.dev/guard": "5m"});
    shop.patch(kind, "shop", json!({"metadata": {"annotations": annotations}})).await;
}

async fn history(shop: &Shop, name: &str) -> Vec<String> {
    let printed = says(shop, &format!("history {name} -o json"), 0, &[]).await;
    let items = serde_json::from_str::<Value>(&printed).unwrap()["items"].take();
    let told = |it: &Value| format!("{} {}", it["images"][0], it["result"]).replace('"', "");
    items.as_array().unwrap().iter().map(told).collect()
}

/// `bad` is on its way, and passes its steps.
async fn is_taken_back(shop: &Shop, name: &str, load: Load, [good, bad]: [&str; 2]) {
    says(shop, &format!("status {name} --wait --timeout 2m"), 0, &[]).await;
    let printed = says(shop, &format!("status {name}"), 0, &["Guard for"]).await;
    // In its first second, all five minutes are left.
    assert!(["for 4m", "for 5m more"].iter().any(|left| printed.contains(left)), "{printed}");
    says(shop, &format!("status {name} --wait --guard --timeout 2m"), 1, &["failed its guard"])
        .await;
    let expected =
        [format!("{good} Succeeded"), format!("{bad} Failed"), format!("{good} Succeeded")];
    shop.wait_for("the way back", async || history(shop, name).await == expected).await;
    shop.wait_for("its traffic", async || load.next(100).await.served_by(good) == 100).await;
    says(shop, &format!("history {name} --revision 2"), 0, &["Failed at guard", "✗", "Timeline"])
        .await;
    says(shop, &format!("diff {name}"), 0, &[&format!("- {good} + {bad}")]).await;
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_canary_that_goes_bad_after_its_promotion_is_taken_back() {
    let shop = Shop::new("guard").await;
    shop.initialize(abrupt_pods(), &[measured()]).await;
    guard(&shop, CANARY).await;
    let load = shop.load().await;
    shop.deploy("shop:v2-wear600").await;
    is_taken_back(&shop, "canary/shop", load, ["shop:v1", "shop:v2-wear600"]).await;
    assert!(shop.get(DEPLOYMENT, "shop").await["spec"].to_string().contains("v2-wear600"));
}

#[tokio::test]
async fn a_rollout_that_goes_bad_after_its_promotion_is_taken_back() {
    let shop = Shop::serving("rollout", "guard-ro").await;
    let series = format!(
        r#"traefik_service_requests_total{{service=~"{}-{{{{args.service}}}}-80.*""#,
        shop.name()
    );
    let query = format!(
        r#"(sum(rate({series},code="200"}}[4s])) or vector(0)) / sum(rate({series}}}[4s]))"#
    );
    let prometheus = json!({"address": "http://127.0.0.1:9090", "query": query});
    let metric = json!({"name": "success", "initialDelay": "6s", "interval": "1s", "count": 2, "failureLimit": 1, "successCondition": "result[0] > 0.99", "provider": {"prometheus": prometheus}});
    let spec = json!({"args": [{"name": "service"}], "metrics": [metric]});
    shop.apply(&json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisTemplate", "metadata": {"name": "success"}, "spec": spec})).await;
    let analysis = json!({"templates": [{"templateName": "success"}], "args": [{"name": "service", "value": "shop-canary"}]});
    let canary =
        json!({"steps": [{"setWeight": 25}, {"analysis": analysis}], "scaleDownDelaySeconds": 1});
    rollout::running(&shop, "traefik", json!({"replicas": 2, "strategy": {"canary": canary}}))
        .await;
    guard(&shop, ROLLOUT).await;
    let load = shop.load().await;
    shop.set_image(ROLLOUT, "shop", "shop:v2-wear500").await;
    is_taken_back(&shop, "ro/shop", load, ["example.com/shop:v1", "shop:v2-wear500"]).await;
}

#[tokio::test]
async fn an_undo_puts_back_a_template_that_no_tool_manages_and_never_shows_a_secret() {
    let shop = Shop::new("undo").await;
    let config = |kind: &str, data: Value| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "app"}, "data": data});
    shop.apply(&config("ConfigMap", json!({"app.ini": "[main]\nmode = a\n"}))).await;
    shop.apply(&config("Secret", json!({"key": "aHVudGVyMg=="}))).await;
    let mut pods = graceful_pods();
    pods["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "app"}}, {"secretRef": {"name": "app"}}]);
    shop.initialize(pods, &[json!({"skipAnalysis": true})]).await;
    let load = shop.load().await;
    says(&shop, "undo canary/shop", 1, &["no earlier revision"]).await;

    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;
    says(&shop, "undo canary/shop", 0, &["goes back to release 1", "its template is back"]).await;
    says(&shop, "status canary/shop --wait --timeout 1m", 0, &[]).await;
    assert_eq!(
        history(&shop, "canary/shop").await,
        ["shop:v1 Succeeded", "shop:v2 Undone", "shop:v1 Succeeded"]
    );
    says(
        &shop,
        "history canary/shop",
        0,
        &["Succeeded, live gone back to by an undo", "commands: undo"],
    )
    .await;
    shop.wait_for("its traffic", async || load.next(50).await.served_by("shop:v1") == 50).await;
    load.stop().await.assert_no_drops();

    shop.apply(&config("ConfigMap", json!({"app.ini": "[main]\nmode = b\n"}))).await;
    shop.apply(&config("Secret", json!({"key": "c3dvcmRmaXNo"}))).await;
    let both =
        async || says(&shop, "diff canary/shop --from 1", 0, &[]).await.contains("secret/app");
    shop.wait_for("both changes", both).await;
    let parts = ["configmap/app[app.ini] [main] - mode = a + mode = b", "secret/app differs"];
    let printed = says(&shop, "diff canary/shop --from 1", 0, &parts).await;
    let records = shop.list(Kind("apps/v1", "ControllerRevision"), "").await;
    let all = format!("{printed}{records:?}");
    assert!(
        ["aHVudGVyMg", "c3dvcmRmaXNo", "hunter2", "swordfish"].iter().all(|it| !all.contains(it))
    );
}
