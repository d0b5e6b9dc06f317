//! Flagger's webhook payload.

use serde_json::json;

use super::advance::Next;
use super::observe::Observed;
use super::spec::{Hook, HookType};
use crate::api::flagger::Phase;
use crate::model::{Event, Object, Probe, Revision, Time, WebhookCall};

pub fn call(hook: &Hook, owner: &Object, phase: Phase, revision: Option<&Revision>) -> Probe {
    let mut payload = json!({
        "name": owner.name(),
        "namespace": owner.namespace(),
        "phase": phase,
        "checksum": revision.map(Revision::to_string).unwrap_or_default(),
    });
    if !hook.metadata.is_empty() {
        payload["metadata"] = json!(hook.metadata);
    }
    let Hook { endpoint, timeout, retries, .. } = hook;
    Probe::Webhook(WebhookCall {
        endpoint: endpoint.clone(),
        payload,
        timeout: *timeout,
        retries: *retries,
    })
}

/// One call to each event hook.
pub fn forward(observed: &Observed, next: &Next, event: &Event, now: Time) -> Vec<Probe> {
    let Ok(scene) = &observed.scene else { return Vec::new() };
    let revision = next.state.as_ref().map(|state| &state.applied);
    let details = [
        ("eventMessage", event.message.clone()),
        ("eventType", event.kind.to_string()),
        ("timestamp", now.unix_millis().to_string()),
    ];
    let forward = |hook: &Hook| {
        let mut hook = hook.clone();
        hook.metadata.extend(details.clone().map(|(key, value)| (key.to_owned(), value)));
        call(&hook, &observed.owner, next.phase(), revision)
    };
    scene.spec.hooks(HookType::Event).map(forward).collect()
}
