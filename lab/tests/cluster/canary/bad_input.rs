use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::deployment;
use serde_json::{Value, json};

use crate::shop::*;

#[tokio::test]
async fn bad_canaries_are_named_and_stop_neither_the_others_nor_the_next_start() {
    let mut shop = Shop::new("bad").await;
    shop.initialize(abrupt_pods(), &[]).await;
    let mut unlabelled = deployment("unlabelled", "a:v1", 1);
    unlabelled["spec"]["selector"]["matchLabels"] = json!({"tier": "x"});
    unlabelled["spec"]["template"]["metadata"]["labels"] = json!({"tier": "x"});
    shop.apply(&unlabelled).await;
    shop.apply(&deployment("weights", "a:v1", 1)).await;
    let cases: [(&str, Value, &str); 7] = [
        ("weights", json!({"analysis": {"stepWeight": 150}}), "spec.analysis.stepWeight is 150"),
        ("durations", json!({"analysis": {"interval": "1sec0nd"}}), "spec.analysis.interval"),
        ("absent", json!({}), "which does not exist"),
        ("unlabelled", json!({}), "--selector-labels"),
        ("twin", json!({"targetRef": {"name": "shop"}}), "Canary shop already manages"),
        ("unbuilt", json!({"provider": "kuma"}), "\"kuma\", a provider that is not built"),
        (
            "undecodable",
            json!({"service": {"targetPort": 1_u64 << 40}}),
            "spec.service.targetPort cannot be read",
        ),
    ];
    for (name, change, _) in &cases {
        shop.apply(&canary(name, std::slice::from_ref(change))).await;
    }
    for (name, _, expected) in cases {
        shop.wait_for_object(CANARY, name, expected, |canary| {
            message(&canary["status"], "Accepted").contains(expected)
        })
        .await;
        let warned = async || {
            shop.events(CANARY, name)
                .await
                .iter()
                .any(|e| e.warning && e.message.contains(expected))
        };
        shop.wait_for("a warning", warned).await;
    }

    shop.operator.restart().await;
    shop.deploy("shop:v2").await;
    shop.rests_as("Succeeded").await;
    assert_eq!(
        (shop.list(DEPLOYMENT, "").await.len(), shop.replicas("weights").await),
        (4, json!(1))
    );

    shop.patch(CANARY, "weights", json!({"spec": {"analysis": {"stepWeight": 10}}})).await;
    shop.wait_for_object(CANARY, "weights", "recovery", |canary| {
        canary["status"]["phase"] == "Initialized"
    })
    .await;
}
