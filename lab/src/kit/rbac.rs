//! Accounts with exactly the rights that the Helm chart grants, so that tests find a missing rule.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{process::Command, sync::OnceCell};

use super::kinds;
use crate::{
    api::{self, Api},
    process, programs, wait, workspace,
};

const ROLE: &str = "penstock";
const MANAGER: &str = "penstock-lab";
const TOKEN_SECONDS: u32 = 30 * 24 * 3600;

pub struct Account {
    /// As the audit log names it.
    pub user: String,
    pub token: String,
}

/// Creates a ServiceAccount in the namespace of `api`, bound to the chart's ClusterRole.
pub async fn account(api: &Api, name: &str) -> Result<Account> {
    static CHART_ROLE: OnceCell<Value> = OnceCell::const_new();
    let role = CHART_ROLE.get_or_try_init(render_role).await?;
    api.apply(MANAGER, role).await?;

    let namespace = api.namespace();
    let account =
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "name": name } });
    api.apply(MANAGER, &account).await?;
    let owner = api.get(kinds::NAMESPACE, namespace).await?;
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {
            "name": format!("{namespace}-{name}"),
            "ownerReferences": [{ "apiVersion": "v1", "kind": "Namespace", "name": namespace, "uid": owner["metadata"]["uid"] }],
        },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": ROLE },
        "subjects": [{ "kind": "ServiceAccount", "namespace": namespace, "name": name }],
    });
    api.apply(MANAGER, &binding).await?;

    let user = format!("system:serviceaccount:{namespace}:{name}");
    wait_until_allowed(api, &user, &role["rules"][0]).await?;
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
    let issued =
        api.post(&path, &json!({ "spec": { "expirationSeconds": TOKEN_SECONDS } })).await?;
    let token = issued["status"]["token"].as_str().context("the API server issued no token")?;
    Ok(Account { user, token: token.to_owned() })
}

async fn render_role() -> Result<Value> {
    let mut helm = Command::new(programs::folder()?.join("helm"));
    helm.args(["template", "penstock"]).arg(workspace::path("charts/penstock"));
    let rendered = process::output(&mut helm).await.context("cannot render charts/penstock")?;
    api::parse(&rendered)?
        .into_iter()
        .find(|it| it["kind"] == "ClusterRole" && it["metadata"]["name"] == ROLE)
        .with_context(|| format!("charts/penstock renders no ClusterRole named {ROLE}"))
}

/// The authorizer learns of a binding through a watch, so for a moment it still refuses.
async fn wait_until_allowed(api: &Api, user: &str, rule: &Value) -> Result<()> {
    let review = json!({ "spec": { "user": user, "resourceAttributes": {
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
        "name": rule["resourceNames"][0],
        "verb": rule["verbs"][0],
    } } });
    wait::until(&format!("the rights of {user}"), wait::TIMEOUT, async || {
        let verdict =
            api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
        ensure!(verdict["status"]["allowed"] == true, "it is refused {rule}");
        Ok(())
    })
    .await
}
