//! Holds the source to the layers of `docs/design/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may use only those of earlier rows.
const LAYERS: &[&[&str]] = &[
    &["api", "base", "turns"],
    &["object"],
    &["http"],
    &["engine", "lang"],
    &["routers", "providers", "notifiers"],
    &["analysis"],
    &["release"],
    &["kinds", "outbound"],
    &["runtime", "sim", "manifests"],
    &["web"],
    &["cli"],
];
const IMPURE: &[&str] = &["turns", "outbound", "runtime", "web", "cli"];

fn source_folder(module: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn sources(path: PathBuf) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return entries(&path).flat_map(sources).collect();
    }
    vec![(path.clone(), fs::read_to_string(path).unwrap())]
}

/// The name that follows each `prefix` in the text.
fn names_after<'a>(prefix: &str, text: &'a str) -> Vec<&'a str> {
    assert!(!text.contains(&format!("{prefix}{{")), "grouped imports hide what follows {prefix}");
    let name = |rest: &'a str| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next();
    text.split(prefix).skip(1).filter_map(name).collect()
}

fn assert_uses_only(module: &str, prefix: &str, is_allowed: impl Fn(&str) -> bool) {
    for (path, text) in sources(source_folder(module)) {
        for used in names_after(prefix, &text) {
            assert!(is_allowed(used), "{path:?} uses {used}");
        }
    }
}

#[test]
fn a_name_is_read_whole() {
    let text = "use crate::analysis_run::Run; crate::re2::check(); crate::analysis::Limits";
    assert_eq!(names_after("crate::", text), ["analysis_run", "re2", "analysis"]);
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
        let lower = LAYERS[..level].concat();
        for name in *layer {
            assert_uses_only(name, "crate::", |used| used == *name || lower.contains(&used));
        }
    }
}

#[test]
fn the_runtime_knows_no_kind() {
    assert_uses_only("runtime", "crate::", |used| used != "kinds");
}

#[test]
fn no_kind_uses_another() {
    let kinds: Vec<PathBuf> = entries(&source_folder("kinds")).filter(|it| it.is_dir()).collect();
    assert!(kinds.len() >= 5);
    for kind in kinds.iter().map(|path| path.file_name().unwrap().to_str().unwrap()) {
        assert_uses_only(&format!("kinds/{kind}"), "crate::kinds::", |used| used == kind);
    }
}

/// Observe, advance, then status and render.
#[test]
fn data_flows_one_way_through_a_pass() {
    let all = sources(source_folder("kinds"));
    for (phase, later) in
        [("observe", &["advance", "status", "render"][..]), ("advance", &["status", "render"])]
    {
        let is_in_it =
            |path: &Path| path.iter().any(|it| *it == *phase || *it == *format!("{phase}.rs"));
        let files: Vec<_> = all.iter().filter(|(path, _)| is_in_it(path)).collect();
        assert!(files.len() > 10);
        for ((path, text), module) in
            files.iter().flat_map(|it| later.iter().map(move |module| (it, module)))
        {
            assert!(!text.contains(&format!("{module}::")), "{path:?} uses {module}");
        }
    }
}

#[test]
fn the_core_has_no_io_and_no_clock() {
    let forbidden = [
        "async ",
        "tokio",
        "crate::turns",
        "reqwest",
        "kube::Client",
        "kube::Api",
        "::now()",
        "std::fs",
        "std::net",
        "std::env",
    ];
    for name in LAYERS.concat().into_iter().filter(|name| !IMPURE.contains(name)) {
        for (path, text) in sources(source_folder(name)) {
            assert_eq!(forbidden.iter().find(|word| text.contains(**word)), None, "{path:?}");
        }
    }
}
