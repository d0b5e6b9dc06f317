//! The command line, on what it really prints about real releases.

use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::{env, fs};

use penstock_lab::kit::kinds::*;
use penstock_lab::kit::{Answer, Namespace};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::daemonset::{POOL, add_nodes};
use crate::rollout;
use crate::shop::{Shop, graceful_pods, kubectl, measured};

pub fn start(ns: &Namespace, args: &str) -> Child {
    let mut command = Command::new(env::var("PENSTOCK_LAB_OPERATOR").unwrap());
    command.args(["-n", ns.name()]).args(args.split(' ')).kill_on_drop(true);
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Checks the exit code, and that each of `parts` is printed, whatever the alignment.
async fn ends(child: Child, code: i32, parts: &[&str]) -> String {
    let output = child.wait_with_output().await.unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        parts.iter().all(|part| words.contains(part)) && !printed.contains('\x1b'),
        "{parts:?} in\n{printed}"
    );
    assert_eq!(output.status.code(), Some(code), "{printed}");
    printed
}

pub async fn says(ns: &Namespace, args: &str, code: i32, parts: &[&str]) -> String {
    ends(start(ns, args), code, parts).await
}

/// Reads its output up to a line that holds `part`.
pub async fn until_printed(child: &mut Child, part: &str) {
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    let reading = async { while !lines.next_line().await.unwrap().unwrap().contains(part) {} };
    tokio::time::timeout(std::time::Duration::from_secs(60), reading).await.expect(part);
}

