//! Requests that are made as a person, so that the API server decides what comes of them.

use std::time::Duration;

use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue, InvalidHeaderValue};
use kube::Client;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::raw::Raw;
use crate::object::{Key, Kind, Object};

pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// For a question about the account itself, which reads no storage.
const SHORT_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} was not found: check its name, -n and --context, or run: penstock list -A")]
    NotFound(Key),
    #[error("the cluster lacks the CRD {}: upgrade Penstock's chart, or apply penstock crds", .0.crd_name())]
    NotServed(&'static Kind),
    #[error("the cluster does not accept these credentials: sign in again")]
    Unauthorized,
    #[error("the cluster refuses: {0}")]
    Refused(String),
    #[error("the object keeps changing, so try again: {0}")]
    Conflict(String),
    #[error("cannot reach the cluster: check --context and your connection ({0})")]
    Unreachable(String),
}

/// Something that RBAC allows or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Right {
    /// In one namespace, or in all.
    List(&'static Kind, Option<String>),
    Patch(Key),
    /// In this namespace.
    Create(&'static Kind, String),
}

#[derive(Clone)]
pub struct Account {
    client: Client,
    headers: HeaderMap,
}

impl Account {
    /// That of the client's own credentials.
    pub fn own(client: &Client) -> Self {
        Self { client: client.clone(), headers: HeaderMap::new() }
    }

    /// `anonymous` must have no credentials, or those would count instead.
    pub fn of_token(anonymous: &Client, token: &str) -> Result<Self, InvalidHeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))?;
        value.set_sensitive(true);
        Ok(Self {
            client: anonymous.clone(),
            headers: [(AUTHORIZATION, value)].into_iter().collect(),
        })
    }

    pub fn impersonated(
        client: &Client,
        user: &str,
        groups: &[&str],
    ) -> Result<Self, InvalidHeaderValue> {
        let mut headers = HeaderMap::new();
        headers.append("impersonate-user", HeaderValue::from_bytes(user.as_bytes())?);
        for group in groups {
            headers.append("impersonate-group", HeaderValue::from_bytes(group.as_bytes())?);
        }
        Ok(Self { client: client.clone(), headers })
    }

    /// As the audit log has it.
    pub async fn name(&self) -> Result<String, Failure> {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        match self.review(path, json!({})).await?.text("/status/userInfo/username") {
            "" | "system:anonymous" => Err(Failure::Unauthorized),
            name => Ok(name.to_owned()),
        }
    }

    pub async fn may(&self, right: &Right) -> Result<bool, Failure> {
        let (verb, kind, namespace, name) = match right {
            Right::List(kind, namespace) => ("list", kind, namespace.as_ref(), None),
            Right::Patch(key) => ("patch", &key.kind, Some(&key.namespace), Some(&key.name)),
            Right::Create(kind, namespace) => ("create", kind, Some(namespace), None),
        };
        let (group, version) = kind.group_version();
        let attributes = json!({
            "verb": verb,
            "group": group,
            "version": version,
            "resource": kind.plural,
            "namespace": namespace,
            "name": name,
        });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let verdict =
            self.review(path, json!({"spec": {"resourceAttributes": attributes}})).await?;
        Ok(verdict.at("/status/allowed") == true)
    }

    pub async fn patch(&self, key: &Key, patch: &Value) -> Result<(), Failure> {
        let objects = Request::new(Raw::collection(key));
        let request = objects.patch(&key.name, &patching(), &Patch::Merge(patch));
        let patched = answer(PATIENCE, self.send(request)).await?;
        patched.map(drop).ok_or_else(|| Failure::NotFound(key.clone()))
    }

    /// Gives the object as it was stored.
    pub async fn create(&self, kind: &'static Kind, object: &Object) -> Result<Object, Failure> {
        let objects = Request::new(Raw::collection(&Key::new(kind, object.namespace(), "")));
        let params = PostParams { field_manager: patching().field_manager, dry_run: false };
        let request = objects.create(&params, object.json().to_string().into());
        answer(PATIENCE, self.send(request)).await?.ok_or(Failure::NotServed(kind))
    }

    /// Says whether it was there.
    pub async fn delete(&self, key: &Key) -> Result<bool, Failure> {
        let request =
            Request::new(Raw::collection(key)).delete(&key.name, &DeleteParams::default());
        Ok(answer(PATIENCE, self.send(request)).await?.is_some())
    }

    async fn review(&self, path: &str, body: Value) -> Result<Object, Failure> {
        let request = Request::new(path).create(&PostParams::default(), body.to_string().into());
        let too_old = || Failure::Refused(format!("it has no {path}, which takes Kubernetes 1.28"));
        answer(SHORT_PATIENCE, self.send(request)).await?.ok_or_else(too_old)
    }

    async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<Object> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request.headers_mut().extend(self.headers.clone());
        Ok(Object::parse(&self.client.request_text(request).await?))
    }
}

/// None stands for a 404.
pub(super) async fn answer<T>(
    patience: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<Option<T>, Failure> {
    match timeout(patience, request).await {
        Ok(Ok(reply)) => Ok(Some(reply)),
        Ok(Err(kube::Error::Api(status))) => match status.code {
            404 => Ok(None),
            401 => Err(Failure::Unauthorized),
            409 => Err(Failure::Conflict(status.message)),
            _ => Err(Failure::Refused(status.message)),
        },
        Ok(Err(error)) => Err(Failure::Unreachable(error.to_string())),
        Err(elapsed) => Err(Failure::Unreachable(elapsed.to_string())),
    }
}

/// Flux takes away whatever a manager called kubectl has set.
pub(super) fn patching() -> PatchParams {
    PatchParams { field_manager: Some("penstock".to_owned()), ..PatchParams::default() }
}
