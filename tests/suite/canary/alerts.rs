use penstock::sim::{Prometheus, Reply};
use serde_json::{Value, json};

use super::metric_templates::secret;
use crate::shop::*;

/// Each provider posts to the path of its name.
fn add_provider(shop: &mut Shop, name: &str) {
    let spec = json!({"type": "slack", "address": format!("http://chat/{name}")});
    shop.patch("AlertProvider", name, &json!({"spec": spec}));
}

fn subscribe(shop: &mut Shop, alerts: &[(&str, Option<&str>)]) {
    let alert = |(name, severity): &(&str, Option<&str>)| json!({"name": name, "severity": severity, "providerRef": {"name": name}});
    shop.edit(json!({"analysis": {"alerts": alerts.iter().map(alert).collect::<Vec<_>>()}}));
}

fn told(shop: &Shop, provider: &str) -> Vec<String> {
    shop.called(provider).iter().map(|payload| text(&payload["text"])).collect()
}

fn on_call(spec: Value) -> Shop {
    let mut shop = Shop::initialized(spec);
    add_provider(&mut shop, "on-call");
    subscribe(&mut shop, &[("on-call", Some("error"))]);
    shop
}

#[test]
fn each_severity_gets_its_own_and_the_worse() {
    let mut shop = Shop::applied(hooks(&["confirm-rollout"]));
    ["all", "warn", "error"].iter().for_each(|name| add_provider(&mut shop, name));
    let twice = ("all", Some("error"));
    subscribe(&mut shop, &[("all", None), ("warn", Some("warn")), ("error", Some("error")), twice]);
    shop.until_phase("Initialized");
    shop.set_reply("/confirm-rollout", Reply::No);
    shop.deploy("shop:fail");
    shop.pass(HOUR);
    shop.set_reply("/confirm-rollout", Reply::Yes);
    shop.rests_as("Failed", "shop:1");
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");

    let all = told(&shop, "all");
    let expected = [
        "initialization",
        "waiting",
        "New revision",
        "threshold",
        "New revision",
        "promotion finished",
    ];
    assert_eq!(all.len(), expected.len(), "{all:#?}");
    assert!(all.iter().zip(expected).all(|(alert, part)| alert.contains(part)), "{all:#?}");
    assert_eq!(told(&shop, "warn"), [all[1].as_str(), &all[3]]);
    assert_eq!(told(&shop, "error"), [all[3].as_str()]);
    assert_eq!(
        all[1],
        "Warning: shop.default\nCanary is waiting for approval.\nTarget: Deployment/shop.default\n\
         Images: shop:1 → shop:fail\nRun: penstock promote canary/shop -n default\n\
         Run: penstock abort canary/shop -n default"
    );
}

#[test]
fn every_move_to_failed_sends_one_alert_with_its_cause() {
    type Mishap = fn(&mut Shop);
    let cases: [(Value, &str, Mishap, &str); 8] = [
        (json!({}), "shop:fail", |_| {}, "success rate 0.00%"),
        (json!({}), "shop:unready", |_| {}, "Progress deadline exceeded"),
        (json!({}), "shop:crash", |_| {}, "Containers keep restarting"),
        (json!({}), "shop:2", |shop| shop.set_prometheus(Prometheus::Down), "is unavailable"),
        (hooks(&["rollback"]), "shop:2", |_| {}, "Manual webhook invoked"),
        (
            hooks(&["pre-rollout"]),
            "shop:2",
            |shop| shop.set_reply("/pre-rollout", Reply::No),
            "pre-rollout failed HTTP 403",
        ),
        (
            json!({}),
            "shop:2",
            |shop| {
                shop.until_phase("Promoting");
                shop.limit_ready_pods("shop-primary", Some(0));
            },
            "Promotion failed",
        ),
        (
            json!({}),
            "shop:fail",
            |shop| {
                shop.until_share(10);
                shop.refuse_writes("TraefikService", "shop", true);
            },
            "success rate 0.00%",
        ),
    ];
    for (spec, image, mishap, cause) in cases {
        let mut shop = on_call(spec);
        shop.deploy(image);
        mishap(&mut shop);
        shop.until_phase("Failed");
        // Before its delivery is stored, a restart would repeat it.
        shop.pass(1);
        shop.restart_operator();
        shop.pass(HOUR);
        let alerts = told(&shop, "on-call");
        assert!(matches!(&alerts[..], [only] if only.contains(cause)), "{cause}: {alerts:#?}");
    }
}

