use std::process::{Command, Output};

fn penstock(args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
    command.env("KUBECONFIG", "/nonexistent").env_remove("KUBERNETES_SERVICE_HOST");
    command.args(args).output().unwrap()
}

#[test]
fn the_published_crds_are_the_generated_ones() {
    let generated = String::from_utf8(penstock(&["crds"]).stdout).unwrap();
    let published = include_str!("../../crds/penstock.yaml");
    assert!(generated == published, "run: cargo run -- crds > crds/penstock.yaml");
}

#[test]
fn a_bad_start_says_what_to_do() {
    for (args, expected) in [
        (&["run"][..], "set KUBECONFIG"),
        (&["run", "--drain-delay", "15"], "use a number and a unit"),
        (&["run", "--metrics-server", "prometheus:9090"], "http://"),
    ] {
        let output = penstock(args);
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(expected), "{error}");
    }
}
