//! ServiceAccounts, which also stand for people with limited rights.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{api::Api, wait};

const RBAC: &str = "rbac.authorization.k8s.io";
const TOKEN_SECONDS: u32 = 30 * 24 * 3600;

/// As the audit log names it.
pub fn user(api: &Api, account: &str) -> String {
    format!("system:serviceaccount:{}:{account}", api.namespace())
}

pub async fn token(api: &Api, account: &str) -> Result<String> {
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/{account}/token", api.namespace());
    let issued =
        api.post(&path, &json!({ "spec": { "expirationSeconds": TOKEN_SECONDS } })).await?;
    Ok(issued["status"]["token"].as_str().context("the API server issued no token")?.to_owned())
}

/// Makes an account with these rules, and gives its token. `scope` is `Role` or `ClusterRole`.
pub async fn create(api: &Api, name: &str, scope: &str, rules: &Value) -> Result<String> {
    let (version, metadata) = (format!("{RBAC}/v1"), json!({"name": name}));
    let mut role =
        json!({"apiVersion": version, "kind": scope, "metadata": metadata, "rules": rules});
    let binding = json!({
        "apiVersion": version,
        "kind": format!("{scope}Binding"),
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC, "kind": scope, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": api.namespace()}],
    });
    for object in [
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        &role,
        &binding,
    ] {
        api.apply("penstock-lab", object).await?;
    }
    role["metadata"]["namespace"] = json!(api.namespace());
    wait_until_allowed(api, name, &role).await?;
    token(api, name).await
}

/// The authorizer learns of a binding through a watch, so for a moment it still refuses.
pub async fn wait_until_allowed(api: &Api, account: &str, role: &Value) -> Result<()> {
    let (user, rule) = (user(api, account), &role["rules"][0]);
    let review = json!({ "spec": { "user": user, "resourceAttributes": {
        "namespace": role["metadata"]["namespace"],
        "group": rule["apiGroups"][0],
        "resource": rule["resources"][0],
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
