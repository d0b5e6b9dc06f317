use std::time::Duration;

use penstock_lab::kit::Namespace;
use penstock_lab::kit::kinds::{EXPERIMENT, REPLICA_SET, SERVICE};
use penstock_lab::kit::manifests::deployment;
use penstock_lab::kit::prometheus;
use serde_json::{Value, json};

fn experiment(image: &str, mut spec: Value) -> Value {
    let mut template = deployment("shop", image, 1)["spec"].take();
    template["name"] = json!("new");
    template["service"] = json!({});
    spec["templates"] = json!([template]);
    spec["scaleDownDelaySeconds"] = json!(0);
    json!({"apiVersion": EXPERIMENT.0, "kind": EXPERIMENT.1, "metadata": {"name": "trial"}, "spec": spec})
}

async fn rests_as(ns: &Namespace, phase: &str) -> Value {
    let is_over = |it: &Value| {
        let status = &it["status"];
        let is_empty = status["templateStatuses"][0]["replicas"] == 0;
        status["phase"] == phase && status["waitingFor"].is_null() && is_empty
    };
    ns.wait_for_object(EXPERIMENT, "trial", phase, is_over).await
}

#[tokio::test]
async fn an_experiment_runs_cleans_up_rests_and_can_be_retried() {
    let ns = Namespace::new("experiment").await;
    let _operator = ns.operator(json!({})).await;
    ns.apply(&experiment("shop:v2", json!({"duration": "2s"}))).await;
    for retry in [false, true] {
        if retry {
            ns.patch(EXPERIMENT, "trial", json!({"status": null})).await;
        }
        ns.wait_for_object(EXPERIMENT, "trial", "a pod behind a Service", |it| {
            let template = &it["status"]["templateStatuses"][0];
            template["availableReplicas"] == 1 && template["serviceName"] == "trial-new"
        })
        .await;
        let finished = rests_as(&ns, "Successful").await;
        assert_eq!(ns.get(REPLICA_SET, "trial-new").await["spec"]["replicas"], 0);
        assert_eq!(ns.find(SERVICE, "trial-new").await, None);
        let unchanged = async || ns.get(EXPERIMENT, "trial").await == finished;
        ns.holds_for(Duration::from_secs(2), "no write", unchanged).await;
    }
}

#[tokio::test]
async fn an_experiment_is_judged_by_its_required_analysis() {
    let ns = Namespace::new("judged").await;
    let _operator = ns.operator(json!({})).await;
    let provider = json!({"prometheus": {"address": prometheus::url(), "query": "vector(1)"}});
    let metric = json!({"name": "one", "successCondition": "result[0] > 1", "provider": provider});
    ns.apply(&json!({
        "apiVersion": EXPERIMENT.0,
        "kind": "AnalysisTemplate",
        "metadata": {"name": "strict"},
        "spec": {"metrics": [metric]},
    }))
    .await;
    let analysis =
        json!({"name": "check", "templateName": "strict", "requiredForCompletion": true});
    ns.apply(&experiment("shop:v2", json!({"analyses": [analysis]}))).await;
    let run = &rests_as(&ns, "Failed").await["status"]["analysisRuns"][0];
    assert_eq!((&run["analysisRun"], &run["phase"]), (&json!("trial-check"), &json!("Failed")));
}
