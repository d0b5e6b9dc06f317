//! Edits of the primary, which are shown and never fought.

use serde_json::{Value, json};

use super::configs::configured;
use crate::shop::*;

/// With `shop:2` promoted, and the primary as it was before.
fn promoted() -> (Shop, Value) {
    let mut shop = configured(json!({}));
    let before = shop.get("Deployment", "shop-primary");
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");
    (shop, before)
}

fn edits(before: &Value) -> [(&'static str, &'static str, Value); 3] {
    let undone = json!({
        "metadata": {"annotations": before["metadata"]["annotations"]},
        "spec": {"template": before["spec"]["template"]},
    });
    [
        ("Deployment", "shop-primary", undone),
        ("Deployment", "shop-primary", running("shop:hotfix")),
        ("ConfigMap", "app-primary", json!({"data": {"mode": "emergency"}})),
    ]
}

#[test]
fn an_edit_is_shown_with_its_author_and_left_alone_until_a_retry() {
    let (shop, before) = promoted();
    for (kind, name, edit) in edits(&before) {
        let mut shop = shop.clone();
        shop.patch(kind, name, &edit);
        let content = |shop: &Shop| ["spec", "data"].map(|it| shop.get(kind, name)[it].take());
        let edited = content(&shop);
        shop.restart_operator();
        shop.pass(HOUR);
        assert_eq!(content(&shop), edited);
        let words = format!("user has changed {kind} {name}.default");
        assert!(shop.waiting_for().contains(&words), "{}", shop.waiting_for());
        assert!(shop.waiting_for().ends_with("penstock retry canary/shop -n default"));
        assert_eq!(
            (shop.warned(&words), &shop.condition("Stalled")["reason"]),
            (1, &json!("Drifted"))
        );
        assert_eq!(shop.status_of("Canary", "shop")["result"], "Drifted");

        let revision = text(&shop.status()["lastAppliedSpec"]);
        shop.give("Canary", "shop", "retry", &revision);
        shop.until_share(10);
        shop.rests_as("Succeeded", "shop:2");
        assert_eq!(shop.get("ConfigMap", "app-primary")["data"]["mode"], "a");
        assert_eq!(shop.condition("Ready")["status"], "True");
    }
}

#[test]
fn a_new_revision_replaces_an_edit_only_if_it_passes() {
    let (mut shop, _) = promoted();
    shop.patch("Deployment", "shop-primary", &running("shop:hotfix"));
    shop.pass(MINUTE);
    shop.deploy("shop:3-fail");
    shop.rests_as("Failed", "shop:hotfix");
    shop.deploy("shop:4");
    shop.rests_as("Succeeded", "shop:4");
}

#[test]
fn undoing_the_edit_ends_the_drift() {
    let (mut shop, _) = promoted();
    for (mode, ready) in [("emergency", "False"), ("a", "True")] {
        shop.patch("ConfigMap", "app-primary", &json!({"data": {"mode": mode}}));
        shop.pass(MINUTE);
        assert_eq!(shop.condition("Ready")["status"], ready);
    }
}

#[test]
fn a_restart_of_the_primary_and_a_new_count_are_no_drift() {
    let (mut shop, _) = promoted();
    let metadata = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "noon"}});
    let spec = json!({"replicas": 3, "template": {"metadata": metadata}});
    shop.patch("Deployment", "shop-primary", &json!({"spec": spec}));
    shop.rests_as("Succeeded", "shop:2");
}
