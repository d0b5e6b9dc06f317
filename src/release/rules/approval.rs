//! ReleaseApprovals. Each is an object of its own, so that RBAC tells approving from editing.

use serde_json::json;

use super::{Record, if_served};
use crate::api::penstock::ApprovalSpec;
use crate::base::{Time, text};
use crate::object::kind::RELEASE_APPROVAL;
use crate::object::{Child, Cluster, Kind, Object};
use crate::release::history::{Given, History};
use crate::release::overview::{Outcome, Overview};

/// What the history calls one, and one that goes through a freeze.
pub const APPROVE: &str = "approve";
pub const APPROVE_THROUGH: &str = "approve-through-freeze";

pub struct Approval {
    pub child: Child,
    pub revision: String,
    pub approver: String,
    pub through_freeze: bool,
    pub given: Time,
}

impl Approval {
    pub fn of(object: &Object) -> Option<Self> {
        let spec: ApprovalSpec = object.decode("spec").ok()?;
        Some(Self {
            child: Child::existing(&RELEASE_APPROVAL, object),
            revision: spec.revision,
            approver: text::one_line(&spec.approver, 200),
            through_freeze: spec.through_freeze,
            given: Time::parse(object.text("/metadata/creationTimestamp"))?,
        })
    }

    /// Those for one release, oldest first. None while a cache is still filling.
    pub(super) fn read(kind: &Kind, owner: &Object, cluster: &dyn Cluster) -> Option<Vec<Self>> {
        let named = cluster.related(&RELEASE_APPROVAL, owner.namespace(), owner.name());
        let named = if_served(named)?.unwrap_or_default();
        let own = named.iter().filter(|it| it.text("/spec/releaseRef/kind") == kind.name);
        let mut all: Vec<Self> = own.filter_map(Self::of).collect();
        all.sort_by_key(|it| it.given);
        Some(all)
    }

    /// As the history has it.
    pub fn entry(&self) -> Given {
        let command = if self.through_freeze { APPROVE_THROUGH } else { APPROVE };
        Given { at: self.given, command: command.to_owned(), by: Some(self.approver.clone()) }
    }

    /// Whether the operator has taken it in.
    pub fn is_in(&self, history: &History) -> bool {
        history.latest.as_ref().is_some_and(|latest| latest.commands.contains(&self.entry()))
    }
}

/// Whether the latest release has had one, which may still be there.
pub(super) fn was_given(owner: &Object) -> bool {
    let commands = owner.list("/status/history/latest/commands");
    commands.iter().any(|it| it["command"] == APPROVE || it["command"] == APPROVE_THROUGH)
}

/// What a client creates to approve the revision in `view`, or why there is nothing to approve.
pub fn request(
    kind: &Kind,
    (owner, view): (&Object, &Overview),
    approver: Option<&str>,
    through_freeze: bool,
) -> Result<Object, &'static str> {
    let history = History::of(owner).unwrap_or_default();
    let revision = match history.underway() {
        _ if view.outcome == Outcome::Unseen => {
            return Err("the operator has yet to take in what was last applied: try again");
        }
        None => return Err("no release is under way, and an approval is for one revision"),
        Some(_) if Record::of(owner).policies.is_empty() => {
            return Err("no ReleasePolicy selects it. To end a pause or a gate, promote it");
        }
        Some(latest) => &latest.row.revision,
    };
    let approver =
        approver.ok_or("the cluster does not tell who you are, which takes Kubernetes 1.28")?;
    let (name, api_version) = (owner.name(), kind.api_version);
    let approval = json!({
        "apiVersion": RELEASE_APPROVAL.api_version,
        "kind": RELEASE_APPROVAL.name,
        "metadata": {
            "generateName": format!("{}-", name.trim_end_matches('.')),
            "namespace": owner.namespace(),
            "ownerReferences": [{"apiVersion": api_version, "kind": kind.name, "name": name, "uid": owner.uid()}],
        },
        "spec": {
            "releaseRef": {"kind": kind.name, "name": name},
            "revision": revision,
            "approver": approver,
            "throughFreeze": through_freeze,
        },
    });
    Ok(approval.into())
}
