//! Reaching a cluster through a proxy, as kubectl does.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::thread;

use serde_json::json;

/// The first line that a proxy hears from `penstock list`, if it hears any.
fn heard(server: &str, in_kubeconfig: bool, no_proxy: &str) -> String {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = proxy.local_addr().unwrap();
    let listening = thread::spawn(move || BufReader::new(proxy.accept().unwrap().0).lines().next());
    let url = format!("http://{address}");
    let cluster = json!({"server": server, "insecure-skip-tls-verify": true, "proxy-url": in_kubeconfig.then_some(&url)});
    let config = json!({
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": cluster}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "users": [{"name": "a", "user": {}}],
    });
    let file =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("kubeconfig-{}", address.port()));
    std::fs::write(&file, config.to_string()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_penstock"));
    command.env_clear().env("KUBECONFIG", &file).env("NO_PROXY", no_proxy);
    command.envs((!in_kubeconfig).then_some(("HTTPS_PROXY", &url)));
    assert!(!command.arg("list").output().unwrap().status.success());
    // Ends the wait of a proxy that was passed by.
    drop(TcpStream::connect(address));
    listening.join().unwrap().map(Result::unwrap).unwrap_or_default()
}

#[test]
fn the_kubeconfigs_proxy_and_the_environments_are_used() {
    // It leads to this machine, and yet is no loopback address.
    let remote = "https://0.0.0.0:1";
    for in_kubeconfig in [true, false] {
        assert_eq!(heard(remote, in_kubeconfig, ""), "CONNECT 0.0.0.0:1 HTTP/1.1");
    }
    assert_eq!(heard(remote, false, "0.0.0.0"), "");
    assert_eq!(heard("https://127.0.0.1:1", false, ""), "");
    assert_eq!(heard("https://127.0.0.1:1", true, ""), "CONNECT 127.0.0.1:1 HTTP/1.1");
}
