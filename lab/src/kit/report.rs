//! What a failed test leaves for its reader.

use std::fs;

use serde_json::Value;

use super::{Event, Kind, kinds, operator};
use crate::{api::Api, process, sandbox::RunFolder};

const BUILT_IN: [Kind; 6] = [
    kinds::DEPLOYMENT,
    kinds::DAEMON_SET,
    kinds::STATEFUL_SET,
    kinds::REPLICA_SET,
    kinds::SERVICE,
    kinds::POD,
];
const MOST_OBJECTS: usize = 20;
const MOST_EVENTS: usize = 40;
const MOST_LOG_LINES: usize = 60;

/// Leaves out whatever cannot be read, since this runs when things are wrong already.
pub async fn describe(folder: &RunFolder, api: &Api) -> String {
    let mut lines = vec![format!("--- namespace {}", api.namespace())];

    let crds = api.list(kinds::CRD, "").await.unwrap_or_default();
    let custom: Vec<_> = crds.iter().filter_map(namespaced_kind).collect();
    let custom = custom.iter().map(|(version, kind)| Kind(version, kind));
    for kind in custom.chain(BUILT_IN) {
        for object in api.list(kind, "").await.unwrap_or_default().iter().take(MOST_OBJECTS) {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            lines.push(format!("{}/{name}: {}", kind.1, summary(kind, object)));
        }
    }

    lines.push("--- events".into());
    let events = Event::list(api).await.unwrap_or_default();
    for event in &events[events.len().saturating_sub(MOST_EVENTS)..] {
        let Event { object, warning, reason, message } = event;
        let level = if *warning { "Warning" } else { "Normal" };
        lines.push(format!("{level} {object} {reason}: {message}"));
    }

    let prefix = operator::log_prefix(api.namespace());
    for entry in fs::read_dir(folder.logs()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(&prefix) {
            lines.push(format!("--- end of {}", entry.path().display()));
            lines.push(process::tail(&entry.path(), MOST_LOG_LINES));
        }
    }
    lines.join("\n")
}

fn namespaced_kind(crd: &Value) -> Option<(String, &str)> {
    let spec = Some(&crd["spec"]).filter(|spec| spec["scope"] == "Namespaced")?;
    let stored = spec["versions"].as_array()?.iter().find(|it| it["storage"] == true)?;
    let version = format!("{}/{}", spec["group"].as_str()?, stored["name"].as_str()?);
    Some((version, spec["names"]["kind"].as_str()?))
}

fn summary(kind: Kind, object: &Value) -> String {
    let (spec, status) = (&object["spec"], &object["status"]);
    let deleting = if object["metadata"]["deletionTimestamp"].is_null() { "" } else { "deleting " };
    let details = match kind.1 {
        "Pod" => {
            let container = &status["containerStatuses"][0];
            format!(
                "{} image={} ready={} state={}",
                status["phase"], container["image"], container["ready"], container["state"]
            )
        }
        "Service" => format!("selector={}", spec["selector"]),
        _ if status.is_null() => format!("spec={spec}"),
        _ if spec["replicas"].is_null() => format!("status={status}"),
        _ => format!("replicas={} status={status}", spec["replicas"]),
    };
    format!("{deleting}{details}")
}
