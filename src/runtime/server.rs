//! `/healthz`, `/readyz` and `/metrics`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::{Shared, metrics};
use crate::outbound::MARK;

const LONGEST_CONNECTION: Duration = Duration::from_secs(30);

/// On both IP families where there are two.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        listener => listener,
    }
}

pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            // Out of file descriptors, most likely.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        let stream = accept(&listener).await;
        let shared = shared.clone();
        let service = service_fn(move |request| {
            let path =
                (!request.headers().contains_key(MARK)).then(|| request.uri().path().to_owned());
            let shared = shared.clone();
            async move {
                match path {
                    // A scrape of thousands of objects would keep every pass waiting.
                    Some(path) if path.contains("metrics") => {
                        tokio::task::spawn_blocking(move || respond(Some(&path), &shared)).await
                    }
                    path => Ok(respond(path.as_deref(), &shared)),
                }
            }
        });
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(timeout(LONGEST_CONNECTION, connection));
    }
}

/// `path` is None for a request that an operator made for a manifest, which is forbidden.
fn respond(path: Option<&str>, shared: &Shared) -> Response<String> {
    const PLAIN: &str = "text/plain; charset=utf-8";
    const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
    let (status, content_type, body) =
        match (path.map(|it| it.trim_end_matches('/')), shared.readiness.report()) {
            (None, _) => {
                (StatusCode::FORBIDDEN, PLAIN, "a manifest may not call the operator\n".to_owned())
            }
            (Some("/healthz"), _) => (StatusCode::OK, PLAIN, "ok\n".to_owned()),
            (Some("/readyz"), (true, report)) => (StatusCode::OK, PLAIN, report),
            (Some("/readyz"), (false, report)) => (StatusCode::SERVICE_UNAVAILABLE, PLAIN, report),
            // Upstream's ExtendedDaemonSet controller serves its series at `/ksmetrics`.
            (Some("/metrics" | "/ksmetrics"), _) => {
                (StatusCode::OK, PROMETHEUS, metrics::scrape(shared))
            }
            _ => (StatusCode::NOT_FOUND, PLAIN, "try /healthz, /readyz or /metrics\n".to_owned()),
        };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
