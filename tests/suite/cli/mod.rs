mod check;
mod completion;
mod editing;
mod helm;
mod list;
mod proxy;
mod server;
mod simulate;

use std::io::Write;
use std::process::{Command, Output, Stdio};

/// The exit code and all that was printed, for a command that reads `input`.
fn piped(args: &str, input: impl AsRef<[u8]>) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
    command
        .args(args.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // It may refuse the input before it has read all of it.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn penstock(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
    command.env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    command.args(args).output().unwrap()
}

#[test]
fn the_published_crds_are_the_generated_ones() {
    let generated = String::from_utf8(penstock(&["crds"]).stdout).unwrap();
    for published in [
        include_str!("../../../crds/penstock.yaml"),
        include_str!("../../../charts/penstock/files/crds.yaml"),
    ] {
        assert!(generated == published, "run deploy/render");
    }
}

#[test]
fn a_bad_start_says_what_to_do() {
    for (args, expected) in [
        (&["run"][..], "set KUBECONFIG"),
        (&["run", "--write-rate", "0"], "writes a second, 1 or more"),
        (&["run", "--drain-delay", "15"], "use a number and a unit"),
        (&["run", "--shard-selector", "a in b"], "is not like key=value"),
        (&["run", "--egress-deny", "10.0.0.0/33"], "such as 10.0.0.0/8"),
        (&["run", "--apis", "canaries"], "use canary, rollout or daemonset"),
        (&["run", "--leader-election-lease-duration=5s"], "each longer than the one before"),
        (&["run", "--kubeconfig", "/nonexistent"], "check --kubeconfig"),
        (&["run", "-threadyness=2"], "unexpected argument '--threadyness'"),
        (&["run", "--metrics-server", "prometheus:9090"], "http://"),
        (&["status", "shop"], "write canary/NAME, rollout/NAME or eds/NAME"),
        (&["abort", "deployment/shop"], "write canary/NAME"),
        (&["-n", "shop", "explain", "ro", "shop", "-ojson"], "set KUBECONFIG"),
        (&["--context=prod", "list", "-A"], "check --kubeconfig and --context"),
        (&["-n", "shop", "set", "image", "ro", "shop", "app=shop:v2"], "set KUBECONFIG"),
        (&["set", "image", "ro/shop", "shop:v2"], "is not like CONTAINER=IMAGE"),
        (&["set", "image", "ro/shop", "app="], "is not like CONTAINER=IMAGE"),
        (&["set", "image", "ro/shop", "app=a", "app=b"], "app is given two images"),
        (&["status", "eds/agent", "--timeout=1m"], "--wait"),
    ] {
        let output = penstock(args);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(expected), "{error}");
    }
}

/// Each gets as far as looking for the cluster, and logs nothing but JSON on the way.
#[test]
fn upstreams_command_lines_are_accepted_and_what_has_no_effect_is_said_once() {
    let flagger = "-log-level=warning -zap-encoding=json -mesh-provider=contour -metrics-server=http://p:9090 \
        -selector-labels=app -enable-config-tracking=false -namespace=shop -slack-url=http://s -slack-user=me \
        -slack-channel=ops -enable-leader-election=true -leader-election-namespace=ops -include-label-prefix=* \
        -kubeconfig-qps=9 -kubeconfig-qps=10 -threadiness 4 -cluster-name=eu -no-cross-namespace-refs=true -port=1";
    let argo = "--healthzPort=1 --metricsPort=2 --loglevel=info --logformat= --logformat=json --kloglevel=0 --namespaced -n shop \
        --leader-elect --aws-verify-target-group --self-service-notification-enabled --instance-id=a";
    let datadog = "--enable-leader-election --pprof -logEncoder json -metrics-addr :2 -leader-election-resource leases";
    for (line, inert) in [
        (flagger, &["--kubeconfig-qps", "--threadiness"][..]),
        (argo, &["--kloglevel"]),
        (datadog, &["--leader-election-resource", "--pprof"]),
    ] {
        let log = String::from_utf8(penstock(&line.split_whitespace().collect::<Vec<_>>()).stderr)
            .unwrap();
        let message = |line| {
            serde_json::from_str::<serde_json::Value>(line).expect(&log)["message"].to_string()
        };
        let messages: Vec<String> = log.lines().map(message).collect();
        let (last, remarks) = messages.split_last().unwrap();
        assert!(last.contains("set KUBECONFIG"), "{log}");
        let named: Vec<_> =
            remarks.iter().map(|it| it[1..].split_once(" has no effect: ").unwrap().0).collect();
        assert_eq!(named, inert);
    }
    assert!(penstock(&["-version"]).stdout.starts_with(b"penstock 0."));
}

#[test]
fn as_a_kubectl_plugin_it_says_so_and_never_starts_an_operator_unasked() {
    use std::os::unix::process::CommandExt;
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_penstock"));
    let error = plugin.arg0("/bin/kubectl-penstock").args(["-n", "shop"]).output().unwrap().stderr;
    let error = String::from_utf8(error).unwrap();
    assert!(error.contains("Usage: kubectl penstock <COMMAND>"), "{error}");
}
