//! Holds the source to the layers of `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may use only those in rows above its own.
const LAYERS: &[&[&str]] = &[
    &["api"],
    &["model", "turns"],
    &["engine", "analysis", "alerts", "routing"],
    &["probe", "canary", "rollout", "analysis_run", "experiment", "daemonset"],
    &["machines"],
    &["runtime", "sim", "manifests"],
    &["cli"],
];
const IMPURE: &[&str] = &["turns", "probe", "runtime", "cli"];
/// These serve every kind, so they must not know any.
const GENERIC: &[&str] = &["engine", "runtime"];

const MACHINES: &[&str] =
    &["canary", "rollout", "analysis_run", "experiment", "daemonset", "machines"];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![(path.clone(), fs::read_to_string(path).unwrap())]
            }
        })
        .collect()
}

fn module(name: &str) -> Vec<(PathBuf, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

#[test]
fn every_module_has_a_layer() {
    let declared = include_str!("../../src/lib.rs").lines().filter(|line| !line.starts_with("//"));
    for name in declared.filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')) {
        assert!(LAYERS.concat().contains(&name), "{name} is in no layer");
    }
}

#[test]
fn imports_point_one_way() {
    for (level, layer) in LAYERS.iter().enumerate() {
        for name in *layer {
            let mut allowed = LAYERS[..level].concat();
            allowed.retain(|lower| !(GENERIC.contains(name) && MACHINES.contains(lower)));
            for (path, text) in module(name) {
                assert!(
                    !text.contains("crate::{"),
                    "{path:?} groups its imports, which hides them from this test"
                );
                for rest in text.split("crate::").skip(1) {
                    let used: String = rest.chars().take_while(char::is_ascii_lowercase).collect();
                    assert!(
                        used == *name || allowed.contains(&used.as_str()),
                        "{path:?} uses {used}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    let forbidden = [
        "async ",
        "tokio",
        "reqwest",
        "kube::Client",
        "kube::Api",
        "::now()",
        "std::fs",
        "std::net",
        "std::env",
    ];
    for name in LAYERS.concat().into_iter().filter(|name| !IMPURE.contains(name)) {
        for (path, text) in module(name) {
            assert_eq!(forbidden.iter().find(|word| text.contains(**word)), None, "{path:?}");
        }
    }
}
