//! Grows valid objects in several directions at once, and counts what serving them allocates.
//!
//! It is a program of its own, since counting takes the place of the allocator.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

#[path = "suite/faults/dice.rs"]
mod dice;

use std::time::Duration;

use penstock::sim::Sim;
use serde_json::{Value, json};

use self::dice::Dice;

/// Leaves half of 128 MiB to the operator itself.
const MOST_HELD: u64 = 64 << 20;
const MOST_IN_ALL: u64 = 256 << 20;
/// What the API server takes.
const LARGEST_OBJECT: usize = 3 << 19;

const SHOP: &str = include_str!("data/shop.yaml");
const ISTIO: &str = include_str!("../examples/rollouts/istio.yaml");

enum Size {
    Least,
    Most,
    Any(Dice),
}

impl Size {
    fn up_to(&mut self, most: usize) -> usize {
        match self {
            Self::Least => 1,
            Self::Most => most,
            Self::Any(dice) => (most >> dice.pick(&[0, 1, 2, 3, 5, 8])).max(1),
        }
    }

    fn text(&mut self, most: usize) -> String {
        "x".repeat(self.up_to(most))
    }

    fn list(&mut self, most: usize, item: impl Fn(usize) -> Value) -> Value {
        (0..self.up_to(most)).map(item).collect()
    }
}

/// `grow` gives the spec of the object, and may add what that names. At its least it must be served.
fn is_bounded(kind: &str, manifests: &str, grow: impl Fn(&mut Size, &mut Sim) -> Value) {
    let seeds: u64 = std::env::var("PENSTOCK_GROWTH").map_or(4, |it| it.parse().unwrap());
    let sizes =
        [Size::Least, Size::Most].into_iter().chain((0..seeds).map(|seed| Size::Any(Dice(seed))));
    for (index, mut size) in sizes.enumerate() {
        let mut sim = Sim::default();
        sim.apply(manifests).unwrap();
        sim.run_for(Duration::from_secs(60)).unwrap();
        let spec = grow(&mut size, &mut sim);
        assert!(spec.to_string().len() < LARGEST_OBJECT, "no cluster would take case {index}");
        sim.patch(kind, "shop", &json!({"spec": spec}));
        // A run's conditions are judged only once its answers are in.
        let is_played = index == 0 || kind == "AnalysisRun";
        let counted = allocation_counter::measure(|| match is_played {
            true => sim.run_for(Duration::from_millis(50)).unwrap(),
            false => _ = sim.would_write(kind, "shop"),
        });
        println!(
            "{index}: {} MiB held, {} in all",
            counted.bytes_max >> 20,
            counted.bytes_total >> 20
        );
        assert!(
            counted.bytes_max < MOST_HELD && counted.bytes_total < MOST_IN_ALL,
            "case {index}: {counted:?}"
        );
        let status = sim.get(kind, "shop")["status"].take();
        let is_refused =
            status["waitingFor"]["reason"] == "Correction" || status["phase"] == "Error";
        assert!(index > 0 || !is_refused, "{status:#}");
        assert!(
            status.to_string().len() < LARGEST_OBJECT,
            "the status of case {index} does not fit"
        );
    }
}

fn web(name: usize, settings: &Value) -> Value {
    json!({"name": format!("m{name}"), "provider": {"web": settings}})
}

/// The simulated server echoes the body.
fn judged(condition: &str, body: &str) -> Value {
    let mut metric = web(0, &json!({"url": "http://echo", "method": "POST", "body": body}));
    metric["successCondition"] = json!(condition);
    json!({"metrics": [metric]})
}

#[test]
fn conditions_that_multiply_a_value() {
    for form in [
        "result[§] == 1",
        "string(§) != ''",
        "§ == §",
        "len(map(§, string(#) + string(#))) > 0",
        "len(map(§, map(#, split(#, 'x')))) > 0",
        "mean(map(§, 1..3000)) > 0",
    ] {
        is_bounded("AnalysisRun", "", |size, _| {
            let value = format!(
                "map(1..{}, map(1..{}, '{}'))",
                size.up_to(700),
                size.up_to(700),
                size.text(4000)
            );
            judged(&form.replace('§', &value), "")
        });
    }
}

#[test]
fn conditions_that_parse_and_match() {
    is_bounded("AnalysisRun", "", |size, _| {
        let body = size.list(20_000, |_| json!({"": 0})).to_string();
        judged(&format!("len(map(1..{}, fromJSON(result))) > 0", size.up_to(1000)), &body)
    });
    is_bounded("AnalysisRun", "", |size, _| {
        let [patterns, width] = [size.up_to(1000), size.up_to(20)];
        judged(
            &format!(r"any(1..{patterns}, result matches `\w{{{width}}}` + string(#))"),
            &size.text(100_000),
        )
    });
}

