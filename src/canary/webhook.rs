//! What a Canary tells its webhooks.

use super::Notify;
use super::advance::Next;
use super::observe::Observed;
use super::spec::{Hook, HookType};
use crate::api::flagger::Phase;
use crate::model::{Event, Object, Probe, Revision, Time};

pub fn call(hook: &Hook, owner: &Object, phase: Phase, revision: Option<&Revision>) -> Probe {
    hook.call(owner, &phase.to_string(), &revision.map(Revision::to_string).unwrap_or_default())
}

/// One call to each of the Canary's event hooks, or else to the operator's.
pub fn forward(
    notify: &Notify,
    observed: &Observed,
    next: &Next,
    event: &Event,
    now: Time,
) -> Vec<Probe> {
    let own = observed.scene.iter().flat_map(|scene| scene.spec.hooks(HookType::Event));
    let mut hooks: Vec<Hook> = own.cloned().collect();
    if hooks.is_empty() {
        hooks.extend(notify.event_webhook.clone().map(Hook::for_events));
    }
    let revision = next.state.as_ref().map(|state| &state.applied);
    let details = [
        ("eventMessage", event.message.clone()),
        ("eventType", event.kind.to_string()),
        ("timestamp", now.unix_millis().to_string()),
    ];
    let forward = |mut hook: Hook| {
        hook.metadata.extend(details.clone().map(|(key, value)| (key.to_owned(), value)));
        call(&hook, &observed.owner, next.phase(), revision)
    };
    hooks.into_iter().map(forward).collect()
}
