use penstock_lab::kit::{Namespace, Webhooks};

use super::*;

const HTTP_PROXY: Kind = Kind("projectcontour.io/v1", "HTTPProxy");
const DEFINITION: &str = "httpproxies.projectcontour.io";

/// This takes the CRD from the whole cluster for a moment, so no other test may use HTTPProxies.
#[tokio::test]
async fn a_missing_crd_is_a_condition_and_contour_releases_once_it_is_installed() {
    let ns = Namespace::new("contour").await;
    let mut crd = ns.get(CRD, DEFINITION).await;
    (crd["metadata"], crd["status"]) = (json!({"name": DEFINITION}), json!({}));
    ns.delete(CRD, DEFINITION).await;
    ns.wait_for("the CRD to go", async || ns.find(CRD, DEFINITION).await.is_none()).await;

    let operator = ns.operator(json!({"ingressClass": "public"})).await;
    let shop = Shop { operator, hooks: Webhooks::start().await, ns };
    let changes = [json!({
        "provider": "contour",
        "service": {
            "match": [{"uri": {"prefix": "/api"}}],
            "timeout": "15s",
            "retries": {"perTryTimeout": "1.5s", "retryOn": "5xx,reset"},
        },
        "analysis": {"match": mirrored_sticky_audience()["analysis"]["match"]},
    })];
    shop.apply(&graceful_pods()).await;
    shop.apply(&canary("shop", &changes)).await;
    let cure = format!("install the CRD {DEFINITION}");
    shop.until(&cure, |status| message(status, "Accepted").contains(&cure)).await;
    assert_eq!(shop.find(DEPLOYMENT, "shop-primary").await, None);

    shop.apply(&crd).await;
    shop.rests_as("Initialized").await;
    let specs = release_and_roll_back(&shop, &changes, HTTP_PROXY, "shop").await;
    assert_eq!(with_canary(&specs), [false, true, true, false, true, false]);
    assert!(specs.iter().all(|spec| spec["ingressClassName"] == "public"));
}
