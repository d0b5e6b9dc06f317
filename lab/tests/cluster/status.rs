//! What the status says when what runs is not what was asked for.

use penstock_lab::kit::kinds::*;
use serde_json::{Value, json};

use crate::cli::says;
use crate::install::run;
use crate::rollout;
use crate::shop::{Shop, graceful_pods, kubectl};

#[tokio::test]
async fn an_undo_of_the_primary_is_shown_until_a_retry_ends_it() {
    let shop = Shop::new("drift").await;
    shop.initialize(graceful_pods(), &[]).await;
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;

    kubectl(&shop, &["rollout", "undo", "deploy/shop-primary"], "");
    shop.until("the drift", |status| status["waitingFor"]["reason"] == "Drift").await;
    shop.wait_for_rollout("shop-primary").await;
    let words = ["has drifted", "kubectl has changed Deployment shop-primary"];
    says(&shop, "status canary/shop --wait", 1, &words).await;
    says(&shop, "explain canary/shop", 0, &["penstock retry canary/shop"]).await;
    let image = async || {
        let primary = shop.get(DEPLOYMENT, "shop-primary").await;
        primary["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    assert_eq!(image().await, "shop:v1");

    says(&shop, "retry canary/shop", 0, &[]).await;
    says(&shop, "status canary/shop --wait", 0, &[]).await;
    assert_eq!(image().await, "shop:v2");
}

async fn until_cause(shop: &Shop, words: &str) {
    let has_it = |status: &Value| status["waitingFor"]["cause"].to_string().contains(words);
    shop.until(words, has_it).await;
}

#[tokio::test]
async fn why_pods_do_not_start_is_shown_and_outlasts_the_failure() {
    let shop = Shop::new("trouble").await;
    shop.initialize(graceful_pods(), &[]).await;
    shop.deploy("shop:v2-missing").await;
    until_cause(&shop, "with image shop:v2-missing is in ErrImagePull").await;
    says(&shop, "abort canary/shop", 0, &[]).await;
    shop.rests_as("Failed").await;
    says(&shop, "explain canary/shop", 0, &["Images shop:v2-missing", "ErrImagePull"]).await;

    let nowhere = json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "none"}}}}});
    shop.patch(DEPLOYMENT, "shop", nowhere).await;
    until_cause(&shop, "is Unschedulable: 0/").await;

    // The Deployment keeps the pods of the revision before, which are stuck too.
    shop.deploy("shop:v3").await;
    until_cause(&shop, "with image shop:v3 is Unschedulable").await;

    kubectl(&shop, &["create", "quota", "small", "--hard=pods=2"], "");
    // Admission learns of a quota some time after it is stored.
    let trial = format!("kubectl -n {} run trial --image=shop:v1 --dry-run=server", shop.name());
    let is_in_force = async || run(&trial).is_err_and(|why| why.contains("exceeded quota"));
    shop.wait_for("the quota to be in force", is_in_force).await;
    shop.deploy("shop:v4").await;
    until_cause(&shop, "exceeded quota: small").await;
}

#[tokio::test]
async fn a_dead_operator_is_suspected_and_its_conditions_pass_no_wait() {
    let mut shop = Shop::serving("rollout", "dead").await;
    let steps = json!([{"setWeight": 25}, {"pause": {"duration": 4}}]);
    rollout::running(&shop, "traefik", json!({"strategy": {"canary": {"steps": steps}}})).await;
    let wait =
        format!("kubectl -n {} wait rollout/shop --for=condition=ready --timeout=1s", shop.name());
    run(&wait).unwrap();
    shop.operator.kill();
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    assert!(run(&wait).is_err());

    shop.operator.restart().await;
    rollout::paused(&shop).await;
    shop.operator.kill();
    tokio::time::sleep(std::time::Duration::from_secs(9)).await;
    says(&shop, "explain rollout/shop", 0, &["overdue: check that the operator runs"]).await;
    let log = shop.operator.log();
    let line = log.lines().find(|line| line.contains("Rollout updated to revision 2")).unwrap();
    for field in ["object=", "revision=", r#"reason="RolloutUpdated""#] {
        assert!(line.contains(field), "{line}");
    }
}
