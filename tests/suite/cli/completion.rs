//! Completion, through the script that bash is given.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::json;

use super::penstock;
use super::server::{Server, kubeconfig, listing, object};

/// What is offered at the end of the line.
fn offered(kubeconfig: &Path, line: &str) -> Vec<String> {
    let script = r#"PATH=$FOLDER; eval "$(penstock completion bash)"
        COMP_WORDS=(penstock "$@"); COMP_CWORD=$#
        compopt() { :; }; _clap_complete_penstock penstock "${!#}"; echo "${COMPREPLY[@]}""#;
    let folder = Path::new(env!("CARGO_BIN_EXE_penstock")).parent().unwrap();
    let mut bash = Command::new("bash");
    bash.env("FOLDER", folder).env("KUBECONFIG", kubeconfig).env_remove("KUBERNETES_SERVICE_HOST");
    let output = bash.args(["-c", script, "bash"]).args(line.split(' ')).output().unwrap();
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "");
    let words = String::from_utf8(output.stdout).unwrap();
    words
        .split_whitespace()
        .filter(|it| line.contains(" --f") || !it.starts_with('-'))
        .map(str::to_owned)
        .collect()
}

#[test]
fn completion_knows_the_commands_and_their_flags() {
    let nowhere = Path::new("/nonexistent");
    assert_eq!(offered(nowhere, "expl"), ["explain"]);
    assert_eq!(offered(nowhere, "simulate --fail-m"), ["--fail-metric"]);
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = String::from_utf8(penstock(&["completion", shell]).stdout).unwrap();
        assert!(script.contains("PENSTOCK_COMPLETE"), "{shell}");
        for (words, expected) in [(&["expl"][..], "explain"), (&["simulate", "--f"], "fail-metric")]
        {
            let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
            command.env("PENSTOCK_COMPLETE", shell);
            command.env("_CLAP_COMPLETE_INDEX", words.len().to_string());
            let answer = command.args(["--", "penstock"]).args(words).output().unwrap().stdout;
            assert!(String::from_utf8(answer).unwrap().contains(expected), "{shell}");
        }
    }
}

#[test]
fn completion_knows_the_names_in_the_lines_namespace() {
    let server = Server::start(|request| {
        let names: &[&str] = match request.path.split_once("/namespaces").unwrap().1 {
            "" => &["default", "prod"],
            "/default/canaries" => &["cart", "shop", "sh$(odd)"],
            "/prod/rollouts" => &["web"],
            _ => &[],
        };
        listing(&names.iter().map(|name| object(name, json!({}))).collect::<Vec<_>>())
    });
    for (line, expected) in [
        ("status canary/sh", &["canary/shop"][..]),
        ("restart ", &["canary/cart", "canary/shop"]),
        ("abort canaries c", &["cart"]),
        ("set image -n prod ro/", &["ro/web"]),
        ("-n prod status r", &["rollout/web"]),
        ("status --namespace = prod ro/", &["ro/web"]),
        ("status canary/shop ", &[]),
        ("list -n p", &["prod"]),
    ] {
        assert_eq!(offered(&server.kubeconfig, line), expected, "{line}");
    }
}

#[test]
fn completion_is_silent_and_quick_with_no_cluster() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", "echo sign in >&2; exit 1"]});
    let start = Instant::now();
    assert!(offered(Path::new("/nonexistent"), "status canary/").is_empty());
    for user in [json!({}), json!({"exec": plugin})] {
        assert!(offered(&kubeconfig(&mute, user), "status canary/").is_empty());
    }
    assert!(start.elapsed().as_secs() < 20);
}
