//! Reviewing each of Penstock's objects, and finding the line of each complaint.

use serde::Serialize;

use super::schema::Schemas;
use super::{Document, Index, Neighbours};
use crate::base::Refusal;
use crate::kinds::Machines;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: Option<u64>,
    pub level: Level,
    /// As in `Canary/shop`.
    pub object: Option<String>,
    pub field: Option<String>,
    /// It begins with the field.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    /// A trap.
    Warning,
    /// It names something that the files lack, and the cluster may have.
    Note,
}

impl Finding {
    pub fn in_file(file: &str, line: Option<u64>, level: Level, message: String) -> Self {
        Self { file: file.to_owned(), line, level, object: None, field: None, message }
    }

    fn in_object(document: &Document, line: u64, level: Level, message: &str) -> Self {
        let Document { file, object, .. } = document;
        Self {
            object: Some(format!("{}/{}", object.text("/kind"), object.name())),
            field: message.split([' ', ':']).next().map(str::to_owned),
            ..Self::in_file(file, Some(line), level, message.to_owned())
        }
    }
}

/// The number of objects that are Penstock's, and what was found, in the order of the files.
pub fn review(documents: &[Document], machines: &Machines) -> (usize, Vec<Finding>) {
    let (schemas, mut findings, mut count) = (Schemas::new(), Vec::new(), 0);
    let index = Index::of(documents);
    for document in documents {
        findings.extend(document.repeated_keys.iter().map(|(line, path)| {
            let message = format!(
                "{path} is a duplicate key, and only this last one counts: remove one, or put --- between two objects"
            );
            Finding::in_object(document, *line, Level::Warning, &message)
        }));
        let Some(flaws) = schemas.check(&document.root) else { continue };
        count += 1;
        // The operator would never see an object that the API server refuses.
        if flaws.iter().all(|flaw| flaw.level != Level::Error) {
            let neighbours = Neighbours::of(document, &index);
            let refusals = machines.review(&document.object, &neighbours);
            findings.extend(refusals.iter().map(|refusal| locate(refusal, &neighbours)));
        }
        findings.extend(
            flaws.iter().map(|it| Finding::in_object(document, it.line, it.level, &it.message)),
        );
    }
    findings.sort();
    findings.dedup_by(|a, b| {
        (&a.file, a.line, a.level, &a.field) == (&b.file, b.line, b.level, &b.field)
    });
    (count, findings)
}

fn locate(refusal: &Refusal, neighbours: &Neighbours<'_>) -> Finding {
    let (level, message) = match refusal.reason() {
        // The files cannot tell which namespace is the operator's, whose objects need no consent.
        "Trap" | "Forbidden" => (Level::Warning, refusal.to_string()),
        "NotFound" => {
            let message = refusal.to_string();
            let cut = message.split_once("does not exist").map(|(start, _)| start);
            let note = |start: &str| match neighbours.ambiguity(start) {
                Some(why) => format!("{start}{why}, to have what rests on it checked"),
                None => {
                    format!("{start}is not in these files, so what rests on it was not checked")
                }
            };
            (Level::Note, cut.map_or_else(|| message.clone(), note))
        }
        _ => (Level::Error, refusal.to_string()),
    };
    let (document, message) =
        about_another(&message, neighbours).unwrap_or((neighbours.own, &message));
    let root = &document.root;
    let part = root.follow(message).or_else(|| root.get("spec")?.follow(message));
    Finding::in_object(document, part.unwrap_or(root).line, level, message)
}

/// A message about a field of another object begins as in `Deployment shop.default spec.replicas`.
fn about_another<'a, 'm>(
    message: &'m str,
    neighbours: &Neighbours<'a>,
) -> Option<(&'a Document, &'m str)> {
    let mut words = message.splitn(3, ' ');
    let (kind, address, rest) = (words.next()?, words.next()?, words.next()?);
    let (name, namespace) = address.rsplit_once('.')?;
    Some((neighbours.find(kind, namespace, name)?, rest))
}
