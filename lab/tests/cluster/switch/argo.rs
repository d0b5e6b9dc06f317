use futures::future::join_all;
use penstock_lab::kit::Load;
use penstock_lab::kit::manifests::deployment;

use super::*;
use crate::rollout::{example, rests};
use crate::shop::{Shop, graceful_pods, has_own_cluster, merge, only};

const STOPS: [&str; 10] = [
    "healthy",
    "paused",
    "analysing",
    "aborted",
    "delayed",
    "basic",
    "header-route",
    "experimenting",
    "preview",
    "verifying",
];

/// Its analysis measures every second, and ends when the Rollout is promoted in full.
pub async fn apply(ns: &Namespace, stop: &str) {
    let judged = json!({"templates": [{"templateName": "up"}]});
    let provider = json!({"prometheus": {"address": prometheus::url(), "query": "vector(1)"}});
    let metric = json!({"name": "up", "interval": "2s", "count": 8, "successCondition": "result[0] == 1", "provider": provider});
    ns.apply(&json!({"apiVersion": ARGO, "kind": "AnalysisTemplate", "metadata": {"name": "up"}, "spec": {"metrics": [metric]}})).await;
    let header = json!({"setHeaderRoute": {"name": "beta", "match": [{"headerName": "x-beta", "headerValue": {"exact": "yes"}}]}});
    let trial = json!({"experiment": {"duration": "15s", "templates": [{"name": "trial", "specRef": "canary"}]}});
    let (name, strategy) = match stop {
        "analysing" => {
            ("traefik", json!({"canary": {"steps": [{"setWeight": 25}, {"analysis": judged}]}}))
        }
        "experimenting" => ("traefik", json!({"canary": {"steps": [{"setWeight": 25}, trial]}})),
        "delayed" => ("traefik", json!({"canary": {"scaleDownDelaySeconds": 150}})),
        "basic" => (
            "traefik",
            json!({"canary": {"trafficRouting": null, "canaryService": null, "stableService": null, "steps": [{"setWeight": 35}, {"pause": {}}]}}),
        ),
        "header-route" => (
            "istio",
            json!({"canary": {"trafficRouting": {"managedRoutes": [{"name": "beta"}]}, "steps": [{"setWeight": 25}, header, {"pause": {}}]}}),
        ),
        "preview" => ("blue-green", json!({"blueGreen": {"postPromotionAnalysis": null}})),
        "verifying" => (
            "blue-green",
            json!({"blueGreen": {"autoPromotionEnabled": true, "postPromotionAnalysis": {"templates": judged["templates"], "args": null}}}),
        ),
        _ => ("traefik", json!({"canary": {"abortScaleDownDelaySeconds": 1}})),
    };
    let mut manifests = example(ns, name);
    merge(
        &mut manifests[0]["spec"],
        &json!({"strategy": strategy, "template": graceful_pods()["spec"]["template"]}),
    );
    // Upstream's CRD fills this in, and ours does not. Upstream's hash depends on it.
    manifests[0]["spec"]["template"]["spec"]["containers"][0]["ports"][0]["protocol"] =
        json!("TCP");
    for manifest in manifests.iter().rev() {
        ns.apply(manifest).await;
    }
}

async fn traffic(ns: &Namespace) -> Value {
    let specs = |objects: Vec<Value>, part: &str| -> Value {
        objects.iter().map(|it| it["spec"][part].clone()).collect()
    };
    let (status, services, routes) = (
        &ns.get(ROLLOUT, "shop").await["status"],
        ns.list(SERVICE, "").await,
        ns.list(KINDS[17], "").await,
    );
    let names: Value = specs(routes, "http")[0]
        .as_array()
        .into_iter()
        .flatten()
        .map(|rule| rule["name"].clone())
        .collect();
    json!([
        weight(ns).await,
        specs(services, "selector"),
        names,
        status["phase"],
        status["currentStepIndex"],
        status["stableRS"],
        status["currentPodHash"]
    ])
}

