//! The values of `status.waitingFor.reason`. `docs/how-to/runbook.md` says what to do about each.

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
pub enum WaitReason {
    /// The new revision's pods are not ready.
    CanaryPods,
    /// The stable revision's pods, or those being promoted, are not ready.
    PrimaryPods,
    /// A route has yet to be written, or to be taken by its proxy.
    Route,
    /// Proxies may still send requests to pods that have lost their traffic.
    Drain,
    /// The current step has not lasted long enough.
    Interval,
    /// The strategy itself pauses here.
    Pause,
    /// Pods are being restarted.
    Restart,
    /// Metrics, webhooks or analyses have yet to answer.
    Checks,
    /// A gate is closed, or a person has to promote.
    Approval,
    /// A ReleasePolicy holds it: by a freeze, its windows, or for an approval.
    Policy,
    /// A ReleaseGroup has it wait for other members, or itself waits for those.
    Group,
    /// Something has failed, and is tried again after a delay.
    Backoff,
    /// The API server has refused a write.
    Write,
    /// Someone has paused, suspended or aborted it.
    Resume,
    /// The spec is refused.
    Correction,
    /// Someone has changed what was promoted.
    Drift,
    /// No node is eligible, so no pod is asked for.
    Nodes,
}
