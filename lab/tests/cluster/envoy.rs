//! Heavy load through a real Envoy. These tests are ignored, and `docs/design/lab.md` says how to run them.

use std::time::{Duration, Instant};

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::service;
use penstock_lab::kit::{Answer, Edge, Kind, Load};
use serde_json::{Value, json};

use crate::rollout;
use crate::shop::*;

const RELEASES: usize = 10;
const HTTP_PROXY: Kind = Kind("projectcontour.io/v1", "HTTPProxy");
const VIRTUAL_SERVICE: Kind = Kind("networking.istio.io/v1", "VirtualService");

/// An application that runs behind its author's route, under load, before it has a Canary.
struct Site {
    shop: Shop,
    _edge: Edge,
    load: Load,
    began: Instant,
    route: Kind<'static>,
    /// What every Canary on it needs.
    base: Value,
}

impl Site {
    async fn open(provider: &str, headers: &[(&str, &str)]) -> Self {
        let shop = Shop::new(provider).await;
        let mut base = shop.with_hooks(&["rollout"]);
        base["provider"] = json!(provider);
        let (edge, route, spec) = if provider == "contour" {
            let includes = json!([{"name": "shop"}]);
            let root = json!({"virtualhost": {"fqdn": shop.host()}, "includes": includes});
            shop.apply(&object(HTTP_PROXY, "root", root)).await;
            let routes = json!([{"services": [{"name": "shop", "port": 80}]}]);
            (Edge::contour(&shop).await, HTTP_PROXY, json!({"routes": routes}))
        } else {
            let mut spec = json!({"hosts": [shop.host()], "gateways": ["edge"]});
            base["service"] = spec.clone();
            spec["http"] = json!([{"route": [{"destination": {"host": "shop"}}]}]);
            (Edge::istio(&shop).await, VIRTUAL_SERVICE, spec)
        };
        for object in [graceful_pods(), service("shop"), object(route, "shop", spec)] {
            shop.apply(&object).await;
        }
        let load = edge.load(&shop.host(), headers).await;
        Self { shop, _edge: edge, load, began: Instant::now(), route, base }
    }

    async fn apply(&self, changes: &Value) {
        let canary = self.shop.apply(&canary("shop", &[self.base.clone(), changes.clone()])).await;
        let generation = &canary["metadata"]["generation"];
        let is_done = |status: &Value| {
            status["observedGeneration"] == *generation && status["waitingFor"].is_null()
        };
        self.shop.until("the edit to be carried out", is_done).await;
    }

    /// Every third is rolled back.
    async fn release(&self, number: usize) {
        let (image, is_good) = (format!("shop:r{number}"), number % 3 != 2);
        self.shop.hooks.answer("/rollout", Answer::status(if is_good { 200 } else { 500 }));
        self.shop.deploy(&image).await;
        self.shop.rests_as(if is_good { "Succeeded" } else { "Failed" }).await;
        assert_eq!(self.load.next(100).await.served_by(&image), if is_good { 100 } else { 0 });
    }

    async fn hand_back(self) {
        self.shop.delete(CANARY, "shop").await;
        self.shop
            .wait_for("the hand-back", async || {
                self.shop.list(POD, "app=shop-primary").await.is_empty()
            })
            .await;
        assert!(!self.shop.get(self.route, "shop").await["spec"].to_string().contains("shop-"));
        self.load.next(1000).await;
        drops_nothing(self.load, self.began).await;
    }
}

fn object(kind: Kind<'_>, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}, "spec": spec})
}

async fn drops_nothing(load: Load, began: Instant) {
    let tally = load.stop().await;
    let rate = tally.total() as f64 / began.elapsed().as_secs_f64();
    println!("{} of {} requests dropped, at {rate:.0} a second", tally.drops.len(), tally.total());
    tally.assert_no_drops();
    assert!(rate >= 500.0, "the load was too light to show anything");
}

fn insiders() -> Value {
    json!([{"headers": {"x-canary": {"exact": "insider"}}}])
}

async fn releases(provider: &str, analysis: Value) {
    if !has_own_cluster(&[]) {
        return;
    }
    let site = Site::open(provider, &[("x-canary", "insider")]).await;
    site.apply(&json!({"analysis": analysis})).await;
    for number in 0..RELEASES {
        site.release(number).await;
    }
    site.hand_back().await;
}

