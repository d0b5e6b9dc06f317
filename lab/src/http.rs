//! Plain HTTP, in both directions.

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use futures::{Stream, StreamExt};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet};

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub fn reply(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed_unsync());
    *reply.status_mut() = status;
    reply
}

pub fn streamed(status: StatusCode, chunks: impl Stream<Item = Bytes> + Send + 'static) -> Reply {
    let body = StreamBody::new(chunks.map(|chunk| Ok(Frame::data(chunk))));
    reply(status, "").map(|_| body.boxed_unsync())
}

/// Serves until the future is dropped, which also cuts every open connection, as a killed
/// process would.
pub async fn serve<F>(
    listener: TcpListener,
    handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) where
    F: Future<Output = Reply> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely: let some connections end.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let handle = handle.clone();
        let service = service_fn(move |request| {
            let reply = handle(request);
            async { Ok::<_, Infallible>(reply.await) }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

/// Tells rustls which provider to use. It has to happen before any client is built.
#[expect(deprecated, reason = "kube uses ring, and a second provider would make rustls panic")]
pub fn use_ring() {
    // An error only says that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A keep-alive client for addresses inside the lab.
pub fn client() -> Result<reqwest::Client> {
    use_ring();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(10))
        .build()
        .context("cannot build an HTTP client")
}

/// The body of a successful GET.
pub async fn get(url: &str) -> Result<String> {
    let response = client()?.get(url).send().await?;
    Ok(response.error_for_status()?.text().await?)
}
