//! One test's share of the cluster.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use kube::api::Patch;
use serde_json::{Value, json};

use super::{
    AuditLog, Dashboard, Event, Kind, Load, Operator, Recorder, Usage, account, kinds, must, report,
};
use crate::{
    api::{self, Api},
    cluster::credentials::{random_hex, write_kubeconfig},
    sandbox::RunFolder,
    wait,
};

const MANAGER: &str = "test";

/// A fresh namespace. Dropping it deletes it, unless the test is failing: then it is described
/// in the test's output and left as it is.
pub struct Namespace {
    api: Api,
    folder: RunFolder,
}

impl Namespace {
    /// Creates `<prefix>-<random>`. The prefix is a DNS label that says which test this is.
    pub async fn new(prefix: &str) -> Self {
        Self::named(&format!("{prefix}-{:.6}", must(random_hex()))).await
    }

    /// For a test with a cluster of its own.
    pub async fn named(name: &str) -> Self {
        let folder = must(RunFolder::current());
        let api = must(Api::connect(&folder.kubeconfig(), name).await);
        must(Self::create(&api).await);
        Self { api, folder }
    }

    /// Creates the namespace of `api`, and waits until it admits pods.
    pub(crate) async fn create(api: &Api) -> Result<()> {
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": api.namespace() } });
        api.apply(MANAGER, &namespace).await?;
        let account = async || api.get(kinds::SERVICE_ACCOUNT, "default").await.map(drop);
        wait::until("the default ServiceAccount", wait::TIMEOUT, account).await
    }

    pub fn name(&self) -> &str {
        self.api.namespace()
    }

    /// A host name for this test's routes, which no other test uses.
    pub fn host(&self) -> String {
        format!("{}.test", self.name())
    }

    /// The administrator's client, for whatever the kit does not cover.
    pub fn client(&self) -> kube::Client {
        self.api.client()
    }

    pub async fn apply(&self, object: &Value) -> Value {
        self.apply_as(MANAGER, object).await
    }

    /// Server-side apply, forced, under the given field manager.
    pub async fn apply_as(&self, manager: &str, object: &Value) -> Value {
        must(self.api.apply(manager, object).await)
    }

    /// For objects that the API server is expected to refuse.
    pub async fn try_apply(&self, object: &Value) -> Result<Value> {
        self.api.apply(MANAGER, object).await
    }

    /// Applies every document of a YAML text.
    pub async fn apply_yaml(&self, manifests: &str) {
        for object in must(api::parse(manifests)) {
            self.apply(&object).await;
        }
    }

    /// A JSON merge patch: lists are replaced, and `null` removes a field.
    pub async fn patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Value {
        must(self.api.patch(kind, name, &Patch::Merge(patch)).await)
    }

    /// A JSON merge patch of the status subresource, written as `{"status": ...}`.
    pub async fn patch_status(&self, kind: Kind<'_>, name: &str, patch: Value) -> Value {
        must(self.api.patch_status(kind, name, &Patch::Merge(patch)).await)
    }

    /// Changes the image of a workload's first container, and nothing else.
    pub async fn set_image(&self, kind: Kind<'_>, name: &str, image: &str) -> Value {
        must(self.api.set_image(kind, name, image).await)
    }

    pub async fn get(&self, kind: Kind<'_>, name: &str) -> Value {
        must(self.api.get(kind, name).await)
    }

    pub async fn find(&self, kind: Kind<'_>, name: &str) -> Option<Value> {
        must(self.api.find(kind, name).await)
    }

    /// The objects that match a label selector; `""` matches all.
    pub async fn list(&self, kind: Kind<'_>, selector: &str) -> Vec<Value> {
        must(self.api.list(kind, selector).await)
    }

    /// Asks for deletion, without waiting for it.
    pub async fn delete(&self, kind: Kind<'_>, name: &str) {
        must(self.api.delete(kind, name).await);
    }

    /// The events about one object, oldest first.
    pub async fn events(&self, kind: Kind<'_>, name: &str) -> Vec<Event> {
        let object = format!("{}/{name}", kind.1);
        let mut events = must(Event::list(&self.api).await);
        events.retain(|event| event.object == object);
        events
    }

    /// Fails the test unless `condition` comes true within a minute.
    pub async fn wait_for(&self, description: &str, condition: impl AsyncFnMut() -> bool) {
        self.wait_within(wait::TIMEOUT, description, condition).await;
    }

