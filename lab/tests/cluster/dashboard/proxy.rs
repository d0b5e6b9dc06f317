//! The dashboard behind an authenticating proxy, at a URL with a path.

use penstock_lab::addresses::{NODE, TRAEFIK};
use penstock_lab::kit::Dashboard;
use serde_json::json;

use super::{gated, has, page, rules, to_gate};
use crate::shop::{Shop, kubectl, only};

const SECRET_TEXT: &str = "only-the-proxy-knows-this";

struct Site {
    shop: Shop,
    dashboard: Dashboard,
    /// The path of a Rollout at its gate, which the group `shop-team` may steer.
    cart: String,
    revision: String,
    /// Of a ServiceAccount that may too.
    token: String,
}

async fn serve(test: &str) -> Site {
    let proxy =
        json!({"userHeader": "X-Forwarded-User", "groups": ["shop-team"], "secretName": "proxy"});
    let values = json!({"enabled": true, "url": "https://go.example.com/penstock", "proxy": proxy});
    let shop = Shop::with(json!({"apis": only("rollout"), "dashboard": values}), test).await;
    let secret = format!("--from-literal=secret={SECRET_TEXT}");
    kubectl(&shop, &["create", "secret", "generic", "proxy", &secret], "");
    let token = shop.account("steward", rules(&["list", "patch"], &["*"])).await;
    kubectl(&shop, &["create", "rolebinding", "team", "--role=steward", "--group=shop-team"], "");
    gated(&shop, "cart").await;
    let revision = to_gate(&shop, "cart", "cart:v2").await;
    let cart = format!("/penstock{}", page(&shop, "ro/cart"));
    Site { dashboard: shop.operator.dashboard().await, shop, cart, revision, token }
}

#[tokio::test]
async fn a_proxy_is_believed_only_with_its_secret_and_only_about_the_listed_groups() {
    let Site { shop: _shop, dashboard, cart, revision, token } = serve("web-proxy").await;
    let site = [("host", "go.example.com"), ("origin", "https://go.example.com")];
    let from = |user, groups, secret| {
        let named = [
            ("x-forwarded-user", user),
            ("x-forwarded-groups", groups),
            ("x-proxy-secret", secret),
        ];
        [&site[..], &named].concat()
    };

    has(&dashboard.get(&cart, &from("ana", "shop-team", "a guess")).await, 403, "X-Proxy-Secret");
    has(&dashboard.get(&cart, &from("system:admin", "", SECRET_TEXT)).await, 403, "one user");
    has(
        &dashboard.get(&cart, &from("ana", "system:masters", SECRET_TEXT)).await,
        403,
        "You may not see",
    );
    let ana = from("Ana María", "other, shop-team", SECRET_TEXT);
    has(
        &dashboard.post(&cart, &ana, &format!("action=pause&revision={revision}")).await,
        200,
        "was paused",
    );
    has(&dashboard.get(&format!("{cart}/history"), &ana).await, 200, "Pause by Ana María");

    // A token works beside it, also as a terminal has wrapped it.
    let (start, end) = token.split_at(80);
    for (next, location) in [
        (cart.as_str(), cart.as_str()),
        ("https://other.example.com/", "/penstock/"),
        ("/penstock//other", "/penstock/"),
    ] {
        let form = format!("token=Bearer+{start}%0D%0A{end}+&next={next}");
        let response = dashboard.form("/penstock/sign-in", &site, &form).send().await.unwrap();
        let header = |name: &str| response.headers()[name].to_str().unwrap();
        assert_eq!(header("location"), location);
        let (cookie, attributes) = header("set-cookie").split_once("; ").unwrap();
        assert_eq!(attributes, "Path=/penstock/; HttpOnly; SameSite=Lax; Secure");
        let session = [site[0], site[1], ("cookie", cookie)];
        has(&dashboard.get(&cart, &session).await, 200, "Resume");
        has(&dashboard.post("/penstock/sign-out", &session, "").await, 303, "");
        has(&dashboard.get(&cart, &session).await, 401, "Sign in");
    }
}

#[tokio::test]
async fn traefik_signs_a_user_in_and_passes_the_updates_on() {
    let Site { shop, mut dashboard, cart, revision, .. } = serve("web-traefik").await;
    // The password of ana is "open sesame".
    let users = "--from-literal=users=ana:{SHA}W8r/fyL/UzygmbNAjq2HbA67qac=";
    kubectl(&shop, &["create", "secret", "generic", "users", users], "");
    let port = dashboard.address.port();
    shop.apply_yaml(&format!(
        "
apiVersion: v1
kind: Service
metadata: {{name: dashboard}}
spec: {{ports: [{{name: http, port: 8080}}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {{name: dashboard, labels: {{kubernetes.io/service-name: dashboard}}}}
addressType: IPv4
ports: [{{name: http, port: {port}}}]
endpoints: [{{addresses: [{NODE}], conditions: {{ready: true, serving: true}}}}]
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {{name: who}}
spec: {{basicAuth: {{secret: users, headerField: X-Forwarded-User, removeHeader: true}}}}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {{name: proof}}
spec: {{headers: {{customRequestHeaders: {{X-Proxy-Secret: {SECRET_TEXT}, X-Forwarded-Groups: shop-team}}}}}}
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {{name: dashboard}}
spec:
  routes:
    - kind: Rule
      match: Host(`go.example.com`) && PathPrefix(`/penstock`)
      middlewares: [{{name: who}}, {{name: proof}}]
      services: [{{name: dashboard, port: 8080}}]
"
    ))
    .await;
    dashboard.url = format!("http://{TRAEFIK}");
    let ana = [
        ("host", "go.example.com"),
        ("origin", "https://go.example.com"),
        ("authorization", "Basic YW5hOm9wZW4gc2VzYW1l"),
        ("x-forwarded-user", "someone-else"),
    ];
    shop.wait_for("the route", async || dashboard.get(&cart, &ana).await.0 == 200).await;
    let mut updates = dashboard.follow(&format!("{cart}/history"), &ana).await;
    updates.until("Release 2").await;
    let abort = format!("action=abort&revision={revision}");
    has(&dashboard.post(&cart, &ana, &abort).await, 200, "was aborted");
    updates.until("Abort by ana").await;
}
