//! What the manual has to list, and its links.

use std::fs;
use std::path::{Path, PathBuf};

use penstock::sim::{RefusalReason, WaitReason};
use strum::VariantNames;

fn pages(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| pages(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "md").then_some(path)),
    }
}

#[test]
fn the_runbook_has_an_entry_for_each_reason() {
    let runbook = include_str!("../../docs/how-to/runbook.md");
    for reason in [WaitReason::VARIANTS, RefusalReason::VARIANTS].concat() {
        assert!(runbook.contains(&format!("| `{reason}` |")), "{reason}");
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let all =
        ["docs", "README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|it| pages(root.join(it)));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let (mut count, mut broken) = (0, Vec::new());
    for page in all.concat() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|it| it.starts_with('#') && anchor(it) == heading);
            let leads_there = target.exists()
                && (heading.is_empty() || fs::read_to_string(&target).is_ok_and(has_heading));
            count += 1;
            broken.extend((!leads_there).then(|| format!("{}: {link}", page.display())));
        }
    }
    assert!(count > 100 && broken.is_empty(), "{broken:#?}");
}
