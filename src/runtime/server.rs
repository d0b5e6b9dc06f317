//! `/healthz`, `/readyz` and `/metrics`.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Shared;
use crate::model::Kind;

const LONGEST_CONNECTION: Duration = Duration::from_secs(30);

/// Whether each API is served, and if not, why. One that is still being read has no verdict.
pub struct Readiness(watch::Sender<BTreeMap<&'static Kind, Verdict>>);

type Verdict = Option<Result<(), String>>;

impl Readiness {
    pub fn of(apis: impl Iterator<Item = &'static Kind>) -> Self {
        Self(watch::Sender::new(apis.map(|api| (api, None)).collect()))
    }

    pub fn set(&self, api: &'static Kind, verdict: Result<(), String>) {
        self.0.send_modify(|verdicts| {
            verdicts.insert(api, Some(verdict));
        });
    }

    /// Ready once all are settled and any is served, with a line for each that is not.
    fn report(&self) -> (bool, String) {
        let verdicts: Option<Vec<Result<(), String>>> = self.0.borrow().values().cloned().collect();
        let Some(verdicts) = verdicts else {
            return (false, "still reading the cluster\n".to_owned());
        };
        let ready = verdicts.iter().any(Result::is_ok);
        let lines = ready
            .then(|| "ok".to_owned())
            .into_iter()
            .chain(verdicts.into_iter().filter_map(Result::err));
        (ready, lines.map(|line| line + "\n").collect())
    }
}

/// On both IP families where there are two.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        listener => listener,
    }
}

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let shared = shared.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(request.uri().path(), &shared)))
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(LONGEST_CONNECTION, connection));
    }
}

fn respond(path: &str, shared: &Shared) -> Response<String> {
    const PLAIN: &str = "text/plain; charset=utf-8";
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let (status, content_type, body) = match (path, shared.readiness.report()) {
        ("/healthz", _) => (StatusCode::OK, PLAIN, "ok\n".to_owned()),
        ("/readyz", (true, report)) => (StatusCode::OK, PLAIN, report),
        ("/readyz", (false, report)) => (StatusCode::SERVICE_UNAVAILABLE, PLAIN, report),
        ("/metrics", _) => (StatusCode::OK, OPEN_METRICS, shared.metrics.text()),
        _ => (StatusCode::NOT_FOUND, PLAIN, "try /healthz, /readyz or /metrics\n".to_owned()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
