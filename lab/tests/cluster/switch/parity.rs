//! The same manifests under upstream and under Penstock, side by side on Penstock's CRDs.
//!
//! Each thing that one shows is a line. A line that only upstream has must be a known difference,
//! which `docs/reference/upstream-differences.md` explains. Penstock's additions are printed.

use penstock_lab::kit::{Answer, Webhooks};
use regex::Regex;

use super::*;
use crate::shop::{has_own_cluster, only};

/// These differ between any two runs.
const INCIDENTAL: [&str; 12] = [
    "uid",
    "resourceVersion",
    "generation",
    "managedFields",
    "clusterIP",
    "clusterIPs",
    "nodeName",
    "generateName",
    "timestamp",
    "observedGeneration",
    "deployment.kubernetes.io/revision",
    "measurements",
];

#[derive(Default)]
struct Seen(BTreeSet<String>);

impl Seen {
    fn add(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .filter(|(name, _)| !INCIDENTAL.contains(&name.as_str()))
                .for_each(|(name, inner)| self.add(&format!("{path}.{name}"), inner)),
            Value::Array(items) => items.iter().for_each(|item| {
                self.add(&format!("{path}[{}]", item["type"].as_str().unwrap_or_default()), item)
            }),
            Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => {
                _ = self.0.insert(format!("{path} = a time"))
            }
            _ => _ = self.0.insert(format!("{path} = {value}")),
        }
    }

    /// Of children, the status is Kubernetes' own.
    async fn look(&mut self, when: &str, ns: &Namespace, hooks: &Webhooks) {
        for mut object in objects(ns).await.into_iter().filter(|it| it["kind"] != "Node") {
            if !["flagger.app", "argoproj.io", "datadoghq.com"]
                .iter()
                .any(|group| object["apiVersion"].to_string().contains(group))
            {
                object["status"].take();
            }
            let kind = object["kind"].as_str().unwrap().to_owned();
            self.add(&format!("{when}: {kind}"), &object);
        }
        for (kind, name) in [(CANARY, "shop"), (ROLLOUT, "shop"), (EDS, "agent")] {
            for event in ns.events(kind, name).await {
                self.0.insert(format!(
                    "event: {} {} {}",
                    if event.warning { "Warning" } else { "Normal" },
                    event.reason,
                    event.message.replace(ns.name(), "default")
                ));
            }
        }
        for call in hooks.all_calls() {
            self.add(
                &format!("webhook: {}", call.path),
                &serde_json::from_str(&call.body.to_string().replace(ns.name(), "default"))
                    .unwrap(),
            );
        }
    }
}

async fn compare(api: &str, known: &[&str], play: impl AsyncFn(&Namespace, &Webhooks, &mut Seen)) {
    let generated = Regex::new(r"(agent|kube-api-access)(-[a-z0-9]{5,12})+\b").unwrap();
    let mut sides = Vec::new();
    // One after the other in one namespace, since its name is in templates and so in hashes.
    let ns = Namespace::new("parity").await;
    for is_upstream in [true, false] {
        let (hooks, mut seen) = (Webhooks::start().await, Seen::default());
        let _upstream = is_upstream.then(|| match api {
            "canary" => flagger(&ns),
            "rollout" => argo(&ns, false),
            _ => eds(ns.name()),
        });
        let _operator =
            if is_upstream { None } else { Some(ns.operator(json!({"apis": only(api)})).await) };
        play(&ns, &hooks, &mut seen).await;
        sides.push(
            seen.0
                .into_iter()
                .map(|line| {
                    generated.replace_all(&line.replace(&hooks.url(""), ""), "$1-*").into_owned()
                })
                .collect::<BTreeSet<_>>(),
        );
        run(&format!(
            "kubectl -n {} delete canary,rollout,eds,deployment,service,traefikservice,event --all",
            ns.name()
        ))
        .unwrap();
        ns.wait_for("the pods to go", async || ns.list(POD, "").await.is_empty()).await;
    }
    let (theirs, ours) = (&sides[0], &sides[1]);
    theirs.difference(ours).for_each(|line| println!("only upstream: {line}"));
    ours.difference(theirs).for_each(|line| println!("only Penstock: {line}"));
    println!(
        "{api}: Penstock shows {} of upstream's {} lines",
        theirs.intersection(ours).count(),
        theirs.len()
    );
    let unknown: Vec<_> = theirs
        .difference(ours)
        .filter(|line| !known.iter().any(|part| line.contains(part)))
        .collect();
    assert!(unknown.is_empty(), "{unknown:#?}");
}

