//! A Canary's ConfigMaps and Secrets are part of its revision.

use penstock::sim::Prometheus;

use super::*;
use crate::canary::configs::configured;

const OLD_KEY: &str = "aHVudGVyMg==";
const NEW_KEY: &str = "c3dvcmRmaXNo";

fn shop() -> Release {
    Release { sim: configured(json!({})).0, kind: "Canary", name: "shop" }
}

fn change(release: &mut Release, kind: &str, name: &str, data: Value) {
    release.sim.patch(kind, name, &json!({"data": data}));
}

fn copy(release: &Release, kind: &str, name: &str) -> Value {
    release.sim.get(kind, &format!("{name}-primary"))["data"].take()
}

#[test]
fn an_undo_restores_a_config_map_and_names_the_secret_that_it_cannot() {
    let mut release = shop();
    change(&mut release, "ConfigMap", "app", json!({"mode": "b", "old": null}));
    change(&mut release, "Secret", "keys", json!({"key": NEW_KEY}));
    release.rests_as("Succeeded", "1");
    let pods = release.sim.pods_started("shop-primary");
    assert_eq!(release.give("undo"), "");
    release.rests_as("Failed", "1");
    assert_eq!(copy(&release, "ConfigMap", "app"), json!({"mode": "a", "old": "x"}));
    assert_eq!(copy(&release, "Secret", "keys")["key"], NEW_KEY);
    assert_eq!(release.sim.pods_started("shop-primary"), pods + 2);
    assert!(text(&release.status()["cause"]).contains("not kept: secret/keys"));
    let kept = format!("{:?}{}", release.sim.list("ControllerRevision"), release.stored());
    assert!(kept.contains("secret/keys") && !kept.contains(OLD_KEY) && !kept.contains(NEW_KEY));

    // That is just what runs, so there is nothing to release.
    change(&mut release, "ConfigMap", "app", json!({"mode": "a", "old": "x"}));
    release.rests_as("Succeeded", "1");
    assert_eq!(release.sim.pods_started("shop-primary"), pods + 2);
}

#[test]
fn an_undo_of_a_secret_alone_is_refused_by_name() {
    let mut release = shop();
    change(&mut release, "Secret", "keys", json!({"key": NEW_KEY}));
    release.rests_as("Succeeded", "1");
    assert!(release.give("undo").contains("differs only in secret/keys"));
}

#[test]
fn a_guard_keeps_a_secrets_earlier_values_for_just_as_long_as_it_lasts() {
    for is_bad in [true, false] {
        let mut release = shop();
        let annotations = json!({"penstock.dev/guard": "1h"});
        release.sim.patch("Canary", "shop", &json!({"metadata": {"annotations": annotations}}));
        change(&mut release, "Secret", "keys", json!({"key": NEW_KEY}));
        assert!(release.after(30 * MINUTE)["guard"].is_object());
        release.sim.set_prometheus(if is_bad {
            Prometheus::Value(0.0)
        } else {
            Prometheus::Working
        });
        release.rests_as(if is_bad { "Failed" } else { "Succeeded" }, "1");
        assert_eq!(copy(&release, "Secret", "keys")["key"], if is_bad { OLD_KEY } else { NEW_KEY });
        assert_eq!(format!("{:?}", release.sim.list("Secret")).contains(OLD_KEY), is_bad);
    }
}

/// As Kustomize's generators do it.
#[test]
fn an_undo_makes_a_pruned_config_map_again_and_refuses_to_start_pods_without_a_secret() {
    for (kind, name, volume) in [("ConfigMap", "app", 0), ("Secret", "keys", 1)] {
        let mut release = shop();
        change(&mut release, kind, "next", json!({"key": NEW_KEY}));
        let mut template = release.sim.get("Deployment", "shop")["spec"]["template"].take();
        let volume = &mut template["spec"]["volumes"][volume];
        *volume = serde_json::from_str(&volume.to_string().replace(name, "next")).unwrap();
        release.sim.patch("Deployment", "shop", &json!({"spec": {"template": template}}));
        release.sim.delete(kind, name);
        release.rests_as("Succeeded", "1");
        assert!(copy(&release, kind, name).is_null());
        if kind == "Secret" {
            assert!(release.give("undo").contains("which is gone"));
            continue;
        }
        assert_eq!(release.give("undo"), "");
        release.rests_as("Failed", "1");
        assert_eq!(copy(&release, kind, name)["mode"], "a");
    }
}

#[test]
fn a_renewed_secret_brings_no_undone_image_back() {
    let mut release = shop();
    release.apply("2");
    release.rests_as("Succeeded", "2");
    assert_eq!(release.give("undo"), "");
    release.after(RELEASE);
    change(&mut release, "Secret", "keys", json!({"key": NEW_KEY}));
    release.rests_as("Failed", "1");
    change(&mut release, "ConfigMap", "app", json!({"mode": "fixed"}));
    release.rests_as("Succeeded", "2");
}
