//! The steps of `docs/how-to/uninstall.md`, under the real kubectl and garbage collector.

use std::collections::BTreeSet;
use std::time::Duration;

use penstock_lab::kit::kinds::*;

use super::*;
use crate::daemonset::add_nodes;
use crate::shop::Shop;

async fn pods(ns: &Namespace) -> BTreeSet<String> {
    let pods = ns.list(POD, "").await;
    let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    staying.map(|pod| pod["metadata"]["uid"].to_string()).collect()
}

#[tokio::test]
async fn it_stops_no_pod_and_leaves_no_finalizer() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    run("kubectl apply -f crds/penstock.yaml -f deploy/penstock.yaml").unwrap();
    run("kubectl wait --for condition=Established -f crds/penstock.yaml").unwrap();
    // The lab's nodes run no programs, so this process stands for the Deployment's pods.
    let mut shop = Shop::with(json!({}), "uninstall").await;
    add_nodes(&shop, 0..2).await;
    shop.apply(&agent(&shop, Value::Null)).await;
    shop.apply(&rollout("cart", json!([]))).await;
    shop.initialize(abrupt_pods(), &[json!({"revertOnDeletion": true})]).await;
    stands(&shop, EDS, "agent", "Ready").await;
    stands(&shop, ROLLOUT, "cart", "Ready").await;
    let (load, before) = (shop.load().await, pods(&shop).await);
    assert_eq!(before.len(), 5);

    let remove = format!("{} remove-finalizers", env::var("PENSTOCK_LAB_OPERATOR").unwrap());
    assert!(run(&remove).unwrap_err().contains("the operator still runs"));
    run("kubectl delete -f deploy/penstock.yaml").unwrap();
    shop.operator.terminate().await;
    let finalizers = json!(["example.com/theirs", "penstock.dev/hand-back"]);
    shop.patch(ROLLOUT, "cart", json!({"metadata": {"finalizers": finalizers}})).await;
    let printed = run(&remove).unwrap();
    assert!(printed.contains(&format!("Canary shop.{}: finalizer removed", shop.name())));
    assert_eq!(shop.get(CANARY, "shop").await["metadata"]["finalizers"], Value::Null);
    let left = shop.get(ROLLOUT, "cart").await["metadata"]["finalizers"].take();
    assert_eq!(left, json!(["example.com/theirs"]));
    shop.holds_for(Duration::from_secs(3), "the same pods", async || pods(&shop).await == before)
        .await;
    load.stop().await.assert_no_drops();

    shop.patch(ROLLOUT, "cart", json!({"metadata": {"finalizers": null}})).await;
    run(&format!("kubectl delete namespace {} --timeout 2m", shop.name())).unwrap();
}
