//! From the bytes of a file to its objects.

use serde::de::IgnoredAny;
use serde_json::json;
use serde_saphyr::{Error, Spanned};

use super::tree::{Part, Tree};
use super::{Finding, Level};
use crate::base::{fields, text};
use crate::object::Object;

pub const LARGEST_FILE: usize = 16 << 20;

/// One object of a file.
#[derive(Clone, Debug)]
pub struct Document {
    pub file: String,
    /// As the API server would hold it: with no nulls and no status, and in some namespace.
    pub object: Object,
    pub(super) root: Part,
    /// The line and the path of each.
    pub(super) repeated_keys: Vec<(u64, String)>,
}

/// Whatever is not a Kubernetes object, such as a chart's values, is left out.
pub fn read(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Finding> {
    let failure =
        |line: Option<u64>, message: String| Finding::in_file(file, line, Level::Error, message);
    if bytes.len() > LARGEST_FILE {
        return Err(failure(None, format!("it is over {} MiB: split it", LARGEST_FILE >> 20)));
    }
    let (source, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if let Some(at) = source.find(|c| c == '\0' || is_damaged && c == char::REPLACEMENT_CHARACTER) {
        let line = source[..at].matches('\n').count() as u64 + 1;
        let message = "it is neither UTF-8 nor UTF-16 with a byte-order mark: save it as UTF-8";
        return Err(failure(Some(line), message.to_owned()));
    }
    let source = with_separators(&source);
    let options = serde_saphyr::options! {
        with_snippet: false,
        duplicate_keys: serde_saphyr::options::DuplicateKeyPolicy::PassThrough,
        legacy_octal_numbers: true,
        // A commit such as 1234e567 is no number.
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        budget: serde_saphyr::budget! {
            max_documents: 100_000,
            max_nodes: 3_000_000,
            max_events: 6_000_000,
            max_total_scalar_bytes: 2 * LARGEST_FILE,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 },
    };
    let roots: Vec<Spanned<Tree>> = serde_saphyr::from_multiple_with_options(&source, options)
        .map_err(|error| {
            let line = error.location().map(|location| location.line()).filter(|line| *line > 0);
            let text =
                line.and_then(|line| source.lines().nth(line as usize - 1)).unwrap_or_default();
            failure(line, explain(&error, text))
        })?;
    let mut documents = Vec::new();
    roots.into_iter().for_each(|root| gather(file, root.into(), &mut documents));
    Ok(documents)
}

/// `jq` prints JSON objects one after another, and kubectl reads that. No line's number changes.
fn with_separators(source: &str) -> String {
    let mut stream = serde_json::Deserializer::from_str(source).into_iter::<IgnoredAny>();
    let (mut values, mut start) = (Vec::new(), 0);
    while let Some(parsed) = stream.next() {
        if parsed.is_err() {
            return source.to_owned();
        }
        values.push(&source[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    format!("[{}]", values.join(","))
}

fn explain(error: &Error, line: &str) -> String {
    let cure = match error {
        _ if line.contains("{{") => "render the template first, or quote the value",
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. }
        | Error::AliasError { .. } => "it is too large, too deep, or its aliases expand too far",
        _ if error.to_string().starts_with("recursion limit") => "it is too deep",
        _ => "correct it",
    };
    format!("it is not valid YAML ({}): {cure}", text::excerpt(&error.to_string(), 300))
}

fn gather(file: &str, mut root: Part, documents: &mut Vec<Document>) {
    let items =
        root.get("items").filter(|_| root.text("kind").is_some_and(|kind| kind.ends_with("List")));
    if let Tree::List(items) = &items.unwrap_or(&root).tree {
        return items.iter().for_each(|item| gather(file, item.clone(), documents));
    }
    if root.get("kind").or(root.get("apiVersion")).is_some() {
        let mut repeated_keys = Vec::new();
        root.drop_repeated_keys(&String::new, &mut repeated_keys);
        let written = fields::without_nulls(root.value());
        let usual = json!({"metadata": {"namespace": "default"}});
        let served = json!({"status": null, "metadata": {"uid": "", "deletionTimestamp": null}});
        let object = fields::keeping(&served, &fields::keeping(&written, &usual));
        documents.push(Document {
            file: file.to_owned(),
            object: fields::without_nulls(object).into(),
            root,
            repeated_keys,
        });
    }
}

impl Document {
    /// None where it is left to kubectl or Kustomize.
    pub(super) fn namespace(&self) -> Option<&str> {
        self.root.get("metadata")?.text("namespace")
    }
}
