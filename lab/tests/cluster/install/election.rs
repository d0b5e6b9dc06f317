//! Two replicas, one Lease.

use jiff::{SignedDuration, Timestamp};
use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Answer, Operator, Webhooks};

use super::*;
use crate::shop::{Shop, graceful_pods, measured};

async fn lease(shop: &Shop) -> Value {
    shop.get(LEASE, shop.operator.release()).await["spec"].take()
}

async fn leads(ns: &Namespace, operator: &Operator) {
    ns.wait_for("the standby to lead", async || operator.is_leading().await).await;
}

async fn writes(operator: &Operator) -> bool {
    operator.metrics().await.contains("penstock_writes_total")
}

#[tokio::test]
async fn the_standby_finishes_a_release_whose_leader_is_killed_and_no_request_is_dropped() {
    let mut shop = Shop::new("failover").await;
    let standby = shop.operator.standby().await;
    shop.hooks.answer("/confirm-promotion", Answer::status(403));
    shop.initialize(graceful_pods(), &[measured(), shop.with_hooks(&["confirm-promotion"])]).await;
    let (load, history) = (shop.load().await, shop.record(CANARY, "shop").await);
    shop.deploy("shop:v2").await;
    shop.until_at("WaitingPromotion", 50).await;
    assert!(!standby.is_leading().await && !writes(&standby).await);

    shop.operator.kill();
    let last = lease(&shop).await;
    shop.hooks.answer("/confirm-promotion", Answer::status(200));
    shop.rests_as("Succeeded").await;
    assert_eq!(load.next(150).await.served_by("shop:v2"), 150);
    load.stop().await.assert_no_drops();
    assert_eq!(history.values("/status/canaryWeight"), [0, 25, 50, 0]);

    let (taken, time) =
        (lease(&shop).await, |value: &Value| value.as_str().unwrap().parse::<Timestamp>().unwrap());
    assert!(
        time(&taken["acquireTime"]).duration_since(time(&last["renewTime"]))
            >= SignedDuration::from_secs(15)
    );
    assert!(writes(&standby).await && taken["leaseTransitions"] == 1);
}

#[tokio::test]
async fn two_replicas_with_no_flag_call_each_hook_once() {
    let ns = Namespace::new("no-flag").await;
    let mut operator = ns.idle_operator(json!({})).await.without("--leader-elect");
    operator.launch();
    leads(&ns, &operator).await;
    let standby = operator.standby().await;
    let shop = Shop { ns, operator, hooks: Webhooks::start().await };
    shop.initialize(abrupt_pods(), &[shop.with_hooks(&["pre-rollout", "rollout"])]).await;
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;
    assert_eq!(["/pre-rollout", "/rollout"].map(|path| shop.hooks.calls(path).len()), [1, 2]);
    assert!(standby.readiness().await.contains("standing by") && !writes(&standby).await);
}

#[tokio::test]
async fn with_no_rights_on_leases_it_names_the_cure_and_runs_once_the_election_is_off() {
    let ns = Namespace::new("no-lease").await;
    let without_rights = async |values: Value| {
        let mut operator = ns.idle_operator(values).await.without("--leader-elect");
        let binding = Kind("rbac.authorization.k8s.io/v1", "RoleBinding");
        ns.delete(binding, &format!("{}-election", operator.release())).await;
        // The authorizer learns of that through a watch.
        let (lease, user) = (operator.release(), operator.user());
        let ask = format!("kubectl -n {} auth can-i update leases/{lease} --as {user}", ns.name());
        ns.wait_for("the rights to go", async || run(&ask) == Err("no\n".to_owned())).await;
        operator.launch();
        operator
    };
    let refused = without_rights(json!({})).await;
    let cure = "allow get, create and update on leases";
    ns.wait_for("the cure", async || refused.log().contains(cure)).await;
    assert!(!refused.is_leading().await);
    let alone = without_rights(json!({"extraArgs": ["-enable-leader-election=false"]})).await;
    leads(&ns, &alone).await;
}

#[tokio::test]
async fn sigterm_hands_over_without_waiting_for_the_lease() {
    let mut shop =
        Shop::with(json!({"extraArgs": ["--leader-election-lease-duration=1h"]}), "handover").await;
    let standby = shop.operator.standby().await;
    shop.operator.terminate().await;
    leads(&shop, &standby).await;
    shop.initialize(abrupt_pods(), &[]).await;
}

#[tokio::test]
async fn upstreams_rights_on_leases_are_enough() {
    let ns = Namespace::new("no-watch").await;
    let mut operator = ns.idle_operator(json!({})).await;
    let rules = json!([{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["create", "get", "update"]}]);
    ns.patch(
        Kind("rbac.authorization.k8s.io/v1", "Role"),
        &format!("{}-election", operator.release()),
        json!({"rules": rules}),
    )
    .await;
    operator.launch();
    leads(&ns, &operator).await;
    let standby = operator.standby().await;
    operator.terminate().await;
    leads(&ns, &standby).await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_past_its_lease_writes_nothing_more() {
    let mut shop = Shop::new("frozen").await;
    shop.initialize(abrupt_pods(), &[]).await;
    let mut standby = shop.operator.standby().await;
    shop.operator.freeze(true);
    leads(&shop, &standby).await;
    standby.kill();

    let audit = shop.audit_log();
    shop.set_image(DEPLOYMENT, "shop", "shop:v2").await;
    shop.operator.freeze(false);
    shop.operator.exits().await;
    assert!(shop.operator.log().contains("stopped writing"));
    assert!(!audit.by(shop.operator.user()).iter().any(|request| request.is_write()));
}

#[tokio::test]
async fn a_leader_outlives_its_leases_deletion_and_stops_when_it_cannot_renew() {
    let mut shop = Shop::new("renewal").await;
    let name = shop.operator.release().to_owned();
    shop.delete(LEASE, &name).await;
    shop.wait_for("the Lease to be back", async || shop.find(LEASE, &name).await.is_some()).await;

    shop.delete(Kind("rbac.authorization.k8s.io/v1", "RoleBinding"), &format!("{name}-election"))
        .await;
    shop.operator.exits().await;
    assert!(
        shop.operator.log().contains(&format!("stopped writing: cannot renew the Lease {name}"))
    );
}