    pub async fn wait_within(
        &self,
        limit: Duration,
        description: &str,
        mut condition: impl AsyncFnMut() -> bool,
    ) {
        let attempt = async || {
            ensure!(condition().await, "it did not happen");
            Ok(())
        };
        must(wait::until(description, limit, attempt).await);
    }

    /// Waits until the object exists and meets `condition`, and returns that version of it.
    pub async fn wait_for_object(
        &self,
        kind: Kind<'_>,
        name: &str,
        description: &str,
        condition: impl Fn(&Value) -> bool,
    ) -> Value {
        let attempt = async || {
            let object = self.api.get(kind, name).await?;
            ensure!(condition(&object), "its status is {}", object["status"]);
            Ok(object)
        };
        must(
            wait::until(&format!("{} {name}: {description}", kind.1), wait::TIMEOUT, attempt).await,
        )
    }

    /// Waits until all of a Deployment's pods are current and available.
    pub async fn wait_for_rollout(&self, name: &str) -> Value {
        self.wait_for_object(kinds::DEPLOYMENT, name, "rolled out", |it| {
            let count = |field: &str| it["status"][field].as_u64().unwrap_or(0);
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "availableReplicas"]
                    .iter()
                    .all(|field| it["spec"]["replicas"] == count(field))
        })
        .await
    }

    /// Fails the test as soon as `condition` is false, for as long as `period` lasts.
    pub async fn holds_for(
        &self,
        period: Duration,
        description: &str,
        mut condition: impl AsyncFnMut() -> bool,
    ) {
        let started = Instant::now();
        loop {
            let elapsed = started.elapsed();
            assert!(condition().await, "no longer true after {elapsed:?}: {description}");
            if elapsed >= period {
                return;
            }
            tokio::time::sleep(wait::POLL).await;
        }
    }

    /// Records every version of an object from now on. It need not exist yet.
    pub async fn record(&self, kind: Kind<'_>, name: &str) -> Recorder {
        must(Recorder::start(&self.api, kind, name).await)
    }

    /// Starts an operator for this namespace from the Helm chart, with these values.
    pub async fn operator(&self, values: Value) -> Operator {
        must(Operator::start(&self.folder, &self.api, &self.confining(values)).await)
    }

    /// The same, for one that is to be [launched](Operator::launch) by the test.
    pub async fn idle_operator(&self, values: Value) -> Operator {
        must(Operator::install(&self.folder, &self.api, &self.confining(values)).await)
    }

    fn confining(&self, mut values: Value) -> Value {
        if values["namespace"].is_null() {
            values["namespace"] = json!(self.name());
        }
        values
    }

    /// The token of a new ServiceAccount, whose Role of the same name has these rules.
    pub async fn account(&self, name: &str, rules: Value) -> String {
        must(account::create(&self.api, name, "Role", &rules).await)
    }

    /// Starts `penstock dashboard` with these arguments, as the administrator or with a token.
    pub async fn dashboard(&self, token: Option<&str>, arguments: &[&str]) -> Dashboard {
        let own =
            token.map(|token| must(write_kubeconfig(&self.folder, &must(random_hex()), token)));
        let kubeconfig = own.unwrap_or(self.folder.kubeconfig());
        must(Dashboard::local(&self.folder, &kubeconfig, arguments).await)
    }

    /// Waits until a pod answers for [`Self::host`] through Traefik, then keeps up a load on it.
    pub async fn load(&self) -> Load {
        must(Load::start(&self.host(), &[]).await)
    }

    /// Gives autoscalers the CPU use of its pods, which follows their requests.
    pub fn report_usage(&self) -> Usage {
        Usage::start(self.api.clone())
    }

    /// The API server's audit log from now on.
    pub fn audit_log(&self) -> AuditLog {
        must(AuditLog::from_now(&self.folder))
    }

    /// The objects' status, the events and the end of each operator's log.
    pub async fn describe(&self) -> String {
        report::describe(&self.folder, &self.api).await
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let (folder, name, failing) = (&self.folder, self.name(), thread::panicking());
        let finish = async {
            let api = Api::connect(&folder.kubeconfig(), name).await?;
            if failing {
                eprintln!("{}", report::describe(folder, &api).await);
                return Ok(());
            }
            api.delete(kinds::NAMESPACE, name).await
        };
        // The test's runtime cannot make progress during a drop, so this brings its own.
        let on_own_runtime = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async { tokio::time::timeout(wait::TIMEOUT, finish).await? })
        };
        if let Ok(Err(error)) = thread::scope(|scope| scope.spawn(on_own_runtime).join()) {
            eprintln!("cannot finish with namespace {name}: {error:#}");
        }
    }
}
