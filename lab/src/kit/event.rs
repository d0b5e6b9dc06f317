//! Kubernetes Events, whichever API they were written through.

use anyhow::Result;
use serde_json::Value;

use super::kinds;
use crate::api::Api;

#[derive(Clone, Debug)]
pub struct Event {
    /// `Kind/name`.
    pub object: String,
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    /// All events of the namespace, oldest first.
    pub(super) async fn list(api: &Api) -> Result<Vec<Self>> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut events = api.list(kinds::EVENT, "").await?;
        // Timestamps have whole seconds only; etcd's versions give the order of writing.
        events
            .sort_by_cached_key(|it| text(&it["metadata"]["resourceVersion"]).parse::<u64>().ok());
        let event = |it: &Value| Self {
            object: format!(
                "{}/{}",
                text(&it["involvedObject"]["kind"]),
                text(&it["involvedObject"]["name"])
            ),
            warning: it["type"] == "Warning",
            reason: text(&it["reason"]),
            message: text(&it["message"]),
        };
        Ok(events.iter().map(event).collect())
    }
}
