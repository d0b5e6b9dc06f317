//! Faults that the random runs find too rarely for the usual seeds to hold them off.

use super::*;
use crate::daemonset::Agent;
use crate::rollout::{App, text};
use crate::shop::Shop;

#[test]
fn a_fix_gets_past_a_stable_revision_with_no_pod_and_an_aborted_attempt() {
    for strategy in ["basic", "routed", "dynamic"] {
        let mut app = <App as Subject>::applied(strategy);
        for tag in ["crash", "fail", "good"] {
            Subject::deploy(&mut app, tag);
            app.pass(if tag == "good" { 600 } else { 30 });
        }
        assert_eq!(
            (App::promoted(&app), app.phase()),
            ("shop:good".to_owned(), "Healthy".to_owned()),
            "{strategy}"
        );
    }
}

#[test]
fn a_leader_whose_clock_is_behind_starts_a_drain_again_and_no_more() {
    let mut shop = <Shop as Subject>::applied("weights");
    shop.pass(60);
    shop.deploy("shop:2");
    shop.until_phase("Finalising");
    shop.jump_clock(-3600);
    shop.restart_operator();
    shop.pass(31);
    assert_eq!(shop.phase(), "Succeeded");
}

#[test]
fn a_drain_does_not_count_against_the_progress_deadline() {
    let mut app = <App as Subject>::applied("routed");
    app.edit(json!({"progressDeadlineSeconds": 10}));
    for (tag, seconds) in [("1", 60), ("2", 4), ("3", 600)] {
        Subject::deploy(&mut app, tag);
        app.pass(seconds);
    }
    assert_eq!(App::promoted(&app), "shop:3");
}

#[test]
fn a_leader_that_has_not_heard_of_a_rollback_does_not_undo_it() {
    let mut shop = Shop::initialized(crate::shop::hooks(&["rollback"]));
    shop.set_reply("/rollback", Reply::No);
    shop.deploy("shop:2");
    shop.until_share(10);
    shop.pass(1);
    shop.lag("Canary", Duration::from_secs(45));
    shop.replace_leader(Duration::from_secs(10));
    let before = shop.writes().len();
    shop.set_reply("/rollback", Reply::Yes);
    shop.pass(10);
    let routes = shop.writes()[before..].iter().filter(|write| write.kind == "TraefikService");
    assert_eq!((shop.phase().as_str(), routes.count()), ("Failed", 1));
}

#[test]
fn a_wait_for_the_primary_shows_its_earliest_end() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.deploy("shop:3");
    assert_eq!(seconds_to_wait(&shop.status()), 60);
}

