//! Which CRDs are installed, and whether ours can hold what Penstock stores.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::PartialObjectMeta;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::raw::Raw;
use crate::base::time::backoff;
use crate::object::Kind;
use crate::object::Shape::{self, Along, Only, Whole};
use crate::object::kind::RELEASE_POLICY;

const UPGRADE: &str = "penstock crds | kubectl apply --server-side --force-conflicts -f -";
const READ_DEADLINE: Duration = Duration::from_secs(10);

static CRD: Kind =
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
        .cluster_scoped();
/// The schema of a spec is many times as large.
const STATUS_SCHEMAS: Shape = {
    const SCHEMA: Shape = Along("/openAPIV3Schema/properties/status");
    Only(&[("spec", Only(&[("versions", Only(&[("name", Whole), ("schema", SCHEMA)]))]))])
};

pub struct Crds {
    api: Api<Raw>,
    /// The `resourceVersion` of each CRD, by name.
    versions: watch::Receiver<HashMap<String, String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("the CRD {0} is not installed. Install it with: {UPGRADE}")]
    Missing(String),
    #[error(
        "the CRD {0} is not Penstock's, and would drop the state of every release. Stop the \
         controller that it came with, then upgrade it in place (never delete it) with: {UPGRADE}"
    )]
    Foreign(String),
    #[error(
        "the CRD {0} is an earlier Penstock's, and would drop parts of the status. \
         Upgrade it in place (never delete it) with: {UPGRADE}"
    )]
    Outdated(String),
    #[error("{0}")]
    InUse(String),
    #[error("cannot read the CRD {0}: {1}")]
    Unreadable(String, String),
}

impl Crds {
    pub fn watch(client: Client) -> Self {
        let (sender, versions) = watch::channel(HashMap::new());
        tokio::spawn(follow(Api::all(client.clone()), sender));
        Self { api: Api::all_with(client, &CRD), versions }
    }

    /// Completes when the CRD of `kind` is no longer as it is at this call.
    pub fn changed(&self, kind: &Kind) -> impl Future<Output = ()> + use<> {
        let (name, mut versions) = (kind.crd_name(), self.versions.clone());
        let before = versions.borrow().get(&name).cloned();
        async move {
            let _ = versions.wait_for(|now| now.get(&name) != before.as_ref()).await;
        }
    }

    pub fn is_listed(&self) -> bool {
        !self.versions.borrow().is_empty()
    }

    pub fn lacks(&self, kind: &Kind) -> bool {
        self.is_listed() && !self.versions.borrow().contains_key(&kind.crd_name())
    }

    /// Completes when a kind that was not served might be. A missing CRD costs no requests.
    pub async fn worth_retrying(&self, kind: &Kind, failures: u32) {
        let changed = self.changed(kind);
        if self.versions.borrow().contains_key(&kind.crd_name()) {
            // The API server starts serving a CRD a moment after it is stored.
            let pause = backoff(Duration::from_millis(250), Duration::from_secs(3600), failures);
            let _ = timeout(pause, changed).await;
        } else {
            changed.await;
        }
        sleep(Duration::from_millis(100)).await;
    }

    pub async fn check(&self, kind: &Kind) -> Result<(), Unfit> {
        let name = kind.crd_name();
        let crd = match timeout(READ_DEADLINE, self.api.get_opt(&name)).await {
            Ok(Ok(Some(crd))) => crd,
            Ok(Ok(None)) => return Err(Unfit::Missing(name)),
            Ok(Err(error)) => return Err(Unfit::Unreadable(name, error.to_string())),
            Err(elapsed) => return Err(Unfit::Unreadable(name, elapsed.to_string())),
        };
        let crd = crd.parts(STATUS_SCHEMAS);
        let mut versions = crd.list("/spec/versions").iter();
        let version = versions.find(|version| version["name"] == kind.group_version().1);
        let schema = &version.unwrap_or_default()["schema"];
        let status = &schema["openAPIV3Schema"]["properties"]["status"]["properties"];
        // Each of ours has this field, and none of upstream's.
        if status["waitingFor"].is_null() {
            Err(Unfit::Foreign(name))
        } else if status["waitingFor"]["properties"]["cause"].is_null()
            || status["history"].is_null()
            || status["rules"].is_null() && self.is_listed() && !self.lacks(&RELEASE_POLICY)
        {
            Err(Unfit::Outdated(name))
        } else {
            Ok(())
        }
    }
}

async fn follow(
    api: Api<PartialObjectMeta<CustomResourceDefinition>>,
    versions: watch::Sender<HashMap<String, String>>,
) {
    // Any version will do, which spares the API server a second or more of decoding every schema.
    let config = watcher::Config::default().any_semantic();
    let mut events = pin!(watcher::watcher(api, config).default_backoff());
    let mut listed = HashMap::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(crd)) => {
                listed.extend([(crd.name_any(), crd.resource_version().unwrap_or_default())])
            }
            Ok(Event::InitDone) => versions.send_modify(|all| *all = std::mem::take(&mut listed)),
            Ok(Event::Apply(crd)) => versions.send_modify(|all| {
                all.insert(crd.name_any(), crd.resource_version().unwrap_or_default());
            }),
            Ok(Event::Delete(crd)) => versions.send_modify(|all| {
                all.remove(&crd.name_any());
            }),
            Err(error) => tracing::warn!(%error, "cannot watch CustomResourceDefinitions"),
        }
    }
}
