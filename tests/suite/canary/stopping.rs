//! An abort, or the promoted template, stops a release from any state.

use penstock::sim::{DRAIN_DELAY, Sim};
use serde_json::{Value, json};

use super::configs::configured;
use crate::shop::*;

const HPA: &str = "HorizontalPodAutoscaler";

type Edit = fn(&mut Shop);

/// Each keeps a release from moving on.
const OBSTACLES: [Edit; 7] = [
    |shop| shop.edit(json!({"analysis": {"stepWeights": [5, 50]}})),
    |shop| shop.edit(json!({"suspend": true})),
    |shop| shop.edit(json!({"suspend": true, "analysis": {"interval": "soon"}})),
    |shop| shop.edit(json!({"targetRef": {"name": "typo"}})),
    |shop| {
        shop.edit(
            json!({"autoscalerRef": {"apiVersion": "autoscaling/v2", "kind": HPA, "name": "typo"}}),
        )
    },
    |shop| shop.delete("Secret", "keys"),
    |shop| shop.patch("Deployment", "shop", &json!({"spec": {"strategy": {"type": "OnDelete"}}})),
];

fn held_at_20(obstacle: Edit) -> Shop {
    let mut shop = configured(json!({}));
    shop.deploy("shop:2");
    shop.until_share(20);
    obstacle(&mut shop);
    shop.pass(5 * MINUTE);
    assert_eq!(shop.canary_share(), 20);
    shop
}

#[test]
fn an_abort_works_whatever_holds_the_release() {
    for obstacle in OBSTACLES {
        let mut shop = held_at_20(obstacle);
        shop.abort();
        assert_eq!((shop.phase().as_str(), shop.canary_share()), ("Failed", 0));
        shop.pass(DRAIN_DELAY.as_secs());
        assert_eq!((shop.replicas("shop"), shop.primary_image().as_str()), (0, "shop:1"));
    }
}

#[test]
fn so_does_putting_the_promoted_template_back() {
    for obstacle in OBSTACLES {
        let mut shop = held_at_20(obstacle);
        shop.deploy("shop:1");
        assert_eq!(shop.canary_share(), 0);
        shop.pass(DRAIN_DELAY.as_secs());
        assert_eq!((shop.phase().as_str(), shop.replicas("shop")), ("Succeeded", 0));
    }
}

#[test]
fn the_next_image_does_not_inherit_the_share() {
    for obstacle in OBSTACLES {
        let mut shop = held_at_20(obstacle);
        shop.deploy("shop:3");
        assert_eq!(shop.canary_share(), 0);
        shop.pass(HOUR);
        assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 0]);
    }
}

#[test]
fn a_template_that_names_a_missing_config_map_gets_nothing_and_can_be_aborted() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    let volumes = json!([{"configMap": {"name": "typo"}}]);
    shop.patch(
        "Deployment",
        "shop",
        &json!({"spec": {"template": {"spec": {"volumes": volumes}}}}),
    );
    shop.pass(0);
    assert!(shop.canary_share() == 0 && shop.waiting_for().contains("ConfigMap typo.default"));
    shop.abort();
    shop.pass(MINUTE);
    assert_eq!((shop.phase().as_str(), shop.replicas("shop")), ("Failed", 0));
}

#[test]
fn a_refused_canary_is_still_checked_and_has_a_deadline() {
    for (image, minutes, cause) in
        [("shop:2-fail", 3, "success rate"), ("shop:2", 10, "more than one strategy")]
    {
        let mut shop = Shop::at_weight(json!({}), image, 10);
        shop.edit(json!({"analysis": {"stepWeights": [5, 50]}}));
        shop.pass(minutes * MINUTE - 1);
        assert!(shop.canary_share() == 10 && shop.status()["waitingFor"]["until"].is_string());
        shop.pass(2);
        assert_eq!((shop.phase().as_str(), shop.canary_share()), ("Failed", 0));
        assert!(text(&shop.condition("Promoted")["message"]).contains(cause));
    }
}

#[test]
fn a_refused_canary_still_follows_its_count() {
    let mut shop = Shop::initialized(json!({}));
    shop.edit(json!({"provider": "kuma"}));
    shop.scale("shop", 5);
    shop.pass(MINUTE);
    assert_eq!((shop.replicas("shop-primary"), shop.replicas("shop")), (5, 0));
}

/// With a new image and new configuration, both of which the primary has been given.
fn promoting(phase: &str, strategy: &Value) -> Shop {
    let mut shop = configured(json!({}));
    shop.patch("Deployment", "shop", &json!({"spec": {"strategy": strategy}}));
    shop.patch("Secret", "keys", &json!({"data": {"key": "bmV3"}}));
    shop.deploy("shop:2");
    shop.until("the copy", |sim| {
        sim.get("Deployment", "shop-primary").to_string().contains("shop:2")
    });
    if phase == "Failed" {
        shop.limit_ready_pods("shop-primary", Some(1));
    }
    shop.until_phase(phase);
    assert_eq!(shop.get("Secret", "keys-primary")["data"]["key"], "bmV3");
    shop
}

