//! Judging the canary against the primary. A `flaky` canary fails 0.5% of its requests, which is
//! inside the limit, and the primary 0.1%.

use std::time::Duration;

use penstock::sim::{Prometheus, Sim};
use serde_json::{Value, json};

use crate::daemonset::Agent;
use crate::rollout::{App, routed};
use crate::shop::{HOUR, MINUTE, Shop, text, with_image};

fn counters(side: &str) -> Value {
    json!({"requests": format!("all{{side=\"{side}\"}}"), "errors": format!("bad{{side=\"{side}\"}}")})
}

pub fn compared(more: Value) -> Value {
    let mut metric =
        json!({"name": "request-success-rate", "thresholdRange": {"min": 99}, "compare": {}});
    metric.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"analysis": {"maxWeight": 50, "metrics": [metric]}})
}

pub struct Release(pub Sim, pub &'static str, &'static str);

impl Release {
    pub fn after(&mut self, seconds: u64) -> Value {
        self.0.run_for(Duration::from_secs(seconds)).unwrap();
        self.0.status_of(self.1, self.2)
    }
}

/// The example of a Rollout's comparison, with more settings.
pub fn template_with(settings: &Value) -> String {
    let lines =
        settings.as_object().unwrap().iter().map(|(name, it)| format!("{:12}{name}: {it}\n", ""));
    lines.fold(include_str!("../../examples/metrics/comparison.yaml").to_owned(), |all, it| {
        all + &it
    })
}

fn each(image: &str, test: impl Fn(Release)) {
    each_with(&json!({}), image, test);
}

/// Each kind, with these settings under `compare`, and `image` just applied.
pub fn each_with(settings: &Value, image: &str, test: impl Fn(Release)) {
    let mut own = settings.clone();
    (own["canary"], own["primary"]) = (counters("new"), counters("old"));
    let metric = json!({"name": "errors", "thresholdRange": {"min": 99}, "compare": own});
    let analysis = json!({"templates": [{"templateName": "no-worse"}], "args": [{"name": "canary", "value": "a"}, {"name": "stable", "value": "b"}]});
    let mut app =
        App::applied(2, routed(json!({"steps": [{"setWeight": 50}, {"analysis": analysis}]})));
    app.apply(&template_with(settings)).unwrap();
    let canary = json!({"duration": "5m", "analysis": {"threshold": 3, "metrics": [metric]}});
    for mut release in [
        Release(Shop::applied(compared(json!({"compare": settings}))).0, "Canary", "shop"),
        Release(app.sim, "Rollout", "shop"),
        Release(Agent::applied(4, json!({"canary": canary})).0, "ExtendedDaemonSet", "agent"),
    ] {
        println!("{}", release.1);
        assert_eq!(release.after(MINUTE)["result"], "Succeeded");
        let kind = if release.1 == "Canary" { "Deployment" } else { release.1 };
        release.0.patch(kind, release.2, &with_image(image));
        test(release);
    }
}

#[test]
fn an_equal_version_is_promoted() {
    each("app:2", |mut release| {
        let status = release.after(HOUR);
        assert_eq!(status["result"], "Succeeded", "{status:#}");
        assert_eq!(status["metrics"][0]["recent"][1]["value"], "99.90% vs 99.90%");
    });
}

#[test]
fn a_regression_inside_the_limit_is_rolled_back_on_the_same_evidence_after_restarts() {
    each("app:flaky", |mut release| {
        for _ in 0..40 {
            release.after(10);
            release.0.restart_operator();
        }
        let cause = text(&release.after(HOUR)["cause"]);
        let expected = "worse than the primary (25 of its 5000 requests were bad, and 5 of the primary's 5000; evidence 1";
        assert!(cause.contains(expected), "{cause}");
        // Two capped windows are the least that can decide, so none was lost or counted twice.
        assert_eq!(release.0.queries().len(), 2, "{cause}");
    });
}

#[test]
fn a_shared_outage_holds_the_release_until_it_ends() {
    each("app:2", |mut release| {
        release.0.set_prometheus(Prometheus::Outage);
        let held = release.after(8 * MINUTE);
        let wait = text(&held["waitingFor"]["message"]);
        assert!(
            wait.contains("both versions are below 99%, so the canary is not blamed"),
            "{wait}"
        );
        release.0.set_prometheus(Prometheus::Working);
        assert_eq!(release.after(HOUR)["result"], "Succeeded");
    });
}

#[test]
fn too_little_traffic_is_never_a_pass() {
    each("app:2", |mut release| {
        release.0.set_prometheus(Prometheus::NoTraffic);
        let wait = text(&release.after(8 * MINUTE)["waitingFor"]["message"]);
        assert!(wait.contains("too little traffic"), "{wait}");
        let status = release.after(HOUR);
        match release.1 {
            "Rollout" => assert!(text(&status["waitingFor"]["message"]).contains("inconclusive")),
            _ => assert!(text(&status["cause"]).contains("until its deadline, too little traffic")),
        }
    });
}