#[test]
fn a_provider_lost_mid_release_stops_neither_it_nor_the_others() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    add_provider(&mut shop, "team");
    subscribe(&mut shop, &[("gone", None), ("team", None)]);
    shop.rests_as("Succeeded", "shop:2");
    assert!(told(&shop, "team")[0].contains("promotion finished"));
    assert!(text(&shop.condition("Notified")["message"]).contains("AlertProvider gone.default"));
}

#[test]
fn a_provider_that_cannot_be_used_holds_no_release_and_is_told_once_it_can_be() {
    let using = |name: &str| json!({"type": "slack", "secretRef": {"name": name}});
    for (spec, expected) in [
        (
            Value::Null,
            "alerts[0].providerRef names AlertProvider team.default, which does not exist",
        ),
        (
            json!({"type": "pager"}),
            "team.default spec.type is \"pager\", a provider that is not built",
        ),
        (json!({"type": "slack"}), "spec.address is missing"),
        (
            json!({"type": "slack", "address": "http://a", "proxy": "a:hunter2"}),
            "spec.proxy is no usable",
        ),
        (using("nope"), "spec.secretRef names Secret nope.default, which does not exist"),
        (using("token"), "Secret token.default has no key address"),
        (using("bad"), "Secret bad.default key address is no usable URL"),
    ] {
        let mut shop = on_call(json!({}));
        shop.patch("Secret", "token", &secret(&[("token", "hunter2")]));
        shop.patch("Secret", "bad", &secret(&[("address", "chat/hunter2")]));
        if !spec.is_null() {
            shop.patch("AlertProvider", "team", &json!({"spec": spec}));
        }
        subscribe(&mut shop, &[("team", None), ("on-call", None)]);
        shop.deploy("shop:2");
        shop.rests_as("Succeeded", "shop:2");
        assert!(
            text(&shop.condition("Notified")["message"]).contains(expected),
            "{}",
            shop.status()
        );
        assert!(!format!("{} {:?}", shop.status(), shop.events()).contains("hunter2"));
        assert_eq!((told(&shop, "on-call").len(), shop.warned(expected)), (2, 1));

        shop.delete("AlertProvider", "team");
        add_provider(&mut shop, "team");
        shop.rests_as("Succeeded", "shop:2");
        assert!(told(&shop, "team").len() == 2 && !shop.status().to_string().contains("Notified"));
    }
}

#[test]
fn the_example_tells_the_team_everything_and_on_call_of_failures() {
    let mut shop = Shop::applied(json!({}));
    shop.apply(include_str!("../../../examples/alerts/providers.yaml")).unwrap();
    shop.apply(include_str!("../../../examples/alerts/canary.yaml")).unwrap();
    for name in ["team-chat", "on-call"] {
        shop.patch("Secret", name, &secret(&[("address", &format!("http://chat/{name}\n"))]));
    }
    shop.until_phase("Initialized");
    shop.deploy("shop:fail");
    shop.rests_as("Failed", "shop:1");
    assert_eq!((shop.called("team-chat").len(), shop.called("on-call").len()), (3, 1));
    assert_eq!(shop.called("team-chat")[0]["channel"], "releases");
}

#[test]
fn an_entry_that_cannot_be_followed_is_named() {
    for (alerts, expected) in [
        (vec![("team", Some("fatal"))], "spec.analysis.alerts[0].severity is \"fatal\""),
        (vec![("team", None); 101], "spec.analysis.alerts has 101 entries"),
    ] {
        let mut shop = Shop::initialized(json!({}));
        add_provider(&mut shop, "team");
        subscribe(&mut shop, &alerts);
        shop.pass(1);
        assert!(text(&shop.condition("Notified")["message"]).contains(expected), "{expected}");
    }
}
