//! The subcommands that need only files.

mod cast;
pub mod check;
pub mod simulate;

use std::collections::HashSet;
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;

use super::screen::{Screen, Tone};
use crate::manifests::{self, Document, Finding, LARGEST_FILE, Level};
use crate::sim::settings;

#[derive(Args)]
pub struct FileFlags {
    /// Manifests in YAML or JSON, folders of them, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    files: Vec<PathBuf>,
    /// The same, as kubectl takes it
    #[arg(long, short, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// The operator's flag of this name
    #[arg(long, value_name = "NAME", default_value = "istio")]
    mesh_provider: String,
    /// The operator's flag of this name
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    selector_labels: Vec<String>,
}

#[derive(Default)]
struct Reviewed {
    documents: Vec<Document>,
    /// How many of them are Penstock's.
    count: usize,
    findings: Vec<Finding>,
}

impl FileFlags {
    fn review(&self) -> Result<Reviewed, Box<dyn Error>> {
        let mut machines = settings::machines().ok_or("cannot set up the machines")?;
        machines.canaries.mesh_provider = self.mesh_provider.clone();
        if !self.selector_labels.is_empty() {
            machines.canaries.selector_labels = self.selector_labels.clone();
        }
        let mut reviewed = Reviewed::default();
        self.files.iter().chain(&self.filename).for_each(|path| reviewed.take_in(path, true));
        let (count, findings) = manifests::review(&reviewed.documents, &machines);
        reviewed.findings.extend(findings);
        Ok(Reviewed { count, ..reviewed })
    }
}

impl Reviewed {
    /// A file that `was_named` must hold an object. One found in a folder need not.
    fn take_in(&mut self, path: &Path, was_named: bool) {
        let name = if path == "-" { "<stdin>".to_owned() } else { path.display().to_string() };
        let failure = |message: String| Finding::in_file(&name, None, Level::Error, message);
        let unreadable = |error: io::Error| failure(format!("cannot read it: {error}"));
        if path.is_dir() {
            match entries(path) {
                Ok(entries) => {
                    let first = self.documents.len();
                    entries.iter().for_each(|entry| self.take_in(entry, false));
                    self.leave_out_patches(first, path);
                }
                Err(error) => self.findings.push(unreadable(error)),
            }
            return;
        }
        match bytes(path).map_err(unreadable).and_then(|bytes| manifests::read(&name, &bytes)) {
            Ok(documents) if documents.is_empty() && was_named => {
                self.findings.push(failure(
                    "it holds no Kubernetes object: each needs an apiVersion and a kind".to_owned(),
                ));
            }
            Ok(documents) => self.documents.extend(documents),
            Err(finding) => self.findings.push(finding),
        }
    }

    /// Kustomize's patches are only parts of objects.
    fn leave_out_patches(&mut self, first: usize, folder: &Path) {
        let mut found = self.documents.split_off(first);
        let own = found.iter().filter(|it| Path::new(&it.file).parent() == Some(folder));
        let listed = own
            .flat_map(|it| [it.object.list("/patches"), it.object.list("/patchesStrategicMerge")]);
        let names = listed.flatten().filter_map(|patch| patch["path"].as_str().or(patch.as_str()));
        let patches: HashSet<PathBuf> = names.map(|name| folder.join(name)).collect();
        found.retain(|document| !patches.contains(Path::new(&document.file)));
        self.documents.extend(found);
    }

    fn at(&self, level: Level) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.level == level)
    }
}

/// Hidden entries are left out, and so are links to folders, which could form a loop.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (entry, endings) = (entry?, ["yaml", "yml", "json"]);
        let path = entry.path();
        let is_manifest = path.is_file()
            && path
                .extension()
                .is_some_and(|it| endings.iter().any(|ending| it.eq_ignore_ascii_case(ending)));
        if (is_manifest || entry.file_type()?.is_dir())
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
        {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}

/// One more than is allowed, at most.
pub fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// As compilers write it, so that editors can follow it.
fn line_of(
    screen: &Screen,
    Finding { file, line, level, object, message, .. }: &Finding,
) -> String {
    let level = match level {
        Level::Error => Tone::Bad.on("error"),
        Level::Warning => Tone::Busy.on("warning"),
        Level::Note => Tone::Faint.on("note"),
    };
    let place = format!("{file}{}: ", line.map(|line| format!(":{line}")).unwrap_or_default());
    let object = object.as_ref().map(|object| format!("{object}: ")).unwrap_or_default();
    screen.line(&[Tone::Strong.on(place), level, format!(": {object}{message}").into()])
}
