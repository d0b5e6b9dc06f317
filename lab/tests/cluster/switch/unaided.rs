//! What needs no upstream binary: its Lease, and `penstock migrate`.

use penstock_lab::kit::manifests::deployment;

use super::*;
use crate::shop::{Shop, canary, graceful_pods, has_own_cluster, merge, only};

#[tokio::test]
async fn an_api_is_not_served_while_upstream_holds_its_lease() {
    if !has_own_cluster(&[]) {
        return;
    }
    let (shop, theirs) =
        (Shop::with(json!({}), "rival").await, Namespace::named("flagger-system").await);
    let renew = async |seconds: u32| {
        let spec = json!({"holderIdentity": "flagger-0", "leaseDurationSeconds": seconds, "renewTime": format!("{:.6}", jiff::Timestamp::now())});
        theirs.apply(&json!({"apiVersion": LEASE.0, "kind": LEASE.1, "metadata": {"name": "flagger-leader-election"}, "spec": spec})).await;
    };
    renew(600).await;
    let why = format!("flagger-0 holds the Lease {}/flagger-leader-election", theirs.name());
    shop.wait_for("the reason", async || shop.operator.readiness().await.contains(&why)).await;
    assert!(shop.operator.readiness().await.starts_with("ok"), "the other APIs are still served");
    shop.apply(&graceful_pods()).await;
    shop.apply(&canary("shop", &[])).await;
    let is_untouched = async || shop.get(CANARY, "shop").await["status"]["state"].is_null();
    shop.holds_for(Duration::from_secs(3), "it is left alone", is_untouched).await;

    let elsewhere = Shop::with(
        json!({"apis": only("canary"), "extraArgs": ["--upstream-leases=elsewhere"]}),
        "no-rival",
    )
    .await;
    elsewhere.initialize(graceful_pods(), &[]).await;

    renew(2).await;
    shop.rests_as("Initialized").await;
}

#[tokio::test]
async fn migrate_only_reads_and_objects_to_what_would_disturb_a_pod_or_is_not_built() {
    let mut shop = Shop::new("migrate").await;
    shop.initialize(graceful_pods(), &[]).await;
    shop.operator.terminate().await;
    shop.apply(&deployment("flagger", "example.com/fluxcd/flagger:1.44.0", 0)).await;
    // As Flagger would have left it.
    shop.patch_status(CANARY, "shop", json!({"status": {"state": null, "lastAppliedSpec": "5978589476", "lastPromotedSpec": "5978589476"}})).await;
    shop.patch(
        DEPLOYMENT,
        "shop-primary",
        json!({"metadata": {"annotations": {"penstock.dev/revision": null}}}),
    )
    .await;
    shop.wait_for_rollout("shop-primary").await;
    let version = shop.get(CANARY, "shop").await["metadata"]["resourceVersion"].take();

    let (is_clear, report) = migrate(&shop);
    let ns = shop.name();
    for line in [
        format!(
            "Canary shop.{ns}: stays Initialized\n    writes metadata.annotations of Deployment shop-primary.{ns}\n"
        ),
        "1 of 1 objects can be taken over".to_owned(),
        format!("kubectl -n {ns} scale deployment/flagger --replicas=0"),
        "penstock crds --apis canary | kubectl apply".to_owned(),
    ] {
        assert!(is_clear && report.contains(&line), "{line}\n{report}");
    }

    shop.set_image(DEPLOYMENT, "shop", "shop:v2").await;
    let mut other = canary("other", &[]);
    merge(&mut other["spec"], &json!({"provider": "linkerd"}));
    shop.apply(&other).await;
    let (is_clear, report) = migrate(&shop);
    for line in [
        format!("! would scale Deployment shop.{ns} from 0 to 2"),
        r#"! not supported: spec.provider is "linkerd""#.to_owned(),
    ] {
        assert!(!is_clear && report.contains(&line), "{line}\n{report}");
    }
    assert_eq!(
        (
            &shop.get(CANARY, "shop").await["metadata"]["resourceVersion"],
            shop.replicas("shop").await
        ),
        (&version, json!(0))
    );
}
