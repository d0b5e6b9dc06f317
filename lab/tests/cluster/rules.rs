//! Policies and groups against a real API server, with real rights and real traffic.

use std::time::Duration;

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::manifests::{deployment, ingress_route, object};
use penstock_lab::kit::{Kind, Load, Namespace, Webhooks};
use serde_json::{Value, json};

use crate::cli::says;
use crate::rollout;
use crate::shop::{self, Shop, condition, has_own_cluster, kubectl, measured, only};

const GROUP: Kind = Kind("penstock.dev/v1alpha1", "ReleaseGroup");
const POLICY: Kind = Kind("penstock.dev/v1alpha1", "ReleasePolicy");
const APPROVAL: Kind = Kind("penstock.dev/v1alpha1", "ReleaseApproval");

#[tokio::test]
async fn a_failure_in_the_second_wave_takes_the_first_back_and_drops_no_request() {
    let shop = Shop::with(json!({}), "group").await;
    // The first wave stays at its pause for as long as the test looks at the second.
    let steps = json!({"steps": [{"setWeight": 50}, {"pause": {}}], "scaleDownDelaySeconds": 1});
    let host = format!("web.{}", shop.host());
    shop.apply(&deployment("web", "web:v1", 2)).await;
    shop.apply(&ingress_route("web", &host)).await;
    shop.apply(&shop::canary("web", &[measured()])).await;
    rollout::running(&shop, "traefik", json!({"replicas": 2, "strategy": {"canary": steps}})).await;
    for (kind, name) in [(ROLLOUT, "shop"), (CANARY, "web")] {
        shop.patch(kind, name, json!({"metadata": {"labels": {"part": name}}})).await;
    }
    let waves = ["shop", "web"]
        .map(|name| json!({"name": name, "selector": {"matchLabels": {"part": name}}}));
    shop.apply(&object(
        GROUP,
        "all",
        json!({"waves": waves, "rollback": "All", "settleTime": "5s"}),
    ))
    .await;
    kubectl(&shop, &["wait", "rg/all", "--for=condition=Ready", "--timeout=90s"], "");
    let (back, front) = (shop.load().await, Load::start(&host, &[]).await.unwrap());

    // The later wave's change arrives first.
    shop.set_image(DEPLOYMENT, "web", "web:v2-fail").await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    shop.wait_for("the first wave", async || back.tally().served_by("shop:v2") > 0).await;
    let wait = "ReleaseGroup all, which waits for rollout/shop of wave shop to be promoted";
    let is_held = |it: &Value| it["status"]["waitingFor"]["message"] == wait;
    shop.wait_for_object(CANARY, "web", "the hold", is_held).await;
    says(&shop, "explain canary/web", 0, &[wait, "penstock explain releasegroup/all"]).await;
    assert!(shop.list(POD, "app=web").await.is_empty());
    let dashboard = shop.dashboard(None, &["-n", shop.name()]).await;
    let page = dashboard.get(&format!("/releases/{}/releasegroup/all", shop.name()), &[]).await.1;
    assert!(
        ["Wave web", "canary/web", "data-action=\"abort\""].iter().all(|it| page.contains(it)),
        "{page}"
    );

    let is_paused = |it: &Value| it["status"]["phase"] == "Paused";
    shop.wait_for_object(ROLLOUT, "shop", "the pause", is_paused).await;
    says(&shop, "promote ro/shop", 0, &[]).await;
    says(&shop, "status rg/all --wait --timeout 2m", 1, &["canary/web failed"]).await;
    assert!(front.tally().pod_errors() > 0);
    let states = |it: &Value| [0, 1].map(|at| it["status"]["members"][at]["state"].clone());
    let is_back =
        |it: &Value| it["status"]["phase"] == "Failed" && states(it) == ["RolledBack", "Failed"];
    let group = shop.wait_for_object(GROUP, "all", "the rollback", is_back).await;
    assert_eq!(condition(&group["status"], "Stalled")["status"], "True");
    shop.wait_for("the old pods alone", async || {
        let pods = shop.list(POD, "").await;
        pods.iter()
            .all(|pod| pod["spec"]["containers"][0]["image"].as_str().unwrap().ends_with(":v1"))
    })
    .await;
    assert_eq!(back.next(100).await.served_by("example.com/shop:v1"), 100);
    says(&shop, "history ro/shop --revision 2", 0, &["Undone", "undo by releasegroup/all"]).await;
    says(&shop, "list", 0, &["releasegroup/all Failed"]).await;
    says(&shop, "history rg/all", 1, &["is a group"]).await;
    back.stop().await.assert_no_drops();
    front.stop().await.assert_no_drops();
    shop.stays_quiet(3).await;
}

