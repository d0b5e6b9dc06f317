//! Releases under load, while the operator, the API server, Prometheus and webhooks misbehave.

use std::time::Duration;

use futures::future::join_all;
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{deployment, service};
use penstock_lab::kit::{Answer, Load, Operator, Outage, Relay, has_condition, prometheus};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::daemonset::add_nodes;
use crate::install::agent;
use crate::rollout;
use crate::shop::{Shop, canary, graceful_pods, has_own_cluster, measured, only};

const IMAGE: &str = "/spec/template/spec/containers/0/image";
const MOST_KILLS: usize = 8;

/// Kills the operator, fails its requests and expires its watches, at random moments.
struct Mischief {
    relay: Relay,
    operator: Operator,
    kills: usize,
}

impl Mischief {
    /// The shop's own operator serves another API, and is left alone.
    async fn in_shop(api: &str, test: &str) -> (Self, Shop) {
        let (shop, relay) = (
            Shop::serving(if api == "canary" { "rollout" } else { "canary" }, test).await,
            Relay::start().await,
        );
        let values = json!({"apis": only(api), "extraArgs": [format!("--server={}", relay.url())]});
        (Self { operator: shop.operator(values).await, relay, kills: 0 }, shop)
    }

    /// Also ends after `MOST_KILLS`, since how much gets done between two depends on the machine.
    async fn until(&mut self, is_over: impl AsyncFn() -> bool) {
        for turn in 0..4 * MOST_KILLS {
            let random =
                u64::from(jiff::Timestamp::now().subsec_microsecond().unsigned_abs()) % 1000;
            let next = Instant::now() + Duration::from_millis(200 + random);
            while Instant::now() < next {
                if is_over().await {
                    return;
                }
                sleep(Duration::from_millis(100)).await;
            }
            match turn % 4 {
                0 => self.relay.fail(2, 500),
                1 => self.relay.expire_watches(),
                2 => self.relay.fail(2, 429),
                _ => {
                    self.operator.restart().await;
                    self.kills += 1;
                }
            }
        }
    }

    fn did_harm(&self) {
        let (failed, expired) = self.relay.harm();
        println!("{} kills, {failed} requests failed, {expired} watches expired", self.kills);
        assert!(self.kills > 0 && failed > 0 && expired > 0);
    }
}

async fn judged_rollout(shop: &Shop) -> Load {
    let judged = rollout::example(shop, "blue-green");
    shop.apply(&judged[1]).await;
    let analysis = &judged[0]["spec"]["strategy"]["blueGreen"]["postPromotionAnalysis"];
    let steps = json!([{"setWeight": 50}, {"analysis": analysis}]);
    let strategy =
        json!({"steps": steps, "scaleDownDelaySeconds": 0, "abortScaleDownDelaySeconds": 1});
    rollout::running(shop, "traefik", json!({"replicas": 2, "strategy": {"canary": strategy}}))
        .await;
    shop.load().await
}