#[test]
fn no_window_spans_a_change_of_weight_or_overlaps_another() {
    let mut shop = Shop::at_weight(compared(json!({})), "shop:2", 10);
    shop.set_prometheus(Prometheus::Outage);
    shop.pass(2 * MINUTE + 5);
    shop.set_prometheus(Prometheus::Working);
    shop.until_share(30);
    let span = |query: &String| {
        query
            .split_once(" offset ")
            .unwrap()
            .1
            .split(')')
            .next()
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    let spans: Vec<String> = shop.queries().iter().map(span).collect();
    assert_eq!(spans, ["43s", "60010ms", "60010ms", "43s"]);
}

#[test]
fn each_router_tells_its_sides_apart_for_errors_and_for_latency() {
    let slow = json!({"name": "request-duration", "thresholdRange": {"max": 300}});
    for (provider, edge, primary) in [
        ("traefik", r#"le=~"0\\.3(\\.0)?""#, "default-shop-primary-"),
        ("istio", r#"le=~"300(\\.0)?""#, r#"destination_workload="shop-primary""#),
        ("contour", r#"le=~"300(\\.0)?""#, "default_shop-primary_80"),
        ("gatewayapi:v1", r#"le=~"0\\.3(\\.0)?""#, r#"pod=~"shop-primary("#),
    ] {
        let mut shop = Shop::applied(compared(slow.clone()));
        let gateways = provider.starts_with("gateway").then(|| json!([{"name": "edge"}]));
        shop.edit(json!({"provider": provider, "service": {"gatewayRefs": gateways}}));
        shop.until_phase("Initialized");
        shop.deploy("shop:flaky");
        shop.rests_as("Failed", "shop:1");
        let query = &shop.queries()[0];
        assert!(query.contains(edge) && query.contains(primary), "{query}");
    }
}

#[test]
fn a_comparison_that_makes_no_sense_is_refused() {
    let sum = json!({"requests": "all{a=\"}\"}", "errors": "bad{a=\"b\"} + worse{}"});
    let rate = json!({"requests": "rate(all[1m])", "errors": "bad"});
    for (more, expected) in [
        (json!({"compare": {"canary": sum, "primary": sum}}), "canary.errors is no plain selector"),
        (json!({"compare": {"tolerance": 0.5}}), "compare.tolerance is 0.5"),
        (json!({"query": "up"}), "query has no meaning beside compare"),
        (json!({"name": "own"}), "compare.canary is incomplete"),
        (json!({"name": "request-duration"}), "thresholdRange.max is needed"),
        (
            json!({"compare": {"canary": rate, "primary": rate}}),
            "canary.requests is no plain selector",
        ),
        (
            json!({"compare": {"canary": counters("a"), "primary": counters("a")}}),
            "the same series",
        ),
    ] {
        let mut shop = Shop::applied(compared(more));
        shop.pass(0);
        assert!(shop.waiting_for().contains(expected), "{}", shop.waiting_for());
    }
}

#[test]
fn in_the_background_of_a_rollout_it_holds_the_steps_and_its_verdict_outranks_a_failure_limit() {
    let start = |image: &str, prometheus: Prometheus| {
        let args = json!([{"name": "canary", "value": "a"}, {"name": "stable", "value": "b"}]);
        let analysis = json!({"templates": [{"templateName": "no-worse"}], "args": args});
        let steps = json!([{"setWeight": 50}, {"pause": {"duration": "4m"}}]);
        let mut app = App::applied(2, routed(json!({"steps": steps, "analysis": analysis})));
        let template = include_str!("../../examples/metrics/comparison.yaml");
        app.apply(&template.replace("count: 5", "failureLimit: 9")).unwrap();
        app.pass(MINUTE);
        app.set_prometheus(prometheus);
        app.deploy(image);
        app.pass(8 * MINUTE);
        app
    };
    assert_eq!(start("shop:2", Prometheus::Working).phase(), "Healthy");
    assert_eq!(start("shop:flaky", Prometheus::Working).phase(), "Degraded");

    let mut app = start("shop:2", Prometheus::Outage);
    let wait = text(&app.status()["waitingFor"]["message"]);
    assert!(wait.contains("both versions are below") && app.traffic("shop:2") == 50, "{wait}");
    app.pass(HOUR);
    let revision = text(&app.status()["currentPodHash"]);
    app.set_prometheus(Prometheus::Working);
    crate::commands::give(&mut app, "Rollout", "shop", "promote", &revision);
    app.pass(HOUR);
    assert_eq!(app.phase(), "Healthy", "{:#}", app.status());
}
