//! Who gets in, and what each is shown.

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Kind, Namespace};
use reqwest::Method;
use serde_json::json;

use super::{SEE, gated, has, page, rules, to_gate};
use crate::install::rollout;
use crate::shop::{Shop, only};

const ROLE_BINDING: Kind = Kind("rbac.authorization.k8s.io/v1", "RoleBinding");

#[tokio::test]
async fn on_loopback_nothing_shows_without_the_token_and_no_other_site_gets_in() {
    let shop = Shop::serving("rollout", "web-local").await;
    gated(&shop, "cart").await;
    let revision = to_gate(&shop, "cart", "cart:v2").await;
    let mut dashboard = shop.dashboard(None, &["-n", shop.name()]).await;
    let (cart, abort) = (page(&shop, "ro/cart"), format!("action=abort&revision={revision}"));

    let response = dashboard.request(Method::GET, "/", &[]).send().await.unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    let html = response.text().await.unwrap();
    let icon = html[html.find("/assets/").unwrap()..].split('"').next().unwrap();
    has(&dashboard.get(icon, &[]).await, 200, "<svg");
    dashboard.follow("/", &[]).await.until("Needs approval").await;
    has(&dashboard.get(&format!("{cart}?{abort}"), &[]).await, 200, "Needs approval");
    has(&dashboard.get("/", &[("host", "other.example.com")]).await, 403, "only as localhost");
    let elsewhere = [("origin", "http://127.0.0.1:1")];
    has(&dashboard.post(&cart, &elsewhere, &abort).await, 403, "own pages");
    has(&dashboard.get(&page(&shop, "ro/none"), &[]).await, 404, "no such release");
    has(&dashboard.get(&page(&shop, "pod/cart"), &[]).await, 404, "no such page");
    has(&dashboard.get("/releases/default/ro/cart", &[]).await, 404, "shows only");

    dashboard.url = format!("http://{}", dashboard.address);
    for path in ["/", icon, &cart] {
        has(&dashboard.get(path, &[]).await, 403, "with its token");
    }
    has(&dashboard.post(&cart, &[], &abort).await, 403, "with its token");
    let annotations = &shop.get(ROLLOUT, "cart").await["metadata"]["annotations"];
    assert!(!annotations.to_string().contains("command"), "{annotations}");
}

#[tokio::test]
async fn each_user_sees_and_does_what_rbac_allows_and_all_share_the_watches() {
    let other = Namespace::new("web-other").await;
    let ns = Namespace::new("web-team").await;
    let both = format!("{},{}", ns.name(), other.name());
    let values =
        json!({"apis": only("rollout"), "namespace": both, "dashboard": {"enabled": true}});
    let operator = ns.operator(values).await;
    tokio::join!(gated(&ns, "cart"), gated(&other, "payroll"));
    let revision = to_gate(&ns, "cart", "cart:v2").await;
    let audit = ns.audit_log();
    let dashboard = operator.dashboard().await;
    let bearer = async |name, rules| format!("Bearer {}", ns.account(name, rules).await);
    let viewer = bearer("viewer", rules(&SEE, &["*"])).await;
    let editor = bearer("editor", rules(&["list", "patch"], &["rollouts"])).await;
    let stranger = bearer("stranger", rules(&SEE, &["services"])).await;
    let [viewer, editor, stranger] =
        [&viewer, &editor, &stranger].map(|it| [("authorization", it.as_str())]);
    let (cart, abort) = (page(&ns, "rollout/cart"), format!("action=abort&revision={revision}"));

    for headers in [
        &[][..],
        &[("authorization", "Bearer wrong")],
        &[("authorization", "Bearer  ")],
        &[("x-forwarded-user", "admin")],
    ] {
        has(&dashboard.get("/", headers).await, 401, "Sign in");
        has(&dashboard.post(&cart, headers, &abort).await, 401, "Not done");
    }
    let mut list = dashboard.follow("/", &viewer).await;
    assert!(!list.until("cart").await.to_string().contains(other.name()));
    // Whether or not it exists.
    for name in ["ro/payroll", "ro/none", "ro/payroll/history"] {
        has(&dashboard.get(&page(&other, name), &viewer).await, 403, "You may not see");
    }
    dashboard.follow("/", &stranger).await.until("No releases that you may see").await;

    let seen = dashboard.follow(&cart, &viewer).await.until("1/1 ready").await.to_string();
    assert!(
        seen.contains("not steer")
            && seen.contains("Rollout updated")
            && seen.contains("- shop:v1")
            && !seen.contains("data-action")
    );
    has(&dashboard.post(&cart, &viewer, &abort).await, 403, "cannot patch");
    // The shared cache has all of this by now.
    let (_, seen) = dashboard.get(&cart, &editor).await;
    for kind in ["replicasets", "events", "controllerrevisions"] {
        assert!(seen.contains(&format!("You may not list <code>{kind}")), "{kind}: {seen}");
    }
    assert!(
        !seen.contains("shop:v1")
            && !seen.contains("Rollout updated")
            && !seen.contains("1/1 ready"),
        "{seen}"
    );
    has(&dashboard.post(&cart, &editor, &abort).await, 200, "was aborted");
    let name = format!("system:serviceaccount:{}:editor", ns.name());
    let status = &ns.get(ROLLOUT, "cart").await["status"];
    assert_eq!(status["history"]["latest"]["commands"][0]["by"], name);
    assert!(audit.by(&name).iter().any(|it| it.verb == "patch" && it.code == 200));

    let own = audit.by(&format!("{}-dashboard", operator.user()));
    // Each watch begins with one list, and needs no other when a busy API server cuts it.
    let mut watched: Vec<_> = own
        .iter()
        .filter(|it| it.verb == "list" && !it.uri.contains("continue="))
        .map(|it| &it.resource)
        .collect();
    let count = watched.len();
    watched.sort();
    watched.dedup();
    assert!(count > 3 && watched.len() == count, "{own:#?}");
    assert!(own.iter().all(|it| !it.is_write() && it.code != 403), "{own:#?}");

    ns.delete(ROLE_BINDING, "viewer").await;
    list.until("No releases that you may see").await;
    let mut open = dashboard.follow(&cart, &editor).await;
    ns.delete(SERVICE_ACCOUNT, "editor").await;
    assert_eq!(open.until("reload\":").await, json!({"reload": true}));
}