async fn reach(stop: &'static str) -> (&'static str, Namespace) {
    let ns = Namespace::new(&format!("ar-{stop}")).await;
    apply(&ns, stop).await;
    let _upstream = argo(&ns, false);
    let reaches =
        async |condition: &dyn Fn(&Value) -> bool| until(&ns, ROLLOUT, "shop", condition).await;
    let first = reaches(&|status| status["phase"] == "Healthy").await["stableRS"].take();
    if stop != "healthy" {
        ns.set_image(ROLLOUT, "shop", "shop:v2").await;
    }
    let is_running = |run: &Value| run["status"] == "Running";
    match stop {
        "healthy" => json!(null),
        "analysing" => {
            reaches(&|status| is_running(&status["canary"]["currentStepAnalysisRunStatus"])).await
        }
        "verifying" => {
            reaches(&|status| is_running(&status["blueGreen"]["postPromotionAnalysisRunStatus"]))
                .await
        }
        "experimenting" => {
            reaches(&|status| status["canary"]["currentExperiment"].is_string()).await
        }
        _ => reaches(&|status| status["phase"] == "Paused").await,
    };
    if stop == "aborted" {
        ns.patch_status(ROLLOUT, "shop", json!({"status": {"abort": true}})).await;
        reaches(&|status| status["phase"] == "Degraded" && status["replicas"] == 4).await;
    } else if stop == "delayed" {
        ns.patch_status(ROLLOUT, "shop", json!({"status": {"pauseConditions": null}})).await;
        reaches(&|status| status["phase"] == "Healthy" && status["stableRS"] != first).await;
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    (stop, ns)
}

#[tokio::test]
#[ignore = "needs Argo Rollouts"]
async fn argo_is_taken_over_in_each_state_and_takes_back() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    install_upstream_crds();
    let stops = join_all(STOPS.map(reach)).await;
    for (stop, ns) in &stops {
        record(
            ns,
            &format!("Rollout-{stop}"),
            if ["healthy", "aborted"].contains(stop) { "shop:v1" } else { "shop:v2" },
        )
        .await;
        let (is_clear, report) = migrate(ns);
        println!("{report}");
        // An experiment's time runs on while nobody serves it.
        assert!(is_clear || *stop == "experimenting", "{stop}");
    }
    upgrade_crds();
    let shops = join_all(stops.into_iter().map(async |(stop, ns)| {
        let load: Option<Load> = if stop == "header-route" { None } else { Some(ns.load().await) };
        let before = (pods(&ns).await, traffic(&ns).await);
        let mut operator = ns.idle_operator(json!({"apis": only("rollout")})).await;
        operator.launch();
        let shop = Shop { operator, hooks: penstock_lab::kit::Webhooks::start().await, ns };
        until(&shop, ROLLOUT, "shop", |status| !status["state"].is_null()).await;
        if stop != "experimenting" {
            stays(&shop, 4, &before, async || traffic(&shop).await).await;
        }
        shop.patch_status(ROLLOUT, "shop", json!({"status": {"pauseConditions": null}})).await;
        until(&shop, ROLLOUT, "shop", |status| {
            status["waitingFor"].is_null() || status["abort"] == true
        })
        .await;
        rests(&shop, if stop == "aborted" { "Degraded" } else { "Healthy" }).await;
        if let Some(load) = load {
            let tally = load.stop().await;
            println!("{stop}: {} requests", tally.total());
            tally.assert_no_drops();
        }
        shop
    }))
    .await;

    // One is given a revision of Penstock's making, and then has Argo come back while Penstock runs.
    let template = &deployment("shop", "shop:v3", 1)["spec"]["template"];
    shops[0].patch(ROLLOUT, "shop", json!({"spec": {"template": template}})).await;
    until(&shops[0], ROLLOUT, "shop", |status| status["phase"] != "Healthy").await;
    shops[0].patch_status(ROLLOUT, "shop", json!({"status": {"promoteFull": true}})).await;
    rests(&shops[0], "Healthy").await;
    join_all(shops.into_iter().enumerate().map(async |(index, mut shop)| {
        let before = (pods(&shop).await, traffic(&shop).await);
        if index > 0 {
            shop.operator.kill();
        }
        let _upstream = argo(&shop, index == 0);
        stays(&shop, 20, &before, async || traffic(&shop).await).await;
        assert!(index > 0 || shop.operator.log().contains("holds the Lease"));
    }))
    .await;
}
