use super::*;

const INGRESS: Kind = Kind("networking.k8s.io/v1", "Ingress");

async fn annotation_through_releases(analysis: Value, name: &str) -> Vec<Value> {
    let shop = Shop::new("nginx").await;
    shop.apply_yaml(include_str!("../../../../examples/nginx/ingress.yaml")).await;
    let copy = shop.record(INGRESS, "shop-canary").await;
    let reference = json!({"apiVersion": INGRESS.0, "kind": INGRESS.1, "name": "shop"});
    let changes = [json!({"provider": "nginx", "ingressRef": reference, "analysis": analysis})];
    assert_eq!(
        with_canary(&release_and_roll_back(&shop, &changes, INGRESS, "shop-canary").await),
        [true]
    );
    let key = format!("nginx.ingress.kubernetes.io/{name}");
    let mut values: Vec<Value> =
        copy.versions().iter().map(|it| it["metadata"]["annotations"][&key].clone()).collect();
    values.dedup();
    values
}

#[tokio::test]
async fn nginx_releases_by_weight() {
    let weights = annotation_through_releases(json!({}), "canary-weight").await;
    assert_eq!(weights, ["0", "25", "50", "0", "25", "0"]);
}

#[tokio::test]
async fn nginx_releases_by_header() {
    let matches = json!([{"headers": {"x-canary": {"exact": "insider"}}}]);
    let analysis = json!({"iterations": 2, "stepWeight": null, "match": matches});
    let headers = annotation_through_releases(analysis, "canary-by-header").await;
    assert_eq!(json!(headers), json!([null, "x-canary", null, "x-canary", null]));
}