#[tokio::test]
async fn a_kubeconfig_for_one_namespace_shows_that_one() {
    let ns = Namespace::new("web-own").await;
    // The lab's kubeconfigs name no namespace, so theirs is the default.
    let token = ns.account("tenant", rules(&SEE, &["rollouts"])).await;
    let dashboard = ns.dashboard(Some(&token), &[]).await;
    let seen =
        dashboard.follow("/", &[]).await.until("No releases that you may see").await.to_string();
    assert!(seen.contains("kubectl -n default create rolebinding"), "{seen}");

    ns.apply(&rollout("cart", json!([]))).await;
    let dashboard = ns.dashboard(Some(&token), &["-n", ns.name()]).await;
    let seen = dashboard.follow("/", &[]).await.until("cart").await.to_string();
    assert!(seen.contains("Waiting for the operator") && !seen.contains("cannot read"), "{seen}");
}

#[tokio::test]
async fn a_long_list_has_pages_and_a_user_only_so_many_open() {
    let ns = Namespace::new("web-pages").await;
    for number in 0..=100 {
        ns.apply(&rollout(&format!("app-{number:03}"), json!([]))).await;
    }
    let dashboard = ns.dashboard(None, &["-n", ns.name()]).await;
    let first = dashboard.follow("/?q=app", &[]).await.until("Page 1 of 2").await.to_string();
    assert!(
        first.contains("app-099")
            && !first.contains("app-100")
            && first.contains("/?q=app&amp;page=2")
    );
    for (query, last) in
        [("page=2", "app-100"), ("page=9", "app-100"), ("page=x&kind=rollout", "app-099")]
    {
        has(&dashboard.get(&format!("/?{query}"), &[]).await, 200, last);
    }
    has(&dashboard.get("/?kind=canary", &[]).await, 200, "No release matches");

    let (mut open, accept) = (Vec::new(), [("accept", "text/event-stream")]);
    let opens = async || dashboard.request(Method::GET, "/?q=none", &accept).send().await.unwrap();
    // The page above counts until the dashboard has seen it close.
    ns.wait_for("fifty pages", async || {
        while open.len() < 50
            && let Ok(response) = opens().await.error_for_status()
        {
            open.push(response);
        }
        open.len() == 50
    })
    .await;
    assert_eq!(opens().await.status(), 429);
    open.clear();
    ns.wait_for("room again", async || opens().await.status() == 200).await;
}
