//! The Kubernetes API in raw JSON, for any kind.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, Result};
use kube::{
    Client, Config,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
    core::{ApiResource, GroupVersion},
    discovery::{self, Scope},
};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::http;

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

impl<'a> Kind<'a> {
    pub fn of(object: &'a Value) -> Result<Self> {
        let field = |name| {
            let value = object[name].as_str();
            value.with_context(|| format!("the object has no {name}: {object}"))
        };
        Ok(Self(field("apiVersion")?, field("kind")?))
    }
}

/// The objects in a YAML or JSON text of one or more documents.
pub fn parse(manifests: &str) -> Result<Vec<Value>> {
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(manifests).context("cannot parse the manifests")?;
    objects.retain(|object| !object.is_null());
    Ok(objects)
}

/// Whether an object's status has the condition `kind` at `True`.
pub fn has_condition(object: &Value, kind: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array();
    conditions.into_iter().flatten().any(|it| it["type"] == kind && it["status"] == "True")
}

/// A client that works in one namespace, and on cluster-scoped kinds.
#[derive(Clone)]
pub struct Api {
    client: Client,
    namespace: String,
    discovered: Arc<Mutex<BTreeMap<String, (ApiResource, Scope)>>>,
}

impl Api {
    pub async fn connect(kubeconfig: &Path, namespace: &str) -> Result<Self> {
        http::use_ring();
        let file = Kubeconfig::read_from(kubeconfig)
            .with_context(|| format!("cannot read {}", kubeconfig.display()))?;
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        Ok(Self {
            client: Client::try_from(config)?,
            namespace: namespace.to_owned(),
            discovered: Arc::default(),
        })
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The same client, in another namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// kube's handle for one kind, whose plural and scope come from discovery.
    pub async fn objects(&self, Kind(version, kind): Kind<'_>) -> Result<kube::Api<DynamicObject>> {
        let key = format!("{version} {kind}");
        let known = self.discovered.lock().await.get(&key).cloned();
        let (resource, scope) = match known {
            Some(known) => known,
            None => {
                let gvk = version.parse::<GroupVersion>()?.with_kind(kind);
                let (resource, capabilities) = discovery::pinned_kind(&self.client, &gvk)
                    .await
                    .with_context(|| format!("cannot find {key}; is its CRD installed?"))?;
                let found = (resource, capabilities.scope);
                self.discovered.lock().await.insert(key, found.clone());
                found
            }
        };
        Ok(match scope {
            Scope::Cluster => kube::Api::all_with(self.client(), &resource),
            Scope::Namespaced => {
                kube::Api::namespaced_with(self.client(), &self.namespace, &resource)
            }
        })
    }

    /// Server-side apply that takes over conflicting fields, as GitOps tools do.
    pub async fn apply(&self, manager: &str, object: &Value) -> Result<Value> {
        let kind = Kind::of(object)?;
        let name = object["metadata"]["name"].as_str();
        let name = name.with_context(|| format!("the object has no metadata.name: {object}"))?;
        let params = PatchParams::apply(manager).force();
        let applied = self.objects(kind).await?.patch(name, &params, &Patch::Apply(object)).await;
        raw(applied.with_context(|| format!("cannot apply {} {name}", kind.1))?)
    }

    pub async fn patch(&self, kind: Kind<'_>, name: &str, patch: &Patch<Value>) -> Result<Value> {
        let patched = self.objects(kind).await?.patch(name, &PatchParams::default(), patch).await;
        raw(patched.with_context(|| format!("cannot patch {} {name}", kind.1))?)
    }

    pub async fn patch_status(
        &self,
        kind: Kind<'_>,
        name: &str,
        patch: &Patch<Value>,
    ) -> Result<Value> {
        let patched =
            self.objects(kind).await?.patch_status(name, &PatchParams::default(), patch).await;
        raw(patched.with_context(|| format!("cannot patch the status of {} {name}", kind.1))?)
    }

    /// Changes the image of a workload's first container.
    pub async fn set_image(&self, kind: Kind<'_>, name: &str, image: &str) -> Result<Value> {
        let mut containers =
            self.get(kind, name).await?["spec"]["template"]["spec"]["containers"].take();
        containers.get_mut(0).with_context(|| format!("{} {name} has no container", kind.1))?["image"] =
            image.into();
        let patch = json!({ "spec": { "template": { "spec": { "containers": containers } } } });
        self.patch(kind, name, &Patch::Merge(patch)).await
    }

    pub async fn find(&self, kind: Kind<'_>, name: &str) -> Result<Option<Value>> {
        let found = self.objects(kind).await?.get_opt(name).await;
        found.with_context(|| format!("cannot get {} {name}", kind.1))?.map(raw).transpose()
    }

    pub async fn get(&self, kind: Kind<'_>, name: &str) -> Result<Value> {
        let found = self.find(kind, name).await?;
        found.with_context(|| format!("{} {name} does not exist", kind.1))
    }

    /// The objects that match a label selector; the empty selector matches all.
    pub async fn list(&self, kind: Kind<'_>, selector: &str) -> Result<Vec<Value>> {
        let list = self.objects(kind).await?.list(&ListParams::default().labels(selector)).await;
        let list = list.with_context(|| format!("cannot list {}", kind.1))?;
        list.into_iter().map(raw).collect()
    }

    /// For requests that are questions rather than objects, such as one for a token.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let request = hyper::Request::post(path)
            .header("content-type", "application/json")
            .body(serde_json::to_vec(body)?)?;
        self.client.request(request).await.with_context(|| format!("cannot post to {path}"))
    }

    pub async fn delete(&self, kind: Kind<'_>, name: &str) -> Result<()> {
        let deleted = self.objects(kind).await?.delete(name, &DeleteParams::background()).await;
        deleted.with_context(|| format!("cannot delete {} {name}", kind.1))?;
        Ok(())
    }
}

pub fn raw(object: DynamicObject) -> Result<Value> {
    Ok(serde_json::to_value(object)?)
}
