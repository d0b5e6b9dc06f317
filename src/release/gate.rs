//! Calling a release's webhooks: in order, up to the first that says no.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::analysis::hook::Hook;
use crate::engine::{Answer, Ask, Pass, Probe, WaitReason};
use crate::object::Object;

/// What a set of calls is about.
pub struct Caller<'a> {
    pub owner: &'a Object,
    /// What has the revision's pod template.
    pub workload: &'a Object,
    pub phase: &'a str,
    pub checksum: &'a str,
    /// A closed gate is asked again this often.
    pub repeat: Option<Duration>,
}

pub enum Calls<'h> {
    /// This one has yet to answer.
    Pending(&'h Hook),
    Passed,
    Failed(ClosedGate),
}

/// A Canary stores it, so its format lives in users' clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClosedGate {
    pub hook: String,
    pub reply: String,
}

impl Caller<'_> {
    /// The hook's reply, once there is one. An answer counts only for the call with this `id`.
    pub fn ask<'p>(
        &self,
        id: String,
        hook: &Hook,
        pass: &mut Pass<'p>,
    ) -> Option<&'p Result<(), String>> {
        let probe = Probe::Webhook(hook.call(self.owner, self.workload, self.phase, self.checksum));
        let Answer::Delivery(reply) = pass.ask(Ask { id, probe, repeat: self.repeat })? else {
            return None;
        };
        Some(reply)
    }

    /// `id` names the call to the hook at each index.
    pub fn call<'h>(
        &self,
        hooks: impl IntoIterator<Item = &'h Hook>,
        id: impl Fn(usize) -> String,
        pass: &mut Pass<'_>,
    ) -> Calls<'h> {
        for (index, hook) in hooks.into_iter().enumerate() {
            match self.ask(id(index), hook, pass) {
                None => return Calls::Pending(hook),
                Some(Ok(())) => {}
                Some(Err(reply)) => {
                    return Calls::Failed(ClosedGate {
                        hook: hook.name.clone(),
                        reply: reply.clone(),
                    });
                }
            }
        }
        Calls::Passed
    }
}

/// The end of the message of a wait for a gate. One that upstream left closed has not replied yet.
pub fn last_reply(reply: Option<&str>) -> String {
    let reply = reply.filter(|reply| !reply.is_empty());
    reply.map(|reply| format!(". Its last reply: {reply}")).unwrap_or_default()
}

/// A gate that has yet to reply may be running tests, and needs no person.
pub fn reason(reply: Option<&str>) -> WaitReason {
    if reply.is_some() { WaitReason::Approval } else { WaitReason::Checks }
}
