//! Argo CD's health checks, in a Lua interpreter, on every status of real releases.

use std::collections::BTreeSet;

use mlua::{Lua, LuaSerdeExt, SerializeOptions, Table};
use penstock_lab::kit::Answer;
use penstock_lab::kit::kinds::*;

use super::*;
use crate::daemonset::add_nodes;
use crate::shop::Shop;

fn health(script: &str, object: &Value) -> String {
    let lua = Lua::new();
    lua.globals()
        .set(
            "obj",
            lua.to_value_with(object, SerializeOptions::new().serialize_unit_to_null(false))
                .unwrap(),
        )
        .unwrap();
    let result: Table =
        lua.load(script).eval().unwrap_or_else(|error| panic!("{error} on {object}"));
    result.get("status").unwrap()
}

fn ours(key: &str) -> String {
    let config = objects(&read("examples/argocd/argocd-cm.yaml")).remove(0);
    config["data"][format!("resource.customizations.health.{key}")].as_str().unwrap().to_owned()
}

/// Each value of a status field, with the health that it was given.
fn healths(script: &str, versions: &[Value], field: &str) -> BTreeSet<String> {
    let current = |it: &&Value| it["status"]["observedGeneration"] == it["metadata"]["generation"];
    assert!(
        versions.iter().filter(|it| !current(it)).all(|it| health(script, it) == "Progressing")
    );
    versions
        .iter()
        .filter(current)
        .map(|it| format!("{} is {}", it["status"][field].as_str().unwrap(), health(script, it)))
        .collect()
}

/// Every version of a Canary that waits at each gate, succeeds, fails and recovers.
async fn canary_versions(namespace: &str) -> Vec<Value> {
    let shop = Shop::new(namespace).await;
    let gates = [
        ("confirm-rollout", "Waiting"),
        ("confirm-traffic-increase", "WaitingTrafficIncrease"),
        ("confirm-promotion", "WaitingPromotion"),
    ];
    let history = shop.record(CANARY, "shop").await;
    shop.initialize(abrupt_pods(), &[shop.with_hooks(&gates.map(|(gate, _)| gate))]).await;
    gates.iter().for_each(|(gate, _)| shop.hooks.answer(&format!("/{gate}"), Answer::status(403)));
    shop.deploy("shop:v2").await;
    for (gate, phase) in gates {
        shop.until(phase, |status| status["phase"] == phase).await;
        shop.hooks.answer(&format!("/{gate}"), Answer::status(200));
    }
    shop.rests_as("Succeeded").await;
    shop.patch(CANARY, "shop", json!({"spec": {"progressDeadlineSeconds": 1}})).await;
    shop.deploy("shop:v3-crash").await;
    stands(&shop, CANARY, "shop", "Stalled").await;
    shop.deploy("shop:v2").await;
    let last = stands(&shop, CANARY, "shop", "Ready").await;

    [history.versions(), vec![last]].concat()
}

#[tokio::test]
async fn a_canary_is_suspended_at_its_gates() {
    let versions = canary_versions("health").await;
    let expected = [
        "Failed is Degraded",
        "Finalising is Progressing",
        "Initialized is Healthy",
        "Initializing is Progressing",
        "Progressing is Progressing",
        "Promoting is Progressing",
        "Succeeded is Healthy",
        "Waiting is Suspended",
        "WaitingPromotion is Suspended",
        "WaitingTrafficIncrease is Suspended",
    ];
    assert_eq!(Vec::from_iter(healths(&ours("flagger.app_Canary"), &versions, "phase")), expected);
    // The bundled check throws without one of these.
    for status in versions.iter().map(|it| &it["status"]) {
        assert!(status["phase"].is_string() && status["canaryWeight"].is_u64(), "{status}");
        assert!(
            status["conditions"].as_array().unwrap().iter().all(|it| it["message"].is_string()),
            "{status}"
        );
    }
}

#[tokio::test]
async fn an_extended_daemon_set_has_a_health() {
    let shop = Shop::serving("daemonset", "eds-health").await;
    add_nodes(&shop, 0..2).await;
    let history = shop.record(EDS, "agent").await;
    shop.apply(&agent(&shop, json!({"validationMode": "manual"}))).await;
    stands(&shop, EDS, "agent", "Ready").await;
    shop.set_image(EDS, "agent", "agent:v2").await;
    shop.wait_for_object(EDS, "agent", "a validation", |it| {
        it["status"]["waitingFor"]["reason"] == "Approval"
    })
    .await;
    shop.set_image(EDS, "agent", "agent:v3-crash").await;
    let last = stands(&shop, EDS, "agent", "Stalled").await;

    let seen = healths(
        &ours("datadoghq.com_ExtendedDaemonSet"),
        &[history.versions(), vec![last]].concat(),
        "state",
    );
    let expected = [
        "Canary Failed is Degraded",
        "Canary Paused is Suspended",
        "Canary is Progressing",
        "Canary is Suspended",
        "Running is Healthy",
        "Running is Progressing",
    ];
    assert_eq!(Vec::from_iter(seen), expected);
}

/// Every version of a Rollout that is analysed, paused and aborted, and its AnalysisRuns.
async fn rollout_versions(namespace: &str) -> [Vec<Value>; 2] {
    let shop = Shop::serving("rollout", namespace).await;
    let history = shop.record(ROLLOUT, "shop").await;
    shop.apply(&judge()).await;
    shop.apply(&rollout("shop", json!([judged(), {"pause": {}}]))).await;
    stands(&shop, ROLLOUT, "shop", "Ready").await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    shop.wait_for_object(ROLLOUT, "shop", "a pause", |it| it["status"]["phase"] == "Paused").await;
    shop.patch_status(ROLLOUT, "shop", json!({"status": {"abort": true}})).await;
    let last = stands(&shop, ROLLOUT, "shop", "Stalled").await;

    [[history.versions(), vec![last]].concat(), shop.list(Kind(ROLLOUT.0, "AnalysisRun"), "").await]
}

#[tokio::test]
async fn a_rollout_has_only_the_phases_that_the_bundled_check_knows() {
    let [versions, _] = rollout_versions("ro-health").await;
    let phases: BTreeSet<_> =
        versions.iter().filter_map(|it| it["status"]["phase"].as_str()).collect();
    assert_eq!(phases, ["Degraded", "Healthy", "Paused", "Progressing"].into());
}

#[tokio::test]
#[ignore = "needs PENSTOCK_ARGOCD"]
async fn argo_cds_bundled_checks_take_every_status() {
    let checkout = PathBuf::from(env::var_os("PENSTOCK_ARGOCD").expect("set PENSTOCK_ARGOCD"));
    let [rollouts, runs] = rollout_versions("ro-bundled").await;
    for (kind, versions) in [
        ("flagger.app/Canary", canary_versions("bundled").await),
        ("argoproj.io/Rollout", rollouts),
        ("argoproj.io/AnalysisRun", runs),
    ] {
        let file = checkout.join(format!("resource_customizations/{kind}/health.lua"));
        let script = fs::read_to_string(file).unwrap();
        let seen: BTreeSet<_> = versions.iter().map(|object| health(&script, object)).collect();
        assert!(seen.contains("Healthy"), "{kind}: {seen:?}");
    }
}
