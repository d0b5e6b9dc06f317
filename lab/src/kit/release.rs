//! The Helm chart's rights, arguments and environment, so that tests run what users install.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{account, kinds, prometheus};
use crate::{
    api::{self, Api},
    process, programs, workspace,
};

const MANAGER: &str = "penstock-lab";

/// One release of the chart, less its Deployment: simulated nodes run no programs.
#[derive(Clone)]
pub struct Release {
    api: Api,
    pub name: String,
    /// As the audit log names its account.
    pub user: String,
    pub token: String,
    container: Value,
    deployments: Vec<Value>,
}

impl Release {
    /// Installs it in the namespace of `api`. `values` go on top of those that suit the lab.
    pub async fn install(api: &Api, name: &str, values: &Value) -> Result<Self> {
        let namespace = api.namespace();
        let objects = render(name, namespace, values).await?;
        let uid = &api.get(kinds::NAMESPACE, namespace).await?["metadata"]["uid"];
        let of_kind = |suffix: &'static str| {
            objects
                .iter()
                .filter(move |it| it["kind"].as_str().is_some_and(|kind| kind.ends_with(suffix)))
        };
        for object in of_kind("ServiceAccount")
            .chain(of_kind("Role"))
            .chain(of_kind("Binding"))
            .chain(of_kind("AdmissionPolicy"))
        {
            let mut object = object.clone();
            object["metadata"]["ownerReferences"] =
                json!([{ "apiVersion": "v1", "kind": "Namespace", "name": namespace, "uid": uid }]);
            api.apply(MANAGER, &object).await?;
        }
        for binding in of_kind("RoleBinding") {
            let is_bound = |role: &&Value| {
                role["metadata"]["name"] == binding["roleRef"]["name"]
                    && role["kind"] == binding["roleRef"]["kind"]
            };
            let role =
                of_kind("Role").find(is_bound).context("a binding names no role of the chart")?;
            let account = binding["subjects"][0]["name"].as_str().unwrap_or_default();
            account::wait_until_allowed(api, account, role).await?;
        }
        Self::of(api, name, of_kind("Deployment").cloned().collect()).await
    }

    /// The dashboard's part of it.
    pub async fn dashboard(&self) -> Result<Self> {
        Self::of(&self.api, &format!("{}-dashboard", self.name), self.deployments.clone()).await
    }

    async fn of(api: &Api, name: &str, deployments: Vec<Value>) -> Result<Self> {
        let deployment = deployments.iter().find(|it| it["metadata"]["name"] == name);
        let deployment =
            deployment.with_context(|| format!("the chart has no Deployment {name}"))?;
        Ok(Self {
            api: api.clone(),
            name: name.to_owned(),
            user: account::user(api, name),
            token: account::token(api, name).await?,
            container: deployment["spec"]["template"]["spec"]["containers"][0].clone(),
            deployments,
        })
    }

    /// The variables that it takes from Secrets.
    pub async fn secrets(&self) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for variable in self.container["env"].as_array().into_iter().flatten() {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let Some((name, key)) = source["name"].as_str().zip(source["key"].as_str()) else {
                continue;
            };
            let secret: Secret = serde_json::from_value(self.api.get(kinds::SECRET, name).await?)?;
            let value =
                secret.data.unwrap_or_default().remove(key).context("the Secret lacks its key")?;
            found.push((
                variable["name"].as_str().unwrap_or_default().to_owned(),
                String::from_utf8(value.0)?,
            ));
        }
        Ok(found)
    }

    pub fn namespace(&self) -> &str {
        self.api.namespace()
    }

    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.container["args"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn without(&self, argument: &str) -> Self {
        let mut release = self.clone();
        release.container["args"] = self.args().filter(|it| *it != argument).collect();
        release
    }

    /// As a pod of this name would have it.
    pub fn environment<'a>(&'a self, pod: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.container["env"].as_array().into_iter().flatten().filter_map(move |variable| {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("metadata.name") => pod,
                Some("metadata.namespace") => self.namespace(),
                _ => variable["value"].as_str()?,
            };
            Some((variable["name"].as_str()?, value))
        })
    }

    pub async fn is_renewed_since(&self, time: jiff::Timestamp) -> Result<bool> {
        let renewed =
            |lease: &Value| lease["spec"]["renewTime"].as_str()?.parse::<jiff::Timestamp>().ok();
        Ok(self.api.list(kinds::LEASE, "").await?.iter().any(|lease| renewed(lease) > Some(time)))
    }

    /// Frees the Lease of a pod that was killed, which spares a test the wait for its expiry.
    pub async fn evict(&self, pod: &str) -> Result<()> {
        for lease in self.api.list(kinds::LEASE, "").await? {
            if lease["spec"]["holderIdentity"]
                .as_str()
                .is_some_and(|holder| holder.starts_with(pod))
            {
                let patch = kube::api::Patch::Merge(json!({ "spec": { "holderIdentity": null } }));
                self.api
                    .patch(
                        kinds::LEASE,
                        lease["metadata"]["name"].as_str().unwrap_or_default(),
                        &patch,
                    )
                    .await?;
            }
        }
        Ok(())
    }
}

async fn render(name: &str, namespace: &str, values: &Value) -> Result<Vec<Value>> {
    let usual = json!({
        "meshProvider": "traefik",
        "metricsServer": prometheus::url(),
        // Just above the two seconds for which Traefik batches reloads.
        "drainDelay": "3s",
        "logFormat": "text",
        // The lab's Prometheus and webhooks listen there.
        "egress": { "allow": ["127.0.0.1"] },
        "crds": { "install": false },
        "rbac": { "aggregate": false },
    });
    let mut helm = Command::new(programs::folder()?.join("helm"));
    helm.args(["template", name, "--namespace", namespace]).arg(workspace::path("charts/penstock"));
    for (key, value) in [&usual, values].into_iter().filter_map(Value::as_object).flatten() {
        helm.arg(format!("--set-json={key}={value}"));
    }
    api::parse(&process::output(&mut helm).await.context("cannot render charts/penstock")?)
}