#[tokio::test]
#[ignore = "needs Flagger"]
async fn with_flagger() {
    if !has_own_cluster(&[]) {
        return;
    }
    let known = [
        "lastAppliedSpec",
        "lastPromotedSpec",
        "flagger-id",
        ".checksum",
        "scaled to zero.",
        "external check rollout failed",
        "(combined from similar events)",
        "providers are available",
        "not ready: waiting for",
    ];
    compare("canary", &known, async |ns, hooks, seen| {
        flagger::apply(ns, hooks, "autoscaled").await;
        let stages = [
            ("", "Initialized", 0),
            ("shop:v2", "Progressing", 25),
            ("", "Succeeded", 0),
            ("shop:v3", "Failed", 0),
        ];
        for (image, phase, weight) in stages {
            hooks.answer(
                "/rollout",
                Answer::status(if phase == "Failed" { 403 } else { 200 }).body("no"),
            );
            if !image.is_empty() {
                ns.set_image(DEPLOYMENT, "shop", image).await;
            }
            until(ns, CANARY, "shop", |it| it["phase"] == phase && it["canaryWeight"] == weight)
                .await;
            ns.wait_for("parking", async || {
                weight > 0 || ns.list(POD, "app=shop").await.is_empty()
            })
            .await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            seen.look(phase, ns, hooks).await;
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Argo Rollouts"]
async fn with_argo() {
    if !has_own_cluster(&[]) {
        return;
    }
    let known = [
        "RolloutAddedToInformer",
        "SkipSteps",
        "TrafficWeightUpdated",
        "started update to revision 1",
        "Degraded: Rollout.status.conditions[Paused]",
        "Degraded: Rollout.status.canary.weights.canary",
        "Degraded: ReplicaSet.metadata.annotations.scale-down-deadline",
    ];
    compare("rollout", &known, async |ns, hooks, seen| {
        argo::apply(ns, "analysing").await;
        let steps = json!([{"setWeight": 25}, {"pause": {}}, {"analysis": {"templates": [{"templateName": "up"}]}}]);
        let mut rest = async |when: &str, phase: &str, pods: u32| {
            until(ns, ROLLOUT, "shop", |it| it["phase"] == phase && it["replicas"] == pods && it["availableReplicas"] == pods).await;
            tokio::time::sleep(Duration::from_secs(5)).await;
            seen.look(when, ns, hooks).await;
        };
        rest("first", "Healthy", 4).await;
        ns.patch(ROLLOUT, "shop", json!({"spec": {"strategy": {"canary": {"steps": steps, "scaleDownDelaySeconds": 1, "abortScaleDownDelaySeconds": 1}}}})).await;
        for (image, command, phase) in [("shop:v2", json!({"pauseConditions": null}), "Healthy"), ("shop:v3", json!({"abort": true}), "Degraded")] {
            ns.set_image(ROLLOUT, "shop", image).await;
            rest(image, "Paused", 5).await;
            ns.patch_status(ROLLOUT, "shop", json!({"status": command})).await;
            rest(phase, phase, 4).await;
        }
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the ExtendedDaemonSet controller"]
async fn with_the_daemon_set_controller() {
    if !has_own_cluster(&[]) {
        return;
    }
    let known = [
        "ExtendedDaemonSet.spec.strategy",
        "creationTimestamp = null",
        "conditions[LastFullSync]",
        "conditions[PodCreation]",
        "conditions[PodDeletion]",
        "conditions[Canary]",
        "canary.nodes",
        "canary: PodTemplate",
        "Normal Create ",
        "Normal Update ",
        "Normal Delete ",
    ];
    compare("daemonset", &known, async |ns, hooks, seen| {
        eds::apply(ns, "canary").await;
        let mut look = async |when: &str| {
            tokio::time::sleep(Duration::from_secs(12)).await;
            seen.look(when, ns, hooks).await;
        };
        eds::runs(ns, "agent:v1").await;
        look("first").await;
        ns.set_image(EDS, "agent", "agent:v2").await;
        let canary =
            until(ns, EDS, "agent", |it| it["state"] == "Canary").await["canary"]["replicaSet"]
                .take();
        look("canary").await;
        eds::annotate(ns, "canary-valid", &canary).await;
        eds::runs(ns, "agent:v2").await;
        look("validated").await;
    })
    .await;
}
