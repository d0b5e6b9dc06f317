use futures::future::join_all;

use super::*;
use crate::daemonset::{POOL, add_nodes};
use crate::install::agent;
use crate::shop::{has_own_cluster, only};

const STOPS: [&str; 5] = ["running", "canary", "paused", "failed", "rolling"];
const NODES: usize = 4;
const PREFIX: &str = "extendeddaemonset.datadoghq.com";

/// One node has resources by an annotation, and another by a Setting.
pub async fn apply(ns: &Namespace, stop: &str) {
    add_nodes(ns, 0..NODES).await;
    let key = format!("resources.{PREFIX}/{}.agent.agent", ns.name());
    ns.patch(
        NODE,
        &format!("{}-2", ns.name()),
        json!({"metadata": {"annotations": {key: r#"{"limits":{"cpu":"1"}}"#}}}),
    )
    .await;
    let selector = json!({"matchLabels": {"kubernetes.io/hostname": format!("{}-3", ns.name()), POOL: ns.name()}});
    let containers = json!([{"name": "agent", "resources": {"limits": {"memory": "1Gi"}}}]);
    let spec = json!({"reference": {"kind": EDS.1, "name": "agent"}, "nodeSelector": selector, "containers": containers});
    ns.apply(&json!({"apiVersion": EDS.0, "kind": "ExtendedDaemonsetSetting", "metadata": {"name": "large"}, "spec": spec})).await;
    let mut manifest = agent(
        ns,
        if stop == "rolling" { Value::Null } else { json!({"replicas": 1, "duration": "30m"}) },
    );
    manifest["spec"]["strategy"]["rollingUpdate"] = json!({"slowStartAdditiveIncrease": NODES});
    ns.apply(&manifest).await;
}

pub async fn runs(ns: &Namespace, image: &str) {
    let is_everywhere = async || {
        let pods = ns.list(POD, "").await;
        pods.len() == NODES
            && pods.iter().all(|pod| {
                pod["spec"]["containers"][0]["image"] == image
                    && pod["metadata"]["deletionTimestamp"].is_null()
            })
    };
    ns.wait_within(PATIENCE, &format!("{image} on each node"), is_everywhere).await;
    until(ns, EDS, "agent", |status| status["ready"] == NODES && status["upToDate"] == NODES).await;
}

pub async fn annotate(ns: &Namespace, key: &str, value: &Value) {
    ns.patch(
        EDS,
        "agent",
        json!({"metadata": {"annotations": {format!("{PREFIX}/{key}"): value}}}),
    )
    .await;
}

async fn position(ns: &Namespace) -> Value {
    let status = &ns.get(EDS, "agent").await["status"];
    json!([status["state"], status["activeReplicaSet"], status["canary"]])
}

async fn reach(stop: &str, ns: &Namespace) {
    apply(ns, stop).await;
    runs(ns, "agent:v1").await;
    if stop == "running" {
        return;
    }
    ns.set_image(EDS, "agent", "agent:v2").await;
    let is_new = |pod: &Value| pod["spec"]["containers"][0]["image"] == "agent:v2";
    ns.wait_within(PATIENCE, "a new pod", async || ns.list(POD, "").await.iter().any(is_new)).await;
    match stop {
        "paused" => annotate(ns, "canary-paused", &json!("true")).await,
        "rolling" => annotate(ns, "rolling-update-paused", &json!("true")).await,
        "failed" => {
            let name = ns.get(EDS, "agent").await["status"]["canary"]["replicaSet"].take();
            let failed = json!({"type": "Canary-Failed", "status": "True", "reason": "Manually failed", "lastTransitionTime": format!("{:.0}", jiff::Timestamp::now())});
            ns.patch_status(
                ERS,
                name.as_str().unwrap(),
                json!({"status": {"conditions": [failed]}}),
            )
            .await;
            runs(ns, "agent:v1").await;
        }
        _ => {}
    }
}

#[tokio::test]
#[ignore = "needs the ExtendedDaemonSet controller"]
async fn its_controller_is_taken_over_in_each_state_and_takes_back() {
    if !has_own_cluster(&["--no-crds"]) {
        return;
    }
    install_upstream_crds();
    let stops =
        join_all(STOPS.map(async |stop| (stop, Namespace::new(&format!("eds-{stop}")).await)))
            .await;
    // One at a time, since upstream mixes up objects of one name in different namespaces.
    for (stop, ns) in &stops {
        let _upstream = eds(ns.name());
        reach(stop, ns).await;
        tokio::time::sleep(Duration::from_secs(4)).await;
    }
    let ends_on =
        |stop: &str| if ["running", "failed"].contains(&stop) { "agent:v1" } else { "agent:v2" };
    for (stop, ns) in &stops {
        record(ns, &format!("ExtendedDaemonSet-{stop}"), ends_on(stop)).await;
        let (is_clear, report) = migrate(ns);
        println!("{report}");
        assert!(is_clear, "{stop}");
    }
    upgrade_crds();
    join_all(stops.iter().map(async |(stop, ns)| {
        let before = (pods(ns).await, position(ns).await);
        let _operator = ns.operator(json!({"apis": only("daemonset")})).await;
        until(ns, EDS, "agent", |status| !status["record"].is_null()).await;
        stays(ns, 4, &before, async || position(ns).await).await;
        annotate(ns, "rolling-update-paused", &Value::Null).await;
        annotate(ns, "canary-valid", &before.1[2]["replicaSet"]).await;
        runs(ns, ends_on(stop)).await;
        // So that upstream gets back a replica set that Penstock made.
        if *stop == "rolling" {
            ns.set_image(EDS, "agent", "agent:v3").await;
            runs(ns, "agent:v3").await;
        }
    }))
    .await;
    for (_, ns) in &stops {
        let (before, _upstream) = ((pods(ns).await, position(ns).await), eds(ns.name()));
        let is_synced =
            |set: &Value| set["status"]["conditions"].to_string().contains("LastFullSync");
        ns.wait_for("upstream to be at work", async || {
            ns.list(ERS, "").await.iter().any(is_synced)
        })
        .await;
        stays(ns, 8, &before, async || position(ns).await).await;
    }
}