/// What kubectl prints on either stream, as a ServiceAccount of the namespace.
fn as_user(ns: &Namespace, user: &str, args: &[&str], input: &Value) -> String {
    let file = std::env::temp_dir().join(format!("{}-{user}.json", ns.name()));
    std::fs::write(&file, input.to_string()).unwrap();
    let user = format!("--as=system:serviceaccount:{}:{user}", ns.name());
    let args = args.iter().map(|it| it.replace("FILE", &file.to_string_lossy()));
    let output = std::process::Command::new("kubectl")
        .args(["-n", ns.name(), &user])
        .args(args)
        .output()
        .unwrap();
    std::fs::remove_file(file).unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

#[tokio::test]
async fn only_someone_with_the_right_approves_and_only_in_their_own_name() {
    let shop = Shop::serving("rollout", "approval").await;
    let steps = json!({"steps": [{"setWeight": 50}], "scaleDownDelaySeconds": 1});
    rollout::running(&shop, "traefik", json!({"replicas": 2, "strategy": {"canary": steps}})).await;
    let rule = |group: &str, resources: Value, verbs: Value| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
    let reads = rule("argoproj.io", json!(["rollouts"]), json!(["get", "list", "watch"]));
    let edits =
        rule("argoproj.io", json!(["rollouts", "rollouts/status"]), json!(["get", "patch"]));
    let editor = shop.account("editor", json!([reads, edits])).await;
    let approver = shop
        .account(
            "kim",
            json!([reads, rule("penstock.dev", json!(["releaseapprovals"]), json!(["create"]))]),
        )
        .await;
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": shop.name()}});
    let policy = object(
        POLICY,
        shop.name(),
        json!({"namespaceSelector": here, "approval": {"before": "Traffic"}}),
    );
    kubectl(&shop, &["apply", "-f", "-"], &policy.to_string());
    rollout::until(&shop, "the policy", |it| it["rules"]["policies"].is_object()).await;
    says(&shop, "approve ro/shop", 1, &["no release is under way"]).await;

    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    let status =
        rollout::until(&shop, "the hold", |it| it["waitingFor"]["reason"] == "Policy").await;
    let revision = status["currentPodHash"].as_str().unwrap();
    says(&shop, "promote --full ro/shop", 1, &["no promotion ends its wait for an approval"]).await;
    let kim = format!("system:serviceaccount:{}:kim", shop.name());
    let forged = |name: &str| {
        object(
            APPROVAL,
            "forged",
            json!({"releaseRef": {"kind": "Rollout", "name": "shop"}, "revision": revision, "approver": name}),
        )
    };
    let create = ["create", "--validate=false", "--dry-run=server", "-f", "FILE"];
    let refusal = as_user(&shop, "editor", &create, &forged(&kim));
    assert!(refusal.contains("cannot create resource \"releaseapprovals\""), "{refusal}");
    let patch = [
        "patch",
        "ro/shop",
        "--subresource=status",
        "--type=merge",
        "--patch-file=FILE",
        "--dry-run=server",
    ];
    // The API server takes an admission policy up within a second or so.
    shop.wait_for("the admission policies", async || {
        as_user(&shop, "kim", &create, &forged("another")).contains("must be your own name")
            && as_user(&shop, "editor", &patch, &json!({"status": {"stableRS": revision}}))
                .contains("only Penstock may change")
    })
    .await;
    let refusal =
        as_user(&shop, "editor", &patch, &json!({"status": {"state": {"fastTrack": true}}}));
    assert!(refusal.contains("only Penstock may change"), "{refusal}");
    let taken = as_user(&shop, "editor", &patch[..5], &json!({"status": {"promoteFull": true}}));
    assert!(taken.contains("patched"), "{taken}");
    shop.holds_for(Duration::from_secs(2), "two pods", async || {
        shop.list(POD, "").await.len() == 2
    })
    .await;

    let (page, form) = (
        format!("/releases/{}/rollout/shop", shop.name()),
        format!("action=approve&revision={revision}"),
    );
    for (token, may) in [(editor, false), (approver, true)] {
        let dashboard = shop.dashboard(Some(&token), &["-n", shop.name()]).await;
        let shown = dashboard.get(&page, &[]).await.1;
        assert_eq!(
            (shown.contains("Needs approval"), shown.contains("data-action=\"approve\"")),
            (true, may),
            "{shown}"
        );
        assert_eq!(dashboard.post(&page, &[], &form).await.0, if may { 200 } else { 403 });
    }
    says(&shop, "status ro/shop --wait --timeout 1m", 0, &[]).await;
    says(&shop, "history ro/shop --revision 2", 0, &[&format!("approve by {kim}")]).await;
    shop.wait_for("the approval to go", async || shop.list(APPROVAL, "").await.is_empty()).await;
    kubectl(&shop, &["delete", "releasepolicy", shop.name()], "");
}

/// Both the freeze and the CRDs are the whole cluster's.
#[tokio::test]
async fn a_cluster_runs_without_the_crds_and_is_frozen_once_it_has_them() {
    if !has_own_cluster(&[]) {
        return;
    }
    let ns = Namespace::new("freeze").await;
    let own = ["releasepolicies", "releasegroups", "releaseapprovals"]
        .map(|it| format!("crd/{it}.penstock.dev"));
    kubectl(&ns, &["delete", &own[0], &own[1], &own[2]], "");
    let operator = ns.operator(json!({"apis": only("rollout"), "namespace": ""})).await;
    let shop = Shop { ns, operator, hooks: Webhooks::start().await };
    let steps = json!({"steps": [{"setWeight": 50}], "scaleDownDelaySeconds": 1});
    rollout::running(&shop, "traefik", json!({"replicas": 2, "strategy": {"canary": steps}})).await;
    assert_eq!(shop.operator.readiness().await.trim(), "ok");
    shop.stays_quiet(3).await;
    let run = async |args: &[&str]| {
        let output = tokio::process::Command::new("penstock").args(args).output().await.unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    };
    let freeze = ["freeze", "--reason", "a <fire>"];
    assert!(run(&freeze).await.contains("the cluster lacks the CRD releasepolicies.penstock.dev"));

    kubectl(
        &shop,
        &["apply", "--server-side", "--force-conflicts", "-f", "-"],
        &run(&["crds", "--apis", "rollout"]).await,
    );
    kubectl(&shop, &["wait", "--for=condition=Established", &own[0], &own[1], &own[2]], "");
    says(&shop, "freeze --reason x", 1, &["leave out -n"]).await;
    assert!(
        run(&["freeze", "--reason", "smoke", "--until", "1h"]).await.starts_with("Frozen until 20")
    );
    assert!(run(&freeze).await.starts_with("Frozen until penstock unfreeze"));
    kubectl(&shop, &["wait", "--for=condition=Ready", "releasepolicy/penstock-freeze"], "");
    for (image, way_out) in [("shop:v2", "approve ro/shop --through-freeze"), ("shop:v3", "")] {
        shop.set_image(ROLLOUT, "shop", image).await;
        rollout::until(&shop, "the hold", |it| it["waitingFor"]["reason"] == "Policy").await;
        says(
            &shop,
            "explain ro/shop",
            0,
            &["the freeze of ReleasePolicy penstock-freeze to end: a <fire>", "--through-freeze"],
        )
        .await;
        if way_out.is_empty() {
            assert_eq!(run(&["unfreeze"]).await, "Unfrozen.\n");
        } else {
            says(&shop, "approve ro/shop", 0, &["It still waits for the freeze"]).await;
            says(&shop, way_out, 0, &["rollout/shop approved, revision"]).await;
        }
        says(&shop, "status ro/shop --wait --timeout 1m", 0, &[]).await;
    }
    assert_eq!(run(&["unfreeze"]).await, "No penstock freeze was in force.\n");
}
