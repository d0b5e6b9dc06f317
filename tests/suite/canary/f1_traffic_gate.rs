//! F1: position is stored, never inferred from the weight.

use penstock::sim::Reply;
use serde_json::json;

use crate::shop::*;

const GATE: &str = "/confirm-traffic-increase";

fn held_at_zero() -> Shop {
    let mut shop =
        Shop::initialized(hooks(&["pre-rollout", "rollout", "confirm-traffic-increase"]));
    shop.set_reply(GATE, Reply::No);
    shop.deploy("shop:2");
    shop.until_phase("WaitingTrafficIncrease");
    shop
}

#[test]
fn f1_a_gate_closed_at_weight_zero_checks_nothing_and_fails_nothing() {
    let mut shop = held_at_zero();
    let writes = shop.writes().len();
    for _ in 0..3 {
        shop.pass(8 * HOUR);
        shop.restart_operator();
    }
    assert_eq!((shop.phase().as_str(), shop.canary_share()), ("WaitingTrafficIncrease", 0));
    assert_eq!(
        (shop.called("pre-rollout").len(), shop.called("rollout").len(), shop.queries().len()),
        (1, 0, 0)
    );
    assert_eq!((&shop.status()["failedChecks"], shop.writes().len()), (&json!(0), writes));
    assert_eq!(
        (shop.said("Starting canary analysis"), shop.warned("traffic increase approval")),
        (1, 1)
    );

    shop.set_reply(GATE, Reply::Yes);
    shop.until_share(10);
    assert_eq!(shop.phase(), "Progressing");
    shop.pass(MINUTE - 1);
    assert!(shop.queries().is_empty());
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn f1_a_gate_closed_above_zero_holds_the_weight_and_keeps_checking() {
    let mut shop = Shop::at_weight(hooks(&["confirm-traffic-increase"]), "shop:2", 10);
    shop.set_reply(GATE, Reply::Silence);
    shop.pass(HOUR);
    assert_eq!((shop.phase().as_str(), shop.canary_share()), ("WaitingTrafficIncrease", 10));
    assert!(shop.queries().len() > 100);

    shop.set_reply(GATE, Reply::Yes);
    shop.until_share(20);
    shop.set_reply(GATE, Reply::No);
    shop.pass(HOUR);
    assert_eq!((shop.canary_share(), shop.warned("traffic increase approval")), (20, 2));
}

#[test]
fn f1_a_canary_that_turns_bad_behind_a_closed_gate_is_rolled_back() {
    let mut shop = Shop::at_weight(hooks(&["rollout", "confirm-traffic-increase"]), "shop:2", 10);
    shop.set_reply(GATE, Reply::No);
    shop.until_phase("WaitingTrafficIncrease");
    let asked = shop.called("confirm-traffic-increase").len();
    shop.set_reply("/rollout", Reply::No);
    shop.rests_as("Failed", "shop:1");
    assert_eq!(shop.called("confirm-traffic-increase").len(), asked);
}

#[test]
fn f1_skipping_analysis_and_a_new_revision_work_while_waiting() {
    let mut shop = held_at_zero();
    shop.deploy("shop:3");
    shop.pass(MINUTE);
    assert_eq!(
        (shop.phase().as_str(), shop.called("pre-rollout").len()),
        ("WaitingTrafficIncrease", 2)
    );
    shop.edit(json!({"skipAnalysis": true}));
    shop.rests_as("Succeeded", "shop:3");
}

#[test]
fn a_closed_gate_stays_what_it_waits_for_while_a_slow_hook_is_called() {
    let hooks = hooks(&["rollout", "confirm-traffic-increase"]);
    let mut shop = Shop::at_weight(hooks, "shop:2", 10);
    shop.set_reply(GATE, Reply::No);
    shop.until_phase("WaitingTrafficIncrease");
    shop.set_reply("/rollout", Reply::Silence);
    let calls = shop.called("rollout").len();
    while shop.called("rollout").len() == calls {
        shop.pass(1);
    }
    assert_eq!(shop.status()["waitingFor"]["reason"], "Approval", "{}", shop.waiting_for());
}
