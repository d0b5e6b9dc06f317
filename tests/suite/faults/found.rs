//! Faults that the random runs find too rarely for the usual seeds to hold them off.

use super::*;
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
fn a_clock_that_is_set_back_starts_a_drain_again_and_no_more() {
    let mut shop = <Shop as Subject>::applied("weights");
    shop.pass(60);
    shop.deploy("shop:2");
    shop.until_phase("Finalising");
    shop.jump_clock(-3600);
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
    let wait = &shop.status()["waitingFor"];
    let [since, until] = ["since", "until"]
        .map(|time| wait[time].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!(until.duration_since(since).as_secs(), 60, "{wait}");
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
    Subject::deploy(&mut app, "crash");
    app.pass(60);
    let selector = &app.get("Service", "next")["spec"]["selector"];
    assert_eq!(format!("shop-{}", text(&selector["rollouts-pod-template-hash"])), first);
}
