//! Webhook servers, chat services and metric providers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::nodes::image;
use crate::model::{AlertPost, Answer, Measurement, Probe};

const LATENCY: Duration = Duration::from_millis(10);

/// How a webhook answers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Reply {
    #[default]
    Yes,
    No,
    /// Not at all, until the call times out.
    Silence,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Prometheus {
    /// It reports on the canary's pods, as long as they get traffic: their latency to a query for
    /// a quantile, no series to one that mentions `unscraped`, and else their success rate.
    #[default]
    Working,
    NoTraffic,
    NoSeries,
    Down,
}

/// A webhook call or an alert that the operator made.
#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub payload: Value,
}

#[derive(Default)]
pub struct Outside {
    pub replies: BTreeMap<String, Reply>,
    pub prometheus: Prometheus,
    pub calls: Vec<Call>,
    pub queries: Vec<String>,
}

impl Outside {
    /// The answer and how long it takes. `serving` is the template of the canary pods that get
    /// requests, if any do.
    pub fn answer(&mut self, probe: &Probe, serving: Option<&Value>) -> (Answer, Duration) {
        match probe {
            Probe::Webhook(call) => {
                let path = call.endpoint.url().path().to_owned();
                let (reply, delay) = match self.replies.get(&path).copied().unwrap_or_default() {
                    Reply::Yes => (Ok(()), LATENCY),
                    Reply::No => (Err("HTTP 403".to_owned()), LATENCY),
                    Reply::Silence => (Err("no reply".to_owned()), call.timeout),
                };
                self.calls.push(Call { path, payload: call.payload.clone() });
                (Answer::Delivery(reply), delay)
            }
            Probe::Alert(AlertPost { alert, to }) => {
                let path = to.address.url().path().to_owned();
                self.calls.push(Call { path, payload: to.service.payload(alert, to) });
                (Answer::Delivery(Ok(())), LATENCY)
            }
            Probe::Metric(query) => {
                self.queries.push(query.query.clone());
                (Answer::Metric(self.measure(&query.query, serving)), LATENCY)
            }
        }
    }

    fn measure(&self, query: &str, serving: Option<&Value>) -> Measurement {
        match (self.prometheus, serving.map(image)) {
            (Prometheus::Down, _) => Measurement::Unavailable("connection refused".to_owned()),
            (Prometheus::NoSeries, _) => Measurement::NoSeries,
            _ if query.contains("unscraped") => Measurement::NoSeries,
            (Prometheus::NoTraffic, _) | (_, None) => Measurement::NotANumber,
            (_, Some(image)) if query.contains("histogram_quantile") => {
                Measurement::scalar(if image.contains("slow") { 1000.0 } else { 20.0 })
            }
            (_, Some(image)) => {
                Measurement::scalar(if image.contains("fail") { 0.0 } else { 100.0 })
            }
        }
    }
}