async fn ends_on_v2(load: Load) {
    assert_eq!(load.next(100).await.served_by("shop:v2"), 100);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_canary_is_promoted_and_rolled_back_through_kills_errors_and_expired_watches() {
    let (mut mischief, shop) = Mischief::in_shop("canary", "mischief-canary").await;
    shop.initialize(graceful_pods(), &[measured()]).await;
    let (load, primary) = (shop.load().await, shop.record(DEPLOYMENT, "shop-primary").await);
    for (image, phase) in [("shop:v2", "Succeeded"), ("shop:v3-fail", "Failed")] {
        shop.set_image(DEPLOYMENT, "shop", image).await;
        mischief
            .until(async || {
                let status = &shop.get(CANARY, "shop").await["status"];
                status["phase"] == phase && status["waitingFor"].is_null()
            })
            .await;
        shop.rests_as(phase).await;
    }
    assert_eq!(primary.values(IMAGE), ["shop:v1", "shop:v2"]);
    ends_on_v2(load).await;
    mischief.did_harm();
}

#[tokio::test]
async fn so_is_a_rollout() {
    let (mut mischief, shop) = Mischief::in_shop("rollout", "mischief-rollout").await;
    let (load, versions) = (judged_rollout(&shop).await, shop.record(ROLLOUT, "shop").await);
    for (image, phase) in [("shop:v2", "Healthy"), ("shop:v3-fail", "Degraded")] {
        let before = shop.set_image(ROLLOUT, "shop", image).await["status"].clone();
        mischief
            .until(async || {
                let status = &shop.get(ROLLOUT, "shop").await["status"];
                status["currentPodHash"] != before["currentPodHash"]
                    && status["phase"] == phase
                    && status["replicas"] == 2
            })
            .await;
        rollout::rests(&shop, phase).await;
    }
    assert_eq!(versions.values("/status/stableRS").len(), 2);
    ends_on_v2(load).await;
    mischief.did_harm();
}

#[tokio::test]
async fn so_is_a_daemon_set_within_its_budget() {
    let (mut mischief, shop) = Mischief::in_shop("daemonset", "mischief-agent").await;
    add_nodes(&shop, 0..6).await;
    let mut manifest = agent(
        &shop,
        json!({"replicas": 1, "duration": "2s", "noRestartsDuration": "1s", "autoFail": {"maxRestarts": 2}}),
    );
    manifest["spec"]["strategy"]["rollingUpdate"] = json!({"slowStartAdditiveIncrease": 6});
    shop.apply(&manifest).await;
    let ready_on = async |image: &str| {
        let pods = shop.list(POD, "").await;
        let ready = pods.iter().filter(|pod| {
            has_condition(pod, "Ready") && pod["metadata"]["deletionTimestamp"].is_null()
        });
        let images: Vec<&Value> = ready.map(|pod| &pod["spec"]["containers"][0]["image"]).collect();
        // The canary's node, and one more.
        assert!(image == "agent:v1" || images.len() >= 4, "{images:?}");
        (images.iter().filter(|it| **it == image).count(), images.len())
    };
    let runs = async |state: &str, image: &str| {
        ready_on(image).await == (6, 6) && shop.get(EDS, "agent").await["status"]["state"] == state
    };
    shop.wait_for("the first revision", async || runs("Running", "agent:v1").await).await;
    for (image, state) in [("agent:v2", "Running"), ("agent:v3-crash", "Canary Failed")] {
        shop.set_image(EDS, "agent", image).await;
        mischief.until(async || runs(state, "agent:v2").await).await;
        shop.wait_for(state, async || runs(state, "agent:v2").await).await;
    }
    mischief.did_harm();
}

#[tokio::test]
async fn a_release_outlives_the_api_server_and_none_is_promoted_without_prometheus() {
    if !has_own_cluster(&[]) {
        return;
    }
    let (mut canary, mut routed) =
        (Shop::new("outage-canary").await, Shop::serving("rollout", "outage-rollout").await);
    // Kubernetes cannot take a pod out of its Service in an outage, so none may be stopping then.
    canary.hooks.answer("/confirm-promotion", Answer::status(403));
    let judged = [measured(), canary.with_hooks(&["confirm-promotion"])];
    let (_, routed_load) =
        tokio::join!(canary.initialize(graceful_pods(), &judged), judged_rollout(&routed));
    let canary_load = canary.load().await;
    let deploy = async |canary: &Shop, routed: &Shop, image| {
        routed.set_image(ROLLOUT, "shop", image).await;
        canary.deploy(image).await;
    };

    deploy(&canary, &routed, "shop:v2").await;
    canary
        .wait_for("traffic on both", async || {
            [&canary_load, &routed_load].iter().all(|load| load.tally().served_by("shop:v2") > 0)
        })
        .await;
    let (outage, is_up) = (Outage::of("kube-apiserver"), async |shop: &Shop| {
        shop.try_apply(&service("probe")).await.is_ok()
    });
    canary.wait_for("the API server to go", async || !is_up(&canary).await).await;
    canary_load.next(150).await;
    canary.hooks.answer("/confirm-promotion", Answer::status(200));
    drop(outage);
    canary.wait_for("the API server to be back", async || is_up(&canary).await).await;
    // A leader that could not renew its Lease exits, and a kubelet would start it again.
    for shop in [&mut canary, &mut routed] {
        shop.operator.renews_or_restarts().await;
    }
    // The watches of Traefik and of Kubernetes' own controllers are still backing off.
    let is_held = async || {
        let events = [canary.events(CANARY, "shop").await, routed.events(ROLLOUT, "shop").await];
        events.iter().flatten().any(|event| event.message.contains("the API server was away"))
    };
    canary.wait_for("a write to be held", is_held).await;
    let is_promoted = async || canary.get(CANARY, "shop").await["status"]["phase"] == "Succeeded";
    canary.wait_within(Duration::from_secs(180), "the release to go on", is_promoted).await;
    tokio::join!(canary.rests_as("Succeeded"), rollout::rests(&routed, "Healthy"));

    let _outage = Outage::of("prometheus");
    canary.wait_for("Prometheus to go", async || prometheus::query("up").await.is_err()).await;
    deploy(&canary, &routed, "shop:v3").await;
    let (failed, aborted) =
        tokio::join!(canary.rests_as("Failed"), rollout::rests(&routed, "Degraded"));
    for status in [failed, aborted] {
        assert!(status.to_string().contains("refused"), "{status:#}");
    }
    tokio::join!(ends_on_v2(canary_load), ends_on_v2(routed_load));
}

#[tokio::test]
async fn a_webhook_that_hangs_drips_or_floods_holds_up_neither_another_canary_nor_its_own_abort() {
    let shop = Shop::new("slow-hooks").await;
    let hook = |name: &str, kind: &str| json!({"name": name, "type": kind, "url": shop.hooks.url(&format!("/{name}")), "timeout": "30m"});
    let hooks = |hooks: Value| [json!({"analysis": {"webhooks": hooks}})];
    shop.hooks.answer("/abort", Answer::status(403));
    shop.hooks.answer(
        "/flood",
        Answer::status(200).body("x".repeat(1 << 20)).repeated(4096, Duration::ZERO),
    );
    shop.apply(&deployment("other", "other:v1", 1)).await;
    shop.apply(&canary("other", &hooks(json!([hook("flood", "rollout")])))).await;
    shop.initialize(
        graceful_pods(),
        &hooks(json!([hook("slow", "rollout"), hook("abort", "rollback")])),
    )
    .await;
    let load = shop.load().await;

    let (hangs, drips) = (
        Answer::status(200).after(Duration::from_secs(600)),
        Answer::status(200).body("x").repeated(600, Duration::from_secs(1)),
    );
    for (tag, answer) in [("v2", hangs), ("v3", drips)] {
        shop.hooks.answer("/slow", answer);
        shop.hooks.answer("/abort", Answer::status(403));
        let ours = format!("shop:{tag}");
        tokio::join!(shop.until_called("slow", 1), shop.deploy(&ours));
        let image = format!("other:{tag}");
        shop.set_image(DEPLOYMENT, "other", &image).await;
        shop.wait_for_object(DEPLOYMENT, "other-primary", "promoted", |it| {
            it.pointer(IMAGE).unwrap() == &image
        })
        .await;
        shop.until_at("Progressing", 25).await;
        shop.hooks.answer("/abort", Answer::status(200));
        shop.rests_as("Failed").await;
    }
    // Each reply was 4 GiB long. What was sent of it lay in the sockets' buffers.
    let floods = shop.hooks.calls("/flood").len();
    assert!(floods >= 4 && shop.hooks.bytes_sent() < floods << 25, "{}", shop.hooks.bytes_sent());
    assert_eq!(load.next(100).await.served_by("shop:v1"), 100);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_route_is_repaired_ahead_of_all_that_waits_for_the_write_rate() {
    const OTHERS: usize = 50;
    let shop =
        Shop::with(json!({"apis": only("canary"), "extraArgs": ["--write-rate=2"]}), "write-rate")
            .await;
    shop.initialize(graceful_pods(), &[]).await;
    // These have no target, and each is owed a status that says so.
    let others: Vec<Value> =
        (0..OTHERS).map(|index| canary(&format!("other-{index}"), &[])).collect();
    join_all(others.iter().map(|other| shop.apply(other))).await;
    shop.delete(TRAEFIK_SERVICE, "shop").await;
    shop.wait_for("the route to be back", async || shop.weights().await == [100]).await;
    let all = shop.list(CANARY, "").await;
    let waiting = all.iter().filter(|it| it["status"]["phase"] == "").count();
    assert!(waiting > OTHERS / 2, "only {waiting} were still waiting");
}