#[tokio::test]
async fn a_canary_is_shown_explained_and_steered() {
    let shop = Shop::new("cli").await;
    shop.hooks.answer("/confirm-promotion", Answer::status(403).body("outside the change window"));
    shop.initialize(graceful_pods(), &[measured(), shop.with_hooks(&["confirm-promotion"])]).await;
    let load = shop.load().await;
    says(&shop, "abort canary/shop", 1, &["cannot abort canary/shop: no release is under way"])
        .await;
    says(&shop, "status canary/cart", 1, &["was not found: check its name"]).await;

    let mut watch = start(&shop, "status canaries shop --watch");
    shop.deploy("shop:v2").await;
    until_printed(&mut watch, "new revision: 50% of traffic").await;
    shop.until_at("WaitingPromotion", 50).await;
    let gate = "confirm-promotion webhook confirm-promotion to approve. Its last reply: HTTP 403: outside the change window";
    let bar = format!("{}{}", "█".repeat(15), "░".repeat(15));
    let status = [
        "✓ 25% ▶ 50% · promotion",
        &bar,
        "primary 2/2 ready shop:v1",
        "canary 2/2 ready shop:v2",
        "request-success-rate >= 99%",
        "✓ 100%",
        gate,
    ];
    says(&shop, "status canary/shop", 0, &status).await;
    let promote = format!("penstock promote canary/shop -n {}", shop.name());
    let explained = [
        gate,
        "Since 20",
        "100 * (1 - (sum(rate(traefik_",
        "Once it is approved, it goes on to promotion",
        &promote,
    ];
    says(&shop, "explain canary/shop", 0, &explained).await;
    says(
        &shop,
        "list",
        0,
        &["NAME PHASE", "canary/shop WaitingPromotion 2/3 50% of traffic waiting for"],
    )
    .await;
    says(&shop, "list -A", 0, &[&format!("{} canary/shop", shop.name())]).await;
    says(&shop, "status canary/shop --wait --timeout 1s", 3, &["has no result after 1s"]).await;

    says(&shop, "pause canary/shop", 0, &["canary/shop paused, revision v1-"]).await;
    says(&shop, "explain canary/shop", 0, &["penstock resume canary/shop"]).await;
    says(&shop, "resume canary/shop", 0, &["resumed"]).await;
    says(&shop, "abort canary/shop --revision v1-other", 1, &["the revision is now v1-"]).await;
    says(&shop, "abort canary/shop", 0, &["aborted"]).await;
    says(
        &shop,
        "explain canary/shop",
        0,
        &["Cause aborted by a command", "penstock retry canary/shop"],
    )
    .await;
    says(&shop, "status canary/shop --wait", 1, &["failed: aborted by a command"]).await;
    says(&shop, "retry canary/shop", 0, &["retried"]).await;
    shop.until_at("WaitingPromotion", 50).await;
    says(&shop, "promote canary/shop", 0, &["promoted by one step"]).await;
    says(&shop, "status canary/shop --wait --timeout 1m", 0, &["canary/shop is Succeeded"]).await;
    shop.until_said("The command promote for revision").await;
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_pipeline_gets_the_result_of_its_own_revision() {
    let mut shop = Shop::new("pipeline").await;
    shop.hooks.answer("/confirm-rollout", Answer::status(403));
    shop.initialize(graceful_pods(), &[shop.with_hooks(&["confirm-rollout"])]).await;
    shop.operator.kill();
    shop.set_image(DEPLOYMENT, "shop", "shop:v2").await;
    says(&shop, "status canary/shop --wait --timeout 1s", 3, &["waits for the operator"]).await;
    says(
        &shop,
        "pause canary/shop --timeout 1s",
        1,
        &["no reply in 1s: check that the operator runs"],
    )
    .await;

    let mut wait = start(&shop, "status canary/shop --wait --timeout 1m");
    shop.operator.restart().await;
    until_printed(&mut wait, "to approve").await;
    shop.deploy("shop:v3").await;
    ends(wait, 1, &["was replaced by v1-"]).await;

    shop.hooks.answer("/confirm-rollout", Answer::status(200));
    let lines = says(&shop, "status canary/shop --wait --timeout 1m -o json", 0, &[]).await;
    let last: Value = serde_json::from_str(lines.lines().last().unwrap()).unwrap();
    assert_eq!(
        (&last["result"], &last["pods"][0]["images"]),
        (&json!("Succeeded"), &json!(["shop:v3"]))
    );
}

#[tokio::test]
async fn commands_queue_while_the_operator_is_away_and_a_saved_one_is_not_given_again() {
    let mut shop = Shop::new("queue").await;
    shop.hooks.answer("/confirm-promotion", Answer::status(403));
    shop.initialize(graceful_pods(), &[shop.with_hooks(&["confirm-promotion"])]).await;
    let load = shop.load().await;
    shop.deploy("shop:v2").await;
    shop.until_at("WaitingPromotion", 50).await;
    shop.operator.kill();
    for verb in ["promote --full", "abort", "pause"] {
        let said = ["no reply in 0s", "stays queued", "penstock.dev/command-"];
        says(&shop, &format!("{verb} canary/shop --timeout 0"), 1, &said).await;
    }
    let shown = ["Pending promote-full, for revision v1-", "abort, for revision v1-", "pause, for"];
    says(&shop, "status canary/shop", 0, &shown).await;
    shop.operator.restart().await;
    shop.rests_as("Failed").await;
    says(&shop, "status canary/shop -o json", 0, &[r#""pendingCommands": []"#]).await;

    says(&shop, "retry canary/shop", 0, &["retried"]).await;
    let saved = shop.get(CANARY, "shop").await["metadata"]["annotations"].take();
    assert_eq!(saved.as_object().unwrap().len(), 1, "answered ones are cleared: {saved}");
    says(&shop, "abort canary/shop", 0, &["aborted"]).await;
    shop.patch(CANARY, "shop", json!({"metadata": {"annotations": saved}})).await;
    shop.until_said("it has been answered before").await;
    shop.rests_as("Failed").await;

    shop.operator.kill();
    shop.set_image(DEPLOYMENT, "shop", "shop:v3").await;
    says(&shop, "abort canary/shop --timeout 0", 1, &["for revision latest only"]).await;
    shop.operator.restart().await;
    says(&shop, "status canary/shop --wait --timeout 1m", 1, &["aborted by a command"]).await;
    assert_eq!(load.next(50).await.served_by("shop:v1"), 50);
    load.stop().await.assert_no_drops();
}

#[tokio::test]
async fn a_rollout_is_steered_through_kubectl() {
    let shop = Shop::serving("rollout", "cli-ro").await;
    rollout::running(&shop, "traefik", json!({})).await;
    shop.set_image(ROLLOUT, "shop", "shop:v2").await;
    rollout::paused(&shop).await;

    let folder = env::temp_dir().join(shop.name());
    fs::create_dir(&folder).unwrap();
    symlink(env::var("PENSTOCK_LAB_OPERATOR").unwrap(), folder.join("kubectl-penstock")).unwrap();
    let mut plugin = Command::new("kubectl");
    plugin.env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()));
    plugin.args(["penstock", "status", "ro/shop", "-n", shop.name()]).stdout(Stdio::piped());
    let shown = [
        "rollout/shop is Paused",
        "✓ 25% ▶ pause",
        "25% of traffic",
        "stable 4/4 ready",
        "new 1/1 ready shop:v2",
    ];
    ends(plugin.spawn().unwrap(), 0, &shown).await;
    fs::remove_dir_all(folder).unwrap();

    says(&shop, "abort ro/shop", 0, &["aborted"]).await;
    says(&shop, "explain ro/shop", 0, &["aborted by a command", "penstock retry rollout/shop"])
        .await;
    says(&shop, "retry ro/shop", 0, &["retried"]).await;
    says(&shop, "promote ro/shop --full", 0, &["promoted in full"]).await;
    says(&shop, "status rollouts.argoproj.io/shop --wait --timeout 1m", 0, &["is Healthy"]).await;
    let copied =
        |set: &Value| set["metadata"]["annotations"].to_string().contains("penstock.dev/command");
    assert!(!shop.list(REPLICA_SET, "").await.iter().any(copied));
}

#[tokio::test]
async fn a_fleet_is_steered_and_rights_that_are_missing_are_named() {
    let shop = Shop::serving("daemonset", "cli-eds").await;
    add_nodes(&shop, 0..4).await;
    let pod = json!({"nodeSelector": {POOL: shop.name()}, "tolerations": [{"key": POOL, "operator": "Exists"}], "containers": [{"name": "agent", "image": "agent:v1"}]});
    let strategy = json!({"canary": {"validationMode": "manual"}, "rollingUpdate": {"maxUnavailable": 4, "slowStartAdditiveIncrease": 100}});
    shop.apply(&json!({"apiVersion": EDS.0, "kind": EDS.1, "metadata": {"name": "agent"}, "spec": {"strategy": strategy, "template": {"spec": pod}}})).await;
    says(&shop, "status eds/agent --wait --timeout 1m", 0, &["eds/agent is Running"]).await;

    shop.set_image(EDS, "agent", "agent:v2").await;
    shop.wait_for_object(EDS, "agent", "a validation", |it| {
        it["status"]["waitingFor"]["reason"] == "Approval"
    })
    .await;
    says(&shop, "status eds/agent", 0, &["▶ canary · all nodes", "25% of nodes", "agent:v2"]).await;
    let explained: Value =
        serde_json::from_str(&says(&shop, "explain eds/agent -o json", 0, &[]).await).unwrap();
    assert_eq!(
        explained["commands"][0]["command"],
        format!("penstock promote eds/agent -n {}", shop.name())
    );
    says(&shop, "promote eds/agent", 0, &["promoted"]).await;
    says(&shop, "status eds/agent --wait --timeout 1m", 0, &["is Running"]).await;
    says(&shop, "undo eds/agent", 0, &["agent:v1", "its template is back"]).await;
    says(&shop, "status eds/agent --wait --timeout 1m", 0, &["is Running"]).await;
    says(
        &shop,
        "history eds/agent",
        0,
        &["agent:v2 image", "Undone commands: promote by admin, undo by admin"],
    )
    .await;

    kubectl(
        &shop,
        &["create", "role", "viewer", "--verb=get,list,watch", "--resource=extendeddaemonsets"],
        "",
    );
    kubectl(&shop, &["create", "rolebinding", "viewer", "--role=viewer", "--user=viewer"], "");
    let mut config: Value =
        serde_saphyr::from_str(&fs::read_to_string(env::var("KUBECONFIG").unwrap()).unwrap())
            .unwrap();
    config["users"][0]["user"]["as"] = json!("viewer");
    let file = env::temp_dir().join(format!("{}.yaml", shop.name()));
    fs::write(&file, config.to_string()).unwrap();
    let viewer = |args: &str| format!("{args} --kubeconfig {}", file.display());
    shop.wait_for("the role to count", async || {
        start(&shop, &viewer("list")).wait().await.unwrap().success()
    })
    .await;
    says(
        &shop,
        &viewer("status eds/agent"),
        0,
        &["is Running", "you may not list and watch extendeddaemonsetreplicasets"],
    )
    .await;
    says(&shop, &viewer("abort eds/agent"), 1, &["the cluster refuses", "cannot patch"]).await;
    fs::remove_file(file).unwrap();
}
