//! Steps that last until a regression is ruled out. Each window has 5,000 requests a side, of which
//! 5 are bad, or 25 on a `flaky` canary.

use std::time::Duration;

use penstock::sim::Prometheus;
use serde_json::{Value, json};

use crate::comparison::{Release, compared, each_with, template_with};
use crate::rollout::{App, routed};
use crate::shop::{HOUR, MINUTE, Shop, text};

/// So slight that it takes 17 windows to rule out, which is longer than any deadline.
fn slight(more: Value) -> Value {
    let mut rule_out = json!({"percent": 0.1, "factor": 1.6});
    rule_out.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"ruleOut": rule_out})
}

fn progress(release: &mut Release, after: u64) -> u32 {
    let status = release.after(after);
    let wait = text(&status["waitingFor"]["message"]);
    let (before, _) = wait.split_once("% of the way to ruling out 0.1% bad at 1.6x").expect(&wait);
    let percent = before.rsplit(' ').next().unwrap();
    let latest = text(&status["metrics"][0]["recent"].as_array().unwrap().last().unwrap()["value"]);
    assert_eq!(latest, format!("99.90% vs 99.90%, evidence {percent}%"));
    percent.parse().unwrap()
}

#[test]
fn a_step_waits_for_its_evidence_through_a_restart_and_shows_how_far_it_is() {
    each_with(&slight(json!({})), "app:2", |mut release| {
        let early = progress(&mut release, 7 * MINUTE + 30);
        release.0.restart_operator();
        let late = progress(&mut release, 5 * MINUTE);
        assert!(0 < early && early < late, "{early} {late}");
        let status = release.after(12 * MINUTE);
        match release.1 {
            "Canary" => assert_eq!(status["share"]["percent"], 20, "{status:#}"),
            _ => assert_eq!(status["result"], "Succeeded", "{status:#}"),
        }
    });
}

#[test]
fn a_regression_is_shown_and_rolled_back() {
    each_with(&json!({"ruleOut": {"percent": 0.5}}), "app:flaky", |mut release| {
        let cause = text(&release.after(HOUR)["cause"]);
        assert!(cause.contains("worse than the primary"), "{cause}");
    });
}

#[test]
fn at_the_longest_time_a_release_stops_unless_it_is_told_to_advance() {
    each_with(&slight(json!({"longest": "3m"})), "app:2", |mut release| {
        let status = release.after(HOUR);
        match release.1 {
            "Rollout" => assert!(text(&status["waitingFor"]["message"]).contains("inconclusive")),
            _ => assert!(text(&status["cause"]).contains("longest time of 3m"), "{status:#}"),
        }
    });
    each_with(&slight(json!({"longest": "3m", "onLongest": "advance"})), "app:2", |mut release| {
        assert_eq!(release.after(16 * MINUTE)["result"], "Succeeded");
    });
}

#[test]
fn each_weight_of_a_canary_lasts_its_shortest_time() {
    let compare = json!({"ruleOut": {"percent": 5, "shortest": "4m"}});
    let mut shop = Shop::at_weight(compared(json!({"compare": compare})), "shop:2", 10);
    for weight in [10, 20] {
        shop.pass(3 * MINUTE + 30);
        assert_eq!(shop.canary_share(), weight);
        assert!(shop.waiting_for().contains("is ruled out. The step lasts until"));
        shop.pass(35);
        assert_eq!(shop.canary_share(), weight + 10);
    }
}

fn in_background(strategy: impl Fn(Value) -> Value, dry_run: Value) -> App {
    let args = json!([{"name": "canary", "value": "a"}, {"name": "stable", "value": "b"}]);
    let analysis =
        json!({"templates": [{"templateName": "no-worse"}], "args": args, "dryRun": dry_run});
    let pause = json!({"pause": {"duration": "5s"}});
    let steps = json!([{"setWeight": 25}, pause, {"setWeight": 50}, pause]);
    let mut app = App::applied(4, strategy(json!({"steps": steps, "analysis": analysis})));
    let template = template_with(&slight(json!({}))).replace("count: 5", "failureLimit: 0");
    let source = json!({"prometheus": {"address": "http://prometheus", "query": "up"}});
    let plain = json!({"name": "up", "successCondition": "result[0] > 0", "provider": source});
    app.apply(&format!("{template}    - {plain}\n")).unwrap();
    app.pass(MINUTE);
    app.deploy("shop:2");
    app
}

#[test]
fn in_the_background_it_paces_each_pause_however_short_with_or_without_a_router() {
    for strategy in [routed, |canary| json!({"canary": canary})] {
        let mut app = in_background(strategy, json!([]));
        for (minutes, step) in [(10, 1), (15, 3)] {
            app.pass(minutes * MINUTE);
            assert_eq!(app.status()["currentStepIndex"], step, "{:#}", app.status());
        }
        app.pass(15 * MINUTE);
        assert_eq!(app.phase(), "Healthy", "{:#}", app.status());
    }
}

#[test]
fn a_failed_query_ends_no_step_in_the_background() {
    let mut app = in_background(routed, json!([]));
    app.pass(3 * MINUTE + 30);
    app.set_prometheus(Prometheus::Down);
    let asked = app.queries().len();
    assert!(
        app.sim.run_until(Duration::from_secs(MINUTE), |it| it.queries().len() > asked).unwrap()
    );
    app.pass(15);
    app.set_prometheus(Prometheus::Working);
    app.pass(MINUTE);
    assert_eq!(app.status()["currentStepIndex"], 1, "{:#}", app.status());
}

#[test]
fn a_dry_run_paces_nothing() {
    let mut app = in_background(routed, json!([{"metricName": "errors"}]));
    app.pass(5 * MINUTE);
    assert_eq!(app.phase(), "Healthy", "{:#}", app.status());
}

#[test]
fn a_regression_or_a_time_that_makes_no_sense_is_refused() {
    for (rule_out, expected) in [
        (json!({}), "ruleOut.percent is needed"),
        (json!({"percent": 0}), "ruleOut.percent is 0"),
        (json!({"percent": 100}), "ruleOut.percent is 100"),
        (json!({"percent": 1, "factor": 1.5}), "above the tolerance of 1.5"),
        (json!({"percent": 1, "shortest": "3h"}), "ruleOut.shortest is 3h, and longest is 2h"),
        (json!({"percent": 1, "longest": "0s"}), "ruleOut.longest is 0s"),
        (json!({"percent": 1, "shortest": "soon"}), "ruleOut.shortest is \"soon\""),
        (json!({"percent": 1, "onLongest": "wait"}), "use stop or advance"),
    ] {
        let mut shop = Shop::applied(compared(json!({"compare": {"ruleOut": rule_out}})));
        shop.pass(0);
        assert!(shop.waiting_for().contains(expected), "{}", shop.waiting_for());
    }
}