fn seconds_to_wait(status: &Value) -> i64 {
    let wait = &status["waitingFor"];
    let [since, until] = ["since", "until"]
        .map(|time| wait[time].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    until.duration_since(since).as_secs()
}

#[test]
fn a_canary_service_keeps_a_pod_when_the_first_revision_was_never_whole() {
    let mut app = <App as Subject>::applied("routed");
    app.pass(0);
    let first = app.set_name("shop:1");
    app.limit_ready_pods(&first, Some(1));
    Subject::deploy(&mut app, "2");
    app.pass(2);
    give(&mut app, "abort");
    app.pass(66);
    Subject::deploy(&mut app, "unready");
    app.pass(60);
    let selector = &app.get("Service", "next")["spec"]["selector"];
    assert_eq!(format!("shop-{}", text(&selector["rollouts-pod-template-hash"])), first);
}

#[test]
fn a_switch_back_to_a_revision_with_no_pod_says_when_one_pod_will_do() {
    let mut app = <App as Subject>::applied("verified");
    app.pass(60);
    Subject::deploy(&mut app, "2");
    let stable = app.set_name("shop:1");
    app.limit_ready_pods(&stable, Some(0));
    app.pass(2);
    give(&mut app, "abort");
    app.pass(1);
    // The minute began when the pods went.
    assert_eq!(seconds_to_wait(&app.status()), 58);
    app.pass(62);
    assert_eq!(app.traffic("shop:2"), 100);
    app.limit_ready_pods(&stable, Some(1));
    app.pass(1);
    assert_eq!(app.traffic("shop:1"), 100);
}

#[test]
fn a_full_promotion_from_behind_the_first_gate_breaks_no_invariant() {
    let mut shop = <Shop as Subject>::applied("gated");
    shop.set_reply("/confirm-rollout", Reply::No);
    shop.pass(3);
    shop.deploy("shop:2");
    shop.until_phase("Waiting");
    give(&mut shop, "promote-full");
    shop.pass(60);
    assert_eq!(Shop::promoted(&shop), "shop:2");
}

#[test]
fn traffic_that_waits_to_go_back_is_shown_before_the_next_revisions_pods() {
    let mut app = <App as Subject>::applied("routed");
    app.pass(60);
    Subject::deploy(&mut app, "2");
    app.pass(3);
    let stable = app.set_name("shop:1");
    app.limit_ready_pods(&stable, Some(1));
    Subject::deploy(&mut app, "crash");
    app.pass(1);
    assert_eq!(app.status()["waitingFor"]["reason"], "PrimaryPods");
    assert_eq!((app.traffic("shop:2"), seconds_to_wait(&app.status())), (30, 60));
    app.pass(60);
    assert_eq!(app.traffic("shop:1"), 100);
}

#[test]
fn a_revision_that_a_service_still_selects_from_an_earlier_rollout_keeps_its_pods() {
    let mut app = <App as Subject>::applied("routed");
    app.pass(60);
    Subject::deploy(&mut app, "unready");
    app.patch("Rollout", "shop", &json!({"metadata": {"finalizers": null}}));
    (recreate("Rollout", "shop").act)(&mut app);
    for (tag, seconds) in [("unready", 95), ("1", 18), ("good", 600)] {
        Subject::deploy(&mut app, tag);
        app.pass(seconds);
    }
    assert_eq!(App::promoted(&app), "shop:good");
}

#[test]
fn a_leader_that_has_not_heard_of_a_route_change_parks_nothing() {
    let mut shop = <Shop as Subject>::applied("weights");
    shop.pass(60);
    shop.lag("TraefikService", Duration::from_secs(45));
    Subject::deploy(&mut shop, "fail");
    shop.replace_leader(Duration::from_secs(10));
    shop.until_phase("Failed");
    shop.pass(20);
    assert_eq!((shop.canary_share(), shop.replicas("shop")), (30, 2));
    shop.pass(60);
    assert_eq!((shop.canary_share(), shop.replicas("shop")), (0, 0));
}

#[test]
fn traffic_that_waits_to_go_back_is_shown_before_a_closed_gate() {
    let mut shop = Shop::at_weight(crate::shop::hooks(&["confirm-rollout"]), "shop:2", 10);
    shop.limit_ready_pods("shop-primary", Some(1));
    shop.set_reply("/confirm-rollout", Reply::No);
    shop.deploy("shop:3");
    shop.pass(1);
    let reason = |shop: &Shop| shop.status()["waitingFor"]["reason"].clone();
    assert_eq!((reason(&shop), shop.canary_share()), (json!("PrimaryPods"), 10));
    shop.pass(60);
    assert_eq!((reason(&shop), shop.canary_share()), (json!("Approval"), 0));
}

#[test]
fn backing_off_from_an_edit_of_the_object_itself_is_said_once() {
    let mut agent = <Agent as Subject>::applied("canary");
    agent.pass(60);
    for _ in 0..4 {
        agent.pause(true);
        agent.pass(0);
    }
    let wait = text(&agent.status()["waitingFor"]["message"]);
    assert!(wait.contains("keeps undoing"), "{wait}");
    agent.pass(3);
    assert_eq!(agent.status()["waitingFor"], Value::Null);
}

#[test]
fn a_stable_revision_that_has_come_back_gets_a_new_minute_to_fill_up() {
    let mut app = <App as Subject>::applied("dynamic");
    app.pass(60);
    let stable = app.set_name("shop:1");
    app.limit_ready_pods(&stable, Some(0));
    // With an earlier canary, that one would stand in for it.
    app.set_reply("/gate", Reply::No);
    Subject::deploy(&mut app, "3");
    app.pass(67);
    app.edit(json!({"paused": true}));
    app.pass(95);
    for tag in ["1", "3"] {
        Subject::deploy(&mut app, tag);
        app.pass(7);
    }
    app.limit_ready_pods(&stable, Some(1));
    app.edit(json!({"paused": false}));
    app.pass(1);
    Subject::deploy(&mut app, "good");
    app.pass(59);
    assert_eq!(app.traffic("shop:1"), 50);
    app.pass(2);
    assert_eq!(app.traffic("shop:1"), 100);
}

#[test]
fn a_node_that_was_tainted_goes_back_too_under_a_pause() {
    let mut agent = <Agent as Subject>::applied("one-by-one");
    agent.wait(60).unwrap();
    Subject::deploy(&mut agent, "fail");
    agent.wait(0).unwrap();
    agent.annotate("rolling-update-paused", "true");
    agent.wait(60).unwrap();
    agent.taint(0, "theirs", "NoSchedule");
    Subject::deploy(&mut agent, "1");
    agent.wait(60).unwrap();
    assert_eq!(crate::daemonset::image(&agent.pod(0)), "agent:fail");
    agent.patch("Node", &crate::daemonset::node(0), &json!({"spec": {"taints": null}}));
    agent.wait(60).unwrap();
    assert_eq!(crate::daemonset::image(&agent.pod(0)), "agent:1");
}

#[test]
fn an_abort_in_the_status_holds_for_a_template_that_has_not_been_seen_yet() {
    let mut app = <App as Subject>::applied("routed");
    app.pass(60);
    Subject::deploy(&mut app, "2");
    app.patch("Rollout", "shop", &json!({"status": {"abort": true}}));
    app.pass(600);
    assert_eq!((app.traffic("shop:1"), &app.status()["abort"]), (100, &json!(true)));
}

#[test]
fn a_service_that_is_renamed_during_adoption_still_follows_the_primary() {
    let mut shop = Shop::applied(json!({}));
    let service = json!({"spec": {"selector": {"app": "shop"}, "ports": [{"port": 80}]}});
    shop.patch("Service", "shop", &service);
    shop.pass(0);
    shop.edit(json!({"service": {"name": "web"}}));
    shop.rests_as("Initialized", "shop:1");
    assert_eq!(shop.get("Service", "shop")["spec"]["selector"]["app"], "shop-primary");
}

#[test]
fn a_deletion_does_not_hang_on_a_primary_whose_service_is_gone() {
    let mut shop = Shop::at_weight(json!({}), "shop:2", 10);
    shop.stop_operator_for(Duration::from_secs(5));
    shop.delete("Service", "shop-primary");
    shop.delete("Canary", "shop");
    shop.pass(3600);
    assert!(shop.list("Canary").is_empty());
    assert_eq!(image_of(&shop.get("Deployment", "shop")), "shop:1");
}

#[test]
fn an_abort_that_arrives_with_another_template_is_not_lost() {
    let mut app = App::at_forty("traefik");
    app.push("shop:3");
    app.command(json!({"abort": true}));
    app.rests_as("Degraded", &[("shop:1", 5)]);
}

#[test]
fn a_deleted_rollout_does_not_wait_for_ever_for_a_stable_revision_that_is_short_of_pods() {
    let mut app = App::at_forty("istio");
    app.limit("shop:1", Some(1));
    app.delete("Rollout", "shop");
    app.pass(120);
    assert!(app.rollout().is_null());
}

#[test]
fn a_primary_that_is_short_of_pods_is_named_before_a_drain() {
    let mut shop = Shop::initialized(json!({}));
    shop.edit(json!({"provider": "istio"}));
    shop.scale("shop", 3);
    shop.pass(1);
    assert_eq!(shop.condition("Ready")["status"], "False");
}
