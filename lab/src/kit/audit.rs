//! The API server's own account of who asked for what.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use super::must;
use crate::sandbox::RunFolder;

/// The audit log from some moment on.
pub struct AuditLog {
    path: PathBuf,
    offset: u64,
}

/// A watch is logged when it opens, any other request when it ends.
#[derive(Clone, Debug)]
pub struct ApiRequest {
    pub received: Timestamp,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// Such as `deployments` or `canaries/status`. Empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u64,
}

impl ApiRequest {
    pub fn is_watch(&self) -> bool {
        self.verb == "watch"
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    fn parse(event: &Value) -> Result<Self> {
        let text =
            |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let resource =
            format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"));
        Ok(Self {
            received: text("/requestReceivedTimestamp").parse()?,
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').to_owned(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            uri: text("/requestURI"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        })
    }
}

impl AuditLog {
    pub(crate) fn from_now(folder: &RunFolder) -> Result<Self> {
        let path = folder.log("audit");
        let offset = fs::metadata(&path).context("cannot find the audit log")?.len();
        Ok(Self { path, offset })
    }

    /// The requests of one user so far: `admin` for the test itself, or [`super::Operator::user`].
    /// Those for Leases are left out, since a leader renews its own for ever.
    pub fn by(&self, user: &str) -> Vec<ApiRequest> {
        let requests = must(self.read(user).context("cannot read the audit log"));
        requests.into_iter().filter(|request| request.resource != "leases").collect()
    }

    fn read(&self, user: &str) -> Result<Vec<ApiRequest>> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        let wanted = format!(r#""user":{{"username":"{user}""#);
        String::from_utf8_lossy(&bytes)
            .split_inclusive('\n')
            // The first and the last line may have been caught half written.
            .filter(|line| line.starts_with(r#"{"kind":"Event""#) && line.ends_with('\n'))
            .filter(|line| line.contains(&wanted))
            .map(|line| ApiRequest::parse(&serde_json::from_str(line)?))
            .collect()
    }
}
