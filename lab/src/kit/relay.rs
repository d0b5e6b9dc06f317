//! Stands between an operator and the API server, and can make that seem unwell.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use futures::{Stream, stream};
use http_body_util::BodyExt;
use hyper::{
    Request, StatusCode,
    body::{Bytes, Incoming},
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, task::JoinSet};

use super::{lock, must};
use crate::{
    addresses::API_SERVER,
    http::{self, Reply},
    sandbox::RunFolder,
};

pub struct Relay {
    url: String,
    shared: Arc<Shared>,
    _server: JoinSet<()>,
}

struct Shared {
    client: reqwest::Client,
    script: Mutex<Script>,
    expiry: watch::Sender<()>,
}

#[derive(Default)]
struct Script {
    /// The statuses with which the next requests are answered, the last first.
    errors: Vec<StatusCode>,
    answered: usize,
    expired: usize,
}

impl Relay {
    pub async fn start() -> Self {
        must(Self::try_start().await)
    }

    async fn try_start() -> Result<Self> {
        http::use_ring();
        let authority = reqwest::Certificate::from_pem_bundle(&std::fs::read(
            RunFolder::current()?.certificate(),
        )?)?;
        let client = reqwest::Client::builder().no_proxy().tls_certs_only(authority).build()?;
        let shared =
            Arc::new(Shared { client, script: Mutex::default(), expiry: watch::Sender::new(()) });
        let listener =
            TcpListener::bind("127.0.0.1:0").await.context("cannot listen for the operator")?;
        let (url, mut server, handler) =
            (format!("http://{}", listener.local_addr()?), JoinSet::new(), shared.clone());
        server.spawn(http::serve(listener, move |request| {
            let shared = handler.clone();
            async {
                relay(shared, request).await.unwrap_or_else(|_| failure(StatusCode::BAD_GATEWAY))
            }
        }));
        Ok(Self { url, shared, _server: server })
    }

    /// For the operator's `--server`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers the next requests with this status. A 500 comes after the request has taken effect.
    pub fn fail(&self, requests: usize, status: u16) {
        lock(&self.shared.script).errors =
            vec![must(status.try_into().context("that is no HTTP status")); requests];
    }

    /// Ends every open watch with 410 Gone.
    pub fn expire_watches(&self) {
        self.shared.expiry.send_replace(());
    }

    /// How many requests it has failed, and how many watches it has expired.
    pub fn harm(&self) -> (usize, usize) {
        let script = lock(&self.shared.script);
        (script.answered, script.expired)
    }
}

fn status(code: StatusCode) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": code.to_string()})
}

fn failure(code: StatusCode) -> Reply {
    http::reply(code, status(code).to_string())
}

async fn relay(shared: Arc<Shared>, request: Request<Incoming>) -> Result<Reply> {
    let (mut head, body) = request.into_parts();
    let error = {
        let mut script = lock(&shared.script);
        script.errors.pop().inspect(|_| script.answered += 1)
    };
    if let Some(refusal) = error.filter(|code| *code != StatusCode::INTERNAL_SERVER_ERROR) {
        return Ok(failure(refusal));
    }
    let headers = [ACCEPT, AUTHORIZATION, CONTENT_TYPE]
        .into_iter()
        .filter_map(|name| head.headers.remove(&name).map(|value| (name, value)));
    let request = shared
        .client
        .request(head.method, format!("https://{API_SERVER}{}", head.uri))
        .headers(headers.collect());
    let response = request.body(body.collect().await?.to_bytes()).send().await?;
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    Ok(match error {
        Some(code) => failure(code),
        None if is_watch => http::streamed(response.status(), events(shared, response)),
        None => http::reply(response.status(), response.bytes().await?),
    })
}

/// In whole lines, so that an expiry never cuts an event in two.
fn events(shared: Arc<Shared>, response: reqwest::Response) -> impl Stream<Item = Bytes> {
    let start = Some((shared.expiry.subscribe(), shared, response));
    stream::unfold(start, async |state| {
        let (mut expiry, shared, mut response) = state?;
        let mut lines = Vec::new();
        while lines.last() != Some(&b'\n') {
            tokio::select! {
                chunk = response.chunk() => lines.extend(chunk.ok()??),
                _ = expiry.changed() => {
                    lock(&shared.script).expired += 1;
                    let gone = json!({"type": "ERROR", "object": status(StatusCode::GONE)});
                    return Some((format!("{gone}\n").into(), None));
                }
            }
        }
        Some((lines.into(), Some((expiry, shared, response))))
    })
}
