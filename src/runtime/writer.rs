//! Sends writes to the API server.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use kube::Client;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Request;
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::raw::Raw;
use crate::base::text;
use crate::engine::{Write, WriteError};
use crate::object::Change;

const DEADLINE: Duration = Duration::from_secs(15);

pub struct Writer {
    client: Client,
    /// With leader election, when another replica may begin to lead.
    deadline: Mutex<Option<Instant>>,
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self { client, deadline: Mutex::default() }
    }

    pub fn stop_at(&self, deadline: Instant) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = Some(deadline);
    }

    /// The object as the write left it. The reply to a removal may be a mere status, and that to a
    /// confirmation has only metadata.
    pub async fn write(&self, write: &Write, manager: &str) -> Result<Raw, WriteError> {
        let failed = |cause: &dyn std::fmt::Display| {
            WriteError::Failed(text::excerpt(&cause.to_string(), 500))
        };
        let Write { key, change } = write;
        let resource = Request::new(Raw::collection(key));
        let field_manager = Some(manager.to_owned());
        let patching =
            PatchParams { field_manager: field_manager.clone(), ..PatchParams::default() };
        let request = match change {
            Change::Create(object) => resource
                .create(&PostParams { field_manager, dry_run: false }, object.to_string().into()),
            Change::Delete { uid, version } => {
                resource.delete(&key.name, &deleting(uid, version.clone()))
            }
            Change::Evict { uid } => {
                let eviction = json!({
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": key.name},
                    "deleteOptions": {"preconditions": {"uid": uid}},
                });
                resource.create_subresource(
                    "eviction",
                    &key.name,
                    &PostParams::default(),
                    eviction.to_string().into(),
                )
            }
            Change::Patch(patch) => resource.patch(&key.name, &patching, &Patch::Merge(patch)),
            // A merge patch would have to send every entry, and the cache holds only parts of them.
            Change::Disclaim { entry, version } => {
                let operations = json!([
                    {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
                    {"op": "remove", "path": format!("/metadata/managedFields/{entry}/fieldsV1/f:spec")},
                ]);
                let request = resource.patch(&key.name, &patching, &Patch::Merge(operations));
                request.map(|mut request| {
                    let kind = HeaderValue::from_static("application/json-patch+json");
                    request.headers_mut().insert(CONTENT_TYPE, kind);
                    request
                })
            }
            Change::PatchStatus(patch) => {
                resource.patch_subresource("status", &key.name, &patching, &Patch::Merge(patch))
            }
            Change::Confirm { .. } => resource.get_metadata(&key.name, &GetParams::default()),
        };
        let request = request.map_err(|error| failed(&error))?;
        if self
            .deadline
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_some_and(|deadline| deadline <= Instant::now())
        {
            return Err(failed(&"this replica no longer leads"));
        }
        match timeout(DEADLINE, self.client.request::<Raw>(request)).await {
            Ok(Ok(stored)) => match change {
                Change::Confirm { version } if stored.version() != version => {
                    Err(WriteError::Stale)
                }
                _ => Ok(stored),
            },
            Ok(Err(kube::Error::Api(status))) => Err(match (status.code, change) {
                (409, _)
                | (
                    404,
                    Change::Patch(_)
                    | Change::PatchStatus(_)
                    | Change::Delete { .. }
                    | Change::Evict { .. }
                    | Change::Confirm { .. },
                )
                // The entry has moved.
                | (404 | 422, Change::Disclaim { .. }) => WriteError::Stale,
                _ => failed(&status.message),
            }),
            Ok(Err(error)) => Err(failed(&error)),
            Err(_) => Err(failed(&"the API server did not answer in time")),
        }
    }
}

/// In the background, because a Job would otherwise leave its pods behind.
fn deleting(uid: &str, resource_version: Option<String>) -> DeleteParams {
    DeleteParams::background()
        .preconditions(Preconditions { uid: Some(uid.to_owned()), resource_version })
}
