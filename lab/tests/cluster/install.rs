//! The Helm chart.

use std::path::{Path, PathBuf};
use std::process::Command;

use penstock_lab::kit::Namespace;
use penstock_lab::kit::kinds::*;
use serde_json::json;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn helm(ns: &Namespace, args: &[&str]) {
    let output = Command::new("helm")
        .current_dir(repository())
        .args(args)
        .args(["-n", ns.name()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn the_chart_installs_under_the_restricted_profile_with_flags_that_the_binary_takes() {
    let ns = Namespace::new("chart").await;
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    ns.patch(NAMESPACE, ns.name(), restricted).await;
    helm(&ns, &["install", ns.name(), "charts/penstock"]);
    let deployment = ns.wait_for_rollout(ns.name()).await;
    helm(&ns, &["uninstall", ns.name()]);

    let args = deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let flags: Vec<&str> = args[1..]
        .iter()
        .map(|arg| arg.as_str().unwrap())
        .filter(|arg| *arg != "--namespace=")
        .collect();
    let mut operator = ns.operator(&flags).await;
    operator.terminate().await;
    assert!(operator.log().contains("stopping"));
}
