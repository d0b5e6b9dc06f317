//! Pods as evidence, with the API server's own lists and watches.

use penstock_lab::kit::AuditLog;
use serde_json::json;

use crate::shop::{Shop, graceful_pods, message};

fn pod_requests(shop: &Shop, audit: &AuditLog) -> Vec<String> {
    let requests = audit.by(shop.operator.user()).into_iter().filter(|it| it.resource == "pods");
    let narrow = requests.inspect(|it| assert!(it.uri.contains("labelSelector=app"), "{it:?}"));
    narrow.map(|it| it.verb).collect()
}

#[tokio::test]
async fn a_revision_that_is_killed_for_memory_is_rolled_back_with_no_metric() {
    let shop = Shop::new("oom").await;
    shop.initialize(graceful_pods(), &[json!({"analysis": {"interval": "2s"}})]).await;
    let (load, pods) = (shop.load().await, shop.primary_pods().await);

    // Its steps are over before the third kill.
    shop.deploy("shop:v2-oom3").await;
    let status = shop.rests_as("Failed").await;
    let cause = message(&status, "Promoted");
    // Kills go on by the clock, so a busy machine may count more than the limit.
    let told = regex::Regex::new(r"restarted (\d+) times, last after OOMKilled with exit code 137");
    let count = told.unwrap().captures(cause).map(|it| it[1].parse::<u32>().unwrap());
    assert!(count >= Some(3), "{cause}");
    assert!(load.tally().served_by("shop:v2-oom3") > 0);
    assert_eq!(shop.primary_pods().await, pods);

    let audit = shop.audit_log();
    shop.deploy("shop:v3").await;
    shop.until("the promotion", |status| status["phase"] == "Promoting").await;
    load.stop().await.assert_no_drops();
    assert_eq!(pod_requests(&shop, &audit), ["list", "watch", "list"]);
}