#[test]
fn arguments_in_headers() {
    is_bounded("AnalysisRun", "", |size, _| {
        let value = "{{args.a}}".repeat(size.up_to(10));
        let headers = size.list(1000, |n| json!({"key": format!("h{n}"), "value": value}));
        let metrics = size.list(4, |n| web(n, &json!({"url": "http://echo", "headers": headers})));
        json!({"args": [{"name": "a", "value": size.text(100_000)}], "metrics": metrics})
    });
}

#[test]
fn secrets_in_many_metrics() {
    is_bounded("AnalysisRun", "", |size, sim| {
        sim.patch("Secret", "s", &json!({"data": {"k": "eHh4".repeat(size.up_to(300_000))}}));
        let from = json!({"secretKeyRef": {"name": "s", "key": "k"}});
        let args = size.list(1000, |n| json!({"name": format!("a{n}"), "valueFrom": from}));
        json!({"args": args, "metrics": size.list(100, |n| web(n, &json!({"url": "http://echo"})))})
    });
}

#[test]
fn patterns_for_dry_runs() {
    is_bounded("AnalysisRun", "", |size, _| {
        let width = size.up_to(16);
        let rules = size.list(100, |n| json!({"metricName": format!(r"m|\w{{{width}}}{n}")}));
        json!({"dryRun": rules, "metrics": size.list(100, |n| web(n, &json!({"url": "http://echo"})))})
    });
}

#[test]
fn queries_of_ranges_and_comparisons() {
    is_bounded("AnalysisRun", "", |size, _| {
        let start = format!("len(1..{}) > 0 ? now() : now()", size.up_to(900_000));
        let range = json!({"start": start, "end": "now()", "step": "1s"});
        let settings = json!({"address": "http://p", "query": "{{args.a}}", "rangeQuery": range});
        let metrics = size
            .list(100, |n| json!({"name": format!("m{n}"), "provider": {"prometheus": settings}}));
        json!({"args": [{"name": "a", "value": size.text(20_000)}], "metrics": metrics})
    });
    is_bounded("Canary", SHOP, |size, _| {
        let matchers = r#"a=~"\\w{200}{{ variables.v }}","#.repeat(size.up_to(60));
        let side = |name| json!({"requests": format!("{name}{{{matchers}}}"), "errors": format!("e{{{matchers}}}")});
        let (compare, variables) =
            (json!({"canary": side("a"), "primary": side("b")}), json!({"v": size.text(1000)}));
        let metric = |n| json!({"name": format!("m{n}"), "compare": compare, "templateVariables": variables});
        json!({"analysis": {"metrics": size.list(100, metric)}})
    });
}

fn template(sim: &mut Sim, size: &mut Size) {
    let settings = json!({"url": "http://echo", "method": "POST", "body": "{{args.a}}".repeat(size.up_to(100))});
    let spec = json!({"args": [{"name": "a"}], "metrics": size.list(100, |n| web(n, &settings))});
    sim.patch("AnalysisTemplate", "t", &json!({"spec": spec}));
}

#[test]
fn analyses_at_many_steps() {
    is_bounded("Rollout", ISTIO, |size, sim| {
        template(sim, size);
        sim.patch(
            "Rollout",
            "shop",
            &json!({"metadata": {"annotations": {"a": size.text(200_000)}}}),
        );
        let args = json!([{"name": "a", "valueFrom": {"fieldRef": {"fieldPath": "metadata.annotations.a"}}}]);
        let step = json!({"analysis": {"templates": [{"templateName": "t"}], "args": args}});
        json!({"strategy": {"canary": {"steps": size.list(700, |_| step.clone())}}})
    });
}

#[test]
fn experiments_of_many_templates() {
    let pods = |size: &mut Size| {
        let env = size.list(1000, |n| json!({"name": format!("V{n}"), "value": "v"}));
        json!({"metadata": {"labels": {"app": "shop"}}, "spec": {"containers": [{"name": "a", "image": "a", "env": env}]}})
    };
    is_bounded("Rollout", ISTIO, |size, _| {
        let templates =
            size.list(200, |n| json!({"name": format!("t{n}"), "specRef": "canary", "weight": 0}));
        let steps =
            size.list(10, |_| json!({"experiment": {"templates": templates, "duration": "1m"}}));
        json!({"template": pods(size), "strategy": {"canary": {"steps": steps}}})
    });
    is_bounded("Experiment", "", |size, sim| {
        template(sim, size);
        let args =
            json!([{"name": "a", "value": "{{experiment.availableAt}}".repeat(size.up_to(400))}]);
        let analyses =
            size.list(100, |n| json!({"name": format!("a{n}"), "templateName": "t", "args": args}));
        let template = json!({"name": "t", "selector": {"matchLabels": {"app": "shop"}}, "template": pods(size)});
        json!({"templates": [template], "analyses": analyses})
    });
}