macro_rules! strategies {
    ($($name:ident: $provider:literal, $analysis:tt;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs Envoy, and Contour or istiod"]
        async fn $name() {
            releases($provider, json!($analysis)).await;
        }
    )*};
}

strategies! {
    contour_by_weight: "contour", {};
    contour_blue_green: "contour", {"stepWeight": null, "iterations": 2};
    contour_a_b: "contour", {"stepWeight": null, "iterations": 2, "match": insiders()};
    contour_weighted_a_b: "contour", {"match": insiders()};
    istio_by_weight: "istio", {};
    istio_mirrored_blue_green: "istio", {"stepWeight": null, "iterations": 2, "mirror": true};
}

async fn edits(provider: &str) {
    if !has_own_cluster(&[]) {
        return;
    }
    let site = Site::open(provider, &[]).await;
    site.apply(&json!({})).await;
    for (number, edit) in [
        json!({"service": {"timeout": "9s", "retries": {"attempts": 1}}}),
        json!({"service": {"port": 81}}),
        json!({"provider": "kubernetes", "service": {"hosts": null, "gateways": null}}),
        json!({"service": {"name": "web", "hosts": ["web.test"]}}),
    ]
    .iter()
    .enumerate()
    {
        site.apply(edit).await;
        site.apply(&json!({})).await;
        site.release(number).await;
    }
    site.hand_back().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Envoy and Contour"]
async fn contour_through_edits_of_the_route() {
    edits("contour").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Envoy and istiod"]
async fn istio_through_edits_of_the_route() {
    edits("istio").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Envoy and Contour"]
async fn contour_gets_back_the_last_route_that_it_took() {
    if !has_own_cluster(&[]) {
        return;
    }
    let site = Site::open("contour", &[]).await;
    site.apply(&json!({})).await;
    let Site { shop, load, base, .. } = site;
    // A rewrite that its author added needs a prefix, which only Contour knows.
    let mut taken = shop.get(HTTP_PROXY, "shop").await["spec"].take();
    let rewrite = json!({"replacePrefix": [{"replacement": "/v1"}]});
    taken["routes"][0]["pathRewritePolicy"] = rewrite;
    shop.patch(HTTP_PROXY, "shop", json!({"spec": taken})).await;
    let edit = json!({"service": {"match": [{"uri": {"exact": "/"}}]}});
    shop.apply(&canary("shop", &[base, edit])).await;
    shop.until("a refusal", |it| message(it, "Stalled").contains("Contour rejects")).await;
    assert_eq!(shop.get(HTTP_PROXY, "shop").await["spec"], taken);
    tokio::time::sleep(Duration::from_secs(1)).await;
    load.next(3000).await.assert_no_drops();
    println!("{} requests dropped before the route was back", load.tally().drops.len());
}

async fn rollout_releases(strategy: Value) {
    if !has_own_cluster(&[]) {
        return;
    }
    let shop = Shop::serving("rollout", "contour").await;
    let edge = Edge::contour(&shop).await;
    rollout::running(&shop, "contour", json!({"strategy": strategy})).await;
    let (load, began) = (edge.load(&shop.host(), &[]).await, Instant::now());
    for number in 0..RELEASES {
        shop.set_image(ROLLOUT, "shop", &format!("shop:r{number}")).await;
        rollout::paused(&shop).await;
        load.next(600).await;
        let (command, phase) = match number % 3 {
            2 => (json!({"abort": true}), "Degraded"),
            _ => (json!({"pauseConditions": null}), "Healthy"),
        };
        shop.patch_status(ROLLOUT, "shop", json!({"status": command})).await;
        rollout::rests(&shop, phase).await;
    }
    drops_nothing(load, began).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Envoy and Contour"]
async fn contour_rollout_by_weight() {
    let at_once = json!({"scaleDownDelaySeconds": 0, "abortScaleDownDelaySeconds": 1});
    rollout_releases(json!({"canary": at_once})).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Envoy and Contour"]
async fn contour_rollout_blue_green() {
    let strategy = json!({
        "activeService": "shop-stable", "previewService": "shop-canary", "autoPromotionEnabled": false,
        "scaleDownDelaySeconds": 0, "abortScaleDownDelaySeconds": 1,
    });
    rollout_releases(json!({"canary": null, "blueGreen": strategy})).await;
}
