//! A loopback HTTP server with canned replies.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::http::Endpoint;

#[derive(Clone)]
pub struct Canned(Response<String>);

impl Canned {
    pub fn new(status: u16, body: &str) -> Self {
        Self(Response::builder().status(status).body(body.to_owned()).unwrap())
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.0.headers_mut().insert(name, value.parse().unwrap());
        self
    }
}

#[derive(Clone)]
pub struct Received {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Received {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct TestServer {
    origin: String,
    received: Arc<Mutex<Vec<Received>>>,
    connections: Arc<AtomicUsize>,
}

impl TestServer {
    /// Gives the replies in turn and then repeats the last. With none, it never answers.
    pub async fn replying(replies: impl Into<Vec<Canned>>) -> Self {
        Self::at("127.0.0.1", replies).await
    }

    /// The same at another loopback address.
    pub async fn at(address: &str, replies: impl Into<Vec<Canned>>) -> Self {
        Self::start(address, replies.into(), None).await
    }

    /// The same over TLS, with a certificate that is right for its address but that nobody trusts.
    #[allow(deprecated, reason = "ring is the one provider that is linked")]
    pub async fn self_signed(replies: impl Into<Vec<Canned>>) -> Self {
        let pem = include_bytes!("../../tests/data/self-signed.pem");
        let chain = vec![CertificateDer::from_pem_slice(pem).unwrap()];
        let config = ServerConfig::builder_with_provider(ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(pem).unwrap());
        Self::start("127.0.0.1", replies.into(), Some(Arc::new(config.unwrap()).into())).await
    }

    async fn start(address: &str, replies: Vec<Canned>, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let server = Self { origin, received: Arc::default(), connections: Arc::default() };
        let (received, connections) = (server.received.clone(), server.connections.clone());
        let service = hyper::service::service_fn(move |request| {
            answer(request, replies.clone(), received.clone())
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::SeqCst);
                let (http, service) = (hyper::server::conn::http1::Builder::new(), service.clone());
                if let Some(tls) = &tls {
                    let Ok(stream) = tls.accept(stream).await else { continue };
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
                } else {
                    tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
                }
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn endpoint(&self, path: &str) -> Endpoint {
        Endpoint::parse(&self.url(path)).unwrap()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

async fn answer(
    request: Request<Incoming>,
    replies: Vec<Canned>,
    received: Arc<Mutex<Vec<Received>>>,
) -> Result<Response<String>, Infallible> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.unwrap().to_bytes().to_vec();
    let turn = {
        let mut received = received.lock().unwrap();
        received.push(Received { uri: head.uri.to_string(), headers: head.headers, body });
        received.len() - 1
    };
    match replies.get(turn).or(replies.last()) {
        Some(Canned(response)) => Ok(response.clone()),
        None => std::future::pending().await,
    }
}
