//! Who is told of an event.

use super::observe::Observed;
use crate::engine::Probe;
use crate::http::{Alert, AlertPost, Endpoint, Recipient};
use crate::object::Event;

/// The operator's own settings, for Canaries that have none.
#[derive(Clone, Debug, Default)]
pub struct Notify {
    pub recipient: Option<Recipient>,
    pub event_webhook: Option<Endpoint>,
    /// Named in every alert.
    pub cluster_name: Option<String>,
}

/// One post to each recipient that wants to hear of the event.
pub fn alerts(notify: &Notify, observed: &Observed, event: &Event) -> Vec<Probe> {
    let workloads = observed.snapshot.as_ref().ok().map(|snapshot| &snapshot.workloads);
    let (Some((milestone, message)), Some(workloads)) = (&event.milestone, workloads) else {
        return Vec::new();
    };
    let owner = &observed.owner;
    let [kind, name] = ["kind", "name"].map(|part| owner.text(&format!("/spec/targetRef/{part}")));
    let namespace = owner.namespace();
    let mut alert =
        Alert::new(milestone.severity(), &format!("{}.{namespace}", owner.name()), message)
            .with_fact("Target", &format!("{kind}/{name}.{namespace}"));
    if let Some(cluster) = &notify.cluster_name {
        alert = alert.with_fact("Cluster", cluster);
    }
    let post = |to: &Recipient| Probe::Alert(AlertPost { alert: alert.clone(), to: to.clone() });
    workloads.recipients.of(milestone.severity()).into_iter().map(post).collect()
}
