//! The pods' own `http_request_duration_seconds`.
//!
//! One endpoint serves all pods, with the labels that pod discovery would add. Discovery itself
//! would see a new pod only after five seconds.

use std::{
    collections::BTreeMap,
    future::ready,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use hyper::StatusCode;
use tokio::net::TcpListener;

use crate::http;

const NAME: &str = "http_request_duration_seconds";
const BOUNDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// A pod's series go away with the pod.
#[derive(Clone, Default)]
pub struct Metrics(Arc<Mutex<Vec<Weak<PodMetrics>>>>);

pub struct PodMetrics {
    labels: String,
    by_status: Mutex<BTreeMap<u16, Histogram>>,
}

#[derive(Default)]
struct Histogram {
    buckets: [u64; BOUNDS.len()],
    count: u64,
    sum: f64,
}

impl Metrics {
    pub fn register(&self, namespace: String, pod: String) -> Arc<PodMetrics> {
        let metrics = Arc::new(PodMetrics {
            labels: format!(r#"kubernetes_namespace="{namespace}",kubernetes_pod_name="{pod}""#),
            by_status: Mutex::default(),
        });
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::downgrade(&metrics));
        metrics
    }

    pub async fn serve(self, listener: TcpListener) {
        http::serve(listener, move |_| ready(http::reply(StatusCode::OK, self.render()))).await;
    }

    fn render(&self) -> String {
        let mut pods = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pods.retain(|pod| pod.strong_count() > 0);
        let mut text = format!("# TYPE {NAME} histogram\n");
        for pod in pods.iter().filter_map(Weak::upgrade) {
            pod.render(&mut text);
        }
        text
    }
}

impl PodMetrics {
    pub fn observe(&self, status: StatusCode, took: Duration) {
        let mut by_status = self.by_status.lock().unwrap_or_else(PoisonError::into_inner);
        let histogram = by_status.entry(status.as_u16()).or_default();
        let seconds = took.as_secs_f64();
        histogram.count += 1;
        histogram.sum += seconds;
        for (bucket, bound) in histogram.buckets.iter_mut().zip(BOUNDS) {
            *bucket += u64::from(seconds <= bound);
        }
    }

    fn render(&self, text: &mut String) {
        let by_status = self.by_status.lock().unwrap_or_else(PoisonError::into_inner);
        for (status, Histogram { buckets, count, sum }) in by_status.iter() {
            let labels = format!(r#"{},status="{status}""#, self.labels);
            for (bucket, bound) in buckets.iter().zip(BOUNDS) {
                *text += &format!("{NAME}_bucket{{{labels},le=\"{bound}\"}} {bucket}\n");
            }
            *text += &format!("{NAME}_bucket{{{labels},le=\"+Inf\"}} {count}\n");
            *text += &format!("{NAME}_sum{{{labels}}} {sum}\n{NAME}_count{{{labels}}} {count}\n");
        }
    }
}
