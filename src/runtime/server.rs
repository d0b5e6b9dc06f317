//! `/healthz`, `/readyz` and `/metrics`.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use futures::stream;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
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
fn respond(path: Option<&str>, shared: &Shared) -> Response<BoxBody<Bytes, Infallible>> {
    const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
    let plain = |status, text: &str| (status, "text/plain; charset=utf-8", text.to_owned().boxed());
    let (status, content_type, body) =
        match (path.map(|it| it.trim_end_matches('/')), shared.readiness.report()) {
            (None, _) => plain(StatusCode::FORBIDDEN, "a manifest may not call the operator\n"),
            (Some("/healthz"), _) => plain(StatusCode::OK, "ok\n"),
            (Some("/readyz"), (true, report)) => plain(StatusCode::OK, &report),
            (Some("/readyz"), (false, report)) => plain(StatusCode::SERVICE_UNAVAILABLE, &report),
            // Upstream's ExtendedDaemonSet controller serves its series at `/ksmetrics`.
            (Some("/metrics" | "/ksmetrics"), _) => {
                let chunks = metrics::scrape(shared).into_chunks();
                let frames = stream::iter(chunks.map(|chunk| Ok(Frame::data(chunk.into()))));
                (StatusCode::OK, PROMETHEUS, StreamBody::new(frames).boxed())
            }
            _ => plain(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"),
        };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
