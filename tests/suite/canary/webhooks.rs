use penstock::sim::Reply;
use serde_json::json;

use crate::shop::*;

#[test]
fn all_eight_types_are_called_with_flaggers_payload() {
    let types = [
        "confirm-rollout",
        "pre-rollout",
        "rollout",
        "confirm-traffic-increase",
        "confirm-promotion",
        "post-rollout",
        "rollback",
        "event",
    ];
    let mut spec = hooks(&types);
    spec["analysis"]["webhooks"][1]["metadata"] = json!({"cmd": "smoke"});
    spec["analysis"]["webhooks"][7]["metadata"] = json!({"team": "x", "eventType": "mine"});
    let mut shop = Shop::initialized(spec);
    shop.set_reply("/rollback", Reply::No);
    shop.deploy("shop:2");
    shop.rests_as("Succeeded", "shop:2");

    let checksum = shop.status()["lastAppliedSpec"].clone();
    let payload = |phase: &str| json!({"name": "shop", "namespace": "default", "phase": phase, "checksum": checksum, "images": ["shop:2"]});
    assert_eq!(shop.called("confirm-rollout"), [payload("Initialized")]);
    assert_eq!(shop.called("pre-rollout").len(), 1);
    assert_eq!(shop.called("pre-rollout")[0]["metadata"], json!({"cmd": "smoke"}));
    assert_eq!(shop.called("rollout"), vec![payload("Progressing"); 3]);
    assert_eq!(shop.called("confirm-traffic-increase"), vec![payload("Progressing"); 4]);
    assert_eq!(shop.called("confirm-promotion"), [payload("Progressing")]);
    assert_eq!(shop.called("post-rollout"), [payload("Succeeded")]);
    assert_eq!(shop.called("rollback").last(), Some(&payload("Progressing")));
    let forwarded = shop.called("event");
    let messages: Vec<String> =
        forwarded.iter().map(|call| text(&call["metadata"]["eventMessage"])).collect();
    assert_eq!(
        messages,
        shop.events().iter().map(|event| event.message.clone()).collect::<Vec<_>>()
    );
    assert_eq!(
        (&forwarded[0]["metadata"]["eventType"], &forwarded[0]["metadata"]["team"]),
        (&json!("Normal"), &json!("x"))
    );
    assert!(text(&forwarded[0]["metadata"]["timestamp"]).parse::<u64>().is_ok());
}

#[test]
fn a_closed_rollout_gate_starts_no_pod_and_writes_nothing() {
    let mut shop = Shop::initialized(hooks(&["confirm-rollout"]));
    shop.set_reply("/confirm-rollout", Reply::No);
    shop.deploy("shop:2");
    shop.pass(1);
    let writes = shop.writes().len();
    shop.pass(HOUR);
    assert_eq!(
        (shop.phase().as_str(), shop.replicas("shop"), shop.writes().len()),
        ("Waiting", 0, writes)
    );
    assert_eq!(
        shop.waiting_for(),
        "confirm-rollout webhook confirm-rollout to approve. Its last reply: HTTP 403"
    );
    assert_eq!(shop.called("confirm-rollout").last().unwrap()["phase"], "Waiting");
    shop.set_reply("/confirm-rollout", Reply::Yes);
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn failing_hooks_count_as_failed_checks_and_skip_what_follows() {
    for (hook, weights) in [("pre-rollout", vec![0]), ("rollout", vec![0, 10, 0])] {
        let mut shop = Shop::initialized(hooks(&[hook, "post-rollout"]));
        shop.set_reply(&format!("/{hook}"), Reply::No);
        shop.deploy("shop:2");
        shop.rests_as("Failed", "shop:1");
        assert_eq!((shop.called(hook).len(), shop.queries().len()), (3, 0));
        assert_eq!(shop.history("canaryWeight"), weights);
        assert_eq!(shop.called("post-rollout")[0]["phase"], "Failed");
    }
}

#[test]
fn a_closed_promotion_gate_shows_the_real_weight_and_keeps_checking() {
    let mut shop = Shop::initialized(hooks(&["confirm-traffic-increase", "confirm-promotion"]));
    shop.set_reply("/confirm-promotion", Reply::No);
    shop.deploy("shop:2");
    shop.until_phase("WaitingPromotion");
    let queries = shop.queries().len();
    shop.pass(10 * MINUTE + 1);
    assert_eq!((shop.canary_share(), &shop.status()["canaryWeight"]), (30, &json!(30)));
    assert_eq!(
        (shop.queries().len() - queries, shop.called("confirm-traffic-increase").len()),
        (20, 4)
    );
    assert_eq!(shop.warned("waiting for promotion approval"), 1);
    shop.set_reply("/confirm-promotion", Reply::Yes);
    shop.rests_as("Succeeded", "shop:2");
}

#[test]
fn the_rollback_hook_works_while_anything_else_waits() {
    for (blocker, reply, image) in [
        ("confirm-rollout", Reply::No, "shop:2"),
        ("confirm-traffic-increase", Reply::No, "shop:2"),
        ("confirm-promotion", Reply::No, "shop:2"),
        ("rollout", Reply::Silence, "shop:2"),
        ("rollout", Reply::Yes, "shop:2-unready"),
    ] {
        let mut spec = hooks(&[blocker, "rollback"]);
        spec["analysis"]["webhooks"][0]["timeout"] = json!("10h");
        let mut shop = Shop::initialized(spec);
        shop.set_reply("/rollback", Reply::No);
        shop.set_reply(&format!("/{blocker}"), reply);
        shop.deploy(image);
        shop.pass(5 * MINUTE);
        shop.set_reply("/rollback", Reply::Yes);
        shop.pass(MINUTE + 1);
        assert_eq!(shop.warned("manual webhook invoked"), 1, "{blocker}");
        shop.rests_as("Failed", "shop:1");
    }
}

#[test]
fn the_rollback_hook_has_the_last_word_before_promotion() {
    let mut shop = Shop::initialized(hooks(&["rollback"]));
    shop.set_reply("/rollback", Reply::No);
    shop.deploy("shop:2");
    shop.until_share(30);
    shop.pass(MINUTE - 1);
    shop.set_reply("/rollback", Reply::Yes);
    shop.rests_as("Failed", "shop:1");
}

#[test]
fn a_post_rollout_hook_survives_a_restart_and_a_new_revision() {
    let mut shop = Shop::at_weight(hooks(&["post-rollout"]), "shop:2", 10);
    shop.set_reply("/post-rollout", Reply::Silence);
    shop.until_phase("Succeeded");
    let promoted = shop.status()["lastPromotedSpec"].clone();
    shop.set_reply("/post-rollout", Reply::Yes);
    shop.restart_operator();
    shop.deploy("shop:3");
    shop.pass(1);
    assert_eq!(shop.called("post-rollout")[1]["checksum"], promoted);
    assert_eq!(shop.said("Post-rollout check post-rollout passed"), 1);
}