#[test]
fn a_promotion_is_taken_back_with_its_configuration() {
    let stops: [(Edit, &str); 2] = [
        (Shop::abort, "Failed"),
        (
            |shop| {
                shop.patch("Secret", "keys", &json!({"data": {"key": "aHVudGVyMg=="}}));
                shop.deploy("shop:1");
            },
            "Succeeded",
        ),
    ];
    for phase in ["Promoting", "Finalising", "Failed"] {
        for strategy in [json!({"type": "RollingUpdate"}), json!({"type": "Recreate"})] {
            for (stop, end) in stops {
                let mut shop = promoting(phase, &strategy);
                stop(&mut shop);
                shop.limit_ready_pods("shop-primary", None);
                shop.until("the primary to be back", |sim| {
                    let serving =
                        if sim.share("shop", "shop") == 100 { "shop" } else { "shop-primary" };
                    let status = sim.get("Deployment", serving)["status"].take();
                    assert!(
                        end == "Succeeded" || status["availableReplicas"] != 0,
                        "{phase} {strategy}"
                    );
                    sim.get("Deployment", "shop")["spec"]["replicas"] == 0
                });
                shop.rests_as(end, "shop:1");
                assert_eq!(shop.get("Secret", "keys-primary")["data"]["key"], "aHVudGVyMg==");
                assert_eq!(shop.said("Starting canary analysis"), 1);
            }
        }
    }
}

#[test]
fn a_promotion_is_taken_back_even_if_the_target_has_gone() {
    let mut shop = promoting("Promoting", &json!({"type": "RollingUpdate"}));
    shop.delete("Deployment", "shop");
    shop.abort();
    shop.pass(MINUTE);
    assert_eq!(
        (shop.primary_image().as_str(), shop.share("shop", "shop-primary")),
        ("shop:1", 100)
    );
}

#[test]
fn a_fix_does_not_wait_for_the_primary_that_it_is_to_mend() {
    let has_fix = |sim: &Sim| sim.get("Deployment", "shop-primary").to_string().contains("shop:2");
    for (ready, patience) in [(0, 0), (1, MINUTE)] {
        let mut shop = Shop::initialized(json!({}));
        shop.pass(MINUTE);
        shop.limit_ready_pods("shop-primary", Some(ready));
        shop.deploy("shop:2");
        shop.pass(patience + 3);
        assert!(shop.canary_share() > 0, "{}", shop.waiting_for());
        shop.until("the fix in the primary", has_fix);
        shop.limit_ready_pods("shop-primary", None);
        shop.rests_as("Succeeded", "shop:2");
        assert!(!shop.history("phase").contains(&json!("Failed")));
    }
}

#[test]
fn a_fix_does_not_wait_for_the_deadline_of_a_promotion_that_is_stuck() {
    let mut shop = promoting("Promoting", &json!({"type": "RollingUpdate"}));
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.pass(2 * MINUTE);
    shop.deploy("shop:3");
    assert_eq!(shop.phase(), "Progressing");
}

#[test]
fn the_promoted_template_brings_a_failed_canary_to_rest() {
    let mut shop = Shop::at_weight(json!({}), "shop:2-fail", 10);
    shop.rests_as("Failed", "shop:1");
    shop.deploy("shop:1");
    shop.rests_as("Succeeded", "shop:1");
    assert!(["Promoted", "Ready"].iter().all(|kind| shop.condition(kind)["status"] == "True"));
}

#[test]
fn another_audience_starts_the_analysis_again() {
    let beta = json!([{"headers": {"x-beta": {"exact": "yes"}}}]);
    let spec = json!({"provider": "istio", "analysis": {"match": beta}});
    let mut shop = Shop::at_weight(spec, "shop:2", 30);
    shop.edit(json!({"analysis": {"match": null}}));
    shop.rests_as("Succeeded", "shop:2");
    assert_eq!(shop.history("canaryWeight"), [0, 10, 20, 30, 0, 10, 20, 30, 0]);
}

#[test]
fn the_promoted_template_stops_a_promotion_even_if_its_secret_has_been_pruned() {
    let mut shop = configured(json!({}));
    let promoted =
        json!({"spec": {"template": shop.get("Deployment", "shop")["spec"]["template"]}});
    shop.patch("Deployment", "shop", &json!({"spec": {"template": {"spec": {"volumes": null}}}}));
    shop.deploy("shop:2");
    shop.delete("Secret", "keys");
    shop.until_phase("Finalising");
    shop.patch("Deployment", "shop", &promoted);
    shop.pass(HOUR);
    assert_eq!((shop.primary_image().as_str(), shop.canary_share()), ("shop:1", 0));
    assert_eq!(shop.get("Secret", "keys-primary")["data"]["key"], "aHVudGVyMg==");
}

#[test]
fn a_spec_that_is_past_its_budget_is_refused_and_can_still_be_aborted() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 20);
    let query = "{{ variables.v }}".repeat(60);
    let metric = |n| json!({"name": format!("m{n}"), "query": query, "templateVariables": {"v": "x".repeat(1000)}});
    shop.edit(json!({"analysis": {"metrics": (0..100).map(metric).collect::<Vec<_>>()}}));
    shop.pass(0);
    let accepted = shop.condition("Accepted");
    assert!(text(&accepted["message"]).contains("takes too much memory"), "{accepted}");
    shop.abort();
    assert_eq!(shop.canary_share(), 0);
}
