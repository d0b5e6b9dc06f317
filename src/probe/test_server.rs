//! A loopback HTTP server with canned replies.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::model::Endpoint;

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
    pub body: Vec<u8>,
}

impl Received {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct TestServer {
    address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
}

impl TestServer {
    /// Gives the replies in turn and then repeats the last. With none, it never answers.
    pub async fn replying(replies: impl Into<Vec<Canned>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), received: Arc::default() };
        let (replies, received) = (replies.into(), server.received.clone());
        let service = hyper::service::service_fn(move |request| {
            answer(request, replies.clone(), received.clone())
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let http = hyper::server::conn::http1::Builder::new();
                tokio::spawn(http.serve_connection(TokioIo::new(stream), service.clone()));
            }
        });
        server
    }

    pub fn endpoint(&self, path: &str) -> Endpoint {
        Endpoint::parse(&format!("http://{}{path}", self.address)).unwrap()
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
        received.push(Received { uri: head.uri.to_string(), body });
        received.len() - 1
    };
    match replies.get(turn).or(replies.last()) {
        Some(Canned(response)) => Ok(response.clone()),
        None => std::future::pending().await,
    }
}
