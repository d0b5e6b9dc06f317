//! The application that every simulated container runs.

use std::{
    io,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

use hyper::StatusCode;
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};

use super::{container::Container, image::Behaviour, metrics::PodMetrics};
use crate::http::{self, Reply};

/// On every answer of a pod, which tells it from an answer of the proxy.
pub const POD_HEADER: &str = "x-lab-pod";
pub const IMAGE_HEADER: &str = "x-lab-image";

pub struct Server {
    pod: String,
    address: Ipv4Addr,
    metrics: Arc<PodMetrics>,
}

impl Server {
    pub fn new(pod: String, address: Ipv4Addr, metrics: Arc<PodMetrics>) -> Self {
        Self { pod, address, metrics }
    }

    /// Serves on the container's ports until the result is dropped.
    pub fn listen(&self, container: &Container) -> JoinSet<()> {
        let app = Arc::new(App {
            pod: self.pod.clone(),
            image: container.image.clone(),
            behaviour: container.behaviour,
            metrics: self.metrics.clone(),
            requests: AtomicU64::new(0),
        });
        let mut tasks = JoinSet::new();
        for &port in &container.ports {
            match self.bind(port) {
                Ok(listener) => {
                    let app = app.clone();
                    tasks.spawn(http::serve(listener, move |_| app.clone().answer()));
                }
                Err(error) => eprintln!(
                    "simulated nodes: pod {} cannot listen on port {port}: {error}",
                    self.pod
                ),
            }
        }
        tasks
    }

    fn bind(&self, port: u16) -> io::Result<TcpListener> {
        let listener = std::net::TcpListener::bind((self.address, port))?;
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    }
}

struct App {
    pod: String,
    image: String,
    behaviour: Behaviour,
    metrics: Arc<PodMetrics>,
    requests: AtomicU64,
}

impl App {
    async fn answer(self: Arc<Self>) -> Reply {
        let started = Instant::now();
        let fails = self.behaviour.fails(self.requests.fetch_add(1, Ordering::Relaxed));
        let status = if fails { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK };
        if !self.behaviour.latency.is_zero() {
            tokio::time::sleep(self.behaviour.latency).await;
        }
        self.metrics.observe(status, started.elapsed());

        let body = json!({ "pod": self.pod, "image": self.image });
        let mut reply = http::reply(status, format!("{body}\n"));
        for (name, value) in [(POD_HEADER, &self.pod), (IMAGE_HEADER, &self.image)] {
            if let Ok(value) = value.parse() {
                reply.headers_mut().insert(name, value);
            }
        }
        reply
    }
}
