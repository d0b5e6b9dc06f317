//! A scriptable HTTP server, to stand for webhooks, metric providers and chat services.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Context;
use futures::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use hyper::{
    HeaderMap, Request, StatusCode,
    body::{Bytes, Incoming},
};
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};

use super::{lock, must};
use crate::http::{self, Reply};

/// Answers every path with an empty 200 until told otherwise, and records every call.
pub struct Webhooks {
    base: String,
    script: Arc<Mutex<Script>>,
    _server: JoinSet<()>,
}

#[derive(Default)]
struct Script {
    answers: HashMap<String, Answer>,
    calls: Vec<Call>,
    bytes_sent: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    status: StatusCode,
    body: String,
    delay: Duration,
    /// How often the body is sent again, and the pause before each time.
    repeats: (usize, Duration),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    /// `null` if it was not JSON.
    pub body: Value,
    /// When the call arrived, before any delay.
    pub at: Instant,
}

impl Answer {
    pub fn status(code: u16) -> Self {
        let status =
            must(StatusCode::from_u16(code).with_context(|| format!("{code} is no HTTP status")));
        Self { status, ..Self::default() }
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self { body: body.to_string(), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn repeated(self, times: usize, pause: Duration) -> Self {
        Self { repeats: (times, pause), ..self }
    }
}

impl Webhooks {
    pub async fn start() -> Self {
        let listener =
            must(TcpListener::bind("127.0.0.1:0").await.context("cannot listen for webhooks"));
        let base = format!("http://{}", must(listener.local_addr().map_err(Into::into)));
        let script = Arc::<Mutex<Script>>::default();
        let (mut server, shared) = (JoinSet::new(), script.clone());
        server.spawn(http::serve(listener, move |request| handle(shared.clone(), request)));
        Self { base, script, _server: server }
    }

    /// The URL of a path such as `/gate`.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    /// Sets how calls to `path` are answered from now on.
    pub fn answer(&self, path: &str, answer: Answer) {
        lock(&self.script).answers.insert(path.to_owned(), answer);
    }

    pub fn calls(&self, path: &str) -> Vec<Call> {
        self.all_calls().into_iter().filter(|call| call.path == path).collect()
    }

    /// Of repeated bodies.
    pub fn bytes_sent(&self) -> usize {
        lock(&self.script).bytes_sent
    }

    /// In order of arrival.
    pub fn all_calls(&self) -> Vec<Call> {
        lock(&self.script).calls.clone()
    }
}

async fn handle(script: Arc<Mutex<Script>>, request: Request<Incoming>) -> Reply {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map(|it| it.to_bytes()).unwrap_or_default();
    let answer = {
        let mut script = lock(&script);
        script.calls.push(Call {
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers: head.headers,
            body: serde_json::from_slice(&body).unwrap_or_default(),
            at: Instant::now(),
        });
        script.answers.get(head.uri.path()).cloned().unwrap_or_default()
    };
    tokio::time::sleep(answer.delay).await;
    let (body, (times, pause)) = (Bytes::from(answer.body), answer.repeats);
    if times == 0 {
        return http::reply(answer.status, body);
    }
    let chunks = stream::repeat(body).take(times).then(move |chunk| {
        lock(&script).bytes_sent += chunk.len();
        tokio::time::sleep(pause).map(|()| chunk)
    });
    http::streamed(answer.status, chunks)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn answers_follow_the_script_and_calls_are_recorded() {
        let hooks = Webhooks::start().await;
        let client = http::client().unwrap();
        let post = async |path| {
            client.post(hooks.url(path)).json(&json!({ "n": 1 })).send().await.unwrap()
        };
        assert_eq!(post("/gate").await.status(), 200);

        let delay = Duration::from_millis(200);
        hooks.answer("/gate", Answer::status(403).body("closed").after(delay));
        let refusal = post("/gate").await;

        assert!(hooks.calls("/gate")[1].at.elapsed() >= delay);
        assert_eq!(refusal.status(), 403);
        assert_eq!(refusal.text().await.unwrap(), "closed");
        assert_eq!(post("/other").await.status(), 200);
        assert_eq!(hooks.calls("/gate").len(), 2);
        assert_eq!(hooks.calls("/other")[0].body, json!({ "n": 1 }));
    }
}