#[test]
fn matches_narrowed_by_matches() {
    let paths = |size: &mut Size| size.list(1000, |n| json!({"uri": {"prefix": format!("/{n}")}}));
    for provider in ["istio", "contour", "gatewayapi:v1"] {
        is_bounded(
            "Canary",
            &SHOP.replace("  targetRef", &format!("  provider: {provider}\n  targetRef")),
            |size, _| {
                let audience =
                    size.list(1000, |n| json!({"headers": {"a": {"exact": format!("{n}")}}}));
                let service = json!({"match": paths(size), "gatewayRefs": [{"name": "g"}]});
                json!({"service": service, "analysis": {"match": audience, "iterations": 1, "stepWeight": null, "maxWeight": null}})
            },
        );
    }
    is_bounded("Rollout", ISTIO, |size, sim| {
        let mut routes = sim.get("VirtualService", "shop")["spec"]["http"].take();
        routes[0]["match"] = paths(size);
        sim.patch("VirtualService", "shop", &json!({"spec": {"http": routes}}));
        let headers = size
            .list(200, |n| json!({"headerName": format!("h{n}"), "headerValue": {"exact": "a"}}));
        let steps = size
            .list(10, |n| json!({"setHeaderRoute": {"name": format!("r{n}"), "match": headers}}));
        let managed: Value = (0..10).map(|n| json!({"name": format!("r{n}")})).collect();
        json!({"strategy": {"canary": {"steps": steps, "trafficRouting": {"managedRoutes": managed}}}})
    });
}

#[test]
fn query_templates_of_canaries_and_daemon_sets() {
    let metrics = |size: &mut Size, sim: &mut Sim| {
        let query = "{{ if eq variables.v variables.v }}a{{ end }}".repeat(size.up_to(20_000));
        let provider = json!({"type": "prometheus", "address": "http://p", "headers": {"a": [size.text(60_000)]}});
        sim.patch("MetricTemplate", "t", &json!({"spec": {"provider": provider, "query": query}}));
        let variables = json!({"v": size.text(10_000)});
        size.list(100, |n| json!({"name": format!("m{n}"), "templateRef": {"name": "t"}, "templateVariables": variables}))
    };
    is_bounded("Canary", SHOP, |size, sim| json!({"analysis": {"metrics": metrics(size, sim)}}));
    is_bounded("ExtendedDaemonSet", "", |size, sim| {
        let pods = json!({"spec": {"containers": [{"name": "a", "image": "a"}]}});
        json!({"template": pods, "strategy": {"canary": {"analysis": {"metrics": metrics(size, sim)}}}})
    });
}

#[test]
fn large_pods_for_many_nodes() {
    is_bounded("ExtendedDaemonSet", "", |size, sim| {
        let pods = json!({"spec": {"containers": [{"name": "a", "image": "a", "args": [size.text(300_000)]}]}});
        let spec = json!({"template": pods, "strategy": {"rollingUpdate": {"slowStartAdditiveIncrease": "100%"}}});
        // Pods are made only once their replica set is there.
        sim.patch("ExtendedDaemonSet", "shop", &json!({"spec": spec}));
        sim.run_for(Duration::from_secs(1)).unwrap();
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        (0..size.up_to(250)).for_each(|number| sim.patch("Node", &format!("n{number}"), &ready));
        spec
    });
}

#[test]
fn a_spec_of_many_small_parts() {
    is_bounded("Rollout", ISTIO, |size, sim| {
        let stored = json!({"x": size.list(150_000, |_| json!({"": 0}))}).to_string();
        sim.patch("Rollout", "shop", &json!({"status": {"state": {"accepted": stored}}}));
        json!({"replicas": 3})
    });
    is_bounded("Rollout", ISTIO, |size, _| {
        let env = size.list(20_000, |n| json!({"name": format!("V{n}")}));
        json!({"template": {"spec": {"containers": [{"name": "a", "image": "a", "env": env}]}}})
    });
}
