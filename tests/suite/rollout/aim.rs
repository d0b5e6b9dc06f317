//! A promotion rests on measurements, and those are of the new revision.

use penstock::sim::{DRAIN_DELAY, POD_START, Prometheus};

use super::*;

fn measured(strategy: Value, metric: Value) -> App {
    let provider = json!({"prometheus": {"address": "http://prometheus", "query": "success"}});
    let base =
        json!({"name": "success", "successCondition": "result[0] > 99", "provider": provider});
    let check = json!({"metrics": [joined(base, metric)]});
    let mut app = App::of(Manifests { strategy, check, ..Manifests::stepped("istio") });
    app.pass(MINUTE);
    app
}

fn watched() -> App {
    let steps = json!([{"setWeight": 20}, {"pause": {"duration": 30}}, {"setWeight": 100}]);
    let mut app =
        measured(routed(json!({"analysis": check(), "steps": steps})), json!({"interval": "10s"}));
    app.set_prometheus(Prometheus::Down);
    app.deploy("shop:2");
    app.pass(35);
    app
}

#[test]
fn errors_alone_promote_nothing() {
    let mut app = watched();
    let wait = text(&app.status()["waitingFor"]["message"]);
    assert!(wait.contains("to measure, since metric success has errors"), "{wait}");
    assert_eq!(app.traffic("shop:2"), 20);
    app.rests_as("Degraded", &[("shop:1", 5)]);
}

#[test]
fn an_update_goes_on_once_its_background_analysis_has_measured() {
    let mut app = watched();
    app.set_prometheus(Prometheus::Working);
    app.rests_as("Healthy", &[("shop:2", 5)]);
}

#[test]
fn failures_for_want_of_traffic_promote_nothing() {
    let steps = json!([{"setWeight": 20}, {"pause": {"duration": 30}}]);
    let strategy = routed(json!({"analysis": check(), "steps": steps}));
    let mut app = measured(strategy, json!({"interval": "1m", "failureLimit": 3}));
    app.set_prometheus(Prometheus::NoTraffic);
    app.deploy("shop:2");
    app.rests_as("Degraded", &[("shop:1", 5)]);
}

#[test]
fn a_rollout_with_no_pods_needs_no_measurement() {
    let strategy = routed(json!({"analysis": check(), "steps": [{"setWeight": 20}]}));
    let mut app = measured(strategy, json!({"interval": "10s"}));
    app.edit(json!({"replicas": 0}));
    app.deploy("shop:2");
    app.rests_as("Healthy", &[]);
}

#[test]
fn with_no_service_of_its_own_a_revision_is_watched_from_its_first_pod() {
    let strategy = json!({"canary": {"analysis": check(), "steps": paused_at(&[20])}});
    assert_eq!(first_run(&mut measured(strategy, json!({}))), POD_START.as_secs());
}

#[test]
fn a_gate_that_tests_the_canary_service_never_reaches_the_stable_revision() {
    let config = json!({"url": "http://hooks/test", "metadata": {"cmd": "curl next"}});
    let steps = json!([{"plugin": {"name": "penstock/gate", "config": config}}, {"pause": {}}]);
    let mut app = measured(routed(json!({"steps": steps})), json!({}));
    app.deploy("shop:2");
    assert!(app.run_until(Duration::from_secs(HOUR), |sim| !sim.calls().is_empty()).unwrap());
    assert_eq!((app.selects("next").as_str(), app.size("shop:2")), ("shop:2", 1));

    let app = App::updating(5, routed(json!({"steps": steps, "trafficRouting": null})));
    let wait = text(&app.status()["waitingFor"]["message"]);
    assert!(wait.ends_with("put a setWeight before it") && app.calls().is_empty(), "{wait}");
}

/// The second, from the deployment on, at which the first run was created.
fn first_run(app: &mut App) -> u64 {
    let began = app.elapsed();
    app.deploy("shop:2");
    app.pass(MINUTE);
    (app.writes().iter().find(|write| write.kind == "AnalysisRun").unwrap().at - began).as_secs()
}

#[test]
fn a_run_starts_only_when_no_proxy_can_lead_it_to_the_revision_before() {
    for strategy in [
        routed(json!({"steps": [{"setCanaryScale": {"replicas": 1}}, {"analysis": check()}]})),
        routed(json!({"steps": [{"analysis": check()}]})),
        blue_green(json!({"prePromotionAnalysis": check()})),
        blue_green(json!({"autoPromotionEnabled": true, "postPromotionAnalysis": check()})),
    ] {
        let mut app = measured(strategy.clone(), json!({}));
        assert!(first_run(&mut app) >= DRAIN_DELAY.as_secs(), "{strategy}");
    }
}

#[test]
fn a_first_step_that_tests_the_canary_service_gets_a_pod_to_test() {
    let web = json!({"web": {"url": "http://next/health"}});
    let mut app = measured(
        routed(json!({"steps": [{"analysis": check()}]})),
        json!({"provider": web, "initialDelay": "1h"}),
    );
    first_run(&mut app);
    assert_eq!(
        (app.selects("next").as_str(), app.size("shop:2"), app.traffic("shop:2")),
        ("shop:2", 1, 0)
    );
}

#[test]
fn a_run_during_which_the_canary_had_no_pod_is_run_again() {
    let steps = json!([{"setWeight": 20}, {"analysis": check()}, {"pause": {}}]);
    let mut app = App::updating(5, routed(json!({"steps": steps})));
    app.limit("shop:2", Some(0));
    assert_eq!(app.selects("next"), "shop:1");
    app.judge("Successful");
    app.limit("shop:2", None);
    app.pass(MINUTE);
    assert_eq!(app.status()["currentStepIndex"], 1);
    app.judge("Successful");
    assert_eq!(app.status()["currentStepIndex"], 2);
}
